//! JSON inside a string, such as a tool call's `arguments`.
//!
//! It is edited in place, not parsed and written again: layout and numbers stay as they were, and
//! the first of two equal keys cannot hide a finding.

use std::borrow::Cow;
use std::ops::Range;

use canon_hash::Value;
use detect::Kinds;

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
    key: &str,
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
        key: Cow::Borrowed(key),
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
            _ => at + 1,
        };
    }
    editor.edits.sort_by_key(|edit| edit.range.start);
    Ok(editor.edits)
}

struct Editor<'a> {
    json: &'a str,
    kinds: Kinds,
    depth: usize,
    /// The key of the member being read.
    key: Cow<'a, str>,
    enclosing: Vec<Object<'a>>,
    edits: Vec<Edit>,
}

#[derive(Default)]
struct Object<'a> {
    outer_key: Cow<'a, str>,
    names: Names,
    /// Each masked key, and where it ends.
    masked: Vec<(String, usize)>,
}

impl<'a> Editor<'a> {
    fn open(&mut self, at: usize) -> usize {
        self.enclosing.push(Object {
            outer_key: std::mem::take(&mut self.key),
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
        self.key = object.outer_key;
        at + 1
    }

    fn number(&mut self, start: usize) -> usize {
        let rest = self.json.get(start..).unwrap_or_default();
        let written = rest
            .split(|it| !matches!(it, '0'..='9' | '-' | '+' | '.' | 'e' | 'E'))
            .next()
            .unwrap_or(rest);
        let end = start + written.len();
        if let Some(kind) = kind_of_number(&self.key, written, self.kinds) {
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
        let is_key = self
            .json
            .get(end + 1..)
            .is_some_and(|rest| rest.trim_ascii_start().starts_with(':'));
        let edits = super::edits(
            if is_key { "" } else { &self.key },
            &text,
            self.kinds,
            self.depth,
        )?;
        if is_key && let Some(object) = self.enclosing.last_mut() {
            object.names.reserve(&text);
            object
                .masked
                .extend(apply(&text, &edits).map(|masked| (masked, end)));
            self.key = text;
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
