//! The `BlockCommands` rule: named programs and subcommands, through any wrapper.

use canon_hash::Value;
use shell_guard::{Analysis, Invocation};

use super::listed;
use crate::policy::{Fields, Flaw, PolicyError};
use crate::text::label;

#[derive(Debug)]
pub(crate) struct CommandFilter {
    commands: Vec<Command>,
    except: Vec<Command>,
}

/// A program, or `*` for any, and the words that follow it.
#[derive(Debug)]
struct Command {
    program: String,
    words: Vec<String>,
}

impl CommandFilter {
    pub(crate) fn read(fields: &Fields<'_>) -> Result<Self, PolicyError> {
        Ok(Self {
            commands: fields
                .required("commands", |fields, key| fields.list(key, Command::parse))?,
            except: fields.list("except", Command::parse)?.unwrap_or_default(),
        })
    }

    /// Evidence of the listed commands that would run. It names the policy's words, not the agent's.
    pub(crate) fn run_by(&self, analysis: &Analysis) -> Option<Value> {
        let judged = analysis
            .commands
            .iter()
            .filter(|run| !self.except.iter().any(|it| it.is_surely(run)));
        let matched = judged.filter_map(|run| self.commands.iter().find(|it| it.may_be(run)));
        let spell = |command: &Command| {
            label(format!("{} {}", command.program, command.words.join(" ")).trim_end())
        };
        listed("commands", matched.map(|command| spell(command).into()))
    }
}

impl Command {
    fn parse(text: &str) -> Result<Self, Flaw> {
        let mut words = text.split_whitespace().map(str::to_owned);
        let command = Self {
            program: words.next().unwrap_or_default().to_lowercase(),
            words: words.collect(),
        };
        let is_plain =
            |word: &str| !word.is_empty() && !word.contains(['*', '?', '|', ';', '&', '"', '\'']);
        let names_program = match command.program.as_str() {
            "*" => !command.words.is_empty(),
            program => is_plain(program) && !program.contains('/'),
        };
        if names_program && command.words.iter().all(|word| is_plain(word)) {
            return Ok(command);
        }
        let message = format!("`{}` is not a program's name and plain words", label(text));
        Err(Flaw::new(
            message,
            "write it as \"git push\", with no folder, glob or shell syntax",
        ))
    }

    /// An exception holds only if the arguments are known to start with its words.
    fn is_surely(&self, run: &Invocation) -> bool {
        (self.program == "*" || self.program == run.program) && self.starts(&run.args)
    }

    fn starts(&self, args: &[Option<String>]) -> bool {
        args.len() >= self.words.len()
            && self
                .words
                .iter()
                .zip(args)
                .all(|(word, arg)| arg.as_ref() == Some(word))
    }

    /// A prohibition holds wherever it might: options may come between its words, and an argument
    /// that is known only at run time may be any of them.
    fn may_be(&self, run: &Invocation) -> bool {
        if self.program == "*" {
            let is_other_option =
                |arg: &String| arg.starts_with("--") && arg != "--" && !self.words.contains(arg);
            let args = run.args.iter().map(Option::as_ref);
            let args: Vec<_> = args
                .filter(|arg| !arg.is_some_and(is_other_option))
                .collect();
            return args
                .windows(self.words.len())
                .any(|args| args.iter().copied().eq(self.words.iter().map(Some)));
        }
        let (options, subcommands): (Vec<_>, Vec<_>) =
            self.words.iter().partition(|word| word.starts_with('-'));
        let has = |option: &&String| {
            run.args.iter().any(|arg| {
                arg.as_ref()
                    .is_none_or(|arg| arg.split('=').next() == Some(option))
            })
        };
        self.program == run.program
            && options.iter().all(has)
            && leads_with(&run.args, &subcommands)
    }
}

/// Whether the first arguments that are not options, or an option's value, can be these words.
fn leads_with(args: &[Option<String>], words: &[&String]) -> bool {
    let mut words = words.iter().peekable();
    let mut after_option = false;
    for arg in args {
        let Some(arg) = arg else { return true };
        let is_option = arg.starts_with(['-', '+']);
        if words.next_if(|word| **word == arg).is_none() && !is_option && !after_option {
            break;
        }
        after_option = is_option;
    }
    words.peek().is_none()
}
