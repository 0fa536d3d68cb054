//! Versioned facts. A write never replaces a row: it adds the next version.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sealed::REQUEST_SLOT;
use crate::sql::{Cell, Row};
use crate::{Error, Fault, Keys, Reader, Writer};

/// Facts about an entity with this prefix hold untrusted input. They are encrypted at rest, and
/// are never context.
pub const STORED_REQUEST_PREFIX: &str = "__jev__::";

const MAX_NAME_BYTES: usize = 1024;

/// One version of a fact.
#[derive(Debug, Clone, PartialEq)]
pub struct Fact {
    /// `f_` and 32 hex digits.
    pub fact_id: String,
    /// What the fact is about.
    pub entity: String,
    /// Its name within the entity.
    pub key: String,
    /// Its text.
    pub value: String,
    /// Counts from 1 for each entity and key.
    pub version: u64,
    /// The receipt that the writer named. It is not checked.
    pub source_receipt: Option<String>,
    /// Who wrote it, if known.
    pub actor: Option<String>,
    /// Ranks facts when not all fit a budget.
    pub confidence: f64,
    /// How soon it goes stale.
    pub horizon: Horizon,
    /// When it was written, to the millisecond.
    pub stored_at: Timestamp,
    /// The id of the version before.
    pub supersedes: Option<String>,
    /// The id of the version after; `None` for the current one.
    pub superseded_by: Option<String>,
    position: u64,
}

/// A fact to be written. The members mean what they mean in [`Fact`].
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "each member is described in Fact")]
pub struct NewFact<'a> {
    pub entity: &'a str,
    pub key: &'a str,
    pub value: &'a str,
    pub source_receipt: Option<&'a str>,
    pub actor: Option<&'a str>,
    pub confidence: f64,
    pub horizon: Horizon,
}

/// How long a fact stays fresh.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Horizon {
    /// A day.
    Volatile,
    /// 35 days.
    Medium,
    /// A year.
    Stable,
    /// For ever.
    #[default]
    None,
}

impl Horizon {
    fn name(self) -> &'static str {
        match self {
            Self::Volatile => "volatile",
            Self::Medium => "medium",
            Self::Stable => "stable",
            Self::None => "none",
        }
    }
}

impl<'a> NewFact<'a> {
    /// A fact of full confidence that never goes stale.
    pub fn new(entity: &'a str, key: &'a str, value: &'a str) -> Self {
        Self {
            entity,
            key,
            value,
            source_receipt: None,
            actor: None,
            confidence: 1.0,
            horizon: Horizon::None,
        }
    }

    /// Checks that the fact can be stored, without storing it.
    ///
    /// # Errors
    /// A name is blank or too long, some text holds NUL, or the confidence is not from 0 to 1.
    pub fn check(&self) -> Result<(), Error> {
        let invalid = |field, problem| Err(Error::Invalid { field, problem });
        let names = [
            ("entity", Some(self.entity)),
            ("key", Some(self.key)),
            ("source_receipt", self.source_receipt),
        ];
        for (field, name) in names {
            match name {
                Some(name) if name.trim().is_empty() => return invalid(field, "is blank"),
                Some(name) if name.len() > MAX_NAME_BYTES => {
                    return invalid(field, "is longer than 1,024 bytes");
                }
                Some(name) if name.contains('\0') => {
                    return invalid(field, "holds a NUL character");
                }
                _ => {}
            }
        }
        for (field, text) in [("value", Some(self.value)), ("actor", self.actor)] {
            if text.is_some_and(|text| text.contains('\0')) {
                return invalid(field, "holds a NUL character");
            }
        }
        if !(0.0..=1.0).contains(&self.confidence) {
            return invalid("confidence", "is not between 0 and 1");
        }
        Ok(())
    }
}

impl Fact {
    /// What the value costs in a token budget.
    pub fn tokens(&self) -> u64 {
        (self.value.len() as u64).div_ceil(4).max(1)
    }

    fn from_row(mut row: Row<'_>) -> Result<Self, Error> {
        Ok(Self {
            position: row.unsigned()?,
            fact_id: row.text()?.into(),
            entity: row.text()?.into(),
            key: row.text()?.into(),
            version: row.unsigned()?,
            source_receipt: row.optional_text()?.map(Into::into),
            actor: row.optional_text()?.map(Into::into),
            confidence: row.real()?,
            horizon: canon_hash::from_value(row.text()?.into()).map_err(Error::unreadable)?,
            stored_at: Timestamp::from_millisecond(row.int()?).map_err(Error::unreadable)?,
            value: row.text()?.into(),
            supersedes: row.optional_text()?.map(Into::into),
            superseded_by: row.optional_text()?.map(Into::into),
        })
    }
}

const COLUMNS: &str =
    "seq, id, entity, key, version, source_receipt, actor, confidence, horizon, stored_at, value";

impl Reader<'_> {
    /// Every version of every fact about `entity`, oldest first. Erased requests are left out.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn facts(&mut self, entity: &str) -> Result<Vec<Fact>, Error> {
        self.select_facts("entity = ?1", &[entity.into()])
    }

    /// Every version of one fact, oldest first.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn fact_versions(&mut self, entity: &str, key: &str) -> Result<Vec<Fact>, Error> {
        self.select_facts("entity = ?1 AND key = ?2", &[entity.into(), key.into()])
    }

    /// The version with this id.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn fact(&mut self, fact_id: &str) -> Result<Option<Fact>, Error> {
        Ok(self.select_facts("id = ?1", &[fact_id.into()])?.pop())
    }

    fn select_facts(&mut self, condition: &str, params: &[Cell<'_>]) -> Result<Vec<Fact>, Error> {
        let mut facts = Vec::new();
        for mut fact in self.facts_where(condition, params, |_| true)? {
            if fact.entity.starts_with(STORED_REQUEST_PREFIX) {
                let Some(plain) = self.unseal(REQUEST_SLOT, fact.position)? else {
                    continue;
                };
                fact.value = String::from_utf8(plain).map_err(|_| Fault::InputAltered)?;
            }
            facts.push(fact);
        }
        Ok(facts)
    }

    /// The facts, named `f` in `condition`, that `keep` accepts. Encrypted values stay empty.
    pub(crate) fn facts_where(
        &mut self,
        condition: &str,
        params: &[Cell<'_>],
        keep: impl Fn(&Fact) -> bool,
    ) -> Result<Vec<Fact>, Error> {
        let neighbour =
            "SELECT n.id FROM facts n WHERE n.entity = f.entity AND n.key = f.key AND n.version";
        let sql = format!(
            "SELECT {COLUMNS}, ({neighbour} = f.version - 1), ({neighbour} = f.version + 1)
             FROM facts f WHERE {condition} ORDER BY seq"
        );
        let mut facts = Vec::new();
        self.db.each(&sql, params, &mut |row| {
            facts.extend(Some(Fact::from_row(row)?).filter(&keep));
            Ok(())
        })?;
        Ok(facts)
    }

    /// Checks that the facts are exactly the `expected` ones that were written.
    pub(crate) fn audit_facts(&mut self, expected: u64) -> Result<(), Error> {
        let keys = self.keys;
        let mut next = 0;
        self.db.each(
            &format!("SELECT mac, {COLUMNS} FROM facts ORDER BY seq"),
            &[],
            &mut |mut row| {
                let intact = row.bytes().is_ok_and(|stored| stored == mac(keys, row.0));
                if !intact || next >= expected || row.int()? != next.cast_signed() {
                    return Err(Fault::FactAltered { position: next }.into());
                }
                next += 1;
                Ok(())
            },
        )?;
        if next < expected {
            Err(Fault::FactAltered { position: next }.into())
        } else {
            Ok(())
        }
    }
}

impl Writer<'_> {
    /// Adds the next version of a fact.
    ///
    /// # Errors
    /// [`NewFact::check`] fails, or the store cannot be written.
    pub fn put_fact(&mut self, new: &NewFact<'_>, now: Timestamp) -> Result<Fact, Error> {
        new.check()?;
        let sql = "SELECT id, version FROM facts WHERE entity = ?1 AND key = ?2 ORDER BY version DESC LIMIT 1";
        let previous = self
            .db
            .one(sql, &[new.entity.into(), new.key.into()], |mut row| {
                Ok((row.text()?.to_owned(), row.unsigned()?))
            })?;
        let fact = Fact {
            fact_id: format!("f_{}", uuid::Uuid::new_v4().simple()),
            entity: new.entity.into(),
            key: new.key.into(),
            value: new.value.into(),
            version: previous.as_ref().map_or(1, |(_, version)| version + 1),
            source_receipt: new.source_receipt.map(Into::into),
            actor: new.actor.map(Into::into),
            // SQLite drops the sign of a zero, which would break the row's MAC.
            confidence: new.confidence.abs(),
            horizon: new.horizon,
            stored_at: Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now),
            supersedes: previous.map(|(id, _)| id),
            superseded_by: None,
            position: self.head.next_fact(),
        };

        let encrypted = new.entity.starts_with(STORED_REQUEST_PREFIX);
        let cells = [
            fact.position.into(),
            fact.fact_id.as_str().into(),
            new.entity.into(),
            new.key.into(),
            fact.version.into(),
            new.source_receipt.into(),
            new.actor.into(),
            Cell::Real(fact.confidence),
            new.horizon.name().into(),
            now.as_millisecond().into(),
            if encrypted { "" } else { new.value }.into(),
        ];
        let mac = mac(self.keys, &cells);
        let sql = format!(
            "INSERT INTO facts ({COLUMNS}, mac) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)"
        );
        self.insert(&sql, &[&cells[..], &[Cell::Bytes(&mac)]].concat())?;
        if encrypted {
            self.seal(REQUEST_SLOT, fact.position, new.value.as_bytes())?;
        }
        Ok(fact)
    }
}

/// Authenticates a row, types included.
fn mac(keys: &Keys, cells: &[Cell<'_>]) -> [u8; 32] {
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
    keys.sealing.mac("fact", &[&bytes])
}
