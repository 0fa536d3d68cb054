//! A session's memory: encrypted notes, found by keyed hashes of the values in them.
//!
//! A note is an attachment of the record that left it, so it expires and is erased with that
//! record's input. Notes are only ever added, so they can be read without the write lock.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::schema::FIRST;
use crate::sql::{Cell, Query};
use crate::{Error, Lookup, Reader, SealingKey, Slot, Writer};

/// Names one agent's session, to those who have the sealing key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionName([u8; 16]);

/// A note, ready to be kept. Making it takes no lock.
pub struct NewNote {
    session: SessionName,
    plain: Vec<u8>,
    names: BTreeSet<i64>,
    weight: u64,
}

/// What the notes of one session weigh, as running totals.
pub(crate) struct Load {
    /// Before the oldest note that is still kept.
    pub(crate) base: u64,
    pub(crate) total: u64,
}

const LOAD: &str = "SELECT
    coalesce((SELECT total - weight FROM notes WHERE session = ?1 ORDER BY owner LIMIT 1), 0),
    coalesce((SELECT total FROM notes WHERE session = ?1 ORDER BY owner DESC LIMIT 1), 0)";

const OWNERS: &str = "SELECT seq, id FROM records WHERE seq IN (
    SELECT min(owner) FROM note_keys WHERE name = ?1 UNION ALL
    SELECT owner FROM (SELECT owner FROM note_keys WHERE name = ?1 ORDER BY owner DESC LIMIT ?2) AS newest)";

impl SessionName {
    /// The name of this agent's session.
    pub fn new(key: &SealingKey, agent: &str, session: &str) -> Self {
        let hash = key.mac("session", &[agent.as_bytes(), session.as_bytes()]);
        Self(hash.first_chunk().copied().unwrap_or_default())
    }

    /// The secret from which the session's placeholders are made.
    pub fn secret(self, key: &SealingKey) -> [u8; 32] {
        key.mac("placeholders", &[&self.0])
    }

    /// Two keys may share a name. That only finds a note in vain.
    fn name_of(self, key: &SealingKey, text: &str) -> i64 {
        let hash = key.mac("note key", &[&self.0, text.as_bytes()]);
        i64::from_be_bytes(hash.first_chunk().copied().unwrap_or_default())
    }

    pub(crate) fn load_query(&self) -> Query<'_> {
        (LOAD, vec![Cell::Bytes(&self.0)])
    }
}

impl NewNote {
    /// A note that each of `keys` will find, and that counts for `weight`.
    pub fn new(
        key: &SealingKey,
        session: SessionName,
        note: &[u8],
        keys: &BTreeSet<String>,
        weight: u64,
    ) -> Self {
        Self {
            session,
            // So that no edit of the tables can move a note to another session.
            plain: [&session.0, note].concat(),
            names: keys.iter().map(|text| session.name_of(key, text)).collect(),
            weight,
        }
    }

    /// What [`Writer::keep_note`] will look up.
    pub fn lookup(&self) -> Lookup {
        Lookup::Notes(self.session)
    }
}

impl Writer<'_> {
    /// Keeps the note of the record at `index`, unless its session's notes would then weigh more than
    /// `capacity`. It goes with the record's input, and at `expires` if that is given.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn keep_note(
        &mut self,
        index: u64,
        note: &NewNote,
        capacity: u64,
        expires: Option<Timestamp>,
    ) -> Result<(), Error> {
        let loads = &mut self.load(&note.lookup())?.loads;
        let load = loads.get_mut(&note.session).ok_or(Error::Undone)?;
        let total = load.total + note.weight;
        if total.saturating_sub(load.base) > capacity {
            return Ok(());
        }
        load.total = total;
        let sql = "INSERT INTO notes (owner, session, weight, total) VALUES (?1, ?2, ?3, ?4)";
        self.insert(
            sql,
            &[
                index.into(),
                Cell::Bytes(&note.session.0),
                note.weight.into(),
                total.into(),
            ],
        )?;
        for &name in &note.names {
            self.insert(
                "INSERT INTO note_keys (owner, name) VALUES (?1, ?2)",
                &[index.into(), name.into()],
            )?;
        }
        self.attach(index, Slot::Note, &note.plain)?;
        self.expire(index, expires)
    }

    /// Deletes what finds the note of the record at `index`.
    pub(crate) fn release_note(&mut self, index: u64) -> Result<(), Error> {
        self.insert("DELETE FROM note_keys WHERE owner = ?1", &[index.into()])?;
        self.insert("DELETE FROM notes WHERE owner = ?1", &[index.into()])
    }
}

impl Reader<'_> {
    /// For each key, the session's oldest note that has it and as many of the latest as `newest` says. They come oldest
    /// first, each with the id of its record.
    ///
    /// # Errors
    /// The store cannot be read, or a note was altered.
    pub fn notes(
        &mut self,
        session: SessionName,
        keys: &BTreeSet<String>,
        newest: impl Fn(&str) -> u64,
    ) -> Result<Vec<(String, Vec<u8>)>, Error> {
        if self.format == FIRST {
            return Ok(Vec::new());
        }
        let key = self.keys.sealing()?;
        let query = |text: &String| {
            (
                OWNERS,
                vec![session.name_of(key, text).into(), newest(text).into()],
            )
        };
        let queries: Vec<Query<'_>> = keys.iter().map(query).collect();
        self.db.read_ahead(&queries)?;
        let mut owners = BTreeMap::new();
        for (sql, params) in &queries {
            owners.extend(self.db.all(sql, params, |mut row| {
                Ok((row.unsigned()?, row.text()?.to_owned()))
            })?);
        }
        self.read_attachments_ahead(owners.keys().copied(), Slot::Note)?;
        let mut notes = Vec::new();
        for (owner, id) in owners {
            let plain = self.attachment(owner, Slot::Note)?.unwrap_or_default();
            notes.extend(
                plain
                    .strip_prefix(&session.0)
                    .map(|note| (id, note.to_vec())),
            );
        }
        Ok(notes)
    }
}
