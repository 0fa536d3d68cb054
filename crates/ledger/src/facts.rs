//! Versioned facts. A write never replaces a row: it adds the next version.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fact_rows::{CIPHERTEXT, FactRow, SELECTED};
use crate::sealed::REQUEST_SLOT;
use crate::sql::Cell;
use crate::{Error, Fault, Reader, Writer};

/// Facts about an entity with this prefix hold untrusted input. They are never context, and are
/// erased with their receipt's inputs.
pub const STORED_REQUEST_PREFIX: &str = "__jev__::";

/// A condition on `facts` that holds for those.
pub(crate) const IS_REQUEST: &str = "substr(entity, 1, 9) = '__jev__::'";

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
    pub(crate) position: u64,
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

    fn from_row(row: FactRow, supersedes: Option<String>) -> Result<Self, Error> {
        Ok(Self {
            position: row.position,
            fact_id: row.id,
            entity: row.entity,
            key: row.key,
            version: row.version,
            source_receipt: row.source_receipt,
            actor: row.actor,
            confidence: row.confidence,
            horizon: canon_hash::from_value(row.horizon.into()).map_err(Error::unreadable)?,
            stored_at: Timestamp::from_millisecond(row.stored_at).map_err(Error::unreadable)?,
            value: row.value,
            supersedes,
            superseded_by: None,
        })
    }
}

impl Reader<'_> {
    /// Every version of every fact about `entity`, oldest first. Erased ones are left out.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn facts(&mut self, entity: &str) -> Result<Vec<Fact>, Error> {
        let (entity, _) = self.stored_names(entity, "")?;
        self.whole_facts("entity = ?1", &[entity.as_str().into()])
    }

    /// Every version of one fact, oldest first.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn fact_versions(&mut self, entity: &str, key: &str) -> Result<Vec<Fact>, Error> {
        let (entity, key) = self.stored_names(entity, key)?;
        self.whole_facts(
            "entity = ?1 AND key = ?2",
            &[entity.as_str().into(), key.as_str().into()],
        )
    }

    /// The version with this id.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn fact(&mut self, fact_id: &str) -> Result<Option<Fact>, Error> {
        Ok(self.whole_facts("id = ?1", &[fact_id.into()])?.pop())
    }

    /// The facts that meet `condition`, with the values of stored requests.
    pub(crate) fn whole_facts(
        &mut self,
        condition: &str,
        params: &[Cell<'_>],
    ) -> Result<Vec<Fact>, Error> {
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

    /// The facts, named `f` in `condition`, that `keep` accepts. Stored requests' values stay empty.
    pub(crate) fn facts_where(
        &mut self,
        condition: &str,
        params: &[Cell<'_>],
        keep: impl Fn(&Fact) -> bool,
    ) -> Result<Vec<Fact>, Error> {
        let neighbour =
            "SELECT n.id FROM facts n WHERE n.entity = f.entity AND n.key = f.key AND n.version";
        let sql = format!(
            "SELECT {SELECTED}, {CIPHERTEXT}, ({neighbour} = f.version - 1), ({neighbour} = f.version + 1)
             FROM facts f WHERE version > 0 AND {condition} ORDER BY seq"
        );
        let (key, format) = (self.keys.sealing()?, self.format);
        let mut facts = Vec::new();
        self.db.each(&sql, params, &mut |mut row| {
            let stored = FactRow::read(&mut row, key)?.unsealed(row.bytes().ok(), key, format)?;
            let mut fact = Fact::from_row(stored, row.optional_text()?.map(Into::into))?;
            fact.superseded_by = row.optional_text()?.map(Into::into);
            facts.extend(Some(fact).filter(&keep));
            Ok(())
        })?;
        Ok(facts)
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
        let (entity, key) = self.stored_names(new.entity, new.key)?;
        let previous = self.db.one(
            sql,
            &[entity.as_str().into(), key.as_str().into()],
            |mut row| Ok((row.text()?.to_owned(), row.unsigned()?)),
        )?;
        let mut row = FactRow {
            position: self.head.next_fact(),
            id: format!("f_{}", uuid::Uuid::new_v4().simple()),
            entity: new.entity.into(),
            key: new.key.into(),
            version: previous.as_ref().map_or(1, |(_, version)| version + 1),
            source_receipt: new.source_receipt.map(Into::into),
            actor: new.actor.map(Into::into),
            // SQLite drops the sign of a zero, which would break the row's MAC.
            confidence: new.confidence.abs(),
            horizon: new.horizon.name().into(),
            stored_at: now.as_millisecond(),
            value: new.value.into(),
            is_intact: true,
        };
        let fact = Fact::from_row(row.clone(), previous.map(|(id, _)| id));

        if new.entity.starts_with(STORED_REQUEST_PREFIX) {
            self.seal(
                REQUEST_SLOT,
                row.position,
                std::mem::take(&mut row.value).as_bytes(),
            )?;
        }
        let key = &self.keys.sealing;
        row.seal(self.for_writing(), key)?;
        row.insert(self.for_writing(), key)?;
        fact
    }
}
