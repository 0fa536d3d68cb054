//! What programs do with their arguments, one file to a family.

mod archives;
mod cloud;
pub(crate) mod database;
mod files;
mod find;
mod git;
mod interpreters;
mod network;
mod one_liners;
mod readers;
mod rules;
mod system;
mod windows;
mod wrappers;

use crate::danger;
use crate::paths::{Access, file_name};
use crate::shell::Shell;
use crate::text::{DOWNLOADED, UNKNOWN, derived_from, is_known, listed};

/// One program about to run.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) program: &'a str,
    pub(crate) args: &'a [String],
    pub(crate) stdin: &'a str,
}

impl Call<'_> {
    /// Output about which nothing is known but where it came from.
    fn opaque_output(&self) -> String {
        derived_from(self.args.iter().map(String::as_str).chain([self.stdin]))
    }
}

/// Judges a call and returns its output, or `None` if the program is not of this family.
/// A family may put the program's name in a danger only after finding it in one of its tables.
type Family = fn(&mut Shell, &Call<'_>) -> Option<String>;

const FAMILIES: [Family; 11] = [
    Shell::builtin,
    readers::run,
    git::run,
    windows::run,
    files::run,
    find::run,
    archives::run,
    interpreters::run,
    network::run,
    database::run,
    system::run,
];

const OFTEN_WRAPPED: &str = "sudo sh bash rm git kubectl terraform aws psql crux-jev";

/// Tools, and subcommands of any tool, that print shell code to set up the environment.
const SET_UP_TOOLS: &str =
    "ssh-agent dircolors gpg-agent keychain lesspipe dbus-launch register-python-argcomplete";
const SET_UP_WORDS: &str = "init *-init shellenv env *-env hook shell shell.* shell-hook activate completion* --completion* --bash --zsh";

/// Runs an expanded command line.
pub(crate) fn run(shell: &mut Shell, argv: &[String], stdin: &str) -> String {
    shell.nested(|shell| {
        // An empty `"$@"` leaves no word behind.
        let (_, argv) = argv.split_at(argv.iter().take_while(|arg| arg.is_empty()).count());
        let Some((path, args)) = argv.split_first().filter(|_| shell.spend_on(argv, stdin)) else {
            return String::new();
        };
        let original = if path.contains('/') {
            shell.original(path)
        } else {
            path.clone()
        };
        let name = file_name(&original).to_lowercase();
        let program = name
            .rsplit('\\')
            .next()
            .unwrap_or_default()
            .trim_end_matches(".exe");
        let call = Call {
            program: gnu_name(program),
            args,
            stdin,
        };
        let is_pattern = program.contains(['*', '?', '['])
            && program != "["
            && (path.contains('/') || !args.is_empty());
        if file_name(path).contains(DOWNLOADED) {
            shell.report(danger::DOWNLOAD_RUN, "a downloaded command");
        } else if !is_known(program) || is_pattern {
            shell.report(danger::UNKNOWN_PROGRAM, "a computed command");
        } else if path.contains('/') {
            interpreters::run_file(shell, path, &call);
        }
        if let Some(output) = wrappers::run(shell, &call) {
            return output;
        }
        shell.record(&call);
        rules::judge(shell, &call);
        FAMILIES
            .iter()
            .find_map(|family| family(shell, &call))
            .unwrap_or_else(|| unknown(shell, &call))
    })
}

/// Homebrew installs the GNU tools under a `g`.
fn gnu_name(program: &str) -> &str {
    match program {
        "grm" | "gfind" | "gsed" | "gxargs" | "gtimeout" | "gdd" | "gtar" | "gcp" | "gmv"
        | "gshred" | "gchmod" => program.strip_prefix('g').unwrap_or(program),
        _ => program,
    }
}

/// Any argument of a program that we know nothing about may be a file that it writes.
fn unknown(shell: &mut Shell, call: &Call<'_>) -> String {
    for arg in call.args {
        may_write(shell, arg);
    }
    // Many tools run what follows `--`.
    if let Some(at) = call.args.iter().position(|arg| arg == "--")
        && let Some(command @ [program, _, ..]) = call.args.get(at + 1..)
        && listed(OFTEN_WRAPPED, file_name(program))
    {
        shell.in_child(|shell| run(shell, command, call.stdin));
    }
    let first = call.args.first().map_or("", String::as_str);
    match (call.program, call.args) {
        // Evaluating this is no worse than running the tool that printed it.
        _ if listed(SET_UP_TOOLS, call.program) || listed(SET_UP_WORDS, first) => {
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

fn may_write(shell: &mut Shell, arg: &str) {
    if arg.contains('\n') || arg.contains("://") || arg == UNKNOWN {
        return;
    }
    let attached = arg
        .strip_prefix('-')
        .and_then(|option| option.get(1..))
        .filter(|rest| rest.contains(['/', '.']) && !arg.starts_with("--"));
    let whole = Some(arg).filter(|arg| !arg.starts_with('-'));
    for path in [whole, attached, arg.split_once('=').map(|(_, value)| value)]
        .into_iter()
        .flatten()
    {
        shell.touch(path, Access::Write, false);
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
