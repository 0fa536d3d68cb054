//! Evidence of what the detectors found: types, paths and spans, never the text.

use canon_hash::Value;
use serde::{Deserialize, Serialize};

use super::walk::{Container, Scalar, is_json};
use crate::text::label;

const MAX_LISTED: usize = 20;
const MAX_PATH_BYTES: usize = 256;

/// What the detectors found in a payload.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Findings {
    /// The first twenty findings, in document order.
    pub findings: Vec<Finding>,
    /// How many more there were.
    pub omitted: u64,
}

/// Where one sensitive value was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Finding {
    /// What it was, such as `ssn`.
    #[serde(rename = "type")]
    pub kind: String,
    /// A JSON path from the payload, such as `$.args.body`, with its keys masked.
    pub path: String,
    /// Its start and end, in UTF-8 bytes of the string or number at the path.
    pub span: [usize; 2],
    /// Whether the span is in the path's last key, not in its value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_key: bool,
}

impl Findings {
    /// Adds what was found in one value, which lies in this `member` of the payload, if in any.
    pub(super) fn note(&mut self, member: Option<&str>, scalar: &Scalar<'_>) {
        for edit in scalar.edits {
            let Some(kind) = edit.replacement.kind() else {
                continue;
            };
            if self.findings.len() == MAX_LISTED {
                self.omitted += 1;
                continue;
            }
            self.findings.push(Finding {
                kind: kind.name().to_owned(),
                path: render_path(member, scalar.path),
                span: [edit.range.start, edit.range.end],
                in_key: scalar.is_key,
            });
        }
    }
}

fn render_path(member: Option<&str>, containers: &[Container<'_>]) -> String {
    let mut path = format!("${}", member.map(render_key).unwrap_or_default());
    for container in containers {
        if path.len() > MAX_PATH_BYTES {
            path.push('…');
            break;
        }
        path.push_str(&match &container.key {
            Some(key) => render_key(key),
            None => format!("[{}]", container.index),
        });
    }
    path
}

pub(crate) fn render_key(key: &str) -> String {
    // A key that is long or holds JSON is content, not a name.
    if key.len() > MAX_PATH_BYTES || is_json(key) {
        return "[…]".to_owned();
    }
    let key = label(key);
    let is_plain = !key.is_empty()
        && key
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_');
    if is_plain {
        format!(".{key}")
    } else {
        format!("[{}]", Value::from(key))
    }
}
