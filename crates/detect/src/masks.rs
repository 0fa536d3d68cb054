//! The masks that a text already holds: `<EMAIL>`, or a placeholder such as `<EMAIL_k3f9x2ab>`.

use std::fmt;
use std::ops::Range;

use crate::Kind;

/// Crockford's base 32, which leaves out the letters that are easy to misread.
const TAG_ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const TAG_LENGTH: usize = 8;

/// The text that stands in for one value.
///
/// ```
/// use detect::{Kind, Mask, masks};
///
/// let placeholder = Mask { kind: Kind::Email, tag: Some([0x98, 0xde, 0x9e, 0x89, 0x4b]) };
/// assert_eq!(placeholder.to_string(), "<EMAIL_k3f9x2ab>");
/// assert_eq!(masks("to <EMAIL_k3f9x2ab>").next(), Some((3..19, Kind::Email)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask {
    /// What the value was.
    pub kind: Kind,
    /// For a placeholder, what tells this value from others of its kind.
    pub tag: Option<[u8; 5]>,
}

impl From<Kind> for Mask {
    fn from(kind: Kind) -> Self {
        Self { kind, tag: None }
    }
}

impl fmt::Display for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some([a, b, c, d, e]) = self.tag else {
            return f.write_str(self.kind.mask());
        };
        let bits = u64::from_be_bytes([0, 0, 0, a, b, c, d, e]);
        let digit = |place| TAG_ALPHABET.get((bits >> (5 * place)) as usize % 32);
        let digits = (0..TAG_LENGTH).rev().filter_map(digit);
        let tag: String = digits.copied().map(char::from).collect();
        write!(f, "{}_{tag}>", self.kind.mask().trim_end_matches('>'))
    }
}

/// Each mask and placeholder in `text`, in order.
pub fn masks(text: &str) -> impl Iterator<Item = (Range<usize>, Kind)> {
    memchr::memchr_iter(b'<', text.as_bytes()).filter_map(|start| {
        let (length, kind) = starting(text.as_bytes().get(start..)?)?;
        Some((start..start + length, kind))
    })
}

/// The length and kind of the mask that `bytes` start with.
fn starting(bytes: &[u8]) -> Option<(usize, Kind)> {
    Kind::ALL.into_iter().find_map(|kind| {
        let opening = kind.mask().trim_end_matches('>');
        let rest = match bytes.strip_prefix(opening.as_bytes())? {
            [b'>', ..] => return Some((opening.len() + 1, kind)),
            rest => rest.strip_prefix(b"_")?,
        };
        let (tag, rest) = rest.split_at_checked(TAG_LENGTH)?;
        let is_tag = tag.iter().all(|digit| TAG_ALPHABET.contains(digit));
        (is_tag && rest.starts_with(b">")).then_some((opening.len() + TAG_LENGTH + 2, kind))
    })
}

/// If a placeholder closes at `end`, where the underscore before its tag is.
pub(crate) fn tag_before(bytes: &[u8], end: usize) -> Option<usize> {
    let underscore = end
        .checked_sub(TAG_LENGTH + 1)
        .filter(|at| bytes.get(*at) == Some(&b'_'))?;
    let opens_at = |kind: Kind| (underscore + 1).checked_sub(kind.mask().len());
    let mut starts = Kind::ALL.into_iter().filter_map(opens_at);
    let closes = |start: usize| Some(start + starting(bytes.get(start..)?)?.0 - 1);
    starts
        .any(|start| closes(start) == Some(end))
        .then_some(underscore)
}
