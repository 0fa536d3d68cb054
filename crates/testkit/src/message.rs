//! What a [`Server`](crate::Server) receives and how it may reply.

use std::time::Duration;

use canon_hash::{Value, json};
use percent_encoding::percent_decode_str;

/// A request as received.
#[derive(Debug, Clone)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// The path and query, still percent-encoded.
    pub target: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The body's bytes.
    pub body: Vec<u8>,
}

impl Request {
    /// The first header with this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(given, _)| given == name);
        found.map(|(_, value)| value.as_str())
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        canon_hash::parse(&self.body).unwrap_or_default()
    }

    /// The target without its query.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// A decoded query parameter.
    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = self.target.split_once('?')?.1.split('&');
        let value = pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        Some(decode(&value.replace('+', " ")))
    }
}

pub(crate) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// A reply, or a way of failing to give one.
#[derive(Debug, Clone)]
pub struct Response {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
    pub(crate) delivery: Delivery,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Delivery {
    Whole,
    Drip(Duration),
    Stall,
    Flood,
    Close,
}

impl Response {
    /// A JSON reply, from its text or a `Value`.
    pub fn json(status: u16, body: impl ToString) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// A plain-text reply.
    pub fn text(status: u16, body: impl ToString) -> Self {
        Self::new(status, "text/plain", body.to_string())
    }

    /// A stream of server-sent events, from its whole text.
    pub fn events(body: impl ToString) -> Self {
        Self::new(200, "text/event-stream", body.to_string())
    }

    /// What a captive portal or a misrouted proxy sends.
    pub fn html(status: u16) -> Self {
        Self::new(
            status,
            "text/html",
            "<html><body>Please sign in</body></html>".into(),
        )
    }

    /// A Crux error. An empty `code` is left out.
    pub fn problem(status: u16, code: &str, detail: &str) -> Self {
        let body = match code {
            "" => json!({"status": u64::from(status), "detail": detail}),
            _ => json!({"status": u64::from(status), "detail": detail, "code": code}),
        };
        Self::new(status, "application/problem+json", body.to_string())
    }

    /// Reads the request, then says nothing until the client hangs up.
    pub fn stall() -> Self {
        Self {
            delivery: Delivery::Stall,
            ..Self::text(200, "")
        }
    }

    /// Answers 200 with a body that never ends.
    pub fn flood() -> Self {
        Self {
            delivery: Delivery::Flood,
            ..Self::text(200, "")
        }
    }

    /// Reads the request, then closes the connection.
    pub fn close() -> Self {
        Self {
            delivery: Delivery::Close,
            ..Self::text(200, "")
        }
    }

    /// Sends the body one byte at a time.
    #[must_use]
    pub fn drip(self, pause: Duration) -> Self {
        Self {
            delivery: Delivery::Drip(pause),
            ..self
        }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    fn new(status: u16, content_type: &str, body: String) -> Self {
        let (headers, body) = (Vec::new(), body.into_bytes());
        Self {
            status,
            headers,
            body,
            delivery: Delivery::Whole,
        }
        .header("content-type", content_type)
    }
}
