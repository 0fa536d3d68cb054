//! The headers that repeat parts of a request's body, as MCP demands since 2026-07-28.
//!
//! They are made from the body as it was allowed. A client's own would hold unmasked arguments.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use canon_hash::Value;

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(super) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const PARAMETER_PREFIX: &str = "mcp-param-";
const MAX_TOOLS: usize = 10_000;

/// For each tool that was listed, the arguments that its schema marks with `x-mcp-header`.
#[derive(Default)]
pub(super) struct Mirrors(Mutex<HashMap<String, Vec<Mirror>>>);

struct Mirror {
    path: Vec<String>,
    header: HeaderName,
}

impl Mirrors {
    /// Notes the tools in a page of `tools/list`.
    pub(super) fn learn(&self, page: &Value) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() > MAX_TOOLS {
            known.clear();
        }
        for tool in page["tools"].as_array().into_iter().flatten() {
            let name = tool["name"].as_str().unwrap_or_default();
            known.insert(name.into(), mirrors(&tool["inputSchema"], &[]));
        }
    }

    /// The headers for `message`. There are none unless it names its version of MCP.
    pub(super) fn headers(&self, message: &Value, clients: &HeaderMap) -> HeaderMap {
        let (params, mut headers) = (&message["params"], HeaderMap::new());
        let Some(version) = params["_meta"].get(VERSION_KEY).and_then(encode) else {
            return headers;
        };
        let method = message["method"].as_str().unwrap_or_default();
        let subject = match method {
            "tools/call" | "prompts/get" => encode(&params["name"]),
            "resources/read" => encode(&params["uri"]),
            _ if method.starts_with("tasks/") => encode(&params["taskId"]),
            _ => None,
        };
        let named = |name, value: Option<_>| Some(HeaderName::from_static(name)).zip(value);
        headers.insert(VERSION, version);
        headers.extend(named("mcp-method", encode(&message["method"])));
        headers.extend(named("mcp-name", subject));
        if method == "tools/call" {
            self.add_arguments(params, clients, &mut headers);
        }
        headers
    }

    fn add_arguments(&self, params: &Value, clients: &HeaderMap, headers: &mut HeaderMap) {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let arguments = &params["arguments"];
        if let Some(mirrors) = known.get(params["name"].as_str().unwrap_or_default()) {
            headers.extend(mirrors.iter().filter_map(|Mirror { path, header }| {
                let value = path.iter().fold(arguments, |at, step| &at[step.as_str()]);
                Some((header.clone(), encode(value)?))
            }));
            return;
        }
        // The client listed the tool before this process started. Its headers may pass where they
        // say nothing that was not judged.
        let judged = clients.iter().filter(|(name, value)| {
            name.as_str().starts_with(PARAMETER_PREFIX) && holds(arguments, value)
        });
        headers.extend(judged.map(|(name, value)| (name.clone(), value.clone())));
    }
}

fn mirrors(schema: &Value, path: &[String]) -> Vec<Mirror> {
    let mut found = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let path = [path, std::slice::from_ref(name)].concat();
        found.extend(mirrors(property, &path));
        let header = property["x-mcp-header"].as_str();
        let header = header.and_then(|it| format!("{PARAMETER_PREFIX}{it}").parse().ok());
        found.extend(header.map(|header| Mirror { path, header }));
    }
    found
}

fn holds(value: &Value, wanted: &HeaderValue) -> bool {
    match value {
        Value::Object(members) => members.values().any(|member| holds(member, wanted)),
        scalar => encode(scalar).is_some_and(|it| it == wanted),
    }
}

/// A scalar as a header's value, in base64 if it would not arrive as it is.
pub(super) fn encode(value: &Value) -> Option<HeaderValue> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Null | Value::Array(_) | Value::Object(_) => return None,
        other => other.to_string(),
    };
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    let wrapped = || format!("=?base64?{}?=", BASE64_STANDARD.encode(&text));
    HeaderValue::try_from(if is_plain { text.clone() } else { wrapped() }).ok()
}
