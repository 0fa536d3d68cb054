//! Chooses the facts that fit a token budget, as a Crux daemon does but with no hidden cut-off.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::{Error, Fact, Horizon, Reader, STORED_REQUEST_PREFIX};

/// No budget buys more tokens than this.
pub const TOKEN_CEILING: u64 = 8000;

/// What context is wanted.
#[derive(Debug, Clone, Copy)]
pub struct ContextQuery<'a> {
    /// Its facts come first.
    pub entity: Option<&'a str>,
    /// Also recalls other entities' facts that hold any of these words.
    pub query: Option<&'a str>,
    /// At four bytes of value to a token.
    pub token_budget: u64,
}

/// The current facts that fitted.
#[derive(Debug, Clone, PartialEq)]
pub struct Context {
    /// Ordered by entity, then key.
    pub facts: Vec<Fact>,
    /// How many more matched and did not fit.
    pub dropped: usize,
}

/// Whether a fact is within its [`Horizon`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    /// It is.
    Fresh,
    /// It is older, and ranks at half its confidence.
    Stale,
    /// It is dated in the future.
    Unknown,
}

impl Fact {
    /// How the fact stands at `now`.
    pub fn freshness(&self, now: Timestamp) -> Freshness {
        let days = match self.horizon {
            Horizon::None => return Freshness::Fresh,
            Horizon::Volatile => 1,
            Horizon::Medium => 35,
            Horizon::Stable => 365,
        };
        match now.duration_since(self.stored_at) {
            age if age.is_negative() => Freshness::Unknown,
            age if age > SignedDuration::from_hours(24 * days) => Freshness::Stale,
            _ => Freshness::Fresh,
        }
    }

    fn weight(&self, now: Timestamp) -> f64 {
        if self.freshness(now) == Freshness::Stale {
            self.confidence / 2.0
        } else {
            self.confidence
        }
    }

    fn name(&self) -> (&str, &str) {
        (&self.entity, &self.key)
    }

    fn mentions_any(&self, lower_case_words: &[&str]) -> bool {
        [&self.value, &self.key, &self.entity].iter().any(|text| {
            let text = text.to_lowercase();
            lower_case_words.iter().any(|word| text.contains(word))
        })
    }
}

const CURRENT: &str = "NOT EXISTS (SELECT 1 FROM facts later
    WHERE later.entity = f.entity AND later.key = f.key AND later.version = f.version + 1)";
/// Internal facts and past decisions come back only when asked for by name.
const RECALLABLE: &str = "substr(entity, 1, 2) <> '__' AND substr(entity, 1, 4) <> 'jev:'";

impl Reader<'_> {
    /// Assembles context. A value is never cut: one that does not fit is skipped and counted.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn context(&mut self, wanted: &ContextQuery<'_>, now: Timestamp) -> Result<Context, Error> {
        let entity = wanted.entity.map(str::trim);
        let query = wanted.query.unwrap_or_default().to_lowercase();
        let words: Vec<&str> = query.split_whitespace().collect();

        let mut addressed = match entity.filter(|entity| !entity.starts_with(STORED_REQUEST_PREFIX))
        {
            Some(entity) => self.facts_where(
                &format!("entity = ?1 AND {CURRENT}"),
                &[self.stored_names(entity, "")?.0.as_str().into()],
                |_| true,
            )?,
            None => Vec::new(),
        };
        let mut recalled = Vec::new();
        if !words.is_empty() || entity.is_none() {
            recalled = self.facts_where(&format!("{RECALLABLE} AND {CURRENT}"), &[], |fact| {
                Some(fact.entity.as_str()) != entity
                    && (words.is_empty() || fact.mentions_any(&words))
            })?;
        }
        for facts in [&mut addressed, &mut recalled] {
            facts.sort_by(|a, b| {
                b.weight(now)
                    .total_cmp(&a.weight(now))
                    .then(a.name().cmp(&b.name()))
            });
        }

        let mut left = wanted.token_budget.min(TOKEN_CEILING);
        let mut context = Context {
            facts: Vec::new(),
            dropped: 0,
        };
        for fact in addressed.into_iter().chain(recalled) {
            if let Some(rest) = left.checked_sub(fact.tokens()) {
                left = rest;
                context.facts.push(fact);
            } else {
                context.dropped += 1;
            }
        }
        context.facts.sort_by(|a, b| a.name().cmp(&b.name()));
        Ok(context)
    }
}
