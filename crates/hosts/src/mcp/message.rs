//! JSON-RPC, read so strictly that no lenient peer could take a message for another.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use canon_hash::{Map, Value, json};
use diagnostic::Error;

use super::MAX_LINE_BYTES;

const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
const MAX_ID_BYTES: usize = 256;

/// A message whose kind is beyond doubt.
pub(super) enum Message<'a> {
    /// A request, or with no id a notification.
    Request {
        id: Option<&'a Value>,
        method: &'a str,
    },
    Response,
}

/// Why a message cannot be used, in words that repeat none of it.
#[derive(Debug, Clone)]
pub(super) struct Fault {
    code: i64,
    pub(super) error: Error,
}

/// What a request id comes to for a peer that converts between strings and doubles.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Id {
    Number(u64),
    /// A hash, so that a long id takes no more room. Ids that collide count as resembling each other.
    Text(u64),
}

impl<'a> Message<'a> {
    pub(super) fn read(message: &'a Value) -> Result<Self, Fault> {
        let members = message
            .as_object()
            .ok_or_else(|| Fault::invalid("a message is not an object"))?;
        check_names(members, &ENVELOPE)?;
        let outcomes = ["result", "error"].map(|name| members.contains_key(name));
        match (members.get("method"), outcomes) {
            (Some(Value::String(method)), [false, false]) => Ok(Self::Request {
                id: members.get("id"),
                method,
            }),
            (None, [true, false] | [false, true]) => Ok(Self::Response),
            _ => Err(Fault::invalid(
                "a message must have exactly one of `method`, `result` and `error`",
            )),
        }
    }
}

impl Fault {
    fn new(code: i64, cause: impl ToString) -> Self {
        let error = Error::invalid("bad_message", cause);
        Self { code, error }
    }

    fn unparsable(error: impl Into<Error>) -> Self {
        let (code, error) = (-32700, error.into());
        Self { code, error }
    }

    pub(super) fn invalid(cause: impl ToString) -> Self {
        Self::new(-32600, cause)
    }

    pub(super) fn bad_params(cause: impl ToString) -> Self {
        Self::new(-32602, cause)
    }

    pub(super) fn internal(cause: impl ToString) -> Self {
        Self::new(-32603, cause)
    }

    pub(super) fn reply(&self, id: Value) -> Value {
        let message = format!("crux-jev: {}", self.error);
        response(id, "error", json!({"code": self.code, "message": message}))
    }
}

impl Id {
    pub(super) fn of(id: &Value) -> Option<Self> {
        // Adding zero turns -0 into 0.
        let number = |number: f64| Self::Number((number + 0.0).to_bits());
        match id {
            Value::String(text) => Some(match text.trim().parse::<f64>() {
                Ok(value) if value.is_finite() => number(value),
                _ => Self::Text(BuildHasherDefault::<DefaultHasher>::new().hash_one(text)),
            }),
            other => other.as_f64().map(number),
        }
    }

    /// [`Id::of`], for the ids that MCP lets a request have.
    pub(super) fn of_request(id: &Value) -> Option<Self> {
        let is_valid = match id {
            Value::String(text) => text.len() <= MAX_ID_BYTES && !text.contains(char::is_control),
            other => other.as_i64().is_some() || other.as_u64().is_some(),
        };
        Self::of(id).filter(|_| is_valid)
    }
}

/// The JSON on a line, or `None` if the line is blank.
pub(super) fn parse(line: &[u8]) -> Result<Option<Value>, Fault> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.len() > MAX_LINE_BYTES {
        let limit = MAX_LINE_BYTES >> 20;
        return Err(Fault::unparsable(Error::invalid(
            "too_large",
            format!("a line is over {limit} MiB"),
        )));
    }
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    // To JSON it is a space, but many readers would start another message there.
    if line.iter().any(|byte| matches!(byte, b'\r' | b'\n')) {
        return Err(Fault::new(-32700, "a line has a line break inside it"));
    }
    let json = canon_hash::parse_strict(line);
    json.map(Some).map_err(Fault::unparsable)
}

pub(super) fn line(message: &Value) -> Vec<u8> {
    format!("{message}\n").into_bytes()
}

/// `outcome` is `result` or `error`.
pub(super) fn response(id: Value, outcome: &str, body: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, (outcome): body})
}

/// Refuses a member that is not one of `known`, but that a lenient reader could take for one.
pub(super) fn check_names(members: &Map, known: &[&str]) -> Result<(), Fault> {
    match members.keys().find_map(|name| imitated(name, known)) {
        Some(name) => Err(Fault::invalid(format!(
            "a member's name resembles `{name}`"
        ))),
        None => Ok(()),
    }
}

/// The one of `known` that `name` resembles without being it.
pub(super) fn imitated<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    if known.contains(&name) {
        return None;
    }
    let outline = outline(name);
    known
        .iter()
        .copied()
        .find(|it| self::outline(it) == outline)
}

/// A name without what some readers ignore: case, punctuation, and all that follows a NUL.
pub(super) fn outline(name: &str) -> String {
    let mut outline = caseless(name);
    outline.retain(|character| character.is_ascii_alphanumeric());
    outline
}

/// Going through upper case folds `ſ` and `ı` too, as Go and Java do.
pub(super) fn caseless(name: &str) -> String {
    let name = name.split('\0').next().unwrap_or(name);
    name.to_uppercase().to_lowercase()
}
