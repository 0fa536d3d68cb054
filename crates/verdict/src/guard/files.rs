//! The paths that a file tool or a patch would touch.

use canon_hash::Value;
use shell_guard::{Access, Context, Touch};

use crate::Behavior;

pub(super) const PATCH_TOOLS: [&str; 2] = ["apply_patch", "applypatch"];

/// Arguments that name a path, compared without case or underscores.
const PATH_ARGS: [&str; 14] = [
    "filepath",
    "filepaths",
    "path",
    "paths",
    "notebookpath",
    "absolutepath",
    "dirpath",
    "file",
    "filename",
    "targetfile",
    "targetnotebook",
    "targetdirectory",
    "source",
    "destination",
];

// Words in a tool's name that tell what it does. A tool with none of them is taken to write.
const DELETES: [&str; 8] = [
    "delete", "remove", "rm", "rmdir", "unlink", "trash", "move", "rename",
];
const WRITES: [&str; 13] = [
    "write", "edit", "editor", "create", "replace", "update", "append", "insert", "patch", "save",
    "set", "put", "modify",
];
const SEARCHES: [&str; 4] = ["grep", "search", "ripgrep", "many"];
const READS: [&str; 12] = [
    "read", "view", "get", "cat", "list", "ls", "glob", "find", "stat", "tree", "info", "show",
];

/// What the path arguments of a tool call would touch.
pub(super) fn touched(
    behavior: &Behavior,
    context: &Context<'_>,
) -> Result<Vec<Touch>, &'static str> {
    let (Some(tool), Some(args)) = (behavior.tool(), behavior.args()) else {
        return Ok(Vec::new());
    };
    let mut touches = Vec::new();
    for (name, value) in args {
        let name = name.replace('_', "").to_lowercase();
        // Beside a command, `dir_path` is only where it runs.
        if !PATH_ARGS.contains(&name.as_str())
            || (name == "dirpath" && args.contains_key("command"))
        {
            continue;
        }
        let (access, recursive) = match access_of(tool) {
            // The destination of a move is written, not removed.
            (Access::Delete, _) if name == "destination" => (Access::Write, false),
            usual => usual,
        };
        for path in value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
        {
            match path {
                Value::String(path) => {
                    let path = path.strip_prefix("file://").unwrap_or(path);
                    touches.push(Touch {
                        recursive,
                        ..Touch::file(path, access, context)
                    });
                }
                // The vaguer names often hold something that is no path at all.
                Value::Object(_) | Value::Array(_) if name.ends_with("path") && name != "path" => {
                    return Err("a path argument is not a string");
                }
                _ => {}
            }
        }
    }
    let greps = tool.to_lowercase().contains("grep") || tool == "search_file_content";
    if greps && touches.is_empty() {
        // With no path, it searches the whole working folder.
        touches.push(Touch {
            recursive: true,
            ..Touch::file(".", Access::Read, context)
        });
    }
    Ok(touches)
}

/// What a tool does to its paths, and whether to everything below them too.
fn access_of(tool: &str) -> (Access, bool) {
    // An MCP server's name says nothing about one of its tools.
    let name = tool.rsplit("__").next().unwrap_or(tool);
    let mut spaced = String::new();
    for (previous, character) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((character.is_uppercase() && previous.is_lowercase()).then_some(' '));
        spaced.push(character.to_ascii_lowercase());
    }
    let says = |words: &[&str]| {
        spaced
            .split(|it: char| !it.is_alphanumeric())
            .any(|word| words.contains(&word))
    };
    if says(&DELETES) {
        (Access::Delete, true)
    } else if !says(&WRITES) && (says(&SEARCHES) || says(&READS)) {
        (Access::Read, says(&SEARCHES))
    } else {
        (Access::Write, false)
    }
}

/// The patch of an `apply_patch` call, which Codex sends as `command` though it is not shell.
pub(super) fn patch(behavior: &Behavior) -> Option<&str> {
    let args = behavior.args().filter(|_| {
        behavior
            .tool()
            .is_some_and(|tool| PATCH_TOOLS.contains(&tool))
    })?;
    let text = ["command", "input", "patch"]
        .into_iter()
        .find_map(|name| args.get(name))?
        .as_str()?;
    text.contains("*** Begin Patch").then_some(text)
}

/// The files that a patch adds, changes, moves or deletes.
pub(super) fn patched(patch: &str, context: &Context<'_>) -> Vec<Touch> {
    let touch = |line: &str| {
        let (verb, path) = line.trim().strip_prefix("*** ")?.split_once(':')?;
        let access = match verb {
            "Add File" | "Update File" | "Move to" => Access::Write,
            "Delete File" => Access::Delete,
            _ => return None,
        };
        Some(Touch::file(path.trim(), access, context))
    };
    patch.lines().filter_map(touch).collect()
}
