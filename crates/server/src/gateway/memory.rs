//! What the gateway remembers between requests, so that it need not judge a message twice.
//!
//! It is held in this process only. A message that is not remembered is judged again, and a
//! reference to a reply that is not remembered is refused. A restored value that is not remembered
//! is still masked wherever a detector finds it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use canon_hash::Value;
use llm_wire::Call;
use sha2::{Digest, Sha256};

/// How much each of a [`Recent`]'s two generations holds.
const GENERATION_BYTES: usize = 16 << 20;
/// What an entry takes besides its text.
const ENTRY_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Memory {
    /// By agent, session, policy, model and content.
    pub(super) parts: Recent<Judged>,
    /// By agent, and by the provider's id for a reply or for an item or call in it.
    pub(super) stored: Recent<Stored>,
    /// By agent and session, the placeholders whose values a reply's text has given to a client.
    pub(super) shown: Recent<BTreeSet<String>>,
}

/// What became of one part of a conversation.
pub(super) enum Judged {
    Unchanged,
    Changed {
        to: Value,
        /// The placeholders that stand for values which the client sent in it.
        placeholders: Vec<String>,
    },
    /// The model gets this notice in its place.
    Withheld(String),
}

/// A reply that passed this way, and that its provider keeps.
pub(super) struct Stored {
    pub(super) session: String,
    pub(super) placeholders: Vec<String>,
    pub(super) calls: Vec<Call>,
    /// See [`llm_wire::Reply::owed`].
    pub(super) owed: Vec<Value>,
}

pub(super) type Key = [u8; 32];

/// A hash of these texts, each kept apart from the next.
pub(super) fn key<'a>(texts: impl IntoIterator<Item = &'a [u8]>) -> Key {
    let mut hash = Sha256::new();
    for text in texts {
        hash.update((text.len() as u64).to_le_bytes());
        hash.update(text);
    }
    hash.finalize().into()
}

/// A map of bounded size, which drops what has not been used for longest.
pub(super) struct Recent<T>(Mutex<Generations<T>>);

struct Generations<T> {
    young: HashMap<Key, (Arc<T>, usize)>,
    young_bytes: usize,
    old: HashMap<Key, (Arc<T>, usize)>,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::new(Generations {
            young: HashMap::new(),
            young_bytes: 0,
            old: HashMap::new(),
        }))
    }
}

impl<T> Recent<T> {
    pub(super) fn get(&self, key: &Key) -> Option<Arc<T>> {
        let mut maps = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((value, _)) = maps.young.get(key) {
            return Some(Arc::clone(value));
        }
        let (value, bytes) = maps.old.remove(key)?;
        maps.insert(*key, Arc::clone(&value), bytes);
        Some(value)
    }

    /// `bytes` is the size of the text that `value` holds.
    pub(super) fn insert(&self, key: Key, value: Arc<T>, bytes: usize) {
        let mut maps = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        maps.insert(key, value, bytes);
    }
}

impl Recent<BTreeSet<String>> {
    /// Adds to a set under one lock, since a session's calls may end together.
    pub(super) fn extend(&self, key: Key, mut names: BTreeSet<String>) {
        if names.is_empty() {
            return;
        }
        let mut maps = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((known, _)) = maps.young.get(&key).or(maps.old.get(&key)) {
            if names.is_subset(known) {
                return;
            }
            names.extend(known.iter().cloned());
        }
        let bytes = names.iter().map(|it| 2 * it.len()).sum();
        maps.insert(key, Arc::new(names), bytes);
    }
}

impl<T> Generations<T> {
    fn insert(&mut self, key: Key, value: Arc<T>, bytes: usize) {
        if self.young_bytes > GENERATION_BYTES {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        self.young_bytes += bytes + ENTRY_BYTES;
        self.young.insert(key, (value, bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_outlasts_a_flood_and_the_rest_is_dropped() {
        let recent = Recent::default();
        for number in 0..200 {
            recent.insert([number; 32], Arc::new(number), 1 << 20);
            assert_eq!(recent.get(&[0; 32]), Some(Arc::new(0)));
        }
        assert!((1..160).all(|number| recent.get(&[number; 32]).is_none()));
        assert_eq!(recent.get(&[190; 32]), Some(Arc::new(190)));
    }
}
