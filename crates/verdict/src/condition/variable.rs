//! The variables of a condition, and what each holds for one Behavior.

use std::collections::HashMap;

use canon_hash::{Map, Value};
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, ERROR_TYPE, Type,
};
use cel::common::value::Val;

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
    Usage,
    Truncated,
    Positional,
    Subject,
}

pub(super) const VARIABLES: [(&str, Variable); 15] = [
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
    ("usage", Variable::Usage),
    ("truncated", Variable::Truncated),
    ("positional", Variable::Positional),
    ("subject", Variable::Subject),
];

impl Variable {
    /// The name that it is bound to, which neither a macro's variable nor a CEL type can have.
    pub(super) fn binding(self) -> String {
        ['$', char::from(b'a' + self as u8)].iter().collect()
    }

    pub(super) fn read(self, behavior: &Behavior, granted: bool) -> Box<dyn Val + '_> {
        let member = |name| convert(behavior.payload().get(name).unwrap_or(&Value::Null));
        let flag = |flag: bool| Box::new(CelBool::from(flag));
        match self {
            Self::Type => text(Some(behavior.kind().as_str())),
            Self::Phase => text(Some(behavior.phase().as_str())),
            Self::AgentId => text(Some(behavior.agent_id())),
            Self::SessionId => text(behavior.session_id()),
            Self::Cwd => text(behavior.cwd()),
            Self::Payload => convert(behavior.payload()),
            Self::Tool => text(behavior.tool()),
            Self::Args => map(behavior.args()),
            Self::Model => text(behavior.model()),
            Self::Prompt => member("prompt"),
            Self::Response => member("response"),
            Self::Usage => member("usage"),
            Self::Truncated => flag(behavior.has_truncated_args()),
            Self::Positional => flag(behavior.has_positional_args()),
            Self::Subject => flag(granted),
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

fn convert(value: &Value) -> Box<dyn Val + '_> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match (number.is_integer(), number.as_i64(), number.as_f64()) {
            (true, Some(integer), _) => Box::new(CelInt::from(integer)),
            (false, _, Some(double)) => Box::new(CelDouble::from(double)),
            _ => Box::new(OutOfRange),
        },
        Value::String(string) => text(Some(string)),
        Value::Array(items) => {
            Box::new(CelList::from(items.iter().map(convert).collect::<Vec<_>>()))
        }
        Value::Object(members) => map(Some(members)),
    }
}

fn text(text: Option<&str>) -> Box<dyn Val + '_> {
    match text {
        Some(text) => Box::new(CelString::from(text)),
        None => Box::new(CelNull),
    }
}

fn map(members: Option<&Map>) -> Box<dyn Val + '_> {
    let members = members.into_iter().flatten();
    let members = members.map(|(key, value)| (CelMapKey::from(key.as_str()), convert(value)));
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
