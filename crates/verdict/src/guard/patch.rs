//! The files that a patch in Codex's format would touch.

use shell_guard::{Access, Context, Touch};

use super::call::Call;

pub(super) const TOOLS: [&str; 2] = ["apply_patch", "applypatch"];

/// The patch of an `apply_patch` call, which Codex sends as `command` though it is not shell.
pub(super) fn of<'a>(call: &'a Call<'_>) -> Option<&'a str> {
    let text = call.get("command input patch")?.as_str()?;
    (TOOLS.contains(&call.tool) && text.contains("*** Begin Patch")).then_some(text)
}

/// The files that a patch adds, changes, moves or deletes.
pub(super) fn touches(patch: &str, context: &Context<'_>) -> Vec<Touch> {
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
