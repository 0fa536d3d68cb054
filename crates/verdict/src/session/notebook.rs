//! One session's notes in memory, for dry runs and for judging the past under another policy.

use std::collections::{BTreeMap, BTreeSet};

use super::{KeptNote, Note};

/// One session's notes, kept and found as a ledger keeps and finds them.
#[derive(Clone, Default)]
pub struct Notebook {
    notes: Vec<KeptNote>,
    /// The positions of the notes that have each key.
    positions: BTreeMap<String, Vec<usize>>,
    weight: u64,
}

impl Notebook {
    /// Keeps the note of an allowed Behavior, unless the session is full.
    pub fn keep(&mut self, receipt_id: String, note: Note) {
        let (json, keys) = (canon_hash::to_vec(&note).unwrap_or_default(), note.keys());
        let weight = self.weight + Note::weight(&json, keys.len());
        if weight > Note::SESSION_WEIGHT {
            return;
        }
        self.weight = weight;
        for key in keys {
            self.positions
                .entry(key)
                .or_default()
                .push(self.notes.len());
        }
        self.notes.push(KeptNote { receipt_id, note });
    }

    /// The notes that these keys find, oldest first.
    pub fn find(&self, keys: &BTreeSet<String>) -> Vec<KeptNote> {
        let mut found = BTreeSet::<usize>::new();
        for (key, positions) in keys
            .iter()
            .filter_map(|key| self.positions.get_key_value(key))
        {
            found.extend(positions.first());
            found.extend(positions.iter().rev().take(Note::newest_found(key)));
        }
        let notes = found.into_iter().filter_map(|at| self.notes.get(at));
        notes.cloned().collect()
    }

    /// Each placeholder that was issued, and its value.
    pub(crate) fn placeholders(&self) -> impl Iterator<Item = (&String, &String)> {
        self.notes.iter().flat_map(|kept| &kept.note.placeholders)
    }
}
