//! Finds the one record for each id, in whichever store keeps its kind.

use std::collections::BTreeSet;
use std::path::PathBuf;

use canon_hash::Value;
use crux_client::Found;
use diagnostic::{Error, ErrorKind};
use home::{Home, TENANT};
use jiff::Timestamp;
use receipt::{Kind, UnverifiedReceipt};

use crate::settings::daemon_keyring;
use crate::{Store, Stores};

pub(crate) struct Lookup<'a> {
    stores: &'a Stores,
    local: Found,
    /// The ids that the daemon was asked for, and what it had.
    remote: (BTreeSet<String>, Found),
}

impl<'a> Lookup<'a> {
    /// Only the ledger holds Decisions and approvals. Every other id is a configured daemon's to
    /// answer for, even if the ledger knows it.
    pub(crate) fn of(stores: &'a Stores, ids: &[&str]) -> Result<Self, Error> {
        let local = stores
            .ledger()
            .and_then(|ledger| ledger.map(|ledger| ledger.find_receipts(ids)).transpose());
        let mut lookup = Self {
            stores,
            local: Found::default(),
            remote: Default::default(),
        };
        let Some(daemon) = stores.daemon() else {
            lookup.local = local?.unwrap_or_default();
            return Ok(lookup);
        };
        let (local, broken) = match local {
            Ok(local) => (local.unwrap_or_default(), None),
            Err(error) => (Found::default(), Some(error)),
        };
        let is_own =
            |record: &Value| record["kind"].as_str() != Some(Kind::ModelInvocation.as_str());
        let mut asked = ids.to_vec();
        asked.retain(|&id| {
            !local
                .claims
                .get(id)
                .is_some_and(|records| records.iter().any(is_own))
        });
        if !asked.is_empty() {
            lookup.remote.1 = daemon
                .find_receipts(&asked)
                .map_err(crate::failure::daemon)?;
        }
        // A ledger that will not open matters only to an id that the daemon does not have.
        if let Some(error) = broken.filter(|_| {
            asked
                .iter()
                .any(|&id| !lookup.remote.1.claims.contains_key(id))
        }) {
            return Err(error);
        }
        lookup.remote.0 = asked.into_iter().map(Into::into).collect();
        Ok(Self { local, ..lookup })
    }

    /// The oldest record that claims `id`, provided that all carry one body. Anyone may post a copy
    /// to an older daemon, so a later one says nothing about when the receipt was made.
    pub(crate) fn claim(&self, id: &str) -> Result<(&Value, UnverifiedReceipt), receipt::Error> {
        let found = if self.is_remote(id) {
            &self.remote.1
        } else {
            &self.local
        };
        let mut records: Vec<_> = found.claims.get(id).into_iter().flatten().collect();
        records.sort_by_cached_key(|record| {
            record["ts"]
                .as_str()
                .and_then(|ts| ts.parse().ok())
                .unwrap_or(Timestamp::MAX)
        });
        let claims = records
            .iter()
            .map(|record| UnverifiedReceipt::from_value(record));
        let claim = UnverifiedReceipt::single(claims.collect::<Result<Vec<_>, _>>()?)
            .map_err(|rejection| rejection.error().clone())?;
        Ok((records.first().ok_or(receipt::Error::NotFound)?, claim))
    }

    pub(crate) fn is_remote(&self, id: &str) -> bool {
        self.remote.0.contains(id)
    }

    /// Whether the ledger answers for `id`, and has erased its decision's fact.
    pub(crate) fn is_fact_erased(&self, id: &str) -> Result<bool, Error> {
        if self.is_remote(id) {
            return Ok(false);
        }
        let ledger = self.stores.ledger()?;
        ledger.map_or(Ok(false), |ledger| ledger.is_decision_erased(id))
    }

    /// The file that holds the keys which vouch for `id`'s store.
    pub(crate) fn keyring_path(&self, id: &str) -> Result<PathBuf, Error> {
        if self.is_remote(id) {
            return daemon_keyring(self.stores.env());
        }
        Ok(Home::locate(self.stores.env())?.keyring())
    }

    /// Why the search for `id` may have missed a record.
    pub(crate) fn gap(&self, id: &str) -> Option<String> {
        self.remote
            .1
            .gap
            .filter(|_| self.is_remote(id))
            .map(|gap| gap.to_string())
    }

    /// A hint at why `id` was not found, if there is one.
    pub(crate) fn why_missing(&self, id: &str) -> Option<String> {
        if self.is_remote(id) && self.local.claims.contains_key(id) {
            return Some(
                "the daemon has no such receipt, but the local ledger does: pass --ledger".into(),
            );
        }
        self.gap(id)
            .map(|gap| format!("the receipt was not found, and {gap}"))
    }

    /// Asks the daemon whether `body` is valid. The outer error means that it is not. The inner error
    /// means that the daemon did not say, which the caller may or may not accept.
    pub(crate) fn second_opinion(&self, id: &str, body: &[u8]) -> Result<Result<(), Error>, Error> {
        let Some(daemon) = self.stores.daemon().filter(|_| self.is_remote(id)) else {
            return Ok(Ok(()));
        };
        match daemon
            .verification(id, TENANT)
            .map_err(crate::failure::daemon)
        {
            Ok(Some(opinion)) if !opinion.valid => {
                let code: String = opinion
                    .error_code
                    .chars()
                    .filter(char::is_ascii_graphic)
                    .take(40)
                    .collect();
                Err(Error::unverified(
                    "signature_invalid",
                    format!("the daemon reports the receipt invalid ({code})"),
                ))
            }
            Ok(Some(opinion))
                if receipt::body_hash(body).strip_prefix("blake3:")
                    != Some(&opinion.payload_hash) =>
            {
                Err(Error::unverified(
                    "ambiguous_receipt",
                    "the daemon vouches for another body than the one that it lists",
                ))
            }
            Ok(Some(_)) => Ok(Ok(())),
            Ok(None) => Ok(Err(Error::unverified(
                "receipt_not_found",
                "the daemon does not vouch for the receipt",
            ))),
            Err(error) if error.kind() == ErrorKind::Unverified => Err(error),
            Err(error) => Ok(Err(error)),
        }
    }
}
