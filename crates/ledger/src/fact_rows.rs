//! How a fact is stored: an authenticated row with keyed hashes for lookups, and its text, sealed.

use crate::facts::STORED_REQUEST_PREFIX;
use crate::schema::FIRST;
use crate::sealed::{INSERT_SEALED, REQUEST_SLOT, place};
use crate::sql::{Cell, Connection, Row};
use crate::{Error, Fault, Reader, SealingKey, Writer};

/// The slot of a fact's entity, key and value. A stored request's value has a slot of its own.
const FACT_SLOT: &str = "fact";
/// The entities of past decisions start with this.
const DECISION_PREFIX: &str = "jev:";
/// The version of the row that an erased fact leaves, so that the count of facts still holds.
const ERASED: u64 = 0;

/// What [`FactRow::read`] reads, from `facts f`.
pub(crate) const SELECTED: &str = "mac,
    seq, id, entity, key, version, source_receipt, actor, confidence, horizon, stored_at, value";
/// What [`FactRow::unsealed`] takes.
pub(crate) const CIPHERTEXT: &str =
    "(SELECT ciphertext FROM sealed WHERE slot = 'fact' AND owner = f.seq)";

/// A row of `facts`.
#[derive(Clone)]
pub(crate) struct FactRow {
    pub(crate) position: u64,
    pub(crate) id: String,
    pub(crate) entity: String,
    pub(crate) key: String,
    pub(crate) version: u64,
    pub(crate) source_receipt: Option<String>,
    pub(crate) actor: Option<String>,
    pub(crate) confidence: f64,
    pub(crate) horizon: String,
    pub(crate) stored_at: i64,
    pub(crate) value: String,
    /// Whether its MAC held when it was read. Rewriting an edited row must not hide the edit.
    pub(crate) is_intact: bool,
}

impl FactRow {
    pub(crate) fn read(row: &mut Row<'_>, key: &SealingKey) -> Result<Self, Error> {
        let stored_mac = row.bytes()?;
        let mut fact = Self {
            position: row.unsigned()?,
            id: row.text()?.into(),
            entity: row.text()?.into(),
            key: row.text()?.into(),
            version: row.unsigned()?,
            source_receipt: row.optional_text()?.map(Into::into),
            actor: row.optional_text()?.map(Into::into),
            confidence: row.real()?,
            horizon: row.text()?.into(),
            stored_at: row.int()?,
            value: row.text()?.into(),
            is_intact: false,
        };
        fact.is_intact = stored_mac == mac(key, &fact.cells());
        Ok(fact)
    }

    /// Replaces the text with keyed hashes, and stores it encrypted.
    pub(crate) fn seal(&mut self, db: &mut dyn Connection, key: &SealingKey) -> Result<(), Error> {
        let text = canon_hash::to_vec(&[&self.entity, &self.key, &self.value])
            .map_err(Error::unreadable)?;
        let ciphertext = key.seal(&place(FACT_SLOT, self.position), &text)?;
        (self.entity, self.key) = hashed_names(key, &self.entity, &self.key);
        self.value = String::new();
        db.insert(
            INSERT_SEALED,
            &[
                FACT_SLOT.into(),
                self.position.into(),
                Cell::Bytes(&ciphertext),
            ],
        )
    }

    /// The row with its text back in place. The first format has it there already.
    pub(crate) fn unsealed(
        mut self,
        ciphertext: Option<&[u8]>,
        key: &SealingKey,
        format: i64,
    ) -> Result<Self, Error> {
        if format > FIRST && self.version != ERASED {
            let text = ciphertext.and_then(|it| key.open(&place(FACT_SLOT, self.position), it));
            let text = text.and_then(|text| canon_hash::from_slice(&text).ok());
            [self.entity, self.key, self.value] = text.ok_or(Fault::FactAltered {
                position: self.position,
            })?;
        }
        Ok(self)
    }

    pub(crate) fn insert(&self, db: &mut dyn Connection, key: &SealingKey) -> Result<(), Error> {
        let cells = self.cells();
        let mac = if self.is_intact {
            mac(key, &cells)
        } else {
            [0; 32]
        };
        let sql = format!(
            "INSERT INTO facts ({SELECTED}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)"
        );
        db.insert(&sql, &[&[Cell::Bytes(&mac)], &cells[..]].concat())
    }

    /// Drops all that a writer chose, even the keyed hashes, which would confirm a guess to someone
    /// with the keys. Only a receipt that is in the log stays named.
    fn erase(&mut self, db: &mut dyn Connection) -> Result<(), Error> {
        let sql = "SELECT id FROM records WHERE id = ?1";
        let source = [self.source_receipt.as_deref().into()];
        self.source_receipt = db.one(sql, &source, |mut row| Ok(row.text()?.into()))?;
        (self.entity, self.key) = (class(&self.entity).into(), self.id.clone());
        (self.version, self.actor, self.value) = (ERASED, None, String::new());
        Ok(())
    }

    fn cells(&self) -> [Cell<'_>; 11] {
        [
            self.position.into(),
            self.id.as_str().into(),
            self.entity.as_str().into(),
            self.key.as_str().into(),
            self.version.into(),
            self.source_receipt.as_deref().into(),
            self.actor.as_deref().into(),
            Cell::Real(self.confidence),
            self.horizon.as_str().into(),
            self.stored_at.into(),
            self.value.as_str().into(),
        ]
    }
}

/// The start of an entity that says what kind it is. It stays readable, for the indexes.
fn class(entity: &str) -> &'static str {
    let mut classes = [STORED_REQUEST_PREFIX, "__", DECISION_PREFIX].into_iter();
    classes
        .find(|class| entity.starts_with(class))
        .unwrap_or_default()
}

fn hashed_names(sealing: &SealingKey, entity: &str, key: &str) -> (String, String) {
    let hash = |parts: &[&[u8]]| blake3::Hash::from(sealing.mac("fact name", parts));
    (
        format!("{}{}", class(entity), hash(&[entity.as_bytes()])),
        hash(&[entity.as_bytes(), key.as_bytes()]).to_string(),
    )
}

fn rows(
    reader: &mut Reader<'_>,
    condition: &str,
    params: &[Cell<'_>],
) -> Result<Vec<FactRow>, Error> {
    let (sql, key) = (
        format!("SELECT {SELECTED} FROM facts WHERE {condition}"),
        reader.keys.sealing()?,
    );
    reader
        .db
        .all(&sql, params, |mut row| FactRow::read(&mut row, key))
}

/// The step of the upgrade that seals the first format's plain facts.
pub(crate) fn seal_plain_facts(reader: &mut Reader<'_>) -> Result<(), Error> {
    let key = reader.keys.sealing()?;
    let mut sealed: Vec<FactRow> = Vec::new();
    loop {
        let after = sealed
            .last()
            .map_or(Cell::Int(i64::MIN), |last| last.position.into());
        let page = rows(reader, "seq > ?1 ORDER BY seq LIMIT 1024", &[after])?;
        if page.is_empty() {
            break;
        }
        for mut fact in page {
            let sql = "SELECT count(*) FROM sealed WHERE slot = 'request' AND owner = ?1";
            if class(&fact.entity) == STORED_REQUEST_PREFIX
                && reader.db.number(sql, &[fact.position.into()])? == 0
            {
                fact.erase(reader.db)?;
            } else {
                fact.seal(reader.db, key)?;
            }
            sealed.push(fact);
        }
    }
    // Emptying the table overwrites each of its pages and its indexes' pages. Updates would not.
    reader.db.execute("DELETE FROM facts", &[])?;
    sealed
        .iter()
        .try_for_each(|fact| fact.insert(reader.db, key))
}

impl Reader<'_> {
    /// An entity and a key as the table spells them.
    pub(crate) fn stored_names(&self, entity: &str, key: &str) -> Result<(String, String), Error> {
        Ok(match self.format {
            FIRST => (entity.into(), key.into()),
            _ => hashed_names(self.keys.sealing()?, entity, key),
        })
    }

    /// Whether a decision's fact that named this receipt was erased.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn is_decision_erased(&mut self, receipt_id: &str) -> Result<bool, Error> {
        // Without the key, a forged row could not be told from a real one.
        if self.format == FIRST || self.keys.sealing.is_none() {
            return Ok(false);
        }
        let erased = rows(
            self,
            "version = 0 AND source_receipt = ?1",
            &[receipt_id.into()],
        )?;
        Ok(erased
            .iter()
            .any(|fact| fact.is_intact && fact.entity == DECISION_PREFIX))
    }

    /// Checks that the facts are exactly the `expected` ones that were written.
    pub(crate) fn audit_facts(&mut self, expected: u64) -> Result<(), Error> {
        let (key, format) = (self.keys.sealing()?, self.format);
        let mut next = 0;
        let sql = format!("SELECT {SELECTED}, {CIPHERTEXT} FROM facts f ORDER BY seq");
        self.db.each(&sql, &[], &mut |mut row| {
            let fact = FactRow::read(&mut row, key)
                .and_then(|it| it.unsealed(row.bytes().ok(), key, format));
            if !fact.is_ok_and(|fact| fact.is_intact && fact.position == next) || next >= expected {
                return Err(Fault::FactAltered { position: next }.into());
            }
            next += 1;
            Ok(())
        })?;
        if next < expected {
            return Err(Fault::FactAltered { position: next }.into());
        }
        Ok(())
    }
}

impl Writer<'_> {
    pub(crate) fn erase_fact(&mut self, position: u64) -> Result<(), Error> {
        let key = &self.keys.sealing;
        let sql = "DELETE FROM sealed WHERE slot IN (?1, ?2) AND owner = ?3";
        self.change(
            sql,
            &[FACT_SLOT.into(), REQUEST_SLOT.into(), position.into()],
        )?;
        for mut fact in rows(self, "seq = ?1", &[position.into()])? {
            fact.erase(self.db)?;
            self.change("DELETE FROM facts WHERE seq = ?1", &[position.into()])?;
            fact.insert(self.for_writing(), key)?;
        }
        Ok(())
    }
}

/// Authenticates a row, types included.
fn mac(key: &SealingKey, cells: &[Cell<'_>]) -> [u8; 32] {
    let mut bytes = Vec::new();
    for cell in cells {
        let (tag, number, data): (u8, u64, &[u8]) = match *cell {
            Cell::Null => (0, 0, &[]),
            Cell::Int(value) => (1, value.cast_unsigned(), &[]),
            Cell::Real(value) => (2, value.to_bits(), &[]),
            Cell::Text(value) => (3, value.len() as u64, value.as_bytes()),
            Cell::Bytes(value) => (4, value.len() as u64, value),
        };
        bytes.push(tag);
        bytes.extend(number.to_be_bytes());
        bytes.extend(data);
    }
    key.mac("fact", &[&bytes])
}
