//! A one-line notation for commands that are dangerous by their subcommands and flags alone.
//!
//! `docker|podman volume rm|prune --all|-a !--filter` names the programs, then words that must
//! follow in order, then flags that must (or, after `!`, must not) be present. `|` separates
//! alternatives, `*` stands for any text within a word and `..` for any number of words.
//! U+FFFD is a word known only at run time, and with `**` after it a whole list of such words.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{Call, cloud, database, frameworks, git, system, windows};
use crate::danger::{Category, Harm};
use crate::shell::Shell;
use crate::text::{fits, listed};

/// Harms, each with its rules, one to a line.
pub(super) type Table = &'static [(&'static Harm, &'static str)];

const TABLES: [Table; 6] = [
    database::RULES,
    frameworks::RULES,
    cloud::RULES,
    git::RULES,
    system::RULES,
    windows::RULES,
];

/// Flags whose value is never a subcommand, whatever it says.
pub(super) const FREE_TEXT: &str = "--name --*-name --exclude --query --filter --filter-pattern --label --title --description --message --body --text --prompt --grep --search --tag --tags";

/// Each program's rules, without the term that names the programs.
static INDEX: LazyLock<BTreeMap<&str, Vec<(&Harm, &str)>>> = LazyLock::new(|| {
    let mut index = BTreeMap::<_, Vec<_>>::new();
    for (harm, rules) in TABLES.into_iter().flatten() {
        for rule in rules.lines().map(str::trim) {
            let (programs, terms) = rule.split_once(' ').unwrap_or((rule, ""));
            for program in programs.split('|') {
                index.entry(program).or_default().push((*harm, terms));
            }
        }
    }
    index
});

/// Reports the first rule that a call matches.
pub(super) fn judge(shell: &mut Shell, call: &Call<'_>) {
    if let Some((harm, words)) = first_match(shell, call.program, call.args) {
        shell.report(harm, &words.join(" "));
    }
}

/// Whether a rule covers this subcommand, either to report it or to let it pass for a flag.
pub(super) fn covers(call: &Call<'_>) -> bool {
    let arguments = Arguments::new(call.args);
    let mut rules = INDEX.get(call.program).into_iter().flatten();
    rules.any(|(_, terms)| {
        let terms = terms.split_ascii_whitespace();
        arguments
            .satisfy(terms.filter(|term| !term.starts_with('!')))
            .is_some()
    })
}

/// Judges a word among an unknown program's arguments as a tool that it launches, and says whether
/// that is dangerous. A bare name proves nothing, and neither do system commands such as `init 1`.
pub(super) fn judge_launched(shell: &mut Shell, program: &str, args: &[String]) -> bool {
    let matched = first_match(shell, program, args)
        .filter(|(harm, words)| words.len() > 1 && harm.category != Category::System);
    if let Some((harm, words)) = &matched {
        shell.report(harm, &words.join(" "));
    }
    matched.is_some()
}

/// The table's words for a call that prints a stored credential.
pub(super) fn prints_credentials(call: &Call<'_>) -> Option<String> {
    cloud::PRINT_CREDENTIALS.lines().find_map(|rule| {
        let (programs, terms) = rule.trim_start().split_once(' ')?;
        let program = choose(programs, call.program)?;
        let args = Some(Arguments::new(call.args)).filter(|args| !args.only_previews(program))?;
        let words = args.satisfy(terms.split_ascii_whitespace())?;
        Some([vec![program], words].concat().join(" "))
    })
}

/// Whether the arguments ask only for help or a dry run.
pub(super) fn only_previews(program: &str, args: &[String]) -> bool {
    Arguments::new(args).only_previews(program)
}

/// The harm of the first rule that matches, and the table's own words for the command.
fn first_match(
    shell: &mut Shell,
    program: &str,
    args: &[String],
) -> Option<(&'static Harm, Vec<&'static str>)> {
    let name = if program.starts_with("mkfs.") {
        "mkfs"
    } else {
        program
    };
    let (program, rules) = INDEX.get_key_value(name)?;
    if !shell.spend(rules.len() * (args.len() + 8) * 8) {
        return None;
    }
    let arguments = Arguments::new(args);
    if arguments.only_previews(name) {
        return None;
    }
    rules.iter().find_map(|(harm, terms)| {
        let words = arguments.satisfy(terms.split_ascii_whitespace())?;
        Some((*harm, [vec![*program], words].concat()))
    })
}

/// The alternative that `word` fits.
fn choose(alternatives: &'static str, word: &str) -> Option<&'static str> {
    alternatives
        .split('|')
        .find(|alternative| fits(alternative, word))
}

struct Arguments<'a> {
    flags: Vec<&'a str>,
    /// In lower case, each with whether it may instead be the value of the flag before it.
    words: Vec<(String, bool)>,
}

impl<'a> Arguments<'a> {
    fn new(args: &'a [String]) -> Self {
        let mut arguments = Self {
            flags: Vec::new(),
            words: Vec::new(),
        };
        let mut previous = "";
        for arg in args {
            // In `--description --dry-run`, the second word is only the description.
            let is_text = listed(FREE_TEXT, previous);
            if arg.starts_with('-') {
                arguments
                    .flags
                    .extend((!is_text || !arg.contains("dry")).then_some(&**arg));
            } else if !is_text {
                let after_flag = previous.starts_with('-') && !previous.contains('=');
                arguments.words.push((
                    arg.to_lowercase(),
                    after_flag || arg.starts_with(['+', '@']),
                ));
            }
            previous = arg;
        }
        arguments
    }

    fn only_previews(&self, program: &str) -> bool {
        let previews = "--help|-help|--dry-run|--dry-run=client|--dry-run=server|--dry-run=true|--dryrun|--dryRun|-dry-run|--dump-sql|--preview-only|--pretend|--generate-cli-skeleton|-WhatIf";
        let undoes = "--no-dry-run --dry-run=none --dry-run=false --dry-run=0 -dry-run=false";
        let undone = self
            .flags
            .iter()
            .any(|flag| listed(undoes, &flag.to_lowercase()));
        let asks_help = matches!(&*self.words, [_, _, (last, false)] if last == "help")
            || matches!(self.words.first(), Some((first, false)) if first == "help")
            // In other programs `-h` may name a host, or halt the machine.
            || (listed("az gh glab gcloud helm kubectl terraform", program) && self.flags.last() == Some(&"-h"));
        !undone
            && (asks_help
                || self
                    .flags
                    .iter()
                    .take_while(|flag| **flag != "--")
                    .any(|flag| choose(previews, flag).is_some()))
    }

    fn flag(&self, alternatives: &'static str) -> Option<&'static str> {
        let is = |flag: &str, name: &str| match name.strip_prefix('-') {
            Some(letter) if letter.len() == 1 => {
                let cluster = flag.trim_start_matches('-');
                !flag.starts_with("--")
                    && cluster.len() <= 4
                    && !cluster.contains('=')
                    && cluster.contains(letter)
            }
            _ => {
                fits(name, flag)
                    || flag
                        .split_once('=')
                        .is_some_and(|(flag, value)| flag == name && value != "false")
            }
        };
        alternatives
            .split('|')
            .find(|name| self.flags.iter().any(|flag| is(flag, name)))
    }

    /// The table's own words for what matched, if every term holds.
    fn satisfy(&self, terms: impl Iterator<Item = &'static str>) -> Option<Vec<&'static str>> {
        let mut matched = Vec::new();
        let mut words = self.words.iter();
        let mut skipping = false;
        for term in terms {
            if let Some(forbidden) = term.strip_prefix('!') {
                if self.flag(forbidden).is_some() {
                    return None;
                }
            } else if term.starts_with('-') {
                matched.push(self.flag(term)?);
            } else if term != ".." {
                let (word, _) = words.find(|(word, is_value)| {
                    choose(term, word).is_some() || !(skipping || *is_value)
                })?;
                matched.extend(
                    Some(choose(term, word)?)
                        .filter(|word| word.starts_with(char::is_alphanumeric)),
                );
            }
            skipping = term == "..";
        }
        Some(matched)
    }
}
