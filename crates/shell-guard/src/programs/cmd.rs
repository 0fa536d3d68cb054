//! `cmd.exe`: its command lines and its built-in commands.

use super::windows::{self, is_switch};
use super::{Call, owned};
use crate::paths::file_name;
use crate::shell::Shell;
use crate::text::{DOWNLOADED, UNKNOWN, listed};

pub(super) fn start(shell: &mut Shell, call: &Call<'_>) -> String {
    let starts_code = |arg: &String| listed("/c* /k* //c //k", &arg.to_lowercase());
    let code = match call
        .args
        .iter()
        .position(starts_code)
        .map(|at| call.args.split_at(at).1)
    {
        Some([switch, words @ ..]) => {
            let attached = switch.trim_start_matches('/').get(1..).unwrap_or_default();
            let quote = |word: &String| {
                if word.contains(' ') && words.len() > 1 {
                    format!("\"{word}\"")
                } else {
                    word.clone()
                }
            };
            format!(
                "{attached} {}",
                words.iter().map(quote).collect::<Vec<_>>().join(" ")
            )
        }
        _ => call.stdin.to_owned(),
    };
    run(shell, &code, call.stdin)
}

/// Runs a command line or a batch file. Every command in it is taken to run.
pub(super) fn run(shell: &mut Shell, code: &str, stdin: &str) -> String {
    if code.contains(DOWNLOADED) || code.trim_start().starts_with(UNKNOWN) {
        return shell.eval("cmd", code, "");
    }
    shell.in_child(|shell| {
        let mut output = String::new();
        let mut piped = stdin.to_owned();
        let mut commands = split(code).into_iter().peekable();
        while let Some((text, end)) = commands.next() {
            let text = expand(shell, &text);
            let words = windows::split_arguments(&text);
            // In `for %f in (a b) do …`, the set is no command.
            if let [.., variable, last] = &*words
                && last.eq_ignore_ascii_case("in")
                && let Some((set, _)) =
                    commands.next_if(|(set, _)| end == '(' && !set.contains('\''))
            {
                let is_deep = words.iter().any(|word| word.eq_ignore_ascii_case("/r"));
                let value = if set.trim().contains(' ') {
                    UNKNOWN
                } else {
                    set.trim()
                };
                shell.set_variable(
                    variable.trim_start_matches('%'),
                    &format!("{}{value}", if is_deep { "**/" } else { "" }),
                );
                continue;
            }
            let result = shell.nested(|shell| redirected(shell, words, &piped));
            piped.clear();
            *(if end == '|' { &mut piped } else { &mut output }) += &result;
        }
        output
    })
}

/// The commands, each with the character that ends it. A redirection's `>` becomes a word.
fn split(code: &str) -> Vec<(String, char)> {
    let mut commands = Vec::new();
    let mut text = String::new();
    let mut quoted = false;
    let mut characters = code.chars().chain(['\n']).peekable();
    while let Some(character) = characters.next() {
        quoted = (quoted ^ (character == '"')) && character != '\n';
        match character {
            _ if quoted => text.push(character),
            '^' => text.extend(characters.next().filter(|next| *next != '\n')),
            '>' if characters.next_if_eq(&'&').is_some() => _ = (text.pop(), characters.next()),
            '>' => {
                text.truncate(
                    text.strip_suffix(" 2")
                        .or(text.strip_suffix(" 1"))
                        .unwrap_or(&text)
                        .len(),
                );
                text += if characters.next_if_eq(&'>').is_some() {
                    " >> "
                } else {
                    " > "
                };
            }
            '&' | '|' | '(' | ')' | '\n' => commands.push((std::mem::take(&mut text), character)),
            _ => text.push(character),
        }
    }
    commands
}

/// Fills in `%NAME%`, and a loop's `%f`.
fn expand(shell: &mut Shell, text: &str) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    let is_loop = text.trim_start().to_lowercase().starts_with("for ");
    while let Some((before, after)) = rest
        .split_once('%')
        .filter(|_| !is_loop && shell.spend(expanded.len() / 16))
    {
        let after = after.trim_start_matches(['%', '~']);
        let (name, after) = after.split_at(crate::syntax::name_length(after));
        let closed = after.strip_prefix('%');
        expanded += before;
        expanded += &closed.map_or_else(
            || shell.variable(name),
            |_| windows::environment(shell, name),
        );
        rest = closed.unwrap_or(after);
    }
    expanded + rest
}

fn redirected(shell: &mut Shell, words: Vec<String>, stdin: &str) -> String {
    let (mut argv, mut targets) = (Vec::new(), Vec::new());
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        match &*word {
            ">" | ">>" => targets.extend(words.next().map(|target| (target, word == ">>"))),
            _ => argv.push(word),
        }
    }
    let output = command(shell, &argv, stdin);
    for (target, append) in targets
        .iter()
        .filter(|(target, _)| !target.eq_ignore_ascii_case("nul"))
    {
        let target = windows::path(shell, target);
        shell.write("redirection", &target, &output, *append);
    }
    output
}

fn command(shell: &mut Shell, words: &[String], stdin: &str) -> String {
    let Some((first, args)) = words.split_first() else {
        return String::new();
    };
    let first = first.trim_start_matches(['@', '\'']);
    // A switch needs no blank before it, as in `rd/s`.
    let lower = first.to_lowercase();
    let (name, attached) = lower.split_at(
        lower
            .find('/')
            .filter(|at| is_switch(lower.split_at(*at).1))
            .unwrap_or(lower.len()),
    );
    let mut after = |count: usize| {
        shell.nested(|shell| command(shell, args.get(count..).unwrap_or_default(), stdin))
    };
    let posix: &[&str] = match name {
        "if" => {
            let tests = args
                .iter()
                .take_while(|word| listed("/i not exist defined errorlevel", &word.to_lowercase()))
                .count();
            let compares = args
                .get(tests + 1)
                .is_some_and(|word| listed("== equ neq lss leq gtr geq", &word.to_lowercase()));
            return after(tests + if compares { 3 } else { 1 });
        }
        "else" | "do" | "call" => return after(0),
        "start" => {
            return after(
                args.iter()
                    .take_while(|word| {
                        word.is_empty() || word.starts_with('/') || word.contains(' ')
                    })
                    .count(),
            );
        }
        "" | "rem" | "::" | "for" | "dir" | "ver" | "title" | "pause" | "cls" => {
            return UNKNOWN.to_owned();
        }
        "echo" => return args.join(" ") + "\n",
        "set" => {
            if let Some((name, value)) = args.join(" ").split_once('=') {
                shell.export_variable(&name.to_uppercase(), value);
            }
            return String::new();
        }
        "del" | "erase" | "rd" | "rmdir" => {
            let args = [&[attached.to_owned()], args].concat();
            shell.record(&Call {
                program: name,
                args: &args,
                stdin,
            });
            delete(shell, name, &args);
            return String::new();
        }
        "cd" | "chdir" | "pushd" => &["cd"],
        "copy" => &["cp"],
        "xcopy" => &["cp", "-r"],
        "move" | "ren" | "rename" => &["mv"],
        "type" | "more" => &["cat"],
        _ => return windows::run_program(shell, first, args, stdin),
    };
    let operands = args
        .iter()
        .filter(|arg| !is_switch(arg))
        .map(|arg| windows::path(shell, arg));
    let argv: Vec<String> = owned(posix).into_iter().chain(operands).collect();
    super::run(shell, &argv, stdin)
}

/// `rd /s` deletes a tree, and `del /s` the files of that name throughout one.
pub(super) fn delete(shell: &mut Shell, program: &str, args: &[String]) {
    let (switches, paths): (Vec<_>, Vec<_>) = args.iter().partition(|arg| is_switch(arg));
    let is_deep = switches
        .iter()
        .any(|switch| switch.to_lowercase().contains("/s"));
    for path in paths {
        let path = windows::path(shell, path);
        let name = file_name(&path);
        let is_pattern = is_deep && name.contains('*');
        let path = if is_pattern {
            format!("{}**/{name}", path.strip_suffix(name).unwrap_or_default())
        } else {
            path.clone()
        };
        shell.delete(program, &path, is_deep);
    }
}
