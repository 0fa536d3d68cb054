//! Evaluation of conditions against one Behavior: directly where that gives an answer, else by CEL.

use std::collections::HashMap;

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, ERROR_TYPE, Type,
};
use cel::common::value::Val;
use cel::{Context, ExecutionError, IdedExpr};

use super::functions::with_work_limit;
use super::variable::{Datum, VARIABLES, Variable, Variables};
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
        match condition.direct.holds(self.behavior, granted) {
            Some(holds) => Ok(holds),
            None => self.ask_cel(condition, granted),
        }
    }

    pub(super) fn ask_cel(&mut self, condition: &Condition, granted: bool) -> Holds {
        let context = match &mut self.context {
            Some(context) => context,
            none => none.insert(Context::with_env(self.runtime.env()?)),
        };
        for (_, variable) in VARIABLES {
            let changes = matches!(variable, Variable::Subject);
            if condition.reads.contains(variable) && (changes || !self.bound.contains(variable)) {
                self.bound.insert(variable);
                context.add_variable_as_val(
                    variable.binding(),
                    convert(variable.read(self.behavior, granted)),
                );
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

fn convert<'a>(datum: Datum<'a>) -> Box<dyn Val + 'a> {
    match datum {
        Datum::Null => Box::new(CelNull),
        Datum::Bool(flag) => Box::new(CelBool::from(flag)),
        Datum::Int(integer) => Box::new(CelInt::from(integer)),
        Datum::Double(double) => Box::new(CelDouble::from(double)),
        Datum::OutOfRange => Box::new(OutOfRange),
        Datum::Text(text) => Box::new(CelString::from(text)),
        Datum::List(items) => {
            let items = items.iter().map(|item| convert(item.into()));
            Box::new(CelList::from(items.collect::<Vec<_>>()))
        }
        Datum::Map(members) => {
            let members = members
                .into_iter()
                .flatten()
                .map(|(key, value)| (CelMapKey::from(key.as_str()), convert(value.into())));
            Box::new(CelMap::from(members.collect::<HashMap<_, _>>()))
        }
    }
}

/// A number that CEL cannot hold exactly. Every operation on it fails, where rounding could let it
/// slip under a limit.
#[derive(Debug)]
struct OutOfRange;

impl Val for OutOfRange {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        static TYPE: Type = ERROR_TYPE;
        &TYPE
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(Self)
    }
}
