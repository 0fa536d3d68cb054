//! `when` conditions: CEL, checked at load and made stricter than the language requires.

mod check;
mod functions;
mod parse;
mod regexes;
mod scope;
mod variable;

use std::sync::{Arc, OnceLock};

use cel::{Env, IdedExpr};
use regex::Regex;

pub(crate) use regexes::SizedRegex;
pub(crate) use scope::Scope;

use crate::policy::Flaw;
use variable::{Variable, Variables};

/// A compiled `when`.
#[derive(Debug)]
pub(crate) struct Condition {
    source: String,
    expression: IdedExpr,
    reads: Variables,
}

impl Condition {
    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn reads_subject(&self) -> bool {
        self.reads.contains(Variable::Subject)
    }

    pub(crate) fn reads_payload(&self) -> bool {
        self.reads.contains(Variable::Payload)
    }

    pub(crate) fn reads_response(&self) -> bool {
        self.reads.contains(Variable::Response)
    }
}

/// What one policy's conditions need from CEL.
#[derive(Default)]
pub(crate) struct Runtime {
    /// The patterns of `matches`, each with its number.
    matchers: Vec<(usize, Regex)>,
    /// Built on first use, as most calls reach no condition.
    env: OnceLock<Option<Arc<Env>>>,
}

impl Runtime {
    fn env(&self) -> Result<Arc<Env>, &'static str> {
        let build = || functions::environment(&self.matchers).ok().map(Arc::new);
        let env = self.env.get_or_init(build);
        env.clone().ok_or("CEL is not set up")
    }
}

/// Compiles the conditions of one policy.
#[derive(Default)]
pub(crate) struct Compiler {
    matchers: Vec<(usize, Regex)>,
    pub(crate) budget: regexes::Budget,
}

impl Compiler {
    pub(crate) fn compile(&mut self, source: &str) -> Result<Condition, Flaw> {
        let mut expression = parse::parse(source)?;
        let checked = check::check(&mut expression, self.matchers.len())?;
        let mut own = Runtime::default();
        for (number, pattern) in (self.matchers.len()..).zip(&checked.patterns) {
            let sized = SizedRegex::compile(&regexes::as_re2(pattern)?)?;
            self.budget.charge(&sized)?;
            own.matchers.push((number, sized.regex));
        }
        if checked.reads.is_empty() && scope::constant(&own, &expression) != Ok(true) {
            return Err(Flaw::never_fires(
                "`when` reads no variable and is not true",
                "compare a variable, as in `args.amount > 500`",
            ));
        }
        self.matchers.append(&mut own.matchers);
        Ok(Condition {
            source: source.to_owned(),
            expression,
            reads: checked.reads,
        })
    }

    pub(crate) fn finish(self) -> Runtime {
        Runtime {
            matchers: self.matchers,
            env: OnceLock::new(),
        }
    }
}
