//! Control flow: every branch is taken, and what the branches leave behind is merged.

use std::mem;
use std::rc::Rc;

use super::variables::{CWD, NEXT_ELEMENT, Variables};
use super::{Function, Shell};
use crate::danger;
use crate::programs;
use crate::syntax::{
    Assigned, Assignment, Chain, Command, Form, Guarded, Join, Modifier, Part, Pipeline, Redirect,
    Script, Simple, Word,
};
use crate::text::{UNKNOWN, listed};

/// Variables that, by convention, hold the program of the same name.
const PROGRAM_VARIABLES: &str = "PYTHON PYTHON3 PIP PYTEST NODE NPM YARN PNPM CARGO RUSTC GO JAVA MVN RUBY PERL PHP CC CXX LD AR
    MAKE CMAKE GIT DOCKER KUBECTL EDITOR VISUAL PAGER BROWSER SHELL BASH SUDO";

impl Shell {
    pub(super) fn script(&mut self, script: &Script, stdin: &str) -> String {
        let run = |chain: &Chain| match chain.background {
            true => self.forked(|shell| shell.chain(chain, stdin)),
            false => self.chain(chain, stdin),
        };
        script.iter().map(run).collect()
    }

    fn forked(&mut self, run: impl FnOnce(&mut Self) -> String) -> String {
        self.forks += 1;
        let output = self.in_child(run);
        self.forks -= 1;
        output
    }

    fn chain(&mut self, chain: &Chain, stdin: &str) -> String {
        let mut output = self.pipeline(&chain.first, stdin);
        if chain.rest.is_empty() {
            self.variables.unchecked_cd |=
                runs(&chain.first, "cd") && !self.variables.exits_on_error;
            return output;
        }
        // The states in which the chain can have stopped early.
        let mut stopped = self.snapshot();
        for (join, pipeline) in &chain.rest {
            if *join == Join::Or {
                self.merge(&stopped);
                output.push('\n');
            }
            output += &self.pipeline(pipeline, stdin);
            self.spend(stopped.len() * 4);
            let copied = stopped.merge(&self.variables);
            self.spend(copied);
        }
        self.variables = stopped;
        output
    }

    fn merge(&mut self, other: &Variables) {
        let copied = self.variables.merge(other);
        self.spend(copied + other.len() * 4);
    }

    fn pipeline(&mut self, pipeline: &Pipeline, stdin: &str) -> String {
        if let [only] = &**pipeline {
            return self.command(only, stdin);
        }
        let mut stream = stdin.to_owned();
        for command in pipeline {
            stream = self.forked(|shell| shell.command(command, &stream));
        }
        stream
    }

    fn command(&mut self, command: &Command, stdin: &str) -> String {
        self.nested(|shell| {
            if !shell.spend(stdin.len()) {
                return String::new();
            }
            if let Some((name, values)) = shell.undecided_variable(command) {
                return shell.alternatives(&values, true, |shell, value| {
                    shell.variables.set(&name, value);
                    shell.command(command, stdin)
                });
            }
            let outer = mem::replace(&mut shell.stdin, stdin.into());
            let redirected = shell.redirect_input(&command.redirects);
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
            Form::For { name, words, body } => {
                let mut output = String::new();
                let mut values = self.fields(words);
                if values.is_empty() {
                    values.push(UNKNOWN.to_owned());
                }
                for value in values {
                    self.variables.set(name, &value);
                    output += &self.script(body, stdin);
                }
                output
            }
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

    fn simple(&mut self, simple: &Simple, stdin: &str) -> String {
        let argv = match simple.words.split_first() {
            Some((first, rest)) if let Some(program) = self.conventional_program(first) => {
                [vec![program], self.fields(rest)].concat()
            }
            _ => self.fields(&simple.words),
        };
        let lasting = argv
            .first()
            .is_none_or(|name| listed("export local declare typeset readonly", name));
        let before = (!lasting && !simple.assignments.is_empty()).then(|| self.snapshot());
        for assignment in &simple.assignments {
            self.assign(assignment);
        }
        let mut output = String::new();
        if let Some((name, args)) = argv.split_first() {
            // The definition may not be in force, so the program of that name is judged as well.
            let from_function = self.call_function(name, args, stdin);
            let from_program = programs::run(self, &argv, stdin);
            output = from_function.unwrap_or(from_program);
        }
        if let Some(before) = before {
            for assignment in &simple.assignments {
                self.variables.restore(&assignment.name, &before);
            }
        }
        output
    }

    /// The program that a word such as `"$PYTHON"` stands for, unless the script has set it.
    fn conventional_program(&mut self, word: &Word) -> Option<String> {
        let ([Part::Parameter { name, modifier, .. }]
        | [Part::Quoted(_), Part::Parameter { name, modifier, .. }]) = &**word
        else {
            return None;
        };
        let has_prefix = matches!(word.first(), Some(Part::Quoted(text)) if !text.is_empty());
        if has_prefix || !listed(PROGRAM_VARIABLES, name) || self.variables.choices(name).is_some()
        {
            return None;
        }
        match modifier {
            Modifier::None if name == "SHELL" => Some("sh".to_owned()),
            Modifier::None => Some(name.to_lowercase()),
            Modifier::Default(_) => {
                self.variables.set(name, "");
                None
            }
            _ => None,
        }
    }

    fn assign(&mut self, assignment: &Assignment) {
        let (value, separator) = match &assignment.value {
            Assigned::Scalar(word) => (self.text(word), ""),
            Assigned::Array(words) => (self.fields(words).join(NEXT_ELEMENT), NEXT_ELEMENT),
        };
        let value = match assignment.append {
            true => [self.variables.get(&assignment.name), value].join(separator),
            false => value,
        };
        self.set_variable(&assignment.name, &value);
    }

    pub(crate) fn set_variable(&mut self, name: &str, value: &str) {
        if !self.spend(value.len()) {
            return;
        }
        self.variables.set(name, value);
        // Other programs run these as commands.
        if listed(
            "PROMPT_COMMAND GIT_SSH_COMMAND GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER GIT_EXTERNAL_DIFF",
            name,
        ) && !value.starts_with(UNKNOWN)
        {
            self.nested(|shell| shell.eval_in_child("sh -c", value, &[], ""));
        }
    }

    pub(super) fn call_function(
        &mut self,
        name: &str,
        args: &[String],
        stdin: &str,
    ) -> Option<String> {
        let function = self.functions.get_mut(name)?;
        function.called = true;
        let body = Rc::clone(&function.body);
        if let Some((_, forks)) = self.calls.iter().find(|(active, _)| active == name) {
            if self.forks > *forks {
                self.report(danger::FORK_BOMB, "a function that forks itself");
            }
            return Some(UNKNOWN.to_owned());
        }
        let before = self.snapshot();
        self.variables.set_list("@", args);
        self.calls.push((name.to_owned(), self.forks));
        let output = self.command(&body, stdin);
        self.calls.pop();
        self.variables.restore("@", &before);
        // Its assignments may have been local.
        self.merge(&before);
        Some(output)
    }
}

fn runs(pipeline: &Pipeline, program: &str) -> bool {
    let [
        Command {
            form: Form::Simple(simple),
            ..
        },
    ] = &**pipeline
    else {
        return false;
    };
    matches!(simple.words.first().map(Vec::as_slice), Some([Part::Bare(name)]) if name == program)
}
