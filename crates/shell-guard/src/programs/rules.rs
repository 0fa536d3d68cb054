//! A one-line notation for commands that are dangerous by their subcommands and flags alone.
//!
//! `docker|podman volume rm|prune --all|-a !--filter` names the programs, then words that must
//! follow in order, then flags that must (or, after `!`, must not) be present. `|` separates
//! alternatives, `*` stands for any text within a word and `..` for any number of words.
//! U+FFFD is a word known only at run time, and with `**` after it a whole list of such words.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{Call, cloud, database, frameworks, git, system, windows};
use crate::danger::{Category, Harm, READ_CREDENTIALS};
use crate::invocation::global_options;
use crate::shell::Shell;
use crate::text::{fits, index, listed};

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

const DRY_RUNS: &str = "--dry-run --dry-run=client --dry-run=server --dry-run=true --dryrun --dry_run -dry-run --dump-sql
    --preview-only --pretend --generate-cli-skeleton -whatif";
const REAL_RUNS: &str = "--no-dry-run --dry-run=none --dry-run=false --dry-run=0 -dry-run=false
    --nodry_run --dry_run=*";

/// Subcommands that are followed by names, as in `aws logs tail delete-user`.
const NAMES_FOLLOW: &str = "describe describe-* get get-* list list-* ls show read tail wait cp create create-* update update-*
    put-* send-* start-*";

/// Each program's rules, without the term that names the programs.
static INDEX: LazyLock<BTreeMap<&str, Vec<(&Harm, &str)>>> = LazyLock::new(|| {
    index(TABLES.into_iter().flatten().flat_map(|(harm, rules)| {
        rules.lines().map(str::trim).map(|rule| {
            let (programs, terms) = rule.split_once(' ').unwrap_or((rule, ""));
            (programs, (*harm, terms))
        })
    }))
});

/// Reports the first rule that a call matches, and returns its harm.
pub(super) fn judge(shell: &mut Shell, call: &Call<'_>) -> Option<&'static Harm> {
    let (harm, words) = first_match(shell, call.program, call.args)?;
    report(shell, harm, &words);
    Some(harm)
}

fn report(shell: &mut Shell, harm: &Harm, words: &[&str]) {
    if harm == READ_CREDENTIALS {
        shell.print_credential(&words.join(" "));
    } else {
        shell.report(harm, &words.join(" "));
    }
}

/// Whether a rule covers this subcommand, either to report it or to let it pass for a flag.
pub(super) fn covers(call: &Call<'_>) -> bool {
    let arguments = Arguments::new(call.program, call.args);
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
        report(shell, harm, words);
    }
    matched.is_some()
}

/// Whether the arguments ask only for help or a dry run.
pub(super) fn only_previews(call: &Call<'_>) -> bool {
    Arguments::new(call.program, call.args).only_previews()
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
    let arguments = Arguments::new(name, args);
    let matched = rules.iter().find_map(|(harm, terms)| {
        let words = arguments.satisfy(terms.split_ascii_whitespace())?;
        Some((*harm, [vec![*program], words].concat()))
    });
    matched.filter(|_| !arguments.only_previews())
}

/// The alternative that `word` fits.
fn choose(alternatives: &'static str, word: &str) -> Option<&'static str> {
    alternatives
        .split('|')
        .find(|alternative| fits(alternative, word))
}

struct Arguments<'a> {
    program: &'a str,
    flags: Vec<&'a str>,
    /// In lower case, each with whether it may instead be the value of the flag before it.
    words: Vec<(String, bool)>,
}

impl<'a> Arguments<'a> {
    fn new(program: &'a str, args: &'a [String]) -> Self {
        let (valued, _) = global_options(program);
        let (mut flags, mut words) = (Vec::new(), Vec::new());
        let mut previous = "";
        for arg in args {
            let option = std::mem::replace(&mut previous, arg);
            let after_flag = option.starts_with('-') && !option.contains('=');
            // After the subcommand, the letter of a global option may mean something else.
            let is_global = |option| words.is_empty() && listed(valued, option);
            if !arg.starts_with('-') {
                if !(after_flag && (listed(FREE_TEXT, option) || is_global(option))) {
                    words.push((
                        arg.to_lowercase(),
                        after_flag || arg.starts_with(['+', '@']),
                    ));
                }
            // In `--description --dry-run`, the second word is only the description.
            } else if !(arg.contains("dry")
                && (listed(FREE_TEXT, option) || listed(valued, option)))
            {
                // In `pg_restore -Fc`, the `c` is a value.
                flags.push(arg.get(..2).filter(|it| is_global(it)).unwrap_or(arg));
            }
        }
        Self {
            program,
            flags,
            words,
        }
    }

    fn only_previews(&self) -> bool {
        let mut flags = self.flags.iter().take_while(|flag| **flag != "--");
        // The last word on a dry run counts.
        let dry_run = flags
            .clone()
            .map(|flag| flag.to_lowercase())
            .filter(|flag| listed(DRY_RUNS, flag) || listed(REAL_RUNS, flag))
            .last();
        let asks_help = match &*self.words {
            [(first, false), ..] if first == "help" => true,
            [_, _, (last, false)] if last == "help" => self.program == "aws",
            // In other programs `-h` may name a host, or halt the machine.
            _ => {
                self.flags.last() == Some(&"-h")
                    && listed("az gh glab gcloud helm kubectl terraform", self.program)
            }
        };
        asks_help
            || flags.any(|flag| listed("--help -help", flag))
            || dry_run.is_some_and(|flag| listed(DRY_RUNS, &flag))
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
        let (mut skipping, mut seeks_subcommand) = (false, true);
        for term in terms {
            if let Some(forbidden) = term.strip_prefix('!') {
                if self.flag(forbidden).is_some() {
                    return None;
                }
            } else if term.starts_with('-') {
                matched.push(self.flag(term)?);
            } else if term != ".." {
                let skips = |word| skipping && !(seeks_subcommand && listed(NAMES_FOLLOW, word));
                let (word, _) = words.find(|(word, is_value)| {
                    !(*is_value || skips(word)) || choose(term, word).is_some()
                })?;
                seeks_subcommand = false;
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
