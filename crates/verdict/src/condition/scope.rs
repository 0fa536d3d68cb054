//! Evaluation of conditions against one Behavior.

use cel::{Context, ExecutionError, IdedExpr};

use super::functions::with_work_limit;
use super::variable::{VARIABLES, Variable, Variables};
use super::{Condition, Runtime};
use crate::Behavior;

type Holds = Result<bool, &'static str>;

/// One Behavior as conditions see it. A variable is converted when first read, and borrows its text.
pub(crate) struct Scope<'a> {
    runtime: &'a Runtime,
    behavior: &'a Behavior,
    context: Option<Context<'a, 'a>>,
    bound: Variables,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(runtime: &'a Runtime, behavior: &'a Behavior) -> Self {
        Self {
            runtime,
            behavior,
            context: None,
            bound: Variables::default(),
        }
    }

    /// Whether the condition holds, or why that cannot be told.
    pub(crate) fn holds(&mut self, condition: &Condition, granted: bool) -> Holds {
        let context = match &mut self.context {
            Some(context) => context,
            none => none.insert(Context::with_env(self.runtime.env()?)),
        };
        for (_, variable) in VARIABLES {
            let changes = matches!(variable, Variable::Subject);
            if condition.reads.contains(variable) && (changes || !self.bound.contains(variable)) {
                self.bound.insert(variable);
                context
                    .add_variable_as_val(variable.binding(), variable.read(self.behavior, granted));
            }
        }
        evaluate(context, &condition.expression)
    }
}

/// The value of a condition that reads no variable.
pub(super) fn constant(runtime: &Runtime, expression: &IdedExpr) -> Holds {
    evaluate(&Context::with_env(runtime.env()?), expression)
}

/// CEL's own errors quote values and keys, so only their kind is passed on.
fn evaluate(context: &Context<'_, '_>, expression: &IdedExpr) -> Holds {
    match with_work_limit(|| context.resolve(expression)) {
        Some(Ok(cel::Value::Bool(holds))) => Ok(holds),
        Some(Ok(_)) => Err("`when` is neither true nor false"),
        None | Some(Err(ExecutionError::IterationBudgetExceeded { .. })) => {
            Err("`when` would take too much work on this input")
        }
        Some(Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_))) => {
            Err("`when` reads a field that is missing")
        }
        Some(Err(_)) => Err("`when` reads a value of the wrong type or out of range"),
    }
}
