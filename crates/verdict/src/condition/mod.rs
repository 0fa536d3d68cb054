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

/// A compiled `when` or `sum`.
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

    pub(crate) fn reads_usage(&self) -> bool {
        self.reads.contains(Variable::Usage)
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
        let expression = parse::parse(source)?;
        if !check::may_be_boolean(&expression) {
            return Err(Flaw::new(
                "`when` can never be true or false",
                "compare it with something, as in `args.amount > 500`",
            ));
        }
        self.checked(
            source,
            expression,
            |runtime, constant| match scope::constant(runtime, constant) {
                Ok(true) => Ok(()),
                _ => Err(Flaw::never_fires(
                    "`when` reads no variable and is not true",
                    "compare a variable, as in `args.amount > 500`",
                )),
            },
        )
    }

    pub(crate) fn compile_sum(&mut self, source: &str) -> Result<Condition, Flaw> {
        let flaw = |why| Flaw::new(why, "name an amount, as in sum = \"args.amount\"");
        let parsed = parse::parse(source).map_err(Flaw::about_sum)?;
        let sum = self.checked(source, parsed, |runtime, constant| {
            scope::constant_amount(runtime, constant)
                .map(drop)
                .map_err(flaw)
        });
        match sum.map_err(Flaw::about_sum)? {
            sum if sum.reads_subject() => Err(flaw("an amount cannot depend on `subject`")),
            sum => Ok(sum),
        }
    }

    /// An expression that reads no variable is given to `check_constant`.
    fn checked(
        &mut self,
        source: &str,
        mut expression: IdedExpr,
        check_constant: impl FnOnce(&Runtime, &IdedExpr) -> Result<(), Flaw>,
    ) -> Result<Condition, Flaw> {
        let checked = check::check(&mut expression, self.matchers.len())?;
        let mut own = Runtime::default();
        for (number, pattern) in (self.matchers.len()..).zip(&checked.patterns) {
            let sized = SizedRegex::compile(&regexes::as_re2(pattern)?)?;
            self.budget.charge(&sized)?;
            own.matchers.push((number, sized.regex));
        }
        if checked.reads.is_empty() {
            check_constant(&own, &expression)?;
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
