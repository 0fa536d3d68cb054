//! Findings, and their replacement by masks.

use std::ops::Range;

use crate::Kind;

/// Where a sensitive value lies, in UTF-8 bytes. It never holds the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// What was found.
    pub kind: Kind,
    /// The offset of its first byte.
    pub start: usize,
    /// The offset just past its last byte.
    pub end: usize,
}

/// Replaces each span with its kind's mask.
///
/// Spans may come in any order, and those that overlap become one mask. A span that cuts a
/// character is widened to cover it; whatever lies beyond the text is ignored.
pub fn mask(text: &str, spans: &[Span]) -> String {
    let widened = spans
        .iter()
        .filter(|span| span.start < span.end.min(text.len()))
        .map(|span| Span {
            kind: span.kind,
            start: text.floor_char_boundary(span.start),
            end: text.ceil_char_boundary(span.end),
        });
    replace(text, &merge(widened.collect()))
}

/// [`mask`], for spans that are sorted, disjoint and on characters.
pub(crate) fn replace(text: &str, spans: &[Span]) -> String {
    splice(
        text,
        spans.iter().map(|it| (it.start..it.end, it.kind.mask())),
    )
}

/// `text` with each range replaced by the text beside it, such as a placeholder or its value.
///
/// The ranges must be sorted, disjoint and on characters. Text around one that is not is left out.
pub fn splice(
    text: &str,
    changes: impl Iterator<Item = (Range<usize>, impl AsRef<str>)>,
) -> String {
    let (mut spliced, mut copied) = (String::with_capacity(text.len()), 0);
    for (range, new) in changes {
        spliced.extend(text.get(copied..range.start));
        spliced.push_str(new.as_ref());
        copied = range.end;
    }
    spliced.extend(text.get(copied..));
    spliced
}

/// Sorts spans and joins those that overlap. A union that holds a secret is a secret; any other
/// takes the kind of the part that starts first, then of the longest.
pub(crate) fn merge(mut spans: Vec<Span>) -> Vec<Span> {
    // Dense findings outweigh their text, and sorting takes room of its own.
    spans.shrink_to_fit();
    spans.sort_by_key(|span| (span.start, std::cmp::Reverse(span.end), span.kind));
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
            if next.kind == Kind::Secret {
                kept.kind = Kind::Secret;
            }
        }
        overlaps
    });
    spans
}
