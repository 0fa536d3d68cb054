//! Binds a command's arguments to its parameters.

use super::value::Value;
use crate::text::listed;

/// Parameters of many cmdlets that take a value. Any other unknown parameter is read as a switch.
const VALUED: &str = "erroraction errorvariable warningaction warningvariable informationaction progressaction outvariable
    pipelinevariable encoding credential stream delimiter width depth totalcount head tail first last skip attributes
    ev wa wv infa ov pv";

/// An argument with its value.
#[derive(Clone)]
pub(super) enum Given {
    Value(Value),
    Parameter(String, Option<Value>),
}

impl Given {
    /// The words that a native program would get.
    pub(super) fn words(given: &[Self]) -> Value {
        let words = |given: &Self| match given {
            Self::Value(value) => value.clone(),
            Self::Parameter(name, None) => Value::text(format!("-{name}")),
            Self::Parameter(name, Some(value)) => value.map(|text| format!("-{name}:{text}")),
        };
        Value(given.iter().flat_map(|given| words(given).0).collect())
    }
}

/// Arguments by the full names, in lower case, of their parameters.
pub(super) struct Arguments {
    named: Vec<(String, Value)>,
    /// The values that are left after the positional parameters.
    pub(super) rest: Vec<Value>,
}

impl Arguments {
    /// Both lists name parameters that take a value. Those in `positional` need not be named.
    pub(super) fn bind(given: &[Given], positional: &str, others: &str) -> Self {
        let mut named = Vec::new();
        let mut unnamed = Vec::new();
        let mut given = given.iter().peekable();
        while let Some(argument) = given.next() {
            match argument {
                Given::Value(value) => unnamed.push(value.clone()),
                Given::Parameter(name, attached) => {
                    let name = name.to_lowercase();
                    let full = full_name(&name, positional, others);
                    let takes_next = full.is_some() && attached.is_none();
                    let next = given.next_if(|next| takes_next && matches!(next, Given::Value(_)));
                    let value = match (next, attached) {
                        (Some(Given::Value(value)), _) | (_, Some(value)) => value.clone(),
                        _ => Value::text("True"),
                    };
                    named.push((full.unwrap_or(&name).to_owned(), value));
                }
            }
        }
        let mut unnamed = unnamed.into_iter();
        for name in positional.split_ascii_whitespace() {
            if !named.iter().any(|(given, _)| given == name) {
                named.extend(unnamed.next().map(|value| (name.to_owned(), value)));
            }
        }
        Self {
            named,
            rest: unnamed.collect(),
        }
    }

    /// The value of a parameter, which is empty if it was not given.
    pub(super) fn get(&self, name: &str) -> Value {
        let matching = self.named.iter().filter(|(given, _)| given == name);
        Value(matching.flat_map(|(_, value)| value.0.clone()).collect())
    }

    /// The value of a parameter, or else what the pipeline brings.
    pub(super) fn get_or(&self, name: &str, input: &Value) -> Value {
        Some(self.get(name))
            .filter(|value| !value.0.is_empty())
            .unwrap_or_else(|| input.clone())
    }

    /// Whether a switch, whose name may have been cut short, may be on.
    pub(super) fn has(&self, name: &str) -> bool {
        self.named
            .iter()
            .any(|(given, value)| name.starts_with(given) && !value.is_false())
    }

    /// Whether `-WhatIf` is certainly on, so that nothing is changed.
    pub(super) fn only_previews(&self) -> bool {
        let is_it = |given: &str| listed("wh wha what whati whatif", given);
        self.named
            .iter()
            .any(|(given, value)| is_it(given) && value.texts() == ["True"])
    }
}

/// The parameter with a value that `name` spells or abbreviates.
fn full_name<'a>(name: &str, positional: &'a str, others: &'a str) -> Option<&'a str> {
    let own = || positional.split(' ').chain(others.split(' '));
    let common = VALUED.split_ascii_whitespace();
    match name {
        "lp" | "pspath" => Some("path"),
        _ if name.len() > 1 && "literalpath".starts_with(name) => Some("path"),
        "ea" => Some("erroraction"),
        // These are ambiguous to a cmdlet, and switches to the POSIX `rm`.
        "" | "f" | "i" | "e" => None,
        _ => own()
            .chain(common.clone())
            .find(|full| *full == name)
            .or_else(|| {
                own()
                    .chain(common.filter(|_| name.len() > 2))
                    .find(|full| full.starts_with(name))
            }),
    }
}
