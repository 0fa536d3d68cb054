//! Chooses what stands in for each finding: a plain mask, or the session's placeholder.

use detect::{Kind, Kinds, Mask, Span};

use super::Scan;
use super::edit::{Edit, Replacement};
use super::label::Label;
use crate::session::{Issuer, Placeholders};

pub(super) struct Masker<'a> {
    /// Absent when findings are only listed.
    issuer: Option<&'a mut Issuer>,
    reversible: Kinds,
    /// Values that are findings wherever they stand.
    known: Vec<(Kind, String)>,
}

impl<'a> Masker<'a> {
    /// For listing what `scans` find.
    pub(super) fn listing(scans: &[&Scan], issuer: &Issuer) -> Self {
        let reversible = scans.iter().filter(|scan| scan.reversible);
        let reversible = reversible.fold(Kinds::NONE, |kinds, scan| kinds.union(scan.kinds));
        Self::plain(reversible, &issuer.given)
    }

    /// Makes no placeholders, and also finds the known values of these kinds.
    pub(super) fn plain(reversible: Kinds, known: &Placeholders) -> Self {
        let mut known = known.known_values();
        known.retain(|(kind, _)| reversible.contains(*kind));
        Self {
            issuer: None,
            reversible,
            known,
        }
    }

    /// For masking it. A kind that one of the rules masks for good gets no placeholder.
    pub(super) fn issuing(scans: &[&Scan], issuer: &'a mut Issuer) -> Self {
        let listing = Self::listing(scans, issuer);
        let is_for_good = |kind| {
            scans
                .iter()
                .any(|it| !it.reversible && it.kinds.contains(kind))
        };
        Self {
            issuer: Some(issuer),
            reversible: listing
                .reversible
                .iter()
                .filter(|kind| !is_for_good(*kind))
                .collect(),
            known: listing.known,
        }
    }

    /// `value` is `None` if it could not be put back exactly as it was.
    pub(super) fn mask(&mut self, kind: Kind, value: Option<&str>) -> Mask {
        match (&mut self.issuer, value) {
            (Some(issuer), Some(value)) if self.reversible.contains(kind) => {
                issuer.issue(kind, value)
            }
            _ => kind.into(),
        }
    }

    /// The sorted, disjoint edits that mask a string, which lies `depth` strings deep.
    pub(super) fn edits(&mut self, label: &Label<'_>, text: &str, depth: usize) -> Vec<Edit> {
        let mut spans = label.find(text);
        self.add_known(&mut spans, text, label.kinds());
        let edit = |Span { kind, start, end }| {
            // Back in JSON text, a backslash could not be told from an escape.
            let value = text
                .get(start..end)
                .filter(|it| depth == 0 || !it.contains('\\'));
            Edit {
                range: start..end,
                replacement: Replacement::Mask(self.mask(kind, value)),
            }
        };
        spans.into_iter().map(edit).collect()
    }

    fn add_known(&self, spans: &mut Vec<Span>, text: &str, kinds: Kinds) {
        let count = spans.len();
        let is_inside_word = |before: Option<char>, after: Option<char>| {
            before.is_some_and(char::is_alphabetic) && after.is_some_and(char::is_alphabetic)
        };
        let splits_word = |at: usize| {
            let (before, after) = text.split_at(at);
            is_inside_word(before.chars().next_back(), after.chars().next())
        };
        for &(kind, ref value) in self.known.iter().filter(|it| kinds.contains(it.0)) {
            let found = text
                .match_indices(value)
                .map(|(start, _)| (start, start + value.len()));
            let found = found.filter(|&(start, end)| !splits_word(start) && !splits_word(end));
            spans.extend(found.map(|(start, end)| Span { kind, start, end }));
        }
        if spans.len() > count {
            spans.sort_by_key(|span| span.start);
            spans.dedup_by(|later, earlier| {
                let overlaps = later.start < earlier.end;
                earlier.end = if overlaps {
                    earlier.end.max(later.end)
                } else {
                    earlier.end
                };
                overlaps
            });
        }
    }
}
