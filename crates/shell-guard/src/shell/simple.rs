//! Simple commands: assignments, and calls of functions and programs.

use std::rc::Rc;

use super::Shell;
use super::variables::NEXT_ELEMENT;
use crate::syntax::{Assigned, Assignment, Modifier, Part, Simple, Word};
use crate::text::{UNKNOWN, listed};
use crate::{danger, programs};

/// Variables that, by convention, hold the program of the same name.
pub(super) const PROGRAM_VARIABLES: &str = "PYTHON PYTHON3 PIP PYTEST NODE NPM YARN PNPM CARGO RUSTC GO JAVA MVN RUBY PERL PHP CC CXX LD AR
    MAKE CMAKE GIT DOCKER KUBECTL EDITOR VISUAL PAGER BROWSER SHELL BASH SUDO";

impl Shell {
    pub(super) fn simple(&mut self, simple: &Simple, stdin: &str) -> String {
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
            if !lasting || argv.first().is_some_and(|name| name == "export") {
                self.variables.export(&assignment.name);
            }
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

    pub(crate) fn variable(&self, name: &str) -> String {
        self.variables.get(name)
    }

    pub(crate) fn export_variable(&mut self, name: &str, value: &str) {
        self.variables.export(name);
        self.set_variable(name, value);
    }

    pub(crate) fn set_variable(&mut self, name: &str, value: &str) {
        if !self.spend(value.len()) {
            return;
        }
        self.variables.set(name, value);
        self.variables.note_assigned(name);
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
