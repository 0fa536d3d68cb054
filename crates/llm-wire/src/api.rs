//! The three APIs, and what each one's file must provide.

use canon_hash::{Value, json};

use crate::json::Members;
use crate::{Error, Part, Reply, chat, messages, responses};

/// A model API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// OpenAI's Chat Completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

/// A reply is read once, to learn its texts and tool calls, and then written with what became of them.
pub(crate) trait Dialect {
    /// The request's members that hold the instructions and the conversation, in that order.
    fn conversation(&self) -> &'static [&'static str];
    /// Adds the parts of one message or item of the conversation.
    fn parts<'a>(&self, message: &'a mut Value, parts: &mut Vec<Part<'a>>) -> Result<(), Error>;
    fn read(&self, body: &Value, reply: &mut Reply) -> Result<(), Error>;
    fn write(&self, body: &mut Value, reply: &mut Reply);
    /// It may add to the event what writing it will need.
    fn read_event(&self, event: &mut Value, reply: &mut Reply) -> Result<(), Error>;
    /// The events that the client gets in place of this one.
    fn write_event(&self, event: Value, reply: &mut Reply) -> Vec<Value>;
}

impl Api {
    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Chat => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Messages => &messages::Messages,
        }
    }

    /// The body of an error with this HTTP status.
    pub fn error(self, status: u16, code: &str, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let error = json!({"type": kind, "code": code, "message": message});
        match self {
            Self::Chat | Self::Responses => json!({"error": error}),
            Self::Messages => json!({"type": "error", "error": error}),
        }
    }

    /// The event that ends a stream with such an error.
    pub fn error_event(self, mut error: Value) -> String {
        if self == Self::Responses && error.get("type").is_none() {
            // The SDKs raise `error`, and Codex reads `response.error`.
            let response = json!({"status": "failed", "output": [], "error": &error["error"]});
            error.set("type", "response.failed");
            error.set("response", response);
        }
        self.encode(&error)
    }

    /// What keeps a quiet stream open, and means nothing to the client.
    pub fn keep_alive(self) -> &'static str {
        match self {
            Self::Chat | Self::Responses => ": waiting\n\n",
            Self::Messages => "event: ping\ndata: {\"type\":\"ping\"}\n\n",
        }
    }

    pub(crate) fn encode(self, event: &Value) -> String {
        match (event, event.text("type")) {
            (Value::String(marker), _) => format!("data: {marker}\n\n"),
            (_, name) if self == Self::Chat || name.is_empty() || name.contains(['\r', '\n']) => {
                format!("data: {event}\n\n")
            }
            (_, name) => format!("event: {name}\ndata: {event}\n\n"),
        }
    }
}
