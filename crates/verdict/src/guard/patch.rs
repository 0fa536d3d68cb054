//! The files that a patch in Codex's format would touch.

use shell_guard::{Access, Analysis, Context, Touch};

use super::call::Call;

pub(super) const TOOLS: [&str; 2] = ["apply_patch", "applypatch"];

/// The patch of an `apply_patch` call, which Codex sends as `command` though it is not shell.
pub(super) fn of<'a>(call: &'a Call<'_>) -> Option<&'a str> {
    let text = call.get("command input patch")?.as_str()?;
    (TOOLS.contains(&call.tool) && text.contains("*** Begin Patch")).then_some(text)
}

/// Adds the files that a patch adds, changes, moves or deletes, and the dangers of that.
pub(super) fn analyze(patch: &str, context: &Context<'_>, analysis: &mut Analysis) {
    let headings = patch
        .lines()
        .filter_map(|it| it.trim().strip_prefix("*** "));
    for (verb, path) in headings.filter_map(|heading| heading.split_once(':')) {
        let access = match verb {
            "Add File" | "Update File" | "Move to" => Access::Write,
            "Delete File" => Access::Delete,
            _ => continue,
        };
        let touch = Touch::file(path.trim(), access, context);
        analysis.dangers.extend(match verb {
            "Update File" => touch.dangers_of_edit(context),
            _ => touch.dangers(context),
        });
        analysis.touches.push(touch);
    }
}
