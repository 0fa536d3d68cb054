//! A one-line notation for commands that are dangerous by their subcommands and flags alone.
//!
//! `docker|podman volume rm|prune --all|-a !--filter` names the programs, then words that must
//! follow in order, then flags that must (or, after `!`, must not) be present. `|` separates
//! alternatives, `*` stands for any text within a word and `..` for any number of words.

use super::{Call, cloud, database, git, system};
use crate::danger::Harm;
use crate::shell::Shell;
use crate::text::fits;

/// Harms, each with its rules, one to a line.
pub(super) type Table = &'static [(&'static Harm, &'static str)];

const TABLES: [Table; 4] = [cloud::RULES, database::RULES, git::RULES, system::RULES];

pub(super) fn judge(shell: &mut Shell, call: &Call<'_>) {
    let mut args = None;
    for (harm, rules) in TABLES
        .into_iter()
        .flatten()
        .filter(|(_, rules)| call.program.starts_with("mkfs") || rules.contains(call.program))
    {
        for rule in rules.lines() {
            let mut terms = rule.split_ascii_whitespace();
            let Some(program) = terms
                .next()
                .and_then(|programs| choose(programs, call.program))
            else {
                continue;
            };
            let args = args.get_or_insert_with(|| Arguments::new(call.args));
            if !args.only_previews()
                && let Some(words) = args.satisfy(terms)
            {
                shell.report(
                    harm,
                    &[vec![program.trim_end_matches(['.', '*'])], words]
                        .concat()
                        .join(" "),
                );
                return;
            }
        }
    }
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
        let mut after_flag = false;
        for arg in args {
            if arg.starts_with('-') {
                arguments.flags.push(arg);
            } else {
                arguments.words.push((
                    arg.to_lowercase(),
                    after_flag || arg.starts_with(['+', '@']),
                ));
            }
            after_flag = arg.starts_with('-') && !arg.contains('=');
        }
        arguments
    }

    fn only_previews(&self) -> bool {
        let previews = "--help|-help|--dry-run|--dry-run=client|--dry-run=server|--dry-run=true|--dryrun|--preview-only|--generate-cli-skeleton|-WhatIf";
        let undone = self
            .flags
            .iter()
            .any(|flag| matches!(*flag, "--no-dry-run" | "--dry-run=none" | "--dry-run=false"));
        let asks_help = matches!(&*self.words, [_, _, (last, false)] if last == "help");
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
                matched.extend(Some(choose(term, word)?).filter(|word| *word != "*"));
            }
            skipping = term == "..";
        }
        Some(matched)
    }
}
