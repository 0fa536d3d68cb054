//! The paths that a file tool or a patch would touch.

use std::borrow::Cow;

use canon_hash::Value;
use percent_encoding::percent_decode_str;
use shell_guard::{Access, Context, Touch};

use crate::Behavior;

pub(super) const PATCH_TOOLS: [&str; 2] = ["apply_patch", "applypatch"];

// Names of arguments are compared without case, underscores or hyphens.
/// Arguments that surely say where a tool works.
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

const OTHER_PATH_ARGS: [&str; 3] = ["src", "dst", "dest"];
const PATH_ENDINGS: [&str; 7] = [
    "path",
    "file",
    "filename",
    "dir",
    "directory",
    "directorie",
    "folder",
];
/// Beginnings of names whose paths are not touched.
const UNTOUCHED: [&str; 4] = ["exclude", "ignore", "workdir", "workingdir"];
/// Beginnings of names whose paths are written, whatever the tool does to its others.
const OUTPUTS: [&str; 5] = ["dest", "dst", "new", "output", "save"];
/// Longer text in a positional argument is content.
const MAX_PATH_BYTES: usize = 4096;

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
    let mut has_place = false;
    for (written, value) in args {
        let name = plain(written);
        // Beside a command, these are only where it runs.
        if matches!(&*name, "dirpath" | "directory") && args.contains_key("command") {
            continue;
        }
        let is_place = PATH_ARGS.contains(&name.as_str());
        for item in items(value) {
            // The vaguer names often hold something that is no path at all.
            let is_nested = matches!(item, Value::Object(_) | Value::Array(_));
            if is_nested && is_place && name.ends_with("path") && name != "path" {
                return Err("a path argument is not a string");
            }
            has_place |= is_place && item.as_str().is_some();
            touches.extend(touch(tool, &name, item, context));
            for (name, value) in item.as_object().into_iter().flatten() {
                let name = plain(name);
                let nested = items(value).iter();
                touches.extend(nested.filter_map(|item| touch(tool, &name, item, context)));
            }
        }
    }
    let greps = tool.to_lowercase().contains("grep") || tool == "search_file_content";
    if greps && !has_place {
        // With no path, it searches the whole working folder.
        touches.push(Touch {
            recursive: true,
            ..Touch::file(".", Access::Read, context)
        });
    }
    Ok(touches)
}

fn plain(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// What the tool would do to one value of the argument `name`, if that is a path.
fn touch(tool: &str, name: &str, value: &Value, context: &Context<'_>) -> Option<Touch> {
    let text = value.as_str()?;
    let starts = |beginnings: &[&str]| beginnings.iter().any(|it| name.starts_with(it));
    let singular = name.strip_suffix('s').unwrap_or(name);
    let is_positional = name
        .strip_prefix("arg")
        .is_some_and(|index| index.parse::<u32>().is_ok());
    let is_path = PATH_ARGS.contains(&name)
        || OTHER_PATH_ARGS.contains(&name)
        || (PATH_ENDINGS.iter().any(|it| singular.ends_with(it)) && !singular.ends_with("profile"))
        || (name == "include" && tool.ends_with("read_many_files"))
        || (is_positional && text.len() <= MAX_PATH_BYTES && !text.contains('\n'));
    let is_address = singular.ends_with("uri") || singular.ends_with("url");
    if !(is_path || is_address) || starts(&UNTOUCHED) {
        return None;
    }
    let path = file_uri(text).or(is_path.then_some(Cow::Borrowed(text)))?;
    let (access, recursive) = if starts(&OUTPUTS) {
        (Access::Write, false)
    } else {
        access_of(tool)
    };
    Some(Touch {
        recursive,
        ..Touch::file(&path, access, context)
    })
}

/// The path in a `file:` URI.
fn file_uri(text: &str) -> Option<Cow<'_, str>> {
    let (scheme, rest) = text.split_at_checked("file:".len())?;
    if !scheme.eq_ignore_ascii_case("file:") {
        return None;
    }
    let path = rest
        .strip_prefix("//localhost")
        .or(rest.strip_prefix("//"))
        .unwrap_or(rest);
    let path = percent_decode_str(path.split(['?', '#']).next()?).decode_utf8_lossy();
    Some(match path.as_bytes() {
        // A Windows drive.
        [b'/', _, b':', ..] => path.trim_start_matches('/').to_owned().into(),
        _ => path,
    })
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
