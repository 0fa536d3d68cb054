//! Find and mask personal data and secrets in text.

mod kind;
mod scan;
mod span;
mod stream;

use std::borrow::Cow;

pub use kind::{Error, Kind, Kinds};
pub use span::{Span, mask};
pub use stream::StreamRedactor;

/// Finds the values of the given kinds. The spans are sorted and do not overlap.
pub fn find(text: &str, kinds: Kinds) -> Vec<Span> {
    find_in_field("", text, kinds)
}

/// Like [`find`], for the string value of a JSON member named `key`.
pub fn find_in_field(key: &str, text: &str, kinds: Kinds) -> Vec<Span> {
    scan::scan(key, text, kinds)
}

/// Like [`find_in_field`], for a JSON number as written.
pub fn find_in_number(key: &str, digits: &str, kinds: Kinds) -> Vec<Span> {
    find_in_field(key, digits, kinds)
}

/// Masks the values of the given kinds. Text that holds none is borrowed.
pub fn redact(text: &str, kinds: Kinds) -> Cow<'_, str> {
    match find(text, kinds).as_slice() {
        [] => Cow::Borrowed(text),
        spans => Cow::Owned(mask(text, spans)),
    }
}
