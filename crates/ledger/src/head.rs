//! The one row that says how long the log is, signed anew by every commit that extends it.

use receipt::Sealed;
use tlog::{Checkpoint, Frontier};

use crate::sql::{Cell, Connection};
use crate::{Error, Fault, Keys, ReadKeys, SealingKey};

const HEAD: &str = "SELECT size, frontier, checkpoint, facts, facts_mac FROM head";
const LAST_RECORD: &str = "SELECT seq, stamp, body FROM records ORDER BY seq DESC LIMIT 1";

pub(crate) struct Head {
    pub(crate) frontier: Frontier,
    /// How many facts were ever written.
    pub(crate) facts: u64,
    /// The hash of the newest record, which the next one names.
    pub(crate) last_record_hash: Option<String>,
    /// The tree's edge before this process last appended, which proves that leaf.
    pub(crate) previous: Frontier,
    stored: Stored,
}

/// The row as it is in the database.
#[derive(PartialEq)]
struct Stored {
    size: u64,
    frontier: Vec<u8>,
    checkpoint: String,
    facts: u64,
    facts_mac: Vec<u8>,
}

impl Head {
    /// What [`Self::load_for_writing`] may ask.
    pub(crate) const QUERIES: [&str; 2] = [HEAD, LAST_RECORD];

    pub(crate) fn insert_empty(db: &mut dyn Connection, keys: &Keys) -> Result<(), Error> {
        let sql = "INSERT INTO head (id, size, frontier, checkpoint, facts, facts_mac) VALUES (0, ?1, ?2, ?3, ?4, ?5)";
        Stored::signed(&Frontier::new(), 0, keys).write(db, sql)
    }

    /// The head, once a trusted key is seen to vouch for it.
    pub(crate) fn load<'k>(
        db: &mut dyn Connection,
        keys: impl Into<ReadKeys<'k>>,
    ) -> Result<Self, Error> {
        Stored::read(db)?.verify(keys.into())
    }

    /// Also checks the log's last row, so that no signature of ours ever covers an altered edge.
    pub(crate) fn load_for_writing(
        db: &mut dyn Connection,
        keys: &Keys,
        known: Option<Self>,
    ) -> Result<Self, Error> {
        let stored = Stored::read(db)?;
        if let Some(known) = known.filter(|known| known.stored == stored) {
            return Ok(known);
        }
        let mut head = stored.verify(keys.into())?;
        let last = db.one(LAST_RECORD, &[], |mut row| {
            Ok((
                row.unsigned()?,
                Sealed {
                    stamp: row.text()?.into(),
                    body: row.bytes()?.into(),
                },
            ))
        })?;
        let (rows, size) = (
            last.as_ref().map_or(0, |(index, _)| index + 1),
            head.frontier.size(),
        );
        if rows != size {
            let fault = if rows < size {
                Fault::Deleted { index: rows }
            } else {
                Fault::Inserted { index: size }
            };
            return Err(fault.into());
        }
        if let Some((index, sealed)) = last {
            head.last_record_hash =
                Some(sealed.record_hash().map_err(|_| Fault::Altered { index })?);
        }
        Ok(head)
    }

    /// The note that the last commit signed.
    pub(crate) fn into_checkpoint(self) -> String {
        self.stored.checkpoint
    }

    /// Takes the position of the next fact.
    pub(crate) fn next_fact(&mut self) -> u64 {
        self.facts += 1;
        self.facts - 1
    }

    pub(crate) fn save(&mut self, db: &mut dyn Connection, keys: &Keys) -> Result<(), Error> {
        if (self.frontier.size(), self.facts) == (self.stored.size, self.stored.facts) {
            return Ok(());
        }
        self.stored = Stored::signed(&self.frontier, self.facts, keys);
        let sql =
            "UPDATE head SET size = ?1, frontier = ?2, checkpoint = ?3, facts = ?4, facts_mac = ?5";
        self.stored.write(db, sql)
    }
}

impl Stored {
    fn signed(frontier: &Frontier, facts: u64, keys: &Keys) -> Self {
        Self {
            size: frontier.size(),
            frontier: frontier.to_bytes(),
            checkpoint: keys.log.sign_checkpoint(frontier.size(), &frontier.root()),
            facts,
            facts_mac: facts_mac(frontier.size(), facts, &keys.sealing).into(),
        }
    }

    fn read(db: &mut dyn Connection) -> Result<Self, Error> {
        let rows = db.all(HEAD, &[], |mut row| {
            Ok(Self {
                size: row.unsigned()?,
                frontier: row.bytes()?.into(),
                checkpoint: row.text()?.into(),
                facts: row.unsigned()?,
                facts_mac: row.bytes()?.into(),
            })
        })?;
        let [stored] = rows.try_into().map_err(|_| Fault::HeadAltered)?;
        Ok(stored)
    }

    fn write(&self, db: &mut dyn Connection, sql: &str) -> Result<(), Error> {
        let cells = [
            self.size.into(),
            Cell::Bytes(&self.frontier),
            self.checkpoint.as_str().into(),
            self.facts.into(),
            Cell::Bytes(&self.facts_mac),
        ];
        db.defer(sql, &cells)
    }

    fn verify(self, keys: ReadKeys<'_>) -> Result<Head, Error> {
        let checkpoint =
            Checkpoint::verify(&self.checkpoint, keys.trusted_logs).map_err(Fault::Log)?;
        let frontier =
            Frontier::from_bytes(self.size, &self.frontier).map_err(|_| Fault::HeadAltered)?;
        if (checkpoint.size(), checkpoint.root()) != (self.size, frontier.root())
            || (keys.sealing)
                .is_some_and(|key| self.facts_mac != facts_mac(self.size, self.facts, key))
        {
            return Err(Fault::HeadAltered.into());
        }
        Ok(Head {
            frontier,
            facts: self.facts,
            last_record_hash: None,
            previous: Frontier::new(),
            stored: self,
        })
    }
}

/// Facts are not leaves. Tying their count to the log's size stops the newest from being dropped.
fn facts_mac(size: u64, facts: u64, key: &SealingKey) -> [u8; 32] {
    key.mac("fact count", &[&size.to_be_bytes(), &facts.to_be_bytes()])
}
