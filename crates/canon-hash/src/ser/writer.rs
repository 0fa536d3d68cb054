//! Lays out the text that the serializer produces.

use std::ops::Range;

use serde::Serialize;

use crate::reader::Reader;
use crate::{Error, MAX_DEPTH, Value, parse, scalar};

pub(super) struct Writer {
    pub(super) out: String,
    purpose: Purpose,
    pretty: bool,
    depth: usize,
    /// Where in `out` the keys of all open objects are.
    keys: Vec<Range<usize>>,
    /// The next string is JSON text to be written as the value it holds.
    pub(super) embedding: bool,
}

/// What the text is for, which decides the fate of a [`Value`] that holds NaN or an infinity.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// It is refused.
    Canonical,
    /// It is a bare word.
    Reparse,
    /// It is a string.
    Show,
}

impl Writer {
    pub(super) fn write<T: Serialize + ?Sized>(
        value: &T,
        purpose: Purpose,
        pretty: bool,
    ) -> Result<String, Error> {
        let mut writer = Self {
            out: String::with_capacity(1024),
            purpose,
            pretty,
            depth: 0,
            keys: Vec::new(),
            embedding: false,
        };
        value.serialize(&mut writer)?;
        Ok(writer.out)
    }

    /// Writes the value that `json` holds.
    pub(super) fn embed(&mut self, json: &str) -> Result<(), Error> {
        if matches!(json, "NaN" | "Infinity" | "-Infinity") {
            match self.purpose {
                Purpose::Canonical => return Err(Error::NotFinite { at: None }),
                Purpose::Reparse => self.out.push_str(json),
                Purpose::Show => scalar::write_string(&mut self.out, json),
            }
            return Ok(());
        }
        match parse::as_python(Reader::open(json.as_bytes())?)? {
            Value::Number(number) => self.out.push_str(&number.to_string()),
            other => other.serialize(self)?,
        }
        Ok(())
    }

    pub(super) fn open(&mut self, bracket: char) -> Result<(), Error> {
        if self.depth == MAX_DEPTH && self.purpose != Purpose::Show {
            return Err(Error::TooDeep { at: None });
        }
        self.depth += 1;
        self.out.push(bracket);
        Ok(())
    }

    pub(super) fn start_element(&mut self) {
        if !self.just_opened() {
            self.out.push(',');
        }
        self.break_line();
    }

    /// Writes a key as Python coerces it: any scalar's text, in quotes.
    pub(super) fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.start_element();
        let start = self.out.len();
        key.serialize(&mut *self)?;
        match self.out.as_bytes().get(start) {
            Some(b'"') => {}
            Some(b'[' | b'{') | None => return Err(Error::UnsupportedKey),
            Some(_) => {
                self.out.insert(start, '"');
                self.out.push('"');
            }
        }
        self.keys.push(start..self.out.len());
        self.out.push_str(if self.pretty { ": " } else { ":" });
        Ok(())
    }

    /// Closes an object, given how many keys it has.
    pub(super) fn close_object(&mut self, keys: usize) -> Result<(), Error> {
        let outer = self.keys.len() - keys;
        let own = self.keys.split_at_mut(outer).1;
        let text = |key: &Range<usize>| (key.len(), self.out.as_bytes().get(key.clone()));
        own.sort_unstable_by_key(text);
        if own
            .array_windows()
            .any(|[left, right]| text(left) == text(right))
        {
            return Err(Error::DuplicateKey { at: None });
        }
        self.keys.truncate(outer);
        self.close('}');
        Ok(())
    }

    pub(super) fn close(&mut self, bracket: char) {
        self.depth -= 1;
        if !self.just_opened() {
            self.break_line();
        }
        self.out.push(bracket);
    }

    /// No complete value ends in an opening bracket.
    fn just_opened(&self) -> bool {
        matches!(self.out.as_bytes().last(), Some(b'[' | b'{'))
    }

    fn break_line(&mut self) {
        if self.pretty {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n("  ", self.depth));
        }
    }
}
