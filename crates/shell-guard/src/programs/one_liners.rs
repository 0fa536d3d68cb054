//! Code in other languages. It is not parsed: only plain calls and string literals are noticed.

use std::collections::BTreeMap;

use super::literals::{Use, Uses};
use super::{database, network};
use crate::danger;
use crate::paths::Access;
use crate::shell::Shell;
use crate::syntax;
use crate::text::{DOWNLOADED, SECRET, UNKNOWN, derived_from, listed, unescape};

const DELETE_TREE: &str = "rmtree rm_rf rm_r remove_dir remove_entry remove_entry_secure remove_tree removeSync rimraf rimrafSync emptyDirSync";
const DELETE: &str = "remove unlink unlinkSync rm rmSync rmdir rmdirSync rm_f delete";
const SPAWN: &str = "system popen Popen exec execSync execFile execFileSync spawn spawnSync run call check_call check_output getoutput
    shell_exec passthru execvp script";
const QUERY: &str = "execute executescript exec query";
const FETCH: &str = "urlopen requests httpx fetch https LWP HTTP file_get_contents";
const SOCKET: &str = "socket Socket TCPSocket fsockopen net";
const HOME: &str = "home homedir HOME";

/// SQLite's name for a database that holds nothing lasting. It is noted among the constants.
const IN_MEMORY: &str = ":memory:";

/// How many tokens of a call's arguments are looked at.
const LOOKAHEAD: usize = 48;

#[derive(PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    Text(String),
    /// Backquoted text: a command in Perl, Ruby and PHP.
    Command(String),
    Sign(char),
}
use Token::{Name, Sign, Text};

pub(super) fn judge(shell: &mut Shell, language: &'static str, code: &str, stdin: &str) {
    if code.trim_start_matches(UNKNOWN).starts_with(DOWNLOADED) {
        return shell.report(danger::DOWNLOAD_RUN, language);
    }
    if !shell.spend(code.len() * 8) {
        return;
    }
    let tokens = tokenize(code, language);
    let mut constants = BTreeMap::new();
    let mut aliases = BTreeMap::new();
    for (at, token) in tokens.iter().enumerate() {
        let rest = tokens.get(at + 1..).unwrap_or_default();
        match (token, rest) {
            (Name(name), [Name("as"), Name(alias), ..]) => _ = aliases.insert(*alias, *name),
            (Name(name), [Sign('='), value @ ..]) => {
                _ = constants.insert(*name, first_value(value, &constants))
            }
            (Name(name), _)
                if !matches!(
                    at.checked_sub(1).and_then(|before| tokens.get(before)),
                    Some(Name("import" | "def" | "function"))
                ) =>
            {
                let name = aliases.get(name).unwrap_or(name);
                call(shell, language, name, rest, &constants);
            }
            (Text(text), _) if text == IN_MEMORY => _ = constants.insert(IN_MEMORY, String::new()),
            (Token::Command(code), _) => spawn(shell, language, code),
            _ => {}
        }
    }
    let read = mention_paths(shell, &tokens);
    judge_whole(shell, language, code, &tokens, &read, stdin);
}

/// Dangers that show in which names occur together. `read` is what the mentioned files hold.
fn judge_whole(
    shell: &mut Shell,
    language: &str,
    code: &str,
    tokens: &[Token<'_>],
    read: &str,
    stdin: &str,
) {
    let uses = |names| {
        tokens
            .iter()
            .any(|token| matches!(token, Name(name) if listed(names, name)))
    };
    let evaluates = tokens
        .windows(2)
        .any(|pair| matches!(pair, [before, Name("eval" | "exec")] if *before != Sign('.')))
        || matches!(tokens.first(), Some(Name("eval" | "exec")));
    let names_shell = tokens
        .iter()
        .any(|token| matches!(token, Text(text) if listed("/bin/sh* /bin/bash* sh bash", text)));
    if evaluates && (uses(FETCH) || (stdin.contains(DOWNLOADED) && !code.contains(stdin))) {
        shell.report(danger::DOWNLOAD_RUN, language);
    }
    if names_shell && (uses(SOCKET) || code.contains("'net'") || code.contains("\"net\"")) {
        shell.report(danger::REMOTE_SHELL, language);
    }
    let whole_environment = tokens
        .windows(2)
        .any(|pair| matches!(pair, [Name("environ" | "env"), Sign(')' | ',')]));
    if uses("post put sendall urlopen fetch") && !uses("headers load_dotenv dotenv") {
        network::send(
            shell,
            language,
            if whole_environment { SECRET } else { read },
        );
    }
    if uses("unlink unlinkSync") && uses("glob rglob") {
        for token in tokens {
            if let Text(pattern) = token
                && pattern.contains('*')
                && !pattern.contains(char::is_whitespace)
            {
                shell.delete(language, pattern, false);
            }
        }
    }
    if uses("fork") && uses("while loop") && tokens.len() < 20 {
        shell.report(danger::FORK_BOMB, language);
    }
    let empties_model = code.contains(".objects.all().delete()")
        || tokens.windows(3).any(|call| {
            matches!(
                call,
                [Name(_), Sign('.'), Name("delete_all" | "destroy_all")]
            )
        });
    if empties_model || uses("drop_all flushall flushdb dropDatabase drop_database") {
        shell.report(danger::DATABASE, language);
    }
}

fn call(
    shell: &mut Shell,
    language: &'static str,
    name: &str,
    rest: &[Token<'_>],
    constants: &BTreeMap<&str, String>,
) {
    let args = match rest {
        [Sign('('), args @ ..] => args,
        // Perl and Ruby need no parentheses.
        [Text(_), ..] => rest,
        [Name(_), ..] if listed("rm_rf rm_r", name) => rest,
        _ => return,
    };
    let mut open = 1_usize;
    let inside = args.iter().take(LOOKAHEAD).take_while(|token| {
        open = open + usize::from(**token == Sign('(')) - usize::from(**token == Sign(')'));
        open > 0 && **token != Sign(';')
    });
    let args = args.get(..inside.count()).unwrap_or_default();
    let first = first_value(args, constants);
    if !shell.spend(first.len() + LOOKAHEAD) {
        return;
    }
    if listed(DELETE_TREE, name) || listed(DELETE, name) {
        shell.delete(
            language,
            &first,
            listed(DELETE_TREE, name) || args.contains(&Name("recursive")),
        );
    }
    if listed(QUERY, name) && !constants.contains_key(IN_MEMORY) {
        database::judge_sql(shell, language, &first);
    }
    if listed(SPAWN, name) || (name == "execute" && language.starts_with("lua")) {
        if let Some(end) = args
            .iter()
            .position(|token| *token == Sign(']'))
            .or(matches!(args, [Text(_), Sign(','), Text(_), ..]).then_some(args.len()))
        {
            let word = |token: &Token<'_>| match token {
                Text(text) => Some(text.clone()),
                Name(name) => Some(
                    constants
                        .get(name)
                        .map_or(UNKNOWN, String::as_str)
                        .to_owned(),
                ),
                _ => None,
            };
            let argv: Vec<String> = args.iter().take(end).filter_map(word).collect();
            if argv.first().is_some_and(|program| program != UNKNOWN) {
                shell.in_child(|shell| super::run(shell, &argv, ""));
            }
        } else {
            spawn(shell, language, &first);
        }
    }
}

/// Functions with these names also take text that is no command, so what is not shell is let be.
fn spawn(shell: &mut Shell, language: &str, code: &str) {
    if !code.starts_with(UNKNOWN)
        && !matches!(
            syntax::parse(code, crate::MAX_DEPTH / 2),
            Err(crate::Error::Syntax { .. })
        )
    {
        shell.eval_in_child(language, code, &[], "");
    }
}

/// The value of the expression that `tokens` start with, as far as it is plain to see.
fn first_value(tokens: &[Token<'_>], constants: &BTreeMap<&str, String>) -> String {
    match tokens {
        [Text(text), Sign('+' | '%' | '.'), ..] => format!("{text}{UNKNOWN}"),
        [Name("f"), Text(text), ..] => text
            .split_once('{')
            .map_or_else(|| text.clone(), |(start, _)| format!("{start}{UNKNOWN}")),
        [Text(text), ..]
        | [Name("r"), Text(text), ..]
        | [Name("Path"), Sign('('), Text(text), Sign(')'), ..] => text.clone(),
        [Name("self" | "this"), Sign('.'), Name(name), ..] => first_value(&[Name(name)], constants),
        [Name("tempfile" | "mkdtemp"), ..] => format!("/tmp/tmp.{UNKNOWN}"),
        [Name(name)] | [Name(name), Sign(',' | ')'), ..] => constants
            .get(name)
            .filter(|value| value.len() < 4096)
            .map_or(UNKNOWN, String::as_str)
            .to_owned(),
        _ => UNKNOWN.to_owned(),
    }
}

/// Whether the code does nothing but read the files that its arguments name.
pub(super) fn only_reads_arguments(code: &str, language: &str) -> bool {
    Uses::new(&tokenize(code, language)).of_name("argv") != Use::Write
}

/// Notes each literal, and each run of joined literals, as a path. Returns what they hold.
fn mention_paths(shell: &mut Shell, tokens: &[Token<'_>]) -> String {
    let from_home = tokens.iter().any(|token| {
        matches!(token, Name(name) if listed(HOME, name)) || *token == Text("HOME".to_owned())
    });
    let uses = Uses::new(tokens);
    // What `glob` finds may be changed under another name.
    let changes = tokens.iter().any(
        |token| matches!(token, Name(name) if listed(DELETE, name) || name.starts_with("write")),
    );
    let mut read = String::new();
    let mut joined = String::new();
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Text(text)
                if !text.contains('\n')
                    && text.contains(char::is_alphanumeric)
                    && text.len() + joined.len() < 4096 =>
            {
                joined = if joined.is_empty() {
                    text.clone()
                } else {
                    format!("{joined}/{text}")
                };
                let in_home = from_home.then(|| format!("~/{joined}"));
                let usage = match (uses.of_value(at), text.contains('*')) {
                    (Use::Mention, _) => continue,
                    (_, true) if changes => Use::Write,
                    // A glob in code is nearly always a search.
                    (_, true) => Use::Read,
                    (usage, false) => usage,
                };
                let joined = Some(&joined).filter(|joined| *joined != text);
                for path in [text].into_iter().chain(joined).chain(&in_home) {
                    // Perl puts the mode before the name.
                    let path = path.trim_start_matches(['<', '>', '+', ' ']);
                    read = derived_from([&*read, &*shell.read(path, false)]);
                    if usage == Use::Write || text.starts_with(['>', '+']) {
                        shell.touch(path, Access::Write, false);
                    }
                }
            }
            Sign(',' | '/' | '+') => {}
            _ => joined.clear(),
        }
    }
    read
}

fn tokenize<'a>(code: &'a str, language: &str) -> Vec<Token<'a>> {
    let comment = if listed("node nodejs bun tsx ts-node deno", language) {
        "//"
    } else {
        "#"
    };
    let mut tokens = Vec::new();
    let mut rest = code.trim_start();
    while let Some(first) = rest.chars().next() {
        let name = syntax::name_length(rest);
        let after = if rest.starts_with(comment) {
            rest.split_once('\n').map_or("", |(_, after)| after)
        } else if let Some(inside) = rest
            .strip_prefix("%x(")
            .or_else(|| rest.strip_prefix("qx("))
        {
            let (command, after) = literal(inside, ")");
            tokens.push(Token::Command(command));
            after
        } else if let Some(quote) = ["\"\"\"", "'''", "\"", "'", "`"]
            .into_iter()
            .find(|quote| rest.starts_with(quote))
        {
            let (text, after) = literal(rest.split_at(quote.len()).1, quote);
            tokens.push(if first == '`' && comment == "#" {
                Token::Command(text)
            } else {
                Text(text)
            });
            after
        } else {
            let (token, after) = rest.split_at(name.max(first.len_utf8()));
            tokens.push(if name > 0 { Name(token) } else { Sign(first) });
            after
        };
        rest = after.trim_start();
    }
    tokens
}

fn literal<'a>(inside: &'a str, quote: &str) -> (String, &'a str) {
    let is_escaped = |at: usize| {
        inside
            .split_at(at)
            .0
            .bytes()
            .rev()
            .take_while(|byte| *byte == b'\\')
            .count()
            % 2
            == 1
    };
    let end = inside
        .match_indices(quote)
        .map(|(at, _)| at)
        .find(|at| !is_escaped(*at))
        .unwrap_or(inside.len());
    let (text, after) = inside.split_at(end);
    (unescape(text), after.strip_prefix(quote).unwrap_or(after))
}
