//! What is kept beside the log: encrypted inputs, and each policy that was used.

use jiff::Timestamp;

use crate::sql::Cell;
use crate::{Error, Fault, Filter, Reader, Writer};

/// Which of a record's encrypted attachments is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// The Behavior that a Decision judged.
    Input,
    /// The action that an approval request shows to a person.
    Action,
    /// The reply that an idempotency key gets again.
    Reply,
}

/// The slot of a stored Jev request. Its owner is a fact, not a record.
pub(crate) const REQUEST_SLOT: &str = "request";

impl Slot {
    fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Action => "action",
            Self::Reply => "reply",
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

    pub(crate) fn unseal(&mut self, slot: &str, owner: u64) -> Result<Option<Vec<u8>>, Error> {
        let key = &self.keys.sealing;
        let sql = "SELECT ciphertext FROM sealed WHERE slot = ?1 AND owner = ?2";
        self.db.one(sql, &[slot.into(), owner.into()], |mut row| {
            let plain = key.open(&format!("{slot}/{owner}"), row.bytes()?);
            Ok(plain.ok_or(Fault::InputAltered)?)
        })
    }

    /// How many inputs [`Writer::erase`] would destroy. A record's attachments count as one, since
    /// each is a form of its input.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn erasable(&mut self, filter: &Filter) -> Result<u64, Error> {
        let (condition, params) = belonging_to(filter);
        let sql = format!(
            "SELECT count(*) FROM (SELECT DISTINCT slot = 'request', owner FROM sealed WHERE {condition}) AS inputs"
        );
        self.db.number(&sql, &params)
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
        let ciphertext = self.keys.sealing.seal(&format!("{slot}/{owner}"), plain)?;
        let sql = "INSERT INTO sealed (slot, owner, ciphertext) VALUES (?1, ?2, ?3)";
        self.insert(sql, &[slot.into(), owner.into(), Cell::Bytes(&ciphertext)])
    }

    /// Destroys one attachment.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn detach(&mut self, index: u64, slot: Slot) -> Result<(), Error> {
        let sql = "DELETE FROM sealed WHERE slot = ?1 AND owner = ?2";
        self.change(sql, &[slot.name().into(), index.into()])
            .map(drop)
    }

    /// Destroys every attachment and stored Jev request of the matching records.
    /// [`Ledger::scrub`](crate::Ledger::scrub) then removes the database's own copies.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn erase(&mut self, filter: &Filter) -> Result<(), Error> {
        let (condition, params) = belonging_to(filter);
        self.change(&format!("DELETE FROM sealed WHERE {condition}"), &params)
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

/// A condition on `sealed` that holds for the rows of the matching records.
fn belonging_to(filter: &Filter) -> (String, Vec<Cell<'_>>) {
    let (matching, params) = filter.to_sql();
    let condition = format!(
        "(slot IN ('input', 'action', 'reply') AND owner IN (SELECT seq FROM records WHERE {matching})
          OR slot = 'request' AND owner IN (
            SELECT f.seq FROM facts f WHERE substr(f.entity, 1, 9) = '__jev__::'
              AND f.source_receipt IN (SELECT id FROM records WHERE {matching})))"
    );
    (condition, params)
}
