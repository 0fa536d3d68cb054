//! Evaluation of conditions against one Behavior.

use cel::{Context, ExecutionError, IdedExpr};

use super::functions::with_work_limit;
use super::variable::{VARIABLES, Variable, Variables};
use super::{Condition, Runtime};
use crate::{Amount, Behavior};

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
        evaluate(self.bind(condition, granted)?, &condition.expression)
    }

    /// The value of a `sum`, or why it cannot be counted.
    pub(crate) fn amount(&mut self, sum: &Condition) -> Result<Amount, &'static str> {
        amount(self.bind(sum, false)?, &sum.expression)
    }

    fn bind(
        &mut self,
        condition: &Condition,
        granted: bool,
    ) -> Result<&Context<'a, 'a>, &'static str> {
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
        Ok(context)
    }
}

/// The value of a condition that reads no variable.
pub(super) fn constant(runtime: &Runtime, expression: &IdedExpr) -> Holds {
    evaluate(&Context::with_env(runtime.env()?), expression)
}

pub(super) fn constant_amount(runtime: &Runtime, sum: &IdedExpr) -> Result<Amount, &'static str> {
    amount(&Context::with_env(runtime.env()?), sum)
}

/// A float counts as its shortest decimal form, which is the number as JSON spelt it.
fn amount(context: &Context<'_, '_>, sum: &IdedExpr) -> Result<Amount, &'static str> {
    let digits = match with_work_limit(|| context.resolve(sum)) {
        Some(Ok(cel::Value::Int(number))) => number.to_string(),
        Some(Ok(cel::Value::UInt(number))) => number.to_string(),
        // Adding zero turns -0.0 into 0.0.
        Some(Ok(cel::Value::Float(number))) => (number + 0.0).to_string(),
        _ => return Err("the amount is missing, or is not a number"),
    };
    let amount = Some(digits.parse()?).filter(|amount| *amount <= Amount::LARGEST);
    amount.ok_or("the amount is too large")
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
