//! `when` conditions: CEL, checked at load and made stricter than the language requires.

mod check;
mod functions;
mod regexes;
mod scope;
mod threshold;

use std::sync::Arc;

use cel::{Env, IdedExpr};

pub(crate) use regexes::SizedRegex;
pub(crate) use scope::Scope;

use crate::Behavior;
use crate::policy::Flaw;
use crate::text::label;
use scope::{Variable, Variables};
use threshold::Threshold;

const MAX_SOURCE_BYTES: usize = 4096;
/// The parser takes much stack for each level, and must fit on any thread.
const MAX_NESTING: u16 = 12;

/// A compiled `when`.
#[derive(Debug)]
pub(crate) struct Condition {
    source: String,
    expression: IdedExpr,
    reads: Variables,
    threshold: Option<Threshold>,
}

impl Condition {
    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    /// Whether it holds, if that can be told without CEL.
    pub(crate) fn shortcut(&self, behavior: &Behavior) -> Option<bool> {
        self.threshold.as_ref()?.holds(behavior)
    }

    pub(crate) fn reads_subject(&self) -> bool {
        self.reads.contains(Variable::Subject)
    }

    pub(crate) fn reads_response(&self) -> bool {
        self.reads.contains(Variable::Response)
    }
}

/// CEL's functions, built once for a policy, and only if it has a condition.
pub(crate) struct Runtime(Arc<Env>);

/// Compiles the conditions of one policy.
#[derive(Default)]
pub(crate) struct Compiler {
    env: Option<Arc<Env>>,
    regexes: usize,
    pub(crate) budget: regexes::Budget,
}

impl Compiler {
    pub(crate) fn compile(&mut self, source: &str) -> Result<Condition, Flaw> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(Flaw::new(
                "`when` is longer than 4096 bytes",
                "split it over several rules",
            ));
        }
        let mut expression = parse(source)?;
        let checked = check::check(&mut expression, self.regexes)?;
        let env = match &mut self.env {
            Some(env) => env,
            none => none.insert(Arc::new(functions::environment().map_err(unavailable)?)),
        };
        for pattern in checked.patterns {
            let sized = SizedRegex::compile(&pattern)?;
            self.budget.charge(&sized)?;
            let env = Arc::get_mut(env).ok_or_else(|| unavailable("it is in use"))?;
            functions::add_matcher(env, self.regexes, sized.regex).map_err(unavailable)?;
            self.regexes += 1;
        }
        if checked.reads.is_empty() && scope::constant(env, &expression) != Some(true) {
            return Err(Flaw::never_fires(
                "`when` reads no variable and is not true",
                "compare a variable, as in `args.amount > 500`",
            ));
        }
        Ok(Condition {
            source: source.to_owned(),
            threshold: Threshold::of(&expression),
            expression,
            reads: checked.reads,
        })
    }

    pub(crate) fn finish(self) -> Option<Runtime> {
        self.env.map(Runtime)
    }
}

fn parse(source: &str) -> Result<IdedExpr, Flaw> {
    cel::parser::PrattParser::new().max_recursion_depth(MAX_NESTING).parse(source).map_err(|errors| {
        // The parser reports its limit only in words.
        if errors.errors.iter().any(|error| error.msg.to_lowercase().contains("recursion")) {
            let message = format!("`when` is nested more than {MAX_NESTING} levels deep");
            return Flaw::new(message, "split it over several rules");
        }
        let cause = errors.errors.first().map_or_else(String::new, |error| {
            let message = error.msg.trim_start_matches("Syntax error: ");
            // The list of tokens that could come next is long and seldom helps.
            let message = message.split(" expecting {").next().unwrap_or(message);
            format!(" at column {}: {}", error.pos.1, label(message))
        });
        let fix = "operators are == != < <= > >= && || ! and in; for text, call a method, as in tool.startsWith('drop_')";
        Flaw::new(format!("`when` is not valid CEL{cause}"), fix)
    })
}

fn unavailable(cause: impl std::fmt::Display) -> Flaw {
    Flaw::new(
        format!("CEL could not be set up: {cause}"),
        "report this as a bug",
    )
}
