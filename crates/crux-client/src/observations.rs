//! Finding a receipt's signed body in the daemon's observation logs.
//!
//! The daemon has no look-up by id, and its listing stops at the newest 1,000. Past that, logs can
//! be paged by a caller without a passport, and the listing can be narrowed by provider.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use canon_hash::Value;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::client::encode;
use crate::{Client, Error};

const KIND: &str = "model_invocation";
const NEWEST: usize = 1000;
const LOG_PAGE: usize = 2000;

/// The records that claim some receipt ids. Nothing in them has been checked.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Found {
    /// For each id that was found, every record that claims it.
    pub claims: BTreeMap<String, Vec<Value>>,
    /// Set if some records could not be read, so that a claim may have been missed.
    pub gap: Option<Gap>,
}

/// How much of the daemon's receipts a search could not reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// The records that were read.
    pub searched: usize,
    /// The records that the daemon says it holds.
    pub total: usize,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "only {} of the daemon's {} receipts could be searched: it lists the newest {NEWEST} \
             for each provider, and pages through its logs only for a token without a passport",
            self.searched, self.total
        )
    }
}

#[derive(Deserialize)]
struct Page {
    observations: Vec<Value>,
    #[serde(default)]
    matched: usize,
    #[serde(default)]
    provider_counts: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    chains: BTreeMap<String, IgnoredAny>,
}

struct Search<'a> {
    wanted: HashSet<&'a str>,
    seen: HashSet<String>,
    claims: BTreeMap<String, Vec<Value>>,
}

impl Search<'_> {
    fn take(&mut self, records: Vec<Value>) {
        for record in records {
            let is_new = |id: &str| self.seen.insert(id.to_owned());
            if text(&record, "kind").is_some_and(|kind| kind != KIND) {
                continue;
            }
            let repeated = text(&record, "observation_id").map(is_new) == Some(false);
            let claimed = record
                .get("payload")
                .and_then(|payload| text(payload, "receipt_id"));
            if let Some(id) = claimed.filter(|id| self.wanted.contains(id)) {
                let claims = self.claims.entry(id.to_owned()).or_default();
                if !(repeated && claims.contains(&record)) {
                    claims.push(record);
                }
            }
        }
    }
}

impl Client {
    /// Every `model_invocation` record that claims one of `receipt_ids`.
    ///
    /// The search goes on after a match, because an older record may claim the same id.
    ///
    /// # Errors
    /// Any failure to get the newest records, or to reach the daemon afterwards.
    pub fn find_receipts(&self, receipt_ids: &[&str]) -> Result<Found, Error> {
        let client = self.patient();
        let mut search = Search {
            wanted: receipt_ids.iter().copied().collect(),
            seen: HashSet::new(),
            claims: BTreeMap::new(),
        };
        let newest = client.aggregate("")?;
        let total = newest.matched;
        let listed_all = total <= newest.observations.len();
        search.take(newest.observations);
        let unfinished = |search: &Search<'_>| !listed_all && search.seen.len() < total;

        for log in newest
            .chains
            .keys()
            .filter(|log| !log.starts_with("context__"))
        {
            if unfinished(&search) {
                unless_refused(client.read_log(log, &mut search))?;
            }
        }
        for provider in newest.provider_counts.keys() {
            if unfinished(&search) {
                let page = client.aggregate(&format!("&provider={}", encode(provider)));
                unless_refused(page.map(|page| search.take(page.observations)))?;
            }
        }
        let searched = search.seen.len();
        Ok(Found {
            gap: unfinished(&search).then_some(Gap { searched, total }),
            claims: search.claims,
        })
    }

    fn aggregate(&self, filter: &str) -> Result<Page, Error> {
        let target = format!("/v1/observations/aggregate?kind={KIND}&limit={NEWEST}{filter}");
        self.get("GET /v1/observations/aggregate", &target)
    }

    /// Pages oldest first. A page starts at the last one's final time, so it repeats some records.
    fn read_log(&self, log: &str, search: &mut Search<'_>) -> Result<(), Error> {
        let mut cursors = HashSet::new();
        let mut since = String::new();
        loop {
            let target = format!(
                "/v1/sessions/{}/observations?limit={LOG_PAGE}{since}",
                encode(log)
            );
            let page: Page = self.get("GET /v1/sessions/{id}/observations", &target)?;
            let last = page
                .observations
                .get(LOG_PAGE - 1)
                .and_then(|last| text(last, "ts"));
            since = last
                .map(|ts| format!("&since={}", encode(ts)))
                .unwrap_or_default();
            search.take(page.observations);
            if since.is_empty() || !cursors.insert(since.clone()) {
                return Ok(());
            }
        }
    }
}

fn text<'a>(object: &'a Value, member: &str) -> Option<&'a str> {
    object[member].as_str()
}

/// A route that is closed to this caller leaves a [`Gap`]; a daemon that is down is an error.
fn unless_refused(result: Result<(), Error>) -> Result<(), Error> {
    result.or_else(|error| match error.problem() {
        Some(problem) if matches!(problem.status, 400..=405 | 501) => Ok(()),
        _ => Err(error),
    })
}
