//! Control flow: every branch is taken, and what the branches leave behind is merged.

use std::mem;
use std::rc::Rc;

use super::simple::PROGRAM_VARIABLES;
use super::variables::{CWD, Variables};
use super::{Function, Shell};
use crate::syntax::{
    Chain, Command, Form, Guarded, Join, Modifier, Part, Pipeline, Redirect, Script, Word,
};
use crate::text::{UNKNOWN, listed};

/// In one command, further variables with several possible values count as unknown.
const MOST_UNDECIDED: usize = 3;

impl Shell {
    pub(super) fn script(&mut self, script: &Script, stdin: &str) -> String {
        let mut output = String::new();
        for chain in script {
            if self.failure.is_some() {
                break;
            } else if chain.background {
                output += &self.forked(|shell| shell.chain(chain, stdin));
            } else {
                output += &self.chain(chain, stdin);
            }
        }
        output
    }

    fn forked(&mut self, run: impl FnOnce(&mut Self) -> String) -> String {
        self.forks += 1;
        let output = self.in_child(run);
        self.forks -= 1;
        output
    }

    fn chain(&mut self, chain: &Chain, stdin: &str) -> String {
        let last = chain
            .rest
            .last()
            .map_or(&chain.first, |(_, pipeline)| pipeline);
        let moves =
            runs(&chain.first, "cd") || chain.rest.iter().any(|(_, pipeline)| runs(pipeline, "cd"));
        let unchecked = moves && !runs(last, "exit return die");
        let expects_failure = unchecked && matches!(chain.rest.first(), Some((Join::Or, _)));
        let before = expects_failure.then(|| self.snapshot());
        let mut output = self.pipeline(&chain.first, stdin);
        if !chain.rest.is_empty() {
            // The states in which the chain can have stopped early.
            let mut stopped = self.snapshot();
            if let Some(before) = before {
                stopped.merge(&before);
            }
            for (join, pipeline) in &chain.rest {
                if !self.spend(stopped.len() * 16) {
                    break;
                } else if *join == Join::Or {
                    self.merge(&stopped);
                    output.push('\n');
                }
                output += &self.pipeline(pipeline, stdin);
                self.spend(stopped.merge(&self.variables));
                if *join == Join::Or {
                    self.variables = stopped.clone();
                }
            }
            self.variables = stopped;
        }
        self.variables.unchecked_cd |= unchecked && !self.variables.exits_on_error;
        output
    }

    pub(super) fn merge(&mut self, other: &Variables) {
        let copied = self.variables.merge(other);
        self.spend(copied);
    }

    fn pipeline(&mut self, pipeline: &Pipeline, stdin: &str) -> String {
        if let [only] = &**pipeline {
            return self.command(only, stdin);
        }
        let mut stream = stdin.to_owned();
        for (index, command) in pipeline.iter().enumerate() {
            if self.failure.is_some() {
                break;
            }
            let run = |shell: &mut Self| shell.forked(|shell| shell.command(command, &stream));
            let is_last = index + 1 == pipeline.len();
            stream = if is_last {
                run(self)
            } else {
                self.captured(run)
            };
        }
        stream
    }

    pub(super) fn command(&mut self, command: &Command, stdin: &str) -> String {
        self.command_in_every_case(command, stdin, MOST_UNDECIDED)
    }

    /// Runs a command once for each combination of the values of up to `undecided` variables.
    fn command_in_every_case(
        &mut self,
        command: &Command,
        stdin: &str,
        undecided: usize,
    ) -> String {
        self.nested(|shell| {
            if !shell.spend(stdin.len()) {
                return String::new();
            }
            if undecided > 0
                && let Some((name, values)) = shell.undecided_variable(command)
            {
                return shell.alternatives(&values, true, |shell, value| {
                    shell.variables.set(&name, value);
                    shell.command_in_every_case(command, stdin, undecided - 1)
                });
            }
            let outer = mem::replace(&mut shell.stdin, stdin.into());
            let redirected = shell.redirect_input(&command.redirects, stdin);
            let output = shell.form(&command.form, redirected.as_deref().unwrap_or(stdin));
            let output = shell.redirect_output(command, output);
            shell.stdin = outer;
            output
        })
    }

    /// A variable that a simple command uses and that has several possible values.
    fn undecided_variable(&self, command: &Command) -> Option<(String, Rc<[String]>)> {
        let Form::Simple(simple) = &command.form else {
            return None;
        };
        let targets = command
            .redirects
            .iter()
            .filter_map(|redirect| match redirect {
                Redirect::Read(target) | Redirect::Write { target, .. } => Some(target),
                Redirect::Here(_) => None,
            });
        let several = |name: &str| {
            Some((
                name.to_owned(),
                self.variables
                    .choices(name)
                    .filter(|values| values.len() > 1)?,
            ))
        };
        several(CWD).or_else(|| {
            simple
                .words
                .iter()
                .chain(targets)
                .flatten()
                .find_map(|part| match part {
                    Part::Parameter {
                        name,
                        modifier: Modifier::Default(_),
                        ..
                    } if self.variables.choices(name).is_none()
                        && !listed(PROGRAM_VARIABLES, name) =>
                    {
                        Some((name.clone(), [String::new(), UNKNOWN.to_owned()].into()))
                    }
                    Part::Parameter { name, .. } => several(name),
                    _ => None,
                })
        })
    }

    /// Runs each alternative from the same state. Unless `exhaustive`, none may run at all.
    fn alternatives<T>(
        &mut self,
        items: &[T],
        exhaustive: bool,
        mut run: impl FnMut(&mut Self, &T) -> String,
    ) -> String {
        let start = self.snapshot();
        let mut end = (!exhaustive).then(|| start.clone());
        let mut outputs = Vec::new();
        for item in items {
            if !self.spend(start.len() * 4) {
                break;
            }
            self.variables = start.clone();
            outputs.push(run(self, item));
            if let Some(end) = &end {
                self.merge(end);
            }
            end = Some(self.snapshot());
        }
        outputs.dedup();
        outputs.join("\n")
    }

    fn form(&mut self, form: &Form, stdin: &str) -> String {
        match form {
            Form::Simple(simple) => self.simple(simple, stdin),
            Form::Group(script) => self.script(script, stdin),
            Form::Subshell(script) => self.in_child(|shell| shell.script(script, stdin)),
            Form::Branches { arms, exhaustive } => {
                let output: String = arms
                    .iter()
                    .map(|arm| self.script(&arm.condition, stdin))
                    .collect();
                output
                    + &self.alternatives(arms, *exhaustive, |shell, arm| {
                        shell.script(&arm.body, stdin)
                    })
            }
            Form::Loop(guarded) => self.repeat(guarded, stdin),
            Form::For { name, words, body } => self.for_each(name, words, body, stdin),
            Form::Function { name, body } => {
                self.functions.insert(
                    name.clone(),
                    Function {
                        body: Rc::clone(body),
                        called: false,
                    },
                );
                String::new()
            }
            Form::Test(words) => {
                self.fields(words);
                String::new()
            }
        }
    }

    fn for_each(&mut self, name: &str, words: &[Word], body: &Script, stdin: &str) -> String {
        let mut values = self.fields(words);
        if values.is_empty() {
            values.push(UNKNOWN.to_owned());
        }
        let mut output = String::new();
        // Any round may be the last, because of `break`.
        let mut ends: Option<Variables> = None;
        for value in values {
            if !self.spend(name.len()) {
                break;
            }
            self.variables.set(name, &value);
            output += &self.script(body, stdin);
            let merged = ends
                .get_or_insert_with(|| self.variables.clone())
                .merge(&self.variables);
            self.spend(merged);
        }
        if let Some(ends) = ends {
            self.variables = ends;
        }
        output
    }

    /// A second round sees what the first one assigned.
    fn repeat(&mut self, guarded: &Guarded, stdin: &str) -> String {
        let mut output = String::new();
        for _ in 0..2 {
            output += &self.script(&guarded.condition, stdin);
            let before = self.snapshot();
            output += &self.script(&guarded.body, stdin);
            self.merge(&before);
            if self.variables == before {
                break;
            }
        }
        output
    }
}

/// Whether a pipeline is just one of `programs`, or a group that ends in one.
fn runs(pipeline: &Pipeline, programs: &str) -> bool {
    match pipeline.last().map(|command| &command.form) {
        Some(Form::Group(script)) => script
            .last()
            .is_some_and(|chain| chain.rest.is_empty() && runs(&chain.first, programs)),
        Some(Form::Simple(simple)) => {
            matches!(simple.words.first().map(Vec::as_slice), Some([Part::Bare(name)]) if listed(programs, name))
        }
        _ => false,
    }
}
