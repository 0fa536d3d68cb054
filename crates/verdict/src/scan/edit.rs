//! Changes to a text that mask what was found in it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use detect::{Kind, Mask};

/// One change to a text. It is no larger than a [`detect::Span`], since a text can need millions.
pub(super) struct Edit {
    pub(super) range: Range<usize>,
    pub(super) replacement: Replacement,
}

#[derive(Clone, Copy)]
pub(super) enum Replacement {
    Mask(Mask),
    /// A mask in place of a number, whose quotes are escaped this many times.
    Quoted(Mask, u8),
    /// What keeps this use of a masked key apart from the earlier ones.
    Suffix(u32),
}

impl Replacement {
    pub(super) fn kind(self) -> Option<Kind> {
        match self {
            Self::Mask(mask) | Self::Quoted(mask, _) => Some(mask.kind),
            Self::Suffix(_) => None,
        }
    }

    /// The same, as it is spelt inside a JSON string.
    pub(super) fn escaped(self) -> Self {
        match self {
            Self::Quoted(mask, times) => Self::Quoted(mask, times + 1),
            plain => plain,
        }
    }

    fn text(self) -> Cow<'static, str> {
        match self {
            Self::Mask(Mask { kind, tag: None }) => kind.mask().into(),
            Self::Mask(placeholder) => placeholder.to_string().into(),
            Self::Quoted(mask, times) => {
                let slashes = "\\".repeat((1 << times) - 1);
                format!("{slashes}\"{mask}{slashes}\"").into()
            }
            Self::Suffix(1) => "".into(),
            Self::Suffix(uses) => format!("#{uses}").into(),
        }
    }
}

/// Keeps the masked keys of one object distinct, so that no member is lost: `<EMAIL>`, `<EMAIL>#2`.
#[derive(Default)]
pub(super) struct Names {
    taken: HashSet<String>,
    uses: HashMap<String, u32>,
}

impl Names {
    pub(super) fn reserve(&mut self, key: &str) {
        // Only a key that already looks masked can collide with one.
        if key.contains('<') {
            self.taken.insert(key.to_owned());
        }
    }

    pub(super) fn suffix(&mut self, masked: &str) -> Replacement {
        let uses = self.uses.entry(masked.to_owned()).or_default();
        loop {
            *uses += 1;
            let suffix = Replacement::Suffix(*uses);
            if self.taken.insert(format!("{masked}{}", suffix.text())) {
                return suffix;
            }
        }
    }
}

/// `None` if there is nothing to change.
pub(super) fn apply(text: &str, edits: &[Edit]) -> Option<String> {
    edits.first()?;
    let mut edited = String::with_capacity(text.len());
    let mut copied = 0;
    for edit in edits {
        edited.extend(text.get(copied..edit.range.start));
        edited.push_str(&edit.replacement.text());
        copied = edit.range.end;
    }
    edited.extend(text.get(copied..));
    Some(edited)
}
