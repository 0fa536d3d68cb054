//! The strings of a JSON text that is known to be valid.

use std::borrow::Cow;
use std::ops::Range;

use canon_hash::Value;

/// Whether the string that closes at `end` is a key.
pub(super) fn is_key(json: &str, end: usize) -> bool {
    json.get(end + 1..)
        .is_some_and(|rest| rest.trim_ascii_start().starts_with(':'))
}

pub(super) fn closing_quote(json: &str, mut at: usize) -> usize {
    loop {
        let rest = json.as_bytes().get(at..).unwrap_or_default();
        match memchr::memchr2(b'"', b'\\', rest) {
            Some(found) if rest.get(found) == Some(&b'\\') => at += found + 2,
            found => return at + found.unwrap_or(rest.len()),
        }
    }
}

pub(super) fn decode(json: &str, inside: Range<usize>) -> Cow<'_, str> {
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
pub(super) struct Cursor<'a> {
    json: &'a str,
    written: usize,
    decoded: usize,
}

impl<'a> Cursor<'a> {
    /// For the string whose text starts at `written`.
    pub(super) fn new(json: &'a str, written: usize) -> Self {
        Self {
            json,
            written,
            decoded: 0,
        }
    }

    pub(super) fn seek(&mut self, decoded: usize) -> usize {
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
