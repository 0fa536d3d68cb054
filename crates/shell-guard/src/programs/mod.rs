//! What programs do with their arguments, one file to a family.

mod archives;
mod cloud;
mod database;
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
use crate::text::{DOWNLOADED, UNKNOWN, derived_from, is_known};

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

/// Runs an expanded command line.
pub(crate) fn run(shell: &mut Shell, argv: &[String], stdin: &str) -> String {
    shell.nested(|shell| {
        let Some((path, args)) = argv.split_first() else {
            return String::new();
        };
        if !shell.spend(argv.iter().map(|arg| arg.len() + 16).sum::<usize>() + stdin.len()) {
            return String::new();
        }
        let name = file_name(path).to_lowercase();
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
        if path.contains(DOWNLOADED) {
            shell.report(danger::DOWNLOAD_RUN, "a downloaded command");
        } else if !is_known(program) || (program.contains(['*', '?', '[']) && program != "[") {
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
    call.opaque_output()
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
