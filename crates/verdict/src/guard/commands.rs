//! The `BlockCommands` rule: named programs and subcommands, through any wrapper.

use canon_hash::Value;
use shell_guard::{Analysis, Certainty, Invocation};

use super::listed;
use crate::policy::{Fields, Flaw, Pattern, PolicyError};
use crate::text::label;

#[derive(Debug)]
pub(crate) struct CommandFilter {
    commands: Vec<Command>,
    except: Vec<Command>,
}

/// One entry of a rule, such as `git push`, `* --disable hooks` or `HOME= claude`.
#[derive(Debug)]
struct Command {
    source: String,
    /// A variable that the command sets for the program.
    variable: Option<Pattern>,
    /// A program, or `*` for any.
    program: String,
    words: Vec<String>,
    /// Each must match some argument.
    globs: Vec<Pattern>,
}

impl CommandFilter {
    pub(crate) fn read(fields: &Fields<'_>) -> Result<Self, PolicyError> {
        Ok(Self {
            commands: fields
                .required("commands", |fields, key| fields.list(key, Command::parse))?,
            except: fields
                .list("except", Command::parse_exception)?
                .unwrap_or_default(),
        })
    }

    /// Evidence of the listed commands that would run. It names the policy's words, not the agent's.
    pub(crate) fn run_by(&self, analysis: &Analysis) -> Option<Value> {
        let judged = analysis
            .commands
            .iter()
            .filter(|run| !self.except.iter().any(|it| it.is_surely(run)));
        let matched = judged.filter_map(|run| self.commands.iter().find(|it| it.may_be(run)));
        listed("commands", matched.map(|it| label(&it.source).into()))
    }
}

impl Command {
    fn parse(text: &str) -> Result<Self, Flaw> {
        let mut words = text.split_whitespace().peekable();
        let variable = words.next_if(|word| word.ends_with('='));
        let program = words.next().unwrap_or_default().to_lowercase();
        let (globs, words): (Vec<_>, Vec<_>) = words.partition(|word| word.contains('*'));
        let is_plain =
            |word: &str| !word.is_empty() && !word.contains(['*', '?', '|', ';', '&', '"', '\'']);
        let names_program = match program.as_str() {
            "*" => variable.is_some() || !words.is_empty(),
            program => is_plain(program) && !program.contains(['/', '=']),
        };
        if !names_program || !words.iter().all(|word| is_plain(word)) {
            let message = format!("`{}` is not a program's name and plain words", label(text));
            let fix = "write it as \"git push\", with no folder or shell syntax";
            return Err(Flaw::new(message, fix));
        }
        let variable = variable.map(|name| Pattern::parse(name.trim_end_matches('=')));
        Ok(Self {
            source: text.split_whitespace().collect::<Vec<_>>().join(" "),
            variable: variable.transpose()?,
            program,
            words: words.into_iter().map(str::to_owned).collect(),
            globs: globs
                .into_iter()
                .map(Pattern::parse)
                .collect::<Result<_, _>>()?,
        })
    }

    fn parse_exception(text: &str) -> Result<Self, Flaw> {
        let command = Self::parse(text)?;
        if command.variable.is_some() || !command.globs.is_empty() {
            let message = format!("`{}` is not a program's name and plain words", label(text));
            return Err(Flaw::new(message, "an exception takes no glob or variable"));
        }
        Ok(command)
    }

    /// An exception holds only if the subcommand is known to be its words, however the options
    /// before them are read, or if the arguments start with exactly those words.
    fn is_surely(&self, run: &Invocation) -> bool {
        (self.program == "*" || self.program == run.program)
            && (self.starts(&run.args) || run.has_subcommand(&self.words) == Certainty::Yes)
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
        let is_met = |glob: &Pattern| run.args.iter().flatten().any(|arg| glob.matches(arg));
        let is_set = |name: &Pattern| run.variables.iter().any(|it| name.matches(it));
        if !(self.program == "*" || self.program == run.program)
            || !self.variable.as_ref().is_none_or(is_set)
            || !self.globs.iter().all(is_met)
        {
            return false;
        }
        if self.program == "*" && !self.words.is_empty() {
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
        let (options, subcommands): (Vec<_>, Vec<_>) = self
            .words
            .iter()
            .partition(|word| word.starts_with(['-', '+']));
        let has = |option: &&String| {
            run.args.iter().any(|arg| {
                arg.as_ref()
                    .is_none_or(|arg| arg.split('=').next() == Some(option))
            })
        };
        options.iter().all(has) && run.has_subcommand(&subcommands) != Certainty::No
    }
}
