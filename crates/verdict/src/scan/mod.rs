//! Finds and masks PII and secrets at any depth of a JSON value: in strings, keys, numbers, and JSON
//! that sits inside a string.

mod embedded;
mod findings;
mod label;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use canon_hash::{Map, Value};
use detect::{Kind, Kinds, Span};

pub(crate) use findings::find;
pub use findings::{Finding, Findings};
use label::Label;

use crate::{Behavior, Phase};

const MAX_CONTEXT_BYTES: usize = 128;

/// JSON inside strings is nested past the limit, so part of it was not read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TooDeep;

impl TooDeep {
    pub(crate) const CAUSE: &str = "JSON is nested inside strings more than 8 times";
}

/// One change to a text. It is no larger than a [`Span`], since a text can need millions.
struct Edit {
    range: Range<usize>,
    replacement: Replacement,
}

#[derive(Clone, Copy)]
enum Replacement {
    Mask(Kind),
    /// A mask in place of a number, whose quotes are escaped this many times.
    Quoted(Kind, u8),
    /// What keeps this use of a masked key apart from the earlier ones.
    Suffix(u32),
}

impl Replacement {
    fn kind(self) -> Option<Kind> {
        match self {
            Self::Mask(kind) | Self::Quoted(kind, _) => Some(kind),
            Self::Suffix(_) => None,
        }
    }

    /// The same, as it is spelt inside a JSON string.
    fn escaped(self) -> Self {
        match self {
            Self::Quoted(kind, times) => Self::Quoted(kind, times + 1),
            plain => plain,
        }
    }

    fn text(self) -> Cow<'static, str> {
        match self {
            Self::Mask(kind) => kind.mask().into(),
            Self::Quoted(kind, times) => {
                let slashes = "\\".repeat((1 << times) - 1);
                format!("{slashes}\"{}{slashes}\"", kind.mask()).into()
            }
            Self::Suffix(1) => "".into(),
            Self::Suffix(uses) => format!("#{uses}").into(),
        }
    }
}

/// The part of a payload that detectors cover, with the name of the member that holds it.
fn covered(behavior: &Behavior) -> (&'static str, Option<&Value>) {
    match behavior.phase() {
        Phase::Pre => ("", Some(behavior.payload())),
        Phase::Post => ("response", behavior.payload().get("response")),
    }
}

/// The Behavior's payload with every finding masked.
pub(crate) fn redact(behavior: &Behavior, kinds: Kinds) -> Result<Value, TooDeep> {
    let mut payload = behavior.payload().clone();
    match covered(behavior).0 {
        "" => mask(&Label::default(), &mut payload, kinds)?,
        member => payload
            .get_mut(member)
            .map_or(Ok(()), |value| mask(&Label::new(member), value, kinds))?,
    }
    Ok(payload)
}

fn mask(label: &Label<'_>, value: &mut Value, kinds: Kinds) -> Result<(), TooDeep> {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::Number(number) => {
            if let Some(kind) = kind_of_number(label, &number.to_string(), kinds) {
                *value = kind.mask().into();
            }
        }
        Value::String(text) => {
            if let Some(masked) = apply(text, &edits(label, text, kinds, 0)?) {
                *text = masked;
            }
        }
        Value::Array(items) => {
            let mut option = None;
            for item in items {
                let label = label.item(option, item.as_str());
                option = item.as_str().and_then(label::option);
                mask(&label, item, kinds)?;
            }
        }
        Value::Object(members) => {
            let siblings = label::siblings(members);
            for (key, value) in members.iter_mut() {
                mask(&label.member(Cow::Borrowed(key), &siblings), value, kinds)?;
            }
            mask_keys(members, kinds)?;
        }
    }
    Ok(())
}

fn mask_keys(members: &mut Map, kinds: Kinds) -> Result<(), TooDeep> {
    let masked = members
        .keys()
        .map(|key| Ok(apply(key, &edits(&Label::default(), key, kinds, 0)?)));
    let masked: Vec<Option<String>> = masked.collect::<Result<_, TooDeep>>()?;
    if masked.iter().all(Option::is_none) {
        return Ok(());
    }
    let mut names = Names::default();
    members.keys().for_each(|key| names.reserve(key));
    let renamed = std::mem::take(members)
        .into_iter()
        .zip(masked)
        .map(|((key, value), masked)| match masked {
            Some(masked) => (format!("{masked}{}", names.suffix(&masked).text()), value),
            None => (key, value),
        });
    *members = renamed.collect();
    Ok(())
}

/// Keeps the masked keys of one object distinct, so that no member is lost: `<EMAIL>`, `<EMAIL>#2`.
#[derive(Default)]
struct Names {
    taken: HashSet<String>,
    uses: HashMap<String, u32>,
}

impl Names {
    fn reserve(&mut self, key: &str) {
        // Only a key that already looks masked can collide with one.
        if key.contains('<') {
            self.taken.insert(key.to_owned());
        }
    }

    fn suffix(&mut self, masked: &str) -> Replacement {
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

/// The sorted, disjoint edits that mask `text`, which lies `depth` strings deep.
fn edits(label: &Label<'_>, text: &str, kinds: Kinds, depth: usize) -> Result<Vec<Edit>, TooDeep> {
    if embedded::is_json(text) {
        return embedded::edits(label, text, kinds, depth + 1);
    }
    // `password=<SECRET>` is the result of redaction, not a new finding.
    let is_mask = |span: &Span| {
        Kind::ALL
            .iter()
            .any(|kind| text.get(span.start..span.end) == Some(kind.mask()))
    };
    let find = |name: &str| {
        let mut spans = detect::find_in_field(&context(name), text, kinds);
        spans.retain(|span| !is_mask(span));
        spans
    };
    let size = |spans: &[Span]| {
        spans
            .iter()
            .map(|span| span.end - span.start)
            .sum::<usize>()
    };
    // A hint counts only where it reveals more than the key does.
    let spans = label
        .hints()
        .map(find)
        .fold(find(label.key()), |most, spans| {
            if size(&spans) > size(&most) {
                spans
            } else {
                most
            }
        });
    let edit = |span: Span| Edit {
        range: span.start..span.end,
        replacement: Replacement::Mask(span.kind),
    };
    Ok(spans.into_iter().map(edit).collect())
}

/// What a key says about its value. A mask in it says nothing: `<SECRET>` does not announce a
/// secret. Only its end is read, since one long key can stand over many values.
fn context(key: &str) -> Cow<'_, str> {
    let key = key
        .get(key.ceil_char_boundary(key.len().saturating_sub(MAX_CONTEXT_BYTES))..)
        .unwrap_or(key);
    if !key.contains('<') {
        return key.into();
    }
    Kind::ALL
        .iter()
        .fold(key.to_owned(), |key, kind| key.replace(kind.mask(), " "))
        .into()
}

/// A number is masked whole.
fn kind_of_number(label: &Label<'_>, written: &str, kinds: Kinds) -> Option<Kind> {
    label.names().find_map(|name| {
        detect::find_in_number(&context(name), written, kinds)
            .first()
            .map(|span| span.kind)
    })
}

/// `None` if there is nothing to change.
fn apply(text: &str, edits: &[Edit]) -> Option<String> {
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
