//! JSON inside a string, such as a tool call's `arguments`.
//!
//! It is edited in place, not parsed and written again: layout and numbers stay as they were, and
//! the first of two equal keys cannot hide a finding.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

use canon_hash::Value;
use detect::Kinds;

use super::label::{self, Label};
use super::{Edit, Names, Replacement, TooDeep, apply, kind_of_number};

const MAX_DEPTH: usize = 8;

/// It builds no tree, so JSON with more values than a document may have is still read as JSON.
pub(super) fn is_json(text: &str) -> bool {
    let ends = text.trim_ascii().as_bytes();
    matches!(ends, [b'{', .., b'}'] | [b'[', .., b']'] | [b'"', .., b'"'])
        && canon_hash::canonicalize(text.as_bytes()).is_ok()
}

/// The edits that mask `json`, which [`is_json`], and leave it valid.
pub(super) fn edits(
    label: &Label<'_>,
    json: &str,
    kinds: Kinds,
    depth: usize,
) -> Result<Vec<Edit>, TooDeep> {
    if depth > MAX_DEPTH {
        return Err(TooDeep);
    }
    let mut editor = Editor {
        json,
        kinds,
        depth,
        label: label.item(None, None),
        option: None,
        siblings: OnceCell::new(),
        enclosing: Vec::new(),
        edits: Vec::new(),
    };
    let mut at = 0;
    while let Some(byte) = json.as_bytes().get(at) {
        at = match byte {
            b'"' => editor.string(at + 1)? + 1,
            b'-' | b'0'..=b'9' => editor.number(at),
            b'{' => editor.open(at),
            b'}' => editor.close(at),
            b',' | b' ' | b'\t' | b'\r' | b'\n' => at + 1,
            _ => {
                editor.option = None;
                at + 1
            }
        };
    }
    editor.edits.sort_by_key(|edit| edit.range.start);
    Ok(editor.edits)
}

struct Editor<'a> {
    json: &'a str,
    kinds: Kinds,
    depth: usize,
    /// The label of the member being read.
    label: Label<'a>,
    /// The item just read, if it is an option.
    option: Option<String>,
    /// Read ahead when first needed, as a name may follow its value.
    siblings: OnceCell<HashMap<usize, Vec<String>>>,
    enclosing: Vec<Object<'a>>,
    edits: Vec<Edit>,
}

#[derive(Default)]
struct Object<'a> {
    start: usize,
    label: Label<'a>,
    names: Names,
    /// Each masked key, and where it ends.
    masked: Vec<(String, usize)>,
}

impl<'a> Editor<'a> {
    fn open(&mut self, at: usize) -> usize {
        self.option = None;
        self.enclosing.push(Object {
            start: at,
            label: std::mem::take(&mut self.label),
            ..Object::default()
        });
        at + 1
    }

    fn close(&mut self, at: usize) -> usize {
        let mut object = self.enclosing.pop().unwrap_or_default();
        for (masked, end) in object.masked {
            self.edits.push(Edit {
                range: end..end,
                replacement: object.names.suffix(&masked),
            });
        }
        self.label = object.label;
        self.option = None;
        at + 1
    }

    fn number(&mut self, start: usize) -> usize {
        let rest = self.json.get(start..).unwrap_or_default();
        let written = rest
            .split(|it| !matches!(it, '0'..='9' | '-' | '+' | '.' | 'e' | 'E'))
            .next()
            .unwrap_or(rest);
        let end = start + written.len();
        let label = self.label.item(self.option.take(), Some(written));
        if let Some(kind) = kind_of_number(&label, written, self.kinds) {
            self.edits.push(Edit {
                range: start..end,
                replacement: Replacement::Quoted(kind, 0),
            });
        }
        end
    }

    /// Masks the string whose text starts at `start`, and returns the offset of its closing quote.
    fn string(&mut self, start: usize) -> Result<usize, TooDeep> {
        let end = closing_quote(self.json, start);
        let text = decode(self.json, start..end);
        let is_key = is_key(self.json, end);
        let option = self.option.take();
        let label = if is_key {
            Label::default()
        } else {
            self.label.item(option, Some(&text))
        };
        let edits = super::edits(&label, &text, self.kinds, self.depth)?;
        if is_key && let Some(object) = self.enclosing.last_mut() {
            object.names.reserve(&text);
            object
                .masked
                .extend(apply(&text, &edits).map(|masked| (masked, end)));
            let siblings = label::is_value_key(&text)
                .then(|| self.siblings.get_or_init(|| siblings(self.json)))
                .and_then(|all| all.get(&object.start));
            self.label = object
                .label
                .member(text, siblings.map_or(&[][..], Vec::as_slice));
        } else {
            self.option = label::option(&text);
        }
        let mut cursor = Cursor {
            json: self.json,
            written: start,
            decoded: 0,
        };
        self.edits.extend(edits.into_iter().map(|edit| Edit {
            range: cursor.seek(edit.range.start)..cursor.seek(edit.range.end),
            replacement: edit.replacement.escaped(),
        }));
        Ok(end)
    }
}

/// What the members of each object call its `value`, by the offset at which the object starts.
fn siblings(json: &str) -> HashMap<usize, Vec<String>> {
    let mut found: HashMap<usize, Vec<String>> = HashMap::new();
    let mut enclosing = Vec::new();
    let (mut at, mut is_name) = (0, false);
    while let Some(byte) = json.as_bytes().get(at) {
        match byte {
            b'"' => {
                let end = closing_quote(json, at + 1);
                let text = decode(json, at + 1..end);
                if is_name && let Some(object) = enclosing.last() {
                    let names = found.entry(*object).or_default();
                    names.push(label::hint(&text));
                    names.truncate(label::MAX_HINTS);
                }
                is_name = is_key(json, end) && label::is_naming_key(&text);
                at = end;
            }
            b'{' => enclosing.push(at),
            b'}' => _ = enclosing.pop(),
            _ => {}
        }
        is_name &= matches!(byte, b'"' | b':') || byte.is_ascii_whitespace();
        at += 1;
    }
    found
}

/// Whether the string that closes at `end` is a key.
fn is_key(json: &str, end: usize) -> bool {
    json.get(end + 1..)
        .is_some_and(|rest| rest.trim_ascii_start().starts_with(':'))
}

fn closing_quote(json: &str, mut at: usize) -> usize {
    loop {
        match json.as_bytes().get(at) {
            None | Some(b'"') => return at,
            Some(b'\\') => at += 2,
            Some(_) => at += 1,
        }
    }
}

fn decode(json: &str, inside: Range<usize>) -> Cow<'_, str> {
    let written = json.get(inside.clone()).unwrap_or_default();
    let quoted = json
        .as_bytes()
        .get(inside.start - 1..=inside.end)
        .filter(|_| written.contains('\\'));
    match quoted.map(canon_hash::parse) {
        Some(Ok(Value::String(text))) => Cow::Owned(text),
        _ => Cow::Borrowed(written),
    }
}

/// Turns rising offsets in a string's decoded text into offsets in the JSON that spells it.
struct Cursor<'a> {
    json: &'a str,
    written: usize,
    decoded: usize,
}

impl Cursor<'_> {
    fn seek(&mut self, decoded: usize) -> usize {
        while self.decoded < decoded {
            let (written, stands_for) = match self.json.as_bytes().get(self.written..) {
                Some([b'\\', b'u', ..]) => {
                    let unit = self.json.get(self.written + 2..self.written + 6);
                    let character = unit
                        .and_then(|hex| u32::from_str_radix(hex, 16).ok())
                        .and_then(char::from_u32);
                    // A unit that is no character starts a surrogate pair.
                    character.map_or((12, 4), |character| (6, character.len_utf8()))
                }
                Some([b'\\', ..]) => (2, 1),
                _ => (1, 1),
            };
            self.written += written;
            self.decoded += stands_for;
        }
        self.written
    }
}
