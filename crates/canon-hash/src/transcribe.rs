//! From JSON text straight to canonical text, in linear time and without a tree.

use std::hash::{BuildHasher, Hasher};

use crate::reader::{Read, Reader, Token};
use crate::repeats::{Detour, Detours};
use crate::{Error, scalar};

/// Where canonical text goes.
pub(crate) trait Sink: Default {
    fn write(&mut self, text: &str);
}

impl Sink for String {
    fn write(&mut self, text: &str) {
        self.push_str(text);
    }
}

/// Writes the canonical form of a document.
///
/// Nearly every document is done in one pass. If a key may repeat, an earlier value may be replaced,
/// even one that has no canonical form; so then we start again, knowing where the repeats are.
pub(crate) fn transcribe<S: Sink>(reader: Reader<'_>) -> Read<S> {
    match Transcriber::run(reader, None) {
        Err(error) if error.depends_on_repeats() => {
            Transcriber::run(reader, Some(&Detours::plan(reader)?))
        }
        done => done,
    }
}

/// Copies the input in stretches as long as possible, which end only where it is not canonical.
struct Transcriber<'a, S> {
    reader: Reader<'a>,
    sink: S,
    /// The input from here to the reader is canonical as it stands, and not yet written.
    unwritten: usize,
    detours: Option<&'a Detours>,
    /// Hashes of the keys of all open objects. A chance collision costs only the second pass.
    keys: Vec<u64>,
    scratch: String,
}

impl<'a, S: Sink> Transcriber<'a, S> {
    fn run(reader: Reader<'a>, detours: Option<&'a Detours>) -> Read<S> {
        let mut transcriber = Self {
            reader,
            sink: S::default(),
            unwritten: 0,
            detours,
            keys: Vec::with_capacity(64),
            scratch: String::with_capacity(64),
        };
        transcriber.value()?;
        transcriber.omit_since(transcriber.reader.offset);
        transcriber.reader.end()?;
        Ok(transcriber.sink)
    }

    /// Also takes the whitespace on both sides. It is inlined, so that only containers cost a call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self) -> Read<()> {
        self.omit_whitespace();
        let start = self.reader.offset;
        match self.reader.token()? {
            Token::Integer("-0") => self.replace_since(start, "0"),
            Token::Null | Token::Bool(_) | Token::Integer(_) => {}
            Token::Float(text) => self.float(start, text)?,
            Token::String => self.string()?,
            Token::Array => self.array()?,
            Token::Object => self.object()?,
        }
        self.omit_whitespace();
        Ok(())
    }

    #[inline(never)]
    fn array(&mut self) -> Read<()> {
        self.omit_whitespace();
        let mut first = true;
        while self.reader.next_item(first)? {
            self.value()?;
            first = false;
        }
        Ok(())
    }

    #[inline(never)]
    fn object(&mut self) -> Read<()> {
        self.omit_whitespace();
        let outer_keys = self.keys.len();
        let mut first = true;
        while self.reader.next_member(first)? {
            match self
                .detours
                .and_then(|detours| detours.at(self.reader.offset))
            {
                None => self.key().and_then(|()| self.value())?,
                Some(detour) => self.take_detour(detour)?,
            }
            first = false;
        }
        let own_keys = self.keys.split_at_mut(outer_keys).1;
        own_keys.sort_unstable();
        if own_keys.array_windows().any(|[left, right]| left == right) {
            return Err(Error::DuplicateKey { at: None }.into());
        }
        self.keys.truncate(outer_keys);
        Ok(())
    }

    /// Takes a key and its colon.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn key(&mut self) -> Read<()> {
        self.omit_whitespace();
        self.reader.open_key()?;
        let start = self.reader.offset;
        self.string()?;
        if self.detours.is_none() {
            // Keys are compared in canonical spelling, which most already have.
            let hash = if self.unwritten <= start {
                hash(self.reader.bytes(start, self.reader.offset - 1))
            } else {
                self.hash_respelled(start)?
            };
            self.keys.push(hash);
        }
        self.omit_whitespace();
        self.reader.colon()
    }

    /// The hash of the key just read, which began at `start`.
    #[cold]
    fn hash_respelled(&mut self, start: usize) -> Read<u64> {
        let mut key = self.reader;
        key.offset = start;
        self.scratch.clear();
        scalar::write_unquoted(&mut self.scratch, &key.string()?);
        Ok(hash(self.scratch.as_bytes()))
    }

    #[cold]
    fn take_detour(&mut self, detour: Detour) -> Read<()> {
        if let Some(last_value) = detour.last_value() {
            self.key()?;
            self.jump(self.reader.offset, last_value);
            self.value()?;
            self.jump(self.reader.offset, detour.end());
        } else {
            let comma = self.reader.offset - 1;
            self.jump(comma, detour.end());
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn string(&mut self) -> Read<()> {
        while self.reader.skip_canonical()? {
            let backslash = self.reader.offset - 1;
            let character = self.reader.escaped_character()?;
            self.scratch.clear();
            scalar::write_character(&mut self.scratch, character);
            self.omit_since(backslash);
            self.sink.write(&self.scratch);
        }
        Ok(())
    }

    fn float(&mut self, start: usize, text: &str) -> Read<()> {
        if !scalar::is_plainly_repr(text) {
            self.scratch.clear();
            scalar::write_float(&mut self.scratch, self.reader.finite(text)?);
            if self.scratch != text {
                self.omit_since(start);
                self.sink.write(&self.scratch);
            }
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn omit_whitespace(&mut self) {
        if self.reader.at_whitespace() {
            let start = self.reader.offset;
            self.reader.skip_whitespace();
            self.omit_since(start);
        }
    }

    fn replace_since(&mut self, start: usize, canonical: &str) {
        self.omit_since(start);
        self.sink.write(canonical);
    }

    /// Leaves out the input from `start` to the reader.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn omit_since(&mut self, start: usize) {
        self.jump(start, self.reader.offset);
    }

    /// Writes the input up to `from`, and goes on at `to`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn jump(&mut self, from: usize, to: usize) {
        self.sink.write(self.reader.slice(self.unwritten, from));
        self.reader.offset = to;
        self.unwritten = to;
    }
}

#[inline]
fn hash(key: &[u8]) -> u64 {
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    hasher.write(key);
    hasher.finish()
}
