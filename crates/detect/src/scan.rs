//! Runs the detectors, and runs them again until masking reveals nothing new.

use std::ops::Range;

use crate::fold::Folded;
use crate::span::{merge, replace};
use crate::text::Text;
use crate::{Kind, Kinds, Span, email, encoded, ip, layout, number, person, secret};

/// How often a masked text is searched again. Only input built as a chain, in which each mask
/// uncovers the next value, needs more than two rounds.
const MAX_ROUNDS: usize = 8;

/// One pass of the detectors over one folded text.
pub(crate) struct Scan<'a> {
    pub(crate) text: Text<'a>,
    /// The name of the JSON member that holds the text, or nothing.
    pub(crate) key: &'a str,
    pub(crate) kinds: Kinds,
    spans: Vec<Span>,
}

impl Scan<'_> {
    pub(crate) fn report(&mut self, kind: Kind, range: Range<usize>) {
        if self.kinds.contains(kind) && !range.is_empty() {
            self.spans.push(Span {
                kind,
                start: self.text.0.floor_char_boundary(range.start),
                end: self.text.0.ceil_char_boundary(range.end),
            });
        }
    }
}

/// Finds spans whose masking leaves nothing to find. A mask changes its neighbours' boundaries,
/// so a value that was glued to another can appear only once that one is gone.
pub(crate) fn settle(text: &str, scan: impl Fn(&str) -> Vec<Span>) -> Vec<Span> {
    let mut spans = scan(text);
    if spans.is_empty() {
        return spans;
    }
    for _ in 0..MAX_ROUNDS {
        let uncovered = scan(&replace(text, &spans));
        if uncovered.is_empty() {
            return spans;
        }
        spans.extend(unmask(&uncovered, &spans));
        spans = merge(spans);
    }
    // Following a chain to its end would take quadratic time, and stopping would leak the rest.
    merge(
        spans
            .iter()
            .map(|span| Span {
                kind: span.kind,
                start: 0,
                end: text.len(),
            })
            .collect(),
    )
}

/// One pass of all the detectors.
pub(crate) fn everywhere(key: &str, text: &str, kinds: Kinds) -> Vec<Span> {
    let mut spans = nearby(key, text, kinds);
    let count = spans.len();
    layout::find(text, kinds, &mut spans);
    if spans.len() == count {
        spans
    } else {
        merge(spans)
    }
}

/// One pass of the detectors that need only a value and the words near it.
pub(crate) fn nearby(key: &str, original: &str, kinds: Kinds) -> Vec<Span> {
    let folded = Folded::new(original);
    let mut scan = Scan {
        text: folded.text(),
        key,
        kinds,
        spans: Vec::new(),
    };
    if kinds.intersects(number::KINDS) {
        number::find(&mut scan);
    }
    if kinds.contains(Kind::Email) {
        email::find(&mut scan);
    }
    if kinds.contains(Kind::Ip) {
        ip::find_v6(&mut scan);
    }
    if kinds.contains(Kind::Secret) {
        secret::find(&mut scan);
    }
    if kinds.intersects(Kinds::BY_FIELD) {
        person::find(&mut scan);
    }
    encoded::drop_chance_findings(scan.text, &mut scan.spans);
    let mut spans = merge(scan.spans);
    folded.unfold(
        spans
            .iter_mut()
            .map(|span| (&mut span.start, &mut span.end)),
    );
    spans
}

/// Carries sorted spans of a masked text back to the text in which `masks` were replaced.
fn unmask(spans: &[Span], masks: &[Span]) -> Vec<Span> {
    let mut masks = masks.iter().peekable();
    // The two texts run alike from these offsets up to the next mask.
    let (mut original, mut masked) = (0, 0);
    let mut carry = |at: usize, is_end: bool| {
        while let Some(next) = masks.peek() {
            let start = masked + next.start - original;
            let end = start + next.kind.mask().len();
            if at <= start {
                break;
            } else if at < end {
                return if is_end { next.end } else { next.start };
            }
            (original, masked) = (next.end, end);
            masks.next();
        }
        original + at - masked
    };
    let carry_span = |span: &Span| Span {
        kind: span.kind,
        start: carry(span.start, false),
        end: carry(span.end, true),
    };
    spans.iter().map(carry_span).collect()
}
