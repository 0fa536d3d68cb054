//! The variables of a condition, and what each holds for one Behavior.

use canon_hash::{Map, Value};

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

    pub(super) fn bound_to(binding: &str) -> Option<Self> {
        let mut variables = VARIABLES.into_iter().map(|(_, variable)| variable);
        variables.find(|variable| variable.binding() == binding)
    }

    pub(super) fn read(self, behavior: &Behavior, granted: bool) -> Datum<'_> {
        let member = |name| {
            behavior
                .payload()
                .get(name)
                .map_or(Datum::Null, Datum::from)
        };
        match self {
            Self::Type => Datum::Text(behavior.kind().as_str()),
            Self::Phase => Datum::Text(behavior.phase().as_str()),
            Self::AgentId => Datum::Text(behavior.agent_id()),
            Self::SessionId => behavior.session_id().map_or(Datum::Null, Datum::Text),
            Self::Cwd => behavior.cwd().map_or(Datum::Null, Datum::Text),
            Self::Payload => behavior.payload().into(),
            Self::Tool => behavior.tool().map_or(Datum::Null, Datum::Text),
            Self::Args => Datum::Map(behavior.args()),
            Self::Model => behavior.model().map_or(Datum::Null, Datum::Text),
            Self::Prompt => member("prompt"),
            Self::Response => member("response"),
            Self::Truncated => Datum::Bool(behavior.has_truncated_args()),
            Self::Positional => Datum::Bool(behavior.has_positional_args()),
            Self::Subject => Datum::Bool(granted),
        }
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

/// A part of a Behavior, with the type that conditions give it.
#[derive(Clone, Copy)]
pub(super) enum Datum<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Double(f64),
    /// A number that CEL cannot hold exactly.
    OutOfRange,
    Text(&'a str),
    List(&'a [Value]),
    /// With `None`, an empty one.
    Map(Option<&'a Map>),
}

impl<'a> From<&'a Value> for Datum<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) if number.is_integer() => {
                number.as_i64().map_or(Self::OutOfRange, Self::Int)
            }
            Value::Number(number) => number.as_f64().map_or(Self::OutOfRange, Self::Double),
            Value::String(text) => Self::Text(text),
            Value::Array(items) => Self::List(items),
            Value::Object(members) => Self::Map(Some(members)),
        }
    }
}
