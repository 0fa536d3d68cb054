//! Evidence of what the detectors found: types, paths and spans, never the text.

use std::borrow::Cow;

use canon_hash::Value;
use detect::{Kind, Kinds};
use serde::{Deserialize, Serialize};

use super::label::{Label, option, siblings};
use super::{TooDeep, covered, edits, kind_of_number};
use crate::Behavior;
use crate::text::label;

const MAX_LISTED: usize = 20;
const MAX_PATH_BYTES: usize = 256;

/// What the detectors found in a payload.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Findings {
    /// The first twenty findings, in document order.
    pub findings: Vec<Finding>,
    /// How many more there were.
    pub omitted: u64,
}

/// Where one sensitive value was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

/// What a Behavior holds of these kinds; `None` if nothing.
pub(crate) fn find(behavior: &Behavior, kinds: Kinds) -> Result<Option<Findings>, TooDeep> {
    let (member, Some(value)) = covered(behavior) else {
        return Ok(None);
    };
    let mut search = Search {
        kinds,
        path: Vec::new(),
        found: Findings::default(),
    };
    search
        .path
        .extend((!member.is_empty()).then_some(Segment::Key(member)));
    search.value(&Label::new(member), value)?;
    Ok(Some(search.found).filter(|found| !found.findings.is_empty()))
}

struct Search<'a> {
    kinds: Kinds,
    path: Vec<Segment<'a>>,
    found: Findings,
}

enum Segment<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Search<'a> {
    fn value(&mut self, label: &Label<'_>, value: &'a Value) -> Result<(), TooDeep> {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::Number(number) => {
                let written = number.to_string();
                if let Some(kind) = kind_of_number(label, &written, self.kinds) {
                    self.note(kind, [0, written.len()], false);
                }
            }
            Value::String(text) => self.text(label, text, false)?,
            Value::Array(items) => {
                let mut previous = None;
                for (index, item) in items.iter().enumerate() {
                    self.path.push(Segment::Index(index));
                    self.value(&label.item(previous, item.as_str()), item)?;
                    previous = item.as_str().and_then(option);
                    self.path.pop();
                }
            }
            Value::Object(members) => {
                let siblings = siblings(members);
                for (key, value) in members {
                    self.path.push(Segment::Key(key));
                    self.text(&Label::default(), key, true)?;
                    self.value(&label.member(Cow::Borrowed(key), &siblings), value)?;
                    self.path.pop();
                }
            }
        }
        Ok(())
    }

    fn text(&mut self, label: &Label<'_>, text: &str, in_key: bool) -> Result<(), TooDeep> {
        for edit in edits(label, text, self.kinds, 0)? {
            if let Some(kind) = edit.replacement.kind() {
                self.note(kind, [edit.range.start, edit.range.end], in_key);
            }
        }
        Ok(())
    }

    fn note(&mut self, kind: Kind, span: [usize; 2], in_key: bool) {
        if self.found.findings.len() == MAX_LISTED {
            self.found.omitted += 1;
        } else {
            self.found.findings.push(Finding {
                kind: kind.name().to_owned(),
                path: self.render_path(),
                span,
                in_key,
            });
        }
    }

    fn render_path(&self) -> String {
        let mut path = "$".to_owned();
        for segment in &self.path {
            if path.len() > MAX_PATH_BYTES {
                path.push('…');
                break;
            }
            path.push_str(&match segment {
                Segment::Index(index) => format!("[{index}]"),
                Segment::Key(key) => render_key(key),
            });
        }
        path
    }
}

fn render_key(key: &str) -> String {
    // A key that is long or holds JSON is content, not a name.
    if key.len() > MAX_PATH_BYTES || super::embedded::is_json(key) {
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
