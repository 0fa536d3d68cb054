use canon_hash::{Map, Value, json};
use diagnostic::Error;
use engine::tokens::Role;
use home::clock;
use jiff::Timestamp;
use ledger::{ContextQuery, Fact, Horizon, NewFact, Reader, TOKEN_CEILING};
use serde::{Deserialize, Serialize};

use super::{CallerView, actor_of, is_history};

const MAX_FACTS_AT_ONCE: usize = 1000;

/// A fact as Crux's clients send it.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct FactDraft {
    entity: String,
    key: String,
    value: String,
    source_receipt: Option<String>,
    confidence: Option<f64>,
    horizon_class: Option<Horizon>,
    private: Option<bool>,
}

/// The parameters of Crux's search for facts.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct FactQuery {
    query: Option<String>,
    entity: Option<String>,
    /// 10 by default, and at most 100.
    top_k: Option<usize>,
    token_budget: Option<u64>,
    /// Not supported.
    entity_prefix: Option<String>,
    /// Not supported.
    as_of: Option<String>,
    /// Not supported.
    min_effective_confidence: Option<String>,
}

/// The parameters of Crux's context bundle.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct ContextRequest {
    entity: Option<String>,
    query: Option<String>,
    session_id: Option<String>,
    /// 2,000 by default.
    token_budget: Option<u64>,
    /// Only `json`.
    render: Option<String>,
}

/// One version of a fact, as Crux returns it.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct StoredFact {
    fact_id: String,
    tenant_hash: &'static str,
    entity: String,
    key: String,
    value: String,
    source_receipt: Option<String>,
    confidence: f64,
    stored_at: String,
    tokens: u64,
    deleted: bool,
    version: u64,
    private: bool,
    horizon_class: Horizon,
    #[serde(skip_serializing_if = "Option::is_none")]
    supersedes: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    superseded_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    actor: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct FactSearch {
    facts: Vec<StoredFact>,
    total_tokens: u64,
    truncated: bool,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct ContextBundle {
    bundle_version: &'static str,
    passport: String,
    session_id: Option<String>,
    assembled_at: String,
    budget: Map,
    /// Each has a `kind`, its `facts` and their `est_tokens`.
    sections: Vec<Value>,
    stable_hash: String,
    receipt_ref: (),
}

impl CallerView<'_> {
    /// Writes the next version of each fact, all or none, and returns them.
    ///
    /// # Errors
    /// A fact is malformed or is another's history (`not_yours`), or the ledger cannot be written.
    pub(crate) fn put_facts(&self, drafts: &[FactDraft]) -> Result<Vec<StoredFact>, Error> {
        if drafts.len() > MAX_FACTS_AT_ONCE {
            return Err(Error::invalid(
                "too_many_facts",
                "at most 1,000 facts are written at once",
            ));
        }
        let facts = drafts
            .iter()
            .map(FactDraft::checked)
            .collect::<Result<Vec<_>, _>>()?;
        self.home.write(|writer, keychain| {
            // Every refusal comes before the first write, which would otherwise undo others' too.
            facts
                .iter()
                .try_for_each(|fact| self.check_owner(writer, fact))?;
            let (actor, now) = (keychain.label(&self.caller.name), self.home.now());
            let put = |fact: &NewFact<'_>| {
                let fact = NewFact {
                    actor: Some(&actor),
                    ..*fact
                };
                Ok(stored(writer.put_fact(&fact, now)?))
            };
            facts.iter().map(put).collect()
        })
    }

    /// One version of a fact.
    ///
    /// # Errors
    /// There is none to see (`fact_not_found`), or the ledger cannot be read.
    pub(crate) fn fact(&self, fact_id: &str) -> Result<StoredFact, Error> {
        let fact = self.home.read(|reader, _| Ok(reader.fact(fact_id)?))?;
        let missing = || Error::not_found("fact_not_found", "there is no fact with this id");
        (fact.filter(|fact| self.sees(fact)).map(stored)).ok_or_else(missing)
    }

    /// Every version of every fact about `entity`, oldest first.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub(crate) fn facts(&self, entity: &str) -> Result<Vec<StoredFact>, Error> {
        let facts = self.home.read(|reader, _| Ok(reader.facts(entity)?))?;
        let visible = facts.into_iter().filter(|fact| self.sees(fact));
        Ok(visible.map(stored).collect())
    }

    /// The best matches: among one entity's versions, or else among the facts that context recalls.
    ///
    /// # Errors
    /// A filter is one that the ledger lacks, or the ledger cannot be read.
    pub(crate) fn search_facts(&self, wanted: &FactQuery) -> Result<FactSearch, Error> {
        if wanted.entity_prefix.is_some()
            || wanted.as_of.is_some()
            || wanted.min_effective_confidence.is_some()
        {
            return Err(unsupported(
                "entity_prefix, as_of and min_effective_confidence are not supported",
            ));
        }
        let query = wanted.query.as_deref();
        let (mut facts, dropped) = self.home.read(|reader, _| {
            if let Some(entity) = &wanted.entity {
                return Ok((reader.facts(entity)?, 0));
            }
            let all = ContextQuery {
                entity: None,
                query,
                token_budget: TOKEN_CEILING,
            };
            let context = reader.context(&all, self.home.now())?;
            Ok((context.facts, context.dropped))
        })?;
        facts.retain(|fact| self.sees(fact) && mentions(fact, query.unwrap_or_default()));
        facts.sort_by(|a, b| {
            let newest = (b.stored_at, b.version).cmp(&(a.stored_at, a.version));
            b.confidence.total_cmp(&a.confidence).then(newest)
        });
        let matched = facts.len() + dropped;
        facts.truncate(match wanted.token_budget {
            Some(budget) => fitting(&facts, budget).max(1),
            None => wanted.top_k.unwrap_or(10).clamp(1, 100),
        });
        Ok(FactSearch {
            total_tokens: facts.iter().map(Fact::tokens).sum(),
            truncated: facts.len() < matched,
            facts: facts.into_iter().map(stored).collect(),
        })
    }

    /// The bundle of trusted context: the same facts that `decide` would give Jev.
    ///
    /// # Errors
    /// The rendering is not `json`, or the ledger cannot be read.
    pub(crate) fn context(&self, wanted: &ContextRequest) -> Result<ContextBundle, Error> {
        if wanted
            .render
            .as_ref()
            .is_some_and(|render| render != "json")
        {
            return Err(unsupported("context is rendered only as json"));
        }
        let query = ContextQuery {
            entity: wanted.entity.as_deref(),
            query: wanted.query.as_deref(),
            token_budget: wanted.token_budget.unwrap_or(2000),
        };
        let now = self.home.now();
        let mut context = self
            .home
            .read(|reader, _| Ok(reader.context(&query, now)?))?;
        context.facts.retain(|fact| self.sees(fact));

        let spent: u64 = context.facts.iter().map(Fact::tokens).sum();
        let facts = context.facts.iter().map(|fact| recalled(fact, now));
        let section = json!({"kind": "facts", "facts": facts.collect::<Result<Value, _>>()?, "est_tokens": spent});
        let sections = Vec::from_iter((spent > 0).then_some(section));
        let stable = json!({"bundle_version": BUNDLE_VERSION, "sections": &sections});
        let mut budget = Map::from([
            ("requested", query.token_budget.into()),
            ("ceiling", TOKEN_CEILING.into()),
            ("spent_est", spent.into()),
        ]);
        let dropped = json!([{"kind": "facts", "count": context.dropped, "reason": "budget"}]);
        budget.extend((context.dropped > 0).then(|| ("dropped".into(), dropped)));
        Ok(ContextBundle {
            bundle_version: BUNDLE_VERSION,
            passport: self.caller.name.clone(),
            session_id: wanted.session_id.clone(),
            assembled_at: clock::milliseconds(now),
            budget,
            sections,
            stable_hash: receipt::body_hash(&canon_hash::to_vec(&stable)?),
            receipt_ref: (),
        })
    }

    fn sees(&self, fact: &Fact) -> bool {
        !is_history(&fact.entity) || self.caller.sees(fact.actor.as_deref().unwrap_or_default())
    }

    /// Another's history may be neither superseded nor added to in its receipt's name: either
    /// would make that receipt fail `verify --entity`.
    fn check_owner(&self, reader: &mut Reader<'_>, fact: &NewFact<'_>) -> Result<(), Error> {
        if !is_history(fact.entity) || self.caller.role == Role::Operator {
            return Ok(());
        }
        let earlier = reader.fact_versions(fact.entity, fact.key)?;
        let source = fact
            .source_receipt
            .map(|id| reader.record(id))
            .transpose()?;
        let first_writer = earlier
            .into_iter()
            .next()
            .map(|it| it.actor.unwrap_or_default());
        let mut owners = first_writer.into_iter().chain(
            source
                .flatten()
                .map(|it| actor_of(&it).unwrap_or_default().to_owned()),
        );
        if owners.all(|owner| self.caller.is(&owner)) {
            return Ok(());
        }
        Err(Error::forbidden(
            "not_yours",
            "this fact or its receipt belongs to another agent",
        ))
    }
}

const BUNDLE_VERSION: &str = "context_bundle/v1";

impl FactDraft {
    fn checked(&self) -> Result<NewFact<'_>, Error> {
        if self.private == Some(true) {
            return Err(unsupported("a fact written over HTTP cannot be private"));
        }
        let fact = NewFact {
            source_receipt: self.source_receipt.as_deref(),
            confidence: self.confidence.unwrap_or(1.0),
            horizon: self.horizon_class.unwrap_or_default(),
            ..NewFact::new(&self.entity, &self.key, &self.value)
        };
        fact.check()?;
        Ok(fact)
    }
}

fn stored(fact: Fact) -> StoredFact {
    StoredFact {
        tokens: fact.tokens(),
        fact_id: fact.fact_id,
        tenant_hash: "default",
        entity: fact.entity,
        key: fact.key,
        value: fact.value,
        source_receipt: fact.source_receipt,
        confidence: fact.confidence,
        stored_at: clock::milliseconds(fact.stored_at),
        deleted: false,
        version: fact.version,
        private: false,
        horizon_class: fact.horizon,
        supersedes: fact.supersedes,
        superseded_by: fact.superseded_by,
        actor: fact.actor,
    }
}

fn recalled(fact: &Fact, now: Timestamp) -> Result<Value, Error> {
    Ok(json!({
        "fact_id": &fact.fact_id,
        "entity": &fact.entity,
        "key": &fact.key,
        "value": &fact.value,
        "confidence": fact.confidence,
        "horizon_class": canon_hash::to_value(&fact.horizon)?,
        "freshness": canon_hash::to_value(&fact.freshness(now))?,
        "est_tokens": fact.tokens(),
    }))
}

fn mentions(fact: &Fact, query: &str) -> bool {
    let text = [fact.entity.as_str(), &fact.key, &fact.value]
        .join(" ")
        .to_lowercase();
    query.trim().is_empty()
        || query
            .to_lowercase()
            .split_whitespace()
            .any(|word| text.contains(word))
}

/// How many of the first facts fit in `budget`.
fn fitting(facts: &[Fact], budget: u64) -> usize {
    let spend =
        |left: &mut u64, fact: &Fact| left.checked_sub(fact.tokens()).map(|rest| *left = rest);
    facts.iter().scan(budget, spend).count()
}

fn unsupported(message: &str) -> Error {
    Error::invalid("unsupported", message)
}
