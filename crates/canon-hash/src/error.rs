//! Why a document or a value was refused.

use std::fmt;

use crate::{MAX_DEPTH, MAX_DOCUMENT_BYTES, MAX_INTEGER_DIGITS, MAX_VALUES};

/// Why a document or a value was refused. No message quotes a value from the input.
///
/// `at` is `None` when the input was a Rust value rather than text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// The text is longer than [`MAX_DOCUMENT_BYTES`].
    #[error("the document is larger than the limit of {} MiB", MAX_DOCUMENT_BYTES >> 20)]
    TooLarge,
    /// A tree would hold more than [`MAX_VALUES`].
    #[error("the document holds more than the limit of {MAX_VALUES} values")]
    TooManyValues,
    /// Nesting passes [`MAX_DEPTH`].
    #[error("nesting is deeper than the limit of {MAX_DEPTH} levels{}", place(.at))]
    TooDeep { at: Option<Position> },
    /// An integer passes [`MAX_INTEGER_DIGITS`].
    #[error("an integer is longer than the limit of {MAX_INTEGER_DIGITS} digits at {at}")]
    IntegerTooLong { at: Position },
    /// The bytes are in another encoding, such as UTF-16 or Latin-1.
    #[error("the text is not UTF-8 at {at}; save it as UTF-8")]
    NotUtf8 { at: Position },
    /// There is no text, or only white space.
    #[error("the document is empty")]
    Empty,
    /// The text is not JSON.
    #[error("invalid JSON: expected {expected} at {at}")]
    Syntax {
        expected: &'static str,
        at: Position,
    },
    /// A `\u` escape is half of a surrogate pair, which UTF-8 cannot hold.
    #[error("a \\u escape is a lone surrogate at {at}")]
    LoneSurrogate { at: Position },
    /// A number is NaN or infinite, or overflows a 64-bit float.
    #[error("a number is not finite (NaN, Infinity or too large for a float){}", place(.at))]
    NotFinite { at: Option<Position> },
    /// An object has the same key twice, so that readers may disagree about it.
    #[error("an object has a repeated key{}", place(.at))]
    DuplicateKey { at: Option<Position> },
    /// A map's key is a sequence or a map.
    #[error("a map key must be a string, a number, a boolean or null")]
    UnsupportedKey,
    /// A `Serialize` implementation failed, with this message.
    #[error("cannot serialize: {0}")]
    Serialize(String),
    /// The JSON does not fit the type asked for. `path` is like `rules[2].id`, or empty at the top.
    #[error("{path}{}{problem}", if .path.is_empty() { "" } else { ": " })]
    Shape { path: String, problem: String },
    /// The text is not a [`Digest`](crate::Digest).
    #[error("a digest is `sha256:` and 64 lower-case hex digits")]
    InvalidDigest,
}

impl Error {
    /// A stable name for the kind of failure.
    pub fn code(&self) -> &'static str {
        match self {
            Self::TooLarge => "too_large",
            Self::TooManyValues => "too_many_values",
            Self::TooDeep { .. } => "too_deep",
            Self::IntegerTooLong { .. } => "integer_too_long",
            Self::NotUtf8 { .. } => "not_utf8",
            Self::Empty | Self::Syntax { .. } => "invalid_json",
            Self::LoneSurrogate { .. } => "lone_surrogate",
            Self::NotFinite { .. } => "not_finite",
            Self::DuplicateKey { .. } => "duplicate_key",
            Self::UnsupportedKey => "unsupported_key",
            Self::Serialize(_) => "not_serializable",
            Self::Shape { .. } => "wrong_shape",
            Self::InvalidDigest => "invalid_digest",
        }
    }

    /// Whether CPython might accept the text all the same, by dropping a repeated key's first value.
    pub(crate) fn depends_on_repeats(&self) -> bool {
        matches!(
            self,
            Self::DuplicateKey { .. } | Self::LoneSurrogate { .. } | Self::NotFinite { .. }
        )
    }
}

fn place(at: &Option<Position>) -> String {
    at.map(|at| format!(" at {at}")).unwrap_or_default()
}

/// A place in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The line, from 1.
    pub line: usize,
    /// The character within the line, from 1.
    pub column: usize,
}

impl Position {
    /// The place that follows `before`, which is UTF-8.
    pub(crate) fn after(before: &[u8]) -> Self {
        let is_newline = |byte: &u8| *byte == b'\n';
        let starts_character = |byte: &&u8| **byte & 0xC0 != 0x80;
        let last_line = before.rsplit(is_newline).next().unwrap_or_default();
        Self {
            line: before.split(is_newline).count(),
            column: 1 + last_line.iter().filter(starts_character).count(),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}
