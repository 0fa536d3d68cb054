//! Find and mask personal data and secrets in text.
//!
//! ```
//! use detect::{Kind, Kinds, find, redact};
//!
//! let text = "José (josé@example.com) paid with 5555 5555 5555 4444 on 2031-04-02";
//! assert_eq!(redact(text, Kinds::PII), "José (<EMAIL>) paid with <CARD> on 2031-04-02");
//!
//! let spans = find(text, Kind::Email.into());
//! assert_eq!(&text[spans[0].start..spans[0].end], "josé@example.com");
//! ```
//!
//! Detection is a pure function of its input, takes time linear in it, and needs no set-up.
//! Look-alike dashes, spaces and digits, invisible characters and JSON escapes do not hide a
//! value, and a redacted text holds no further finding.
//!
//! Finding nothing does not prove that a text is harmless. The detectors know shapes, checksums
//! and nearby words: they do not find a name, an address or a password that nothing labels, or a
//! value that was encoded or spelled out to get past them.

mod cue;
mod email;
mod encoded;
mod fold;
mod ip;
mod kind;
mod layout;
mod masks;
mod number;
mod person;
mod scan;
mod secret;
mod span;
mod stream;
mod text;

use std::borrow::Cow;
use std::ops::Range;

pub use kind::{Error, Kind, Kinds};
pub use masks::{Mask, masks};
pub use span::{Span, mask, splice};
pub use stream::StreamRedactor;

/// Finds the values of the given kinds. The spans are sorted and do not overlap.
pub fn find(text: &str, kinds: Kinds) -> Vec<Span> {
    find_in_field("", text, kinds)
}

/// Like [`find`], for the string value of a JSON member named `key`.
///
/// The name says what the value is, so less is demanded of its shape. The name itself is not
/// searched.
///
/// ```
/// use detect::{Kind, Kinds, find, find_in_field};
///
/// assert_eq!(find("219099999", Kinds::ALL), []);
/// assert_eq!(find_in_field("customerSsn", "219099999", Kinds::ALL)[0].kind, Kind::Ssn);
/// ```
pub fn find_in_field(key: &str, text: &str, kinds: Kinds) -> Vec<Span> {
    scan::settle(text, |text| scan::everywhere(key, text, kinds))
}

/// Like [`find_in_field`], for a JSON number as written. A finding covers the whole number.
pub fn find_in_number(key: &str, digits: &str, kinds: Kinds) -> Vec<Span> {
    // Spreadsheets and data frames turn identifiers into floats.
    let integer = digits.strip_suffix(".0").unwrap_or(digits);
    if !integer.bytes().all(|byte| byte.is_ascii_digit()) {
        return Vec::new();
    }
    let whole = |span: &Span| Span {
        kind: span.kind,
        start: 0,
        end: digits.len(),
    };
    find_in_field(key, integer, kinds)
        .first()
        .map(whole)
        .into_iter()
        .collect()
}

/// The byte ranges of encoded binary data: base64 or hex of at least 100 bytes, wrapped or not.
///
/// The detectors leave such data alone. Use this to make a pattern of your own do the same.
pub fn encoded_ranges(text: &str) -> Vec<Range<usize>> {
    let folded = fold::Folded::new(text);
    let mut ranges = encoded::stretches(folded.text());
    folded.unfold(
        ranges
            .iter_mut()
            .map(|range| (&mut range.start, &mut range.end)),
    );
    ranges
}

/// Masks the values of the given kinds. Text that holds none is borrowed.
pub fn redact(text: &str, kinds: Kinds) -> Cow<'_, str> {
    match find(text, kinds).as_slice() {
        [] => Cow::Borrowed(text),
        spans => Cow::Owned(mask(text, spans)),
    }
}
