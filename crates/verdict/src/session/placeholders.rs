//! Masks that can be undone: how a session's placeholders are made and looked up.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use detect::{Kind, Mask};
use sha2::{Digest, Sha256};

use super::KeptNote;
use super::note::{RESTORED, RESTORED_UNDETECTABLE};
use super::paths::text_of;
use crate::{Behavior, Phase, Policy};

/// How many placeholders one Behavior can be given or use. Further values get plain masks.
pub(super) const MAX_PLACEHOLDERS: usize = 4096;
/// A shorter value would be found by chance, if it were looked for without a detector.
const MIN_KNOWN_BYTES: usize = 4;

/// What one evaluation is told of its session's placeholders. It holds raw values.
#[derive(Clone, Default)]
pub struct Placeholders {
    /// Makes this session's placeholders. Without it, every mask is a plain one.
    pub(crate) secret: Option<[u8; 32]>,
    /// The values of the placeholders that the Behavior uses, or whose values it repeats.
    pub(crate) values: BTreeMap<String, String>,
}

impl Placeholders {
    /// The keys of the notes that [`Placeholders::recall`] needs; `None` if this Behavior can
    /// neither get nor use a placeholder.
    pub fn keys(policy: &Policy, behavior: &Behavior) -> Option<BTreeSet<String>> {
        behavior.session_id()?;
        policy.reversible_rules().next()?;
        let args = behavior
            .tool()
            .map(|_| text_of(&behavior.payload()["args"]));
        let mut keys = Self::named_in(&args.unwrap_or_default());
        let is_call = behavior.tool().is_some() && behavior.phase() == Phase::Pre;
        if !is_call {
            keys.extend([RESTORED, RESTORED_UNDETECTABLE].map(String::from));
        }
        Some(keys)
    }

    /// The placeholders in a text. Each is also the key of the notes that give its value.
    pub fn named_in(text: &str) -> BTreeSet<String> {
        let masks = detect::masks(text).filter_map(|(range, _)| text.get(range));
        let placeholders = masks.filter(|mask| mask.contains('_'));
        placeholders
            .take(MAX_PLACEHOLDERS)
            .map(Into::into)
            .collect()
    }

    /// The values that `notes` give for these placeholders. One that two values share has none.
    pub fn values(placeholders: &BTreeSet<String>, notes: &[KeptNote]) -> BTreeMap<String, String> {
        let value = |placeholder: &String| {
            let mut values = notes
                .iter()
                .filter_map(|it| it.note.placeholders.get(placeholder));
            let first = values.next()?;
            values
                .all(|other| other == first)
                .then(|| (placeholder.clone(), first.clone()))
        };
        placeholders.iter().filter_map(value).collect()
    }

    /// `secret` must be the same throughout one agent's session, and differ in every other.
    pub fn recall(secret: [u8; 32], behavior: &Behavior, notes: &[KeptNote]) -> Self {
        let mut values = BTreeMap::new();
        if !notes.is_empty() {
            let text = text_of(behavior.payload());
            values = Self::values(
                &Self::named_in(&text_of(&behavior.payload()["args"])),
                notes,
            );
            let restored = notes.iter().flat_map(|it| it.note.restored.clone());
            let mut restored: BTreeMap<_, _> = restored.collect();
            restored.retain(|_, value| text.contains(&**value));
            values.append(&mut restored);
        }
        let secret = Some(secret);
        Self { secret, values }
    }

    /// The values that are masked wherever they stand, whether or not a detector finds them there:
    /// a tool may repeat a restored password without the label that first gave it away.
    pub(crate) fn known_values(&self) -> Vec<(Kind, String)> {
        let known = self.values.iter().filter_map(|(placeholder, value)| {
            let (_, kind) = detect::masks(placeholder).next()?;
            (value.len() >= MIN_KNOWN_BYTES).then(|| (kind, value.clone()))
        });
        known.collect()
    }
}

impl fmt::Debug for Placeholders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

/// The placeholders of one evaluation: those that it was told of, and those that it makes.
#[derive(Clone, Default)]
pub(crate) struct Issuer {
    pub(crate) given: Placeholders,
    pub(super) issued: BTreeMap<String, String>,
    /// Those that were put back into the call.
    pub(super) restored: BTreeMap<String, String>,
}

impl Issuer {
    pub(crate) fn new(given: Placeholders) -> Self {
        Self {
            given,
            ..Self::default()
        }
    }

    /// The placeholder of `value`, or a plain mask if it cannot have one.
    pub(crate) fn issue(&mut self, kind: Kind, value: &str) -> Mask {
        let Some(secret) = self.given.secret else {
            return kind.into();
        };
        // Only a few bytes of the hash are shown, so it cannot be extended.
        let hash = Sha256::new_with_prefix(secret)
            .chain_update(value)
            .finalize();
        let tag = hash.first_chunk().copied();
        let mask = Mask { kind, tag };
        let placeholder = mask.to_string();
        match self.value(&placeholder) {
            Some(other) if other != value => return kind.into(),
            None if self.issued.len() >= MAX_PLACEHOLDERS => return kind.into(),
            _ => self.issued.insert(placeholder, value.to_owned()),
        };
        mask
    }

    pub(super) fn value(&self, placeholder: &str) -> Option<&str> {
        let value = self.given.values.get(placeholder);
        value.or(self.issued.get(placeholder)).map(String::as_str)
    }

    /// `text` with the value of each known placeholder in its place.
    pub(super) fn resolve(&self, text: &str) -> String {
        replace_masks(text, |range, _| {
            self.value(text.get(range)?).map(Into::into)
        })
    }
}

impl fmt::Debug for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.given.fmt(f)
    }
}

/// `text` with each mask replaced by what `replacement` gives for it, if anything.
pub(super) fn replace_masks(
    text: &str,
    mut replacement: impl FnMut(Range<usize>, Kind) -> Option<String>,
) -> String {
    let changes = detect::masks(text)
        .filter_map(|(range, kind)| Some((range.clone(), replacement(range, kind)?)));
    detect::splice(text, changes)
}
