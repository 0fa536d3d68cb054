//! Facts, and the context that is assembled from them.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use ureq::http::Method;

use crate::client::encode;
use crate::{Client, Error, error};

/// One version of a fact. Facts are neither signed nor chained.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Fact {
    /// The id of this version.
    pub fact_id: String,
    /// What the fact is about.
    pub entity: String,
    /// Its name within the entity.
    pub key: String,
    /// Its text.
    pub value: String,
    /// The receipt that the writer named. The daemon does not check it.
    #[serde(default)]
    pub source_receipt: Option<String>,
    /// When it was written, in RFC 3339.
    #[serde(default)]
    pub stored_at: String,
    /// Counts from 1 for each entity and key.
    #[serde(default)]
    pub version: u64,
    #[serde(default)]
    deleted: bool,
}

/// A fact to write.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct NewFact<'a> {
    /// What the fact is about.
    pub entity: &'a str,
    /// Its name within the entity.
    pub key: &'a str,
    /// Its text.
    pub value: &'a str,
    /// The receipt that it came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_receipt: Option<&'a str>,
}

/// What the daemon recalls within a token budget.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Context {
    /// The items, in the bundle's order.
    pub items: Vec<ContextItem>,
    /// Whether the budget left anything out. The daemon's own cap of 50 facts is not reported.
    pub truncated: bool,
}

/// One piece of context.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct ContextItem {
    /// A fact's id, or the id of a piece of session state.
    pub id: String,
    /// What the model reads.
    pub text: String,
}

impl ContextItem {
    /// A fact as Crux's clients word it. The wording is hashed into receipts.
    pub fn of_fact(id: String, entity: &str, key: &str, value: &str) -> Self {
        Self {
            id,
            text: format!("{entity} · {key}: {value}"),
        }
    }
}

#[derive(Deserialize)]
struct Bundle {
    sections: Vec<Section>,
    #[serde(default)]
    budget: Budget,
}

#[derive(Default, Deserialize)]
struct Budget {
    #[serde(default)]
    dropped: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Section {
    #[serde(default)]
    facts: Vec<Fact>,
    #[serde(default)]
    items: Vec<ContextItem>,
}

#[derive(Deserialize)]
struct Stored {
    fact_id: String,
    #[serde(default)]
    private: bool,
}

#[derive(Deserialize)]
struct Listing {
    facts: Vec<Fact>,
}

impl Client {
    /// The context for `entity`, and for anything that matches `query`.
    ///
    /// # Errors
    /// [`Error::ContextSurfaceOff`], or any failure of the call.
    pub fn context(
        &self,
        entity: &str,
        query: Option<&str>,
        token_budget: u64,
    ) -> Result<Context, Error> {
        let query = query
            .map(|query| format!("&query={}", encode(query)))
            .unwrap_or_default();
        let target = format!(
            "/v1/context?entity={}&token_budget={token_budget}{query}",
            encode(entity)
        );
        let bundle: Bundle = self.get(error::CONTEXT, &target)?;
        let items = bundle.sections.into_iter().flat_map(|section| {
            let facts = section.facts.into_iter().map(|fact| {
                ContextItem::of_fact(fact.fact_id, &fact.entity, &fact.key, &fact.value)
            });
            facts.chain(section.items)
        });
        Ok(Context {
            items: items.collect(),
            truncated: !bundle.budget.dropped.is_empty(),
        })
    }

    /// Writes a new version of a fact and returns its id.
    ///
    /// # Errors
    /// [`Error::FactHidden`] if no read would show it, [`Error::BadReply`] if the reply has no
    /// usable id, or any failure of the call.
    pub fn put_fact(&self, fact: &NewFact<'_>) -> Result<String, Error> {
        let route = "PUT /v1/facts";
        let stored: Stored = self.send(route, Method::PUT, "/v1/facts", fact)?;
        if stored.private {
            return Err(Error::FactHidden);
        }
        if stored.fact_id.trim().is_empty() {
            return Err(Error::bad_reply(route, "its fact_id is blank"));
        }
        Ok(stored.fact_id)
    }

    /// Every version of every fact of `entity` that is not deleted, by key and then version.
    ///
    /// # Errors
    /// Any failure of the call.
    pub fn facts(&self, entity: &str) -> Result<Vec<Fact>, Error> {
        let target = format!("/v1/facts/entity/{}", encode(entity));
        let Listing { mut facts } = self.get("GET /v1/facts/entity", &target)?;
        facts.retain(|fact| !fact.deleted);
        facts.sort_by(|a, b| (&a.key, a.version).cmp(&(&b.key, b.version)));
        Ok(facts)
    }
}
