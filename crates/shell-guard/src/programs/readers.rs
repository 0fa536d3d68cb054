//! Programs that change nothing, and what can be known of their output.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::Call;
use crate::options::Options;
use crate::paths::{anchored, file_name, zones};
use crate::shell::Shell;
use crate::text::{SECRET, UNKNOWN, derived_from, is_known, listed, unescape};

/// Their arguments are not files.
const INERT: &str =
    "exit return break continue wait sleep seq expr let tr date uname whoami id hostname
    type hash man help history jobs umask ulimit yes unalias shopt write-host write-output";

/// They look at names and sizes, or give only a digest, which does not count as a read.
const LISTERS: &str = "dir eza exa tree stat file du df wc test [ getfacl lsattr namei *sum cksum get-childitem test-path";

const READERS: &str = "cat tac head tail less more bat nl od hexdump strings cut paste comm join cmp diff column fold fmt rev
    zcat base32 get-content";

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    let first = || {
        Options::parse(call.args, "")
            .operands
            .first()
            .copied()
            .unwrap_or(UNKNOWN)
    };
    Some(match call.program {
        "echo" => echo(call.args),
        "printf" => printf(shell, call.args),
        "base64" => base64(shell, call),
        // Wherever it is really made, it is new and holds nobody's work.
        "mktemp" => format!("/tmp/tmp.{UNKNOWN}"),
        "which" => format!("{UNKNOWN}/{}", first()),
        "basename" if call.args.len() == 1 && !first().contains('*') => {
            file_name(first()).to_owned()
        }
        "dirname" if is_known(first()) => first()
            .trim_end_matches('/')
            .rsplit_once('/')
            .map_or(
                ".",
                |(folder, _)| if folder.is_empty() { "/" } else { folder },
            )
            .to_owned(),
        "realpath" | "readlink" => anchored(&shell.resolve(first())),
        "basename" | "dirname" => call.opaque_output(),
        "env" | "printenv" | "set" | "declare" | "export"
            if call.args.iter().all(|arg| arg.starts_with('-')) =>
        {
            SECRET.to_owned()
        }
        "tr" if call.args == ["\\n", "\\0"] => call.stdin.to_owned(),
        "sort" | "uniq" | "xxd" => filter(shell, call),
        ":" | "true" | "false" => String::new(),
        program if listed(INERT, program) => call.opaque_output(),
        "ls" => list(call.args),
        "jq" | "select-string" => jq(shell, call),
        program if listed(LISTERS, program) => {
            // These print the lines of a list that they cannot make sense of.
            let lists = if program == "file" {
                "-f --files-from"
            } else {
                "--files0-from"
            };
            for path in Options::parse(call.args, lists).values(lists) {
                shell.read(path, false);
            }
            UNKNOWN.to_owned()
        }
        program if listed(READERS, program) => {
            let valued = if matches!(program, "head" | "tail") {
                "-n -c"
            } else {
                ""
            };
            let content = concatenate(
                shell,
                &Options::parse(call.args, valued).operands,
                call.stdin,
            );
            if matches!(program, "cat" | "head" | "tail") {
                content
            } else {
                derived_from([&*content])
            }
        }
        _ => return None,
    })
}

pub(super) fn concatenate(shell: &mut Shell, paths: &[&str], stdin: &str) -> String {
    if paths.is_empty() {
        return stdin.to_owned();
    }
    paths
        .iter()
        .map(|path| {
            if *path == "-" && shell.spend(stdin.len()) {
                stdin.to_owned()
            } else {
                shell.read(path, false)
            }
        })
        .collect()
}

/// A selection from what `find` found is still within it; any other is unknown.
pub(super) fn selection(content: String) -> String {
    if content.contains("/**") {
        content
    } else {
        derived_from([&*content])
    }
}

/// `ls` prints a file's name as it is given, but for a folder the names inside it.
fn list(args: &[String]) -> String {
    let options = Options::parse(args, "");
    let is_file = |path: &&str| zones::is_file_name(file_name(path)) && !path.ends_with('/');
    if options.operands.is_empty() || options.has("-l -R") || !options.operands.iter().all(is_file)
    {
        return UNKNOWN.to_owned();
    }
    options.operands.join("\n") + "\n"
}

fn jq(shell: &mut Shell, call: &Call<'_>) -> String {
    let options = Options::parse(call.args, "-f --from-file --indent");
    let programs = usize::from(!options.has("-f --from-file"));
    let paths = options.operands.get(programs..).unwrap_or_default();
    derived_from([&*concatenate(shell, paths, call.stdin)])
}

/// Readers that can also be given a file to write.
fn filter(shell: &mut Shell, call: &Call<'_>) -> String {
    let options = Options::parse(call.args, "-o --output -k -t -l");
    let (inputs, output) = match *options.operands {
        [ref input @ .., output] if call.program != "sort" && !input.is_empty() => {
            (input, Some(output))
        }
        ref inputs => (inputs, options.value("-o --output")),
    };
    let content = selection(concatenate(shell, inputs, call.stdin));
    if let Some(path) = output {
        shell.write(call.program, path, &content, false);
    }
    content
}

/// Escapes are always decoded, because `sh` and zsh decode them without `-e`.
fn echo(args: &[String]) -> String {
    let is_option = |arg: &&String| {
        arg.len() > 1 && arg.starts_with('-') && arg.chars().skip(1).all(|c| "neE".contains(c))
    };
    let (options, words) = args.split_at(args.iter().take_while(is_option).count());
    let newline = if options.iter().any(|option| option.contains('n')) {
        ""
    } else {
        "\n"
    };
    unescape(&words.join(" ")) + newline
}

fn printf(shell: &mut Shell, args: &[String]) -> String {
    let (options, rest) = Options::leading(args, "-v");
    let Some((format, values)) = rest.split_first() else {
        return String::new();
    };
    let format = unescape(format);
    let mut values = values.iter();
    let mut output = String::new();
    while shell.spend(format.len()) {
        let before = values.len();
        let mut chars = format.chars();
        while let Some(character) = chars.next() {
            if character != '%' {
                output.push(character);
                continue;
            }
            match chars.next() {
                Some('%') => output.push('%'),
                Some('s' | 'd') => output.extend(values.next().cloned()),
                Some('b') => output.extend(values.next().map(|value| unescape(value))),
                _ => output += &derived_from(values.next().map(String::as_str)),
            }
        }
        if values.len() == 0 || values.len() == before {
            break;
        }
    }
    if let Some(name) = options.value("-v") {
        shell.set_variable(name, &std::mem::take(&mut output));
    }
    output
}

fn base64(shell: &mut Shell, call: &Call<'_>) -> String {
    let options = Options::parse(call.args, "-w --wrap -o");
    let content = concatenate(shell, &options.operands, call.stdin);
    let decoded = options
        .has("-d -D --decode")
        .then(|| decode_base64(&content))
        .flatten();
    let output = decoded.map_or_else(
        || derived_from([&*content]),
        |bytes| String::from_utf8_lossy(&bytes).into_owned(),
    );
    if let Some(path) = options.value("-o") {
        shell.write("base64", path, &output, false);
    }
    output
}

pub(crate) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD
        .decode(
            text.split_whitespace()
                .collect::<String>()
                .trim_end_matches('='),
        )
        .ok()
}
