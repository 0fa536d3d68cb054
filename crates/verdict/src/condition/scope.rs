//! The variables of a condition, and its evaluation against one Behavior.

use std::collections::HashMap;
use std::sync::Arc;

use canon_hash::{Map, Value};
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, ERROR_TYPE, Type,
};
use cel::common::value::Val;
use cel::{Context, Env, ExecutionError, IdedExpr};

use super::functions::with_work_limit;
use super::{Condition, Runtime};
use crate::Behavior;

#[derive(Clone, Copy, Debug)]
pub(super) enum Variable {
    Type,
    Phase,
    AgentId,
    SessionId,
    Cwd,
    Payload,
    Tool,
    Args,
    Model,
    Prompt,
    Response,
    Truncated,
    Positional,
    Subject,
}

pub(super) const VARIABLES: [(&str, Variable); 14] = [
    ("type", Variable::Type),
    ("phase", Variable::Phase),
    ("agent_id", Variable::AgentId),
    ("session_id", Variable::SessionId),
    ("cwd", Variable::Cwd),
    ("payload", Variable::Payload),
    ("tool", Variable::Tool),
    ("args", Variable::Args),
    ("model", Variable::Model),
    ("prompt", Variable::Prompt),
    ("response", Variable::Response),
    ("truncated", Variable::Truncated),
    ("positional", Variable::Positional),
    ("subject", Variable::Subject),
];

impl Variable {
    /// The name that it is bound to, which neither a macro's variable nor a CEL type can have.
    pub(super) fn binding(self) -> String {
        format!("${self:?}")
    }
}

/// A set of variables.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Variables(u16);

impl Variables {
    pub(super) fn insert(&mut self, variable: Variable) {
        self.0 |= 1 << variable as u16;
    }

    pub(super) fn contains(self, variable: Variable) -> bool {
        self.0 & (1 << variable as u16) != 0
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// One Behavior as conditions see it. A variable is converted when first read, and borrows its text.
pub(crate) struct Scope<'a> {
    behavior: &'a Behavior,
    context: Context<'a, 'a>,
    bound: Variables,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(runtime: &Runtime, behavior: &'a Behavior) -> Self {
        Self {
            behavior,
            context: Context::with_env(Arc::clone(&runtime.0)),
            bound: Variables::default(),
        }
    }

    /// Whether the condition holds, or why that cannot be told. CEL's own errors quote values and
    /// keys, so only their kind is passed on.
    pub(crate) fn holds(
        &mut self,
        condition: &Condition,
        granted: bool,
    ) -> Result<bool, &'static str> {
        for (_, variable) in VARIABLES {
            let changes = matches!(variable, Variable::Subject);
            if condition.reads.contains(variable) && (changes || !self.bound.contains(variable)) {
                self.bound.insert(variable);
                self.context.add_variable_as_val(
                    variable.binding(),
                    value_of(variable, self.behavior, granted),
                );
            }
        }
        evaluate(&self.context, &condition.expression)
    }
}

/// The value of a condition that reads no variable.
pub(super) fn constant(env: &Arc<Env>, expression: &IdedExpr) -> Option<bool> {
    evaluate(&Context::with_env(Arc::clone(env)), expression).ok()
}

fn evaluate(context: &Context<'_, '_>, expression: &IdedExpr) -> Result<bool, &'static str> {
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

fn value_of<'a>(variable: Variable, behavior: &'a Behavior, granted: bool) -> Box<dyn Val + 'a> {
    let text = |text: Option<&'a str>| -> Box<dyn Val + 'a> {
        match text {
            Some(text) => Box::new(CelString::from(text)),
            None => Box::new(CelNull),
        }
    };
    let member = |name| {
        behavior
            .payload()
            .get(name)
            .map_or_else(|| text(None), convert)
    };
    match variable {
        Variable::Type => text(Some(behavior.kind().as_str())),
        Variable::Phase => text(Some(behavior.phase().as_str())),
        Variable::AgentId => text(Some(behavior.agent_id())),
        Variable::SessionId => text(behavior.session_id()),
        Variable::Cwd => text(behavior.cwd()),
        Variable::Payload => convert(behavior.payload()),
        Variable::Tool => text(behavior.tool()),
        Variable::Args => convert_members(behavior.args()),
        Variable::Model => text(behavior.model()),
        Variable::Prompt => member("prompt"),
        Variable::Response => member("response"),
        Variable::Truncated => Box::new(CelBool::from(behavior.has_truncated_args())),
        Variable::Positional => Box::new(CelBool::from(behavior.has_positional_args())),
        Variable::Subject => Box::new(CelBool::from(granted)),
    }
}

fn convert<'a>(value: &'a Value) -> Box<dyn Val + 'a> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match (value.as_i64(), value.as_f64()) {
            (Some(integer), _) => Box::new(CelInt::from(integer)),
            (_, Some(float)) if !number.is_integer() && float.is_finite() => {
                Box::new(CelDouble::from(float))
            }
            _ => Box::new(OutOfRange),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => {
            Box::new(CelList::from(items.iter().map(convert).collect::<Vec<_>>()))
        }
        Value::Object(members) => convert_members(Some(members)),
    }
}

fn convert_members<'a>(members: Option<&'a Map>) -> Box<dyn Val + 'a> {
    let members = members
        .into_iter()
        .flatten()
        .map(|(key, value)| (CelMapKey::from(key.as_str()), convert(value)));
    Box::new(CelMap::from(members.collect::<HashMap<_, _>>()))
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
