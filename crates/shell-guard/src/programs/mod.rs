//! What programs do with their arguments, one file to a family.

mod archives;
mod cloud;
mod cmd;
pub(crate) mod database;
mod files;
mod find;
mod frameworks;
mod git;
mod interpreters;
mod literals;
mod network;
mod one_liners;
mod processes;
mod readers;
mod rules;
mod search;
mod system;
mod unknown;
pub(crate) mod windows;
mod wrappers;

use crate::danger;
use crate::paths::file_name;
use crate::shell::Shell;
use crate::text::{DOWNLOADED, SECRET, TOKEN, derived_from, entry, is_known};
pub(crate) use readers::decode_base64;
use unknown::may_write;

/// One program about to run.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) program: &'a str,
    pub(crate) args: &'a [String],
    pub(crate) stdin: &'a str,
}

impl Call<'_> {
    fn inputs(&self) -> impl Iterator<Item = &str> {
        self.args.iter().map(String::as_str).chain([self.stdin])
    }

    /// Output about which nothing is known but where it came from.
    fn opaque_output(&self) -> String {
        derived_from(self.inputs())
    }
}

/// Judges a call and returns its output, or `None` if the program is not of this family.
/// A family may put the program's name in a danger only after finding it in one of its tables.
type Family = fn(&mut Shell, &Call<'_>) -> Option<String>;

const FAMILIES: [Family; 13] = [
    Shell::builtin,
    readers::run,
    search::run,
    git::run,
    windows::run,
    files::run,
    find::run,
    archives::run,
    interpreters::run,
    network::run,
    database::run,
    system::run,
    processes::run,
];

/// Programs that print what they are given, or a part of it.
const PRINT_INPUT: &str =
    "echo printf cat tee head tail less grep rg sed awk cut tr sort jq yq base64";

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
        shell.record(&call);
        if let Some(output) = wrappers::run(shell, &call) {
            return output;
        }
        if rules::judge(shell, &call) == Some(danger::READ_CREDENTIALS) {
            return [SECRET, TOKEN].concat();
        }
        let mut output = FAMILIES
            .iter()
            .find_map(|family| family(shell, &call))
            .unwrap_or_else(|| unknown::run(shell, &call));
        if call
            .inputs()
            .any(|input| !is_known(input) && input.contains(TOKEN))
            && let Some(printer) = entry(PRINT_INPUT, call.program)
        {
            shell.print_credential(printer);
            output += TOKEN;
        }
        output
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

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
