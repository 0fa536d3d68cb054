//! What one allowed Behavior adds to its session's memory.

use std::collections::{BTreeMap, BTreeSet};

use detect::Kinds;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::Issuer;
use super::paths::text_of;
use super::source::Source;
use super::words::{self, Normal, is_destination, is_short_number, stands_whole};
use crate::text::label;
use crate::{Behavior, BehaviorKind, Phase, Policy};

/// How much of a prompt or a result can vouch.
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_FIELD_VALUES: usize = 4096;
const MAX_VOUCHING_KEYS: usize = 8192;
/// How many destinations of one result are remembered, to say where a value first appeared.
const MAX_SEEN: usize = 256;
pub(super) const MAX_VALUE_BYTES: usize = 4096;

/// The key of every note that holds a value which was put back into a call.
pub(super) const RESTORED: &str = "restored";
/// The same, where no detector would find that value by itself, as with a password.
pub(super) const RESTORED_UNDETECTABLE: &str = "restored undetectable";

/// What one allowed Behavior adds to its session's memory. It holds raw values, so keep it as
/// secret as the input.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    /// The tool whose result this is, masked; `None` for a prompt.
    pub(super) tool: Option<String>,
    /// The sources for which any whole value in `text` is vouched.
    sources: BTreeSet<String>,
    text: String,
    /// By source, the values at its field.
    fields: BTreeMap<String, BTreeSet<String>>,
    /// The call's own arguments, which a tool may merely have echoed.
    args: String,
    seen: BTreeSet<String>,
    /// The value of each placeholder that was issued.
    pub(super) placeholders: BTreeMap<String, String>,
    /// The same for those that were put back into a call.
    pub(super) restored: BTreeMap<String, String>,
}

/// A note, and the record of the Decision that left it.
#[derive(Clone)]
pub struct KeptNote {
    /// That record's id.
    pub receipt_id: String,
    /// The note.
    pub note: Note,
}

impl Note {
    /// The most that one session's notes may weigh. Later ones are not kept, so their values are
    /// unvouched and their placeholders unknown.
    pub const SESSION_WEIGHT: u64 = 32 << 20;

    /// A key finds the oldest note that has it, and this many of the newest.
    pub fn newest_found(key: &str) -> usize {
        if key == RESTORED_UNDETECTABLE { 256 } else { 7 }
    }

    /// `behavior` is as it was submitted, before any mask.
    pub(crate) fn of(policy: &Policy, behavior: &Behavior, issuer: &Issuer) -> Option<Self> {
        behavior.session_id()?;
        let mut note = Self {
            placeholders: issuer.issued.clone(),
            restored: issuer.restored.clone(),
            ..Self::default()
        };
        let member = match (behavior.kind(), behavior.phase()) {
            (BehaviorKind::PromptSubmit, Phase::Pre) => Some("prompt"),
            (BehaviorKind::ToolCall, Phase::Post) => Some("response"),
            _ => None,
        };
        if let Some(member) = member.filter(|_| policy.origin_rules().next().is_some()) {
            let sources = policy.origin_rules().flat_map(|rule| &rule.sources);
            let sources: Vec<_> = sources.filter(|source| source.is(behavior)).collect();
            note.take_in(behavior, member, &sources, issuer);
        }
        let has_masks = !(note.placeholders.is_empty() && note.restored.is_empty());
        let vouches = !(note.text.is_empty() && note.fields.is_empty());
        (has_masks || vouches || !note.seen.is_empty()).then_some(note)
    }

    fn take_in(&mut self, behavior: &Behavior, member: &str, sources: &[&Source], issuer: &Issuer) {
        let content = &behavior.payload()[member];
        let mut text = text_of(content);
        if text.len() > MAX_TEXT_BYTES {
            // Cut between words, so that no part of one stands whole.
            let start = text.get(..text.floor_char_boundary(MAX_TEXT_BYTES));
            text.truncate(
                start
                    .and_then(|it| it.rfind(char::is_whitespace))
                    .unwrap_or(0),
            );
        }
        self.tool = behavior.tool().map(label);
        let seen = words::words(&text).filter(|(_, it)| it.len() <= 320 && is_destination(it));
        for (_, word) in seen {
            if self.seen.len() < MAX_SEEN {
                self.seen.insert(Normal::of(word).text);
            }
        }

        if sources.is_empty() {
            return;
        }
        let args = behavior.payload().get("args").map(text_of);
        let args = issuer.resolve(&args.unwrap_or_default());
        if args.len() > MAX_TEXT_BYTES {
            return;
        }
        self.args = percent_decode_str(&args).decode_utf8_lossy().to_lowercase();
        for source in sources {
            let values = source.values_in(content).into_iter();
            let values = values.filter(|value| value.len() <= MAX_VALUE_BYTES);
            for value in values.take(MAX_FIELD_VALUES) {
                let known = self.fields.entry(source.id.clone()).or_default();
                known.extend(words::spellings(&value));
            }
            self.sources
                .extend(source.field.is_none().then(|| source.id.clone()));
        }
        if !self.sources.is_empty() {
            let numbers = words::ungrouped_numbers(&text).filter(|(number, bare)| number != bare);
            let numbers: String = numbers.map(|(_, bare)| format!("\n{bare}")).collect();
            self.text = text + &numbers;
        }
    }

    /// What the note is to be found by. Each holds a raw value, so store only a keyed hash of it.
    pub fn keys(&self) -> BTreeSet<String> {
        let fields = self.fields.iter();
        let values =
            fields.flat_map(|(source, values)| values.iter().map(move |it| (source, &**it)));
        let words = words::words(&self.text).map(|(_, word)| word);
        let words = words.flat_map(|word| self.sources.iter().map(move |source| (source, word)));
        let mut keys = BTreeSet::new();
        for (source, value) in values.chain(words) {
            if keys.len() < MAX_VOUCHING_KEYS {
                keys.insert(vouching_key(source, value));
            }
        }
        keys.extend(self.seen.iter().map(|seen| seen_key(seen)));
        keys.extend(self.placeholders.keys().cloned());
        keys.extend(self.restored.keys().next().map(|_| RESTORED.to_owned()));
        let is_detected = |value: &String| {
            let spans = detect::find(value, Kinds::ALL);
            spans.iter().any(|it| it.end - it.start == value.len())
        };
        if !self.restored.values().all(is_detected) {
            keys.insert(RESTORED_UNDETECTABLE.to_owned());
        }
        keys
    }

    /// What a note counts towards [`Note::SESSION_WEIGHT`]: about the bytes that it takes to keep.
    pub fn weight(json: &[u8], keys: usize) -> u64 {
        (json.len() + 64 * keys) as u64
    }

    pub(super) fn vouches(&self, source: &str, value: &str) -> bool {
        let used = Normal::of(value);
        let mut at_field = self.fields.get(source).into_iter().flatten();
        let is_there = at_field.any(|known| Normal::of(known).covers(&used))
            || self.sources.contains(source)
                && !is_short_number(value)
                && stands_whole(value, &self.text);
        is_there && !self.echoes(&used.text.to_lowercase())
    }

    /// A tool may tidy what it echoes, so a long value is compared by its letters and digits alone.
    fn echoes(&self, value: &str) -> bool {
        let bare = |text: &str| text.replace(|it: char| !it.is_alphanumeric(), "");
        match bare(value) {
            short if short.len() < 6 => stands_whole(value, &self.args),
            long => bare(&self.args).contains(&long),
        }
    }

    pub(super) fn has_seen(&self, value: &str) -> bool {
        self.seen.contains(&Normal::of(value).text)
    }
}

pub(super) fn vouching_key(source: &str, value: &str) -> String {
    format!("{source} {}", words::key(value))
}

pub(super) fn seen_key(value: &str) -> String {
    format!("seen {}", Normal::of(value).text)
}
