//! Reading and writing what a store holds: facts, past decisions and whole records.

use std::collections::BTreeMap;

use canon_hash::Value;
use crux_client::NewFact;
use diagnostic::Error;
use home::OpenHome;
use jiff::Timestamp;
use serde::Serialize;

use super::verify::lookup::Lookup;
use super::{DECISION_KEY, DECISIONS, Fact, Stores};

/// One decision as its fact tells it. Only `verify` shows that the fact is the signed one.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PastDecision {
    /// `decision:<ref>`, which `replay` takes.
    pub key: String,
    /// The fact.
    pub fact_id: String,
    /// The receipt that the fact names.
    pub receipt_id: Option<String>,
    /// More than 1 if the fact was written again.
    pub version: u64,
    /// When the fact was written.
    pub stored_at: String,
    /// The provider's id for the call.
    pub request_id: Value,
    /// The model that answered.
    pub model_version: Value,
    /// Null if the fact does not read as a decision.
    pub answers: Value,
}

/// An entity that has been decided about.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Entity {
    /// Its name, which [`decisions`] takes.
    pub name: String,
    /// How many decisions it has.
    pub decisions: u64,
    /// When the newest was written.
    pub last_decided_at: Timestamp,
}

/// The entities that a ledger has decisions about, the most recently decided first.
///
/// # Errors
/// The ledger cannot be read.
pub fn entities(home: &OpenHome) -> Result<Vec<Entity>, Error> {
    let newest = home.read(|reader, _| Ok(reader.newest_decisions()?))?;
    let entities = newest.into_iter().filter_map(|(fact, decisions)| {
        Some(Entity {
            name: fact.entity.strip_prefix(DECISIONS)?.into(),
            decisions,
            last_decided_at: fact.stored_at,
        })
    });
    Ok(entities.collect())
}

/// [`entities`] of the ledger among `stores`. It makes no home.
///
/// # Errors
/// The store is a Crux daemon, or cannot be read.
pub fn entities_in(stores: &Stores) -> Result<Vec<Entity>, Error> {
    if stores.daemon().is_some() {
        let why = "a Crux daemon is configured, and this command cannot list its entities";
        return Err(Error::invalid("not_supported", why)
            .with_fix("name an entity, or pass --ledger to list the ledger's"));
    }
    (stores.ledger()?).map_or(Ok(Vec::new()), |ledger| entities(ledger.home))
}

/// Every version of every decision about `entity`, oldest first.
///
/// # Errors
/// The store cannot be read.
pub fn decisions(stores: &Stores, entity: &str) -> Result<Vec<PastDecision>, Error> {
    let mut facts = facts(stores, &format!("{DECISIONS}{}", named(entity)?))?;
    facts.retain(|fact| fact.key.starts_with(DECISION_KEY));
    facts.sort_by_cached_key(written_at);
    let decisions = facts.into_iter().map(|fact| {
        let value = &canon_hash::parse_strict(fact.value.as_bytes()).unwrap_or_default();
        PastDecision {
            key: fact.key,
            fact_id: fact.fact_id,
            receipt_id: fact.source_receipt,
            version: fact.version,
            stored_at: fact.stored_at,
            request_id: value["request_id"].clone(),
            model_version: value["model_version"].clone(),
            answers: value["answers"].clone(),
        }
    });
    Ok(decisions.collect())
}

/// Every version of every fact about `entity`, by key and then version.
///
/// # Errors
/// The store cannot be read.
pub fn facts(stores: &Stores, entity: &str) -> Result<Vec<Fact>, Error> {
    let entity = named(entity)?;
    let mut facts = stores
        .existing()?
        .map(|store| store.facts(entity))
        .transpose()?
        .unwrap_or_default();
    facts.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(facts)
}

/// The newest version of each key, by key.
pub fn current(facts: Vec<Fact>) -> BTreeMap<String, Fact> {
    facts
        .into_iter()
        .map(|fact| (fact.key.clone(), fact))
        .collect()
}

/// Writes the next version of a fact, and returns its id.
///
/// # Errors
/// A name or the value is blank, which makes no home; or the store did not take it.
pub fn put_fact(
    stores: &Stores,
    entity: &str,
    key: &str,
    value: &str,
    source_receipt: Option<&str>,
) -> Result<String, Error> {
    ledger::NewFact {
        source_receipt,
        ..ledger::NewFact::new(named(entity)?, key, value)
    }
    .check()?;
    if value.trim().is_empty() {
        return Err(Error::invalid("bad_field", "the value is blank")
            .with_fix("give the fact's text on stdin"));
    }
    // Both stores trim the entity whose context is asked for, so this fact would never be found.
    if entity != entity.trim() {
        return Err(
            Error::invalid("bad_field", "entity begins or ends with white space")
                .with_fix("remove it"),
        );
    }
    stores.open()?.put_fact(&NewFact {
        entity,
        key,
        value,
        source_receipt,
    })
}

/// The whole record of one receipt, as it is stored. It is not verified.
///
/// # Errors
/// There is no such receipt, distinct bodies claim the id, or the store cannot be read.
pub fn record(stores: &Stores, receipt_id: &str) -> Result<Value, Error> {
    let lookup = Lookup::of(stores, &[receipt_id])?;
    match lookup.claim(receipt_id) {
        Ok((record, _)) => Ok(record.clone()),
        Err(rejection) if rejection == receipt::Error::NotFound => {
            let message = lookup
                .why_missing(receipt_id)
                .unwrap_or_else(|| format!("the {} has no such receipt", stores.name()));
            Err(Error::invalid(rejection.code(), message)
                .with_fix("check the id; `crux-jev history ENTITY` lists an entity's receipts"))
        }
        Err(rejection) => Err(Error::unverified(rejection.code(), rejection)),
    }
}

pub(super) fn written_at(fact: &Fact) -> Option<Timestamp> {
    fact.stored_at.parse().ok()
}

fn named(entity: &str) -> Result<&str, Error> {
    if entity.trim().is_empty() {
        return Err(Error::invalid("bad_field", "entity is blank")
            .with_fix("name the entity, such as agent:build-bot"));
    }
    Ok(entity)
}
