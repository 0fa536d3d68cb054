//! What a one-liner does with the paths that it spells out, judged by the call that gets each one.

use std::collections::BTreeMap;

use super::one_liners::Token::{self, Name, Sign, Text};
use crate::syntax::name_length;
use crate::text::listed;

/// Calls that make one path from another.
const BUILDERS: &str = "Path PurePath Pathname join joinpath resolve absolute expanduser expandvars expand_path abspath realpath normpath
    normalize str String home homedir cwd getcwd getenv";
/// What else may stand in an expression that builds a path.
const MODULES: &str = "os path pathlib process env environ File Dir __dirname HOME f r";
const READS: &str = "read read_text read_bytes readlines foreach readFile readFileSync readTextFile readTextFileSync createReadStream
    readJson readJsonSync require import load_file safe_load_file parsefile file_get_contents parse_ini_file load_dotenv dotenv_values
    loadEnvFile config read_csv read_json glob iglob rglob";
/// Calls that open nothing.
const LOOKS: &str = "print log puts exists existsSync exist file_exists isfile isdir is_file is_dir getsize getmtime stat statSync lstat
    access accessSync listdir readdirSync iterdir";

/// How many tokens are searched for the rest of an expression.
const REACH: usize = 48;

/// What may be done to a path, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Use {
    Mention,
    Read,
    Write,
}

/// A one-liner's tokens, with its brackets paired.
pub(super) struct Uses<'a> {
    tokens: &'a [Token<'a>],
    /// For each token, the innermost bracket that is open there.
    enclosing: Vec<Option<usize>>,
    /// For each opening bracket, the one that closes it.
    closing: BTreeMap<usize, usize>,
    /// The most that is done with each name's value.
    names: BTreeMap<&'a str, Use>,
}

impl<'a> Uses<'a> {
    pub(super) fn new(tokens: &'a [Token<'a>]) -> Self {
        let mut uses = Self {
            tokens,
            enclosing: Vec::new(),
            closing: BTreeMap::new(),
            names: BTreeMap::new(),
        };
        let mut open = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            if matches!(token, Sign(')' | ']' | '}')) {
                uses.closing.extend(open.pop().map(|start| (start, at)));
            }
            uses.enclosing.push(open.last().copied());
            open.extend(matches!(token, Sign('(' | '[' | '{')).then_some(at));
        }
        let mut names = BTreeMap::new();
        for (at, token) in tokens.iter().enumerate() {
            if let Text(text) | Token::Command(text) = token {
                // A string such as `f"{name}"` or `"$name"` passes a variable on.
                let inside = text.split(['{', '$']).skip(1);
                let inside = inside.filter_map(|rest| rest.get(..name_length(rest)));
                let usage = uses.of_value(at);
                for name in inside {
                    let most = names.entry(name).or_insert(usage);
                    *most = usage.max(*most);
                }
            } else if let Name(name) = token
                && tokens.get(at + 1) != Some(&Sign('='))
            {
                let most = names.entry(*name).or_insert(Use::Mention);
                if *most != Use::Write {
                    *most = uses.of_value(at).max(*most);
                }
            }
        }
        Self { names, ..uses }
    }

    /// What is done with the value of a variable. One with no plain use may have a hidden one.
    pub(super) fn of_name(&self, name: &str) -> Use {
        self.names.get(name).copied().unwrap_or(Use::Write)
    }

    /// What is done with the value whose last token is at `end`. When in doubt, it is a write.
    pub(super) fn of_value(&self, mut end: usize) -> Use {
        for _ in 0..REACH {
            let next = match self.tokens.get(end + 1..).unwrap_or_default() {
                [Sign('['), ..] => self.closing.get(&(end + 1)),
                [Sign('.'), Name(method), Sign('('), ..] if listed(BUILDERS, method) => {
                    self.closing.get(&(end + 3))
                }
                [Sign('.'), Name(method), ..] => return self.of_call(method, end + 3, 0),
                _ => {
                    let open = self.enclosing.get(end).copied().flatten();
                    let from = open.and_then(|open| self.tokens.get(open.checked_sub(1)?..));
                    match (open, from.unwrap_or_default()) {
                        (Some(open), [Name(name), Sign('('), ..]) if !listed(BUILDERS, name) => {
                            return self.of_call(name, open, 1);
                        }
                        (Some(open), [_, Sign('('), ..] | [Sign('('), Sign('{' | '['), ..]) => {
                            self.closing.get(&open)
                        }
                        _ => return self.of_assigned(end),
                    }
                }
            };
            let Some(next) = next else { break };
            end = *next;
        }
        Use::Write
    }

    /// `mode_at` is the place among the arguments, from 0, where `open` takes its mode.
    fn of_call(&self, name: &str, open: usize, mode_at: usize) -> Use {
        match name {
            "open" | "fopen" | "openSync" if self.opens_to_read(open, mode_at) => Use::Read,
            _ if listed(READS, name) => Use::Read,
            _ if listed(LOOKS, name) => Use::Mention,
            _ => Use::Write,
        }
    }

    fn opens_to_read(&self, open: usize, mode_at: usize) -> bool {
        let Some(&close) = self
            .closing
            .get(&open)
            .filter(|close| **close < open + REACH)
        else {
            return false;
        };
        let inside: Vec<usize> = (open + 1..close).collect();
        let is_comma = |at: &usize| {
            self.tokens.get(*at) == Some(&Sign(',')) && self.enclosing.get(*at) == Some(&Some(open))
        };
        let reads = |mode: &str| mode.chars().all(|letter| "rbt<".contains(letter));
        let arguments = inside
            .split(is_comma)
            .filter_map(|argument| self.tokens.get(*argument.first()?..=*argument.last()?));
        for (place, argument) in arguments.enumerate() {
            match argument {
                [Name("mode"), Sign('='), Text(mode)] if reads(mode) => {}
                [Name("mode" | "flags"), Sign('='), ..] | [Sign('*'), ..] => return false,
                [Name(_), Sign('='), ..] => {}
                [Text(mode)] if place == mode_at && reads(mode) => {}
                _ if place == mode_at => return false,
                _ => {}
            }
        }
        true
    }

    /// For the last token of `name = …`, what is done with `name`.
    fn of_assigned(&self, end: usize) -> Use {
        let before = self
            .tokens
            .get(end.saturating_sub(REACH)..=end)
            .unwrap_or_default();
        let builds = |token: &&Token<'_>| match token {
            Name(name) => listed(BUILDERS, name) || listed(MODULES, name),
            Text(_) | Sign('/' | '+' | '.' | ',' | '(' | ')' | '[' | ']') => true,
            _ => false,
        };
        let start = before.len() - before.iter().rev().take_while(builds).count();
        match before.get(..start) {
            Some([.., Name(name), Sign('=')]) => self.of_name(name),
            _ => Use::Write,
        }
    }
}
