//! Programs without a family of their own, judged by the conventions that most programs follow.

mod files;
mod subcommands;

pub(super) use files::{may_write, note_files};
pub(super) use subcommands::tool_name;

use super::Call;
use crate::paths::file_name;
use crate::shell::Shell;
use crate::text::{UNKNOWN, listed};

const OFTEN_WRAPPED: &str = "sudo sh bash rm git kubectl terraform aws psql crux-jev";

/// Tools, and subcommands of any tool, that print shell code to set up the environment.
const SET_UP_TOOLS: &str =
    "ssh-agent dircolors gpg-agent keychain lesspipe dbus-launch register-python-argcomplete";
const SET_UP_WORDS: &str = "init *-init shellenv env *-env hook shell shell.* shell-hook activate completion* --completion* --bash --zsh";

/// Judges a call by its words, and notes the files that it names.
pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> String {
    subcommands::judge(shell, call);
    note_files(shell, call);
    // Many tools run what follows `--`.
    if let Some(at) = call.args.iter().position(|arg| arg == "--")
        && let Some(command @ [program, _, ..]) = call.args.get(at + 1..)
        && listed(OFTEN_WRAPPED, file_name(program))
    {
        shell.in_child(|shell| super::run(shell, command, call.stdin));
    }
    let first = call.args.first().map_or("", String::as_str);
    match (call.program, call.args) {
        // Evaluating this is no worse than running the tool that printed it.
        _ if listed(SET_UP_TOOLS, call.program)
            || listed(SET_UP_WORDS, first)
            || (call.program, first) == ("direnv", "export") =>
        {
            format!(": {}", call.opaque_output())
        }
        ("docker" | "podman", [_, flags @ ..])
            if listed("ps images", first)
                && !flags.iter().any(|flag| listed("-*f --filter*", flag)) =>
        {
            format!("{UNKNOWN}**")
        }
        _ => call.opaque_output(),
    }
}
