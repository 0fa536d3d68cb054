use canon_hash::{Map, Value};

/// A model's call of a tool that the client would run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    /// The id by which its result will name it.
    pub id: String,
    /// The tool's name.
    pub tool: String,
    /// The namespace or server that the tool is in.
    pub server: Option<String>,
    /// The arguments, as the API carries them.
    pub(crate) written: Value,
    /// Whether they are free text or a list, and so have no names of their own.
    pub(crate) is_freeform: bool,
}

/// What becomes of a tool call.
#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    /// The client gets it, with these arguments.
    Allowed(Value),
    /// The client gets this text in its place.
    Refused(String),
}

impl Call {
    /// The arguments, unless they are not one JSON object. Free text is the argument `input`.
    pub fn args(&self) -> Option<Map> {
        match &self.written {
            input if self.is_freeform => Some(Map::from([("input", input.clone())])),
            Value::Object(args) => Some(args.clone()),
            Value::String(json) if json.trim().is_empty() => Some(Map::new()),
            Value::String(json) => {
                let args = canon_hash::parse_strict(json.as_bytes()).ok()?;
                args.as_object().cloned()
            }
            _ => None,
        }
    }

    /// `args` in the form that this call's own came in. Unchanged ones keep their spelling.
    pub(crate) fn spell(&self, args: &Value) -> Value {
        match &self.written {
            written if self.args().as_ref() == args.as_object() => written.clone(),
            _ if self.is_freeform => args["input"].clone(),
            Value::String(_) => args.to_string().into(),
            _ => args.clone(),
        }
    }
}
