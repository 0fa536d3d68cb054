//! What is kept beside the log: encrypted inputs, and each policy that was used.

use jiff::Timestamp;

use crate::chunks::PACKED;
use crate::sql::Cell;
use crate::{Error, Fault, Reader, Writer};

/// Which of a record's encrypted attachments is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// The Behavior that a Decision judged.
    Input,
    /// The action that an approval request shows to a person.
    Action,
    /// The reply that an idempotency key gets again.
    Reply,
    /// What the record's session remembers of it.
    Note,
}

/// The slot of a stored Jev request. Its owner is a fact, not a record.
pub(crate) const REQUEST_SLOT: &str = "request";

pub(crate) const INSERT_SEALED: &str =
    "INSERT INTO sealed (slot, owner, ciphertext) VALUES (?1, ?2, ?3)";

const SELECT_SEALED: &str = "SELECT ciphertext FROM sealed WHERE slot = ?1 AND owner = ?2";

/// What a row's ciphertext is bound to, so that it opens in no other row.
pub(crate) fn place(slot: &str, owner: u64) -> String {
    format!("{slot}/{owner}")
}

impl Slot {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Action => "action",
            Self::Reply => "reply",
            Self::Note => "note",
        }
    }
}

impl Reader<'_> {
    /// Decrypts an attachment of the record at `index`; `None` if it was not kept or was erased.
    ///
    /// # Errors
    /// The store cannot be read, or the ciphertext was altered.
    pub fn attachment(&mut self, index: u64, slot: Slot) -> Result<Option<Vec<u8>>, Error> {
        self.unseal(slot.name(), index)
    }

    /// Says that these attachments are next, so that a server can send them in one round trip.
    pub(crate) fn read_attachments_ahead(
        &mut self,
        indexes: impl Iterator<Item = u64>,
        slot: Slot,
    ) -> Result<(), Error> {
        let query = |index: u64| (SELECT_SEALED, vec![slot.name().into(), index.into()]);
        self.db.read_ahead(&Vec::from_iter(indexes.map(query)))
    }

    pub(crate) fn unseal(&mut self, slot: &str, owner: u64) -> Result<Option<Vec<u8>>, Error> {
        let key = self.keys.sealing()?;
        let read = self
            .db
            .one(SELECT_SEALED, &[slot.into(), owner.into()], |mut row| {
                Ok(row.bytes()?.to_vec())
            })?;
        let plain = read.map(|ciphertext| match ciphertext.split_first() {
            Some((&PACKED, packed)) if slot == Slot::Input.name() => self.unpack(owner, packed),
            _ => Ok(key
                .open(&place(slot, owner), &ciphertext)
                .ok_or(Fault::InputAltered)?),
        });
        plain.transpose()
    }

    /// How many actions [`Writer::erase_lapsed`] would destroy.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn lapsed(&mut self, now: Timestamp) -> Result<u64, Error> {
        let sql = format!("SELECT count(*) FROM sealed WHERE {LAPSED}");
        self.db.number(&sql, &[now.as_millisecond().into()])
    }

    /// The text of the policy with this hash.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn policy(&mut self, hash: &str) -> Result<Option<String>, Error> {
        let sql = "SELECT source FROM policies WHERE hash = ?1";
        self.db
            .one(sql, &[hash.into()], |mut row| Ok(row.text()?.into()))
    }

    /// The hash of every policy that is kept.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn policy_hashes(&mut self) -> Result<Vec<String>, Error> {
        self.db
            .all("SELECT hash FROM policies ORDER BY hash", &[], |mut row| {
                Ok(row.text()?.into())
            })
    }
}

impl Writer<'_> {
    /// Keeps `plain`, encrypted, beside the record at `index`.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn attach(&mut self, index: u64, slot: Slot, plain: &[u8]) -> Result<(), Error> {
        self.seal(slot.name(), index, plain)
    }

    pub(crate) fn seal(&mut self, slot: &str, owner: u64, plain: &[u8]) -> Result<(), Error> {
        let ciphertext = self.keys.sealing.seal(&place(slot, owner), plain)?;
        self.insert_sealed(slot, owner, &ciphertext)
    }

    pub(crate) fn insert_sealed(
        &mut self,
        slot: &str,
        owner: u64,
        ciphertext: &[u8],
    ) -> Result<(), Error> {
        self.insert(
            INSERT_SEALED,
            &[slot.into(), owner.into(), Cell::Bytes(ciphertext)],
        )
    }

    /// Destroys one attachment.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn detach(&mut self, index: u64, slot: Slot) -> Result<(), Error> {
        let sql = "DELETE FROM sealed WHERE slot = ?1 AND owner = ?2";
        if slot == Slot::Input {
            self.release_chunks(index)?;
        }
        self.change(sql, &[slot.name().into(), index.into()])
            .map(drop)
    }

    /// Destroys the action of each approval request that has expired by `now`, unless its input is
    /// kept too.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn erase_lapsed(&mut self, now: Timestamp) -> Result<(), Error> {
        let sql = format!("DELETE FROM sealed WHERE {LAPSED}");
        self.insert(&sql, &[now.as_millisecond().into()])
    }
}

/// A condition on `sealed` that holds for an action with no input, whose request ended by `?1`.
const LAPSED: &str = "slot = 'action'
    AND NOT EXISTS (SELECT 1 FROM sealed kept WHERE kept.slot = 'input' AND kept.owner = sealed.owner)
    AND (SELECT expires FROM records WHERE seq = sealed.owner) <= ?1";
