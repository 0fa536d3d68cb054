//! Checks receipts and Decisions against pinned keys, from a store or from a file.

mod entry;
mod file;
pub(super) mod lookup;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use diagnostic::Error;
use receipt::{Expected, Keyring, Receipt};
use serde::Serialize;

pub use self::entry::ReceiptCheck;
pub use self::file::{FileReport, from_file};
use self::lookup::Lookup;
use super::pin::read_keyring;
use super::settings::daemon_keyring;
use super::{DECISIONS, Fact, Stores, history};

/// What is demanded of every receipt, beyond a pinned key's signature.
#[derive(Debug, Clone, Default)]
pub struct Demands {
    /// The tenant, actor and kind. Its `receipt_id` is not used.
    pub expected: Expected,
    /// The keys to trust, instead of those that are pinned for the store.
    pub keyring: Option<PathBuf>,
}

/// The verdict on some receipts.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Whether there is a receipt, and every one verified.
    pub verified: bool,
    /// The keyring's path; both, if ledger and daemon each had a receipt.
    pub keyring: String,
    /// `ledger` or `daemon`. Each entry says where it was found.
    pub store: &'static str,
    /// One entry for each id, in order.
    pub receipts: Vec<ReceiptCheck>,
}

/// Verifies each id, and with `entity` also the decision facts that belong to it.
///
/// # Errors
/// There is no usable keyring, or a store cannot be read. A receipt that fails is not an error.
pub fn by_id(
    stores: &Stores,
    ids: &[&str],
    entity: Option<&str>,
    demands: &Demands,
) -> Result<Verification, Error> {
    let facts = entity
        .map(|entity| history::facts(stores, &format!("{DECISIONS}{entity}")))
        .transpose()?;
    let rivals = facts
        .as_deref()
        .map_or(Vec::new(), |facts| rivals(facts, ids));
    let all = [ids, &rivals].concat();
    let lookup = Lookup::of(stores, &all)
        .map_err(|error| keyring_fault(stores, demands).unwrap_or(error))?;

    let mut keyrings = BTreeMap::new();
    let mut receipts = Vec::new();
    for id in ids {
        let path = demands
            .keyring
            .clone()
            .map_or_else(|| lookup.keyring_path(id), Ok)?;
        let keyring = keyrings
            .remove(&path)
            .map_or_else(|| read_keyring(&path), Ok)?;
        let verifier = Verifier {
            lookup: &lookup,
            keyring: &keyring,
            expected: &demands.expected,
        };
        let store = if lookup.is_remote(id) {
            "daemon"
        } else {
            "ledger"
        };
        receipts.push(ReceiptCheck {
            store: Some(store),
            ..verifier.entry(id, facts.as_deref(), lookup.is_fact_erased(id)?)
        });
        keyrings.insert(path, keyring);
    }
    Ok(Verification {
        verified: !receipts.is_empty() && receipts.iter().all(|entry| entry.verified),
        keyring: list(keyrings.keys()),
        store: stores.name(),
        receipts,
    })
}

/// A missing keyring is the user's to fix whether or not the daemon is up, so it is reported first.
fn keyring_fault(stores: &Stores, demands: &Demands) -> Option<Error> {
    stores.daemon()?;
    let path = demands
        .keyring
        .clone()
        .map_or_else(|| daemon_keyring(stores.env()), Ok);
    path.and_then(|path| read_keyring(&path)).err()
}

/// The other receipts that are named under the same keys as `ids`.
fn rivals<'a>(facts: &'a [Fact], ids: &[&str]) -> Vec<&'a str> {
    let names_one = |fact: &Fact| {
        fact.source_receipt
            .as_deref()
            .is_some_and(|id| ids.contains(&id))
    };
    let keys: BTreeSet<_> = facts
        .iter()
        .filter(|fact| names_one(fact))
        .map(|fact| &fact.key)
        .collect();
    let others = facts
        .iter()
        .filter(|fact| keys.contains(&fact.key) && !names_one(fact));
    others
        .filter_map(|fact| fact.source_receipt.as_deref())
        .collect()
}

struct Verifier<'a> {
    lookup: &'a Lookup<'a>,
    keyring: &'a Keyring,
    expected: &'a Expected,
}

impl Verifier<'_> {
    fn entry(&self, id: &str, facts: Option<&[Fact]>, is_erased: bool) -> ReceiptCheck {
        let (mut entry, receipt) = self.signed(id);
        let Some(receipt) = receipt else { return entry };
        entry.note = self.lookup.gap(id);
        if entry.note.is_some()
            && let Err(error) = self.lookup.second_opinion(id, receipt.body_bytes())
        {
            return ReceiptCheck {
                error: Some(error.to_string()),
                code: Some(error.code()),
                ..ReceiptCheck::rejected(Some(id), receipt::Error::Ambiguous(2))
            };
        }
        if is_erased {
            entry.note = Some("its fact was erased".into());
        }
        match facts.map(|facts| self.versions(id, facts)) {
            Some(versions) if !(is_erased && versions.is_empty()) => {
                entry.with_checks(receipt::fact::check(&receipt, &versions))
            }
            _ => entry,
        }
    }

    fn signed(&self, id: &str) -> (ReceiptCheck, Option<Receipt>) {
        match self.lookup.claim(id) {
            Ok((_, claim)) => ReceiptCheck::check(
                &claim,
                self.keyring,
                &Expected {
                    receipt_id: Some(id.into()),
                    ..self.expected.clone()
                },
            ),
            Err(rejection) => {
                let why = self
                    .lookup
                    .why_missing(id)
                    .filter(|_| rejection == receipt::Error::NotFound);
                let entry = ReceiptCheck::rejected(Some(id), rejection);
                (
                    ReceiptCheck {
                        error: why.or(entry.error),
                        ..entry
                    },
                    None,
                )
            }
        }
    }

    /// The facts that name `id`, and whatever else was written under their keys: an edit need not
    /// name the receipt to take its place. Only another receipt's own, sound fact is left out.
    fn versions<'f>(&self, id: &str, facts: &'f [Fact]) -> Vec<(&'f str, &'f str)> {
        let is_ours = |fact: &Fact| fact.source_receipt.as_deref() == Some(id);
        let keys: BTreeSet<_> = facts
            .iter()
            .filter(|fact| is_ours(fact))
            .map(|fact| &fact.key)
            .collect();
        let stands_alone = |fact: &Fact| {
            let receipt = fact
                .source_receipt
                .as_deref()
                .and_then(|other| self.signed(other).1);
            receipt.is_some_and(|receipt| {
                receipt::fact::check(&receipt, &[(&fact.key, &fact.value)]).passed()
            })
        };
        let versions = facts
            .iter()
            .filter(|fact| is_ours(fact) || (keys.contains(&fact.key) && !stands_alone(fact)));
        versions
            .map(|fact| (fact.key.as_str(), fact.value.as_str()))
            .collect()
    }
}

fn list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    let paths: Vec<_> = paths
        .into_iter()
        .map(|path| path.as_ref().display().to_string())
        .collect();
    paths.join(", ")
}
