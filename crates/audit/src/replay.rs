//! Judging past actions again, offline, from their kept inputs and recorded observations.

use std::collections::HashMap;

use canon_hash::{Value, json};
use diagnostic::Error;
use home::OpenHome;
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{Filter, Reader, Record, Slot};
use receipt::{Kind, Receipt};
use serde::Serialize;
use verdict::{EVALUATOR_VERSION, Handlers, Observations, Policy, Prepared, Step};

use super::trail::kept_policy;
use super::{Progress, resolve, walk};
use crate::input::KeptInput;

/// Whether past Decisions follow from their policies, inputs and observations.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Reproduction {
    /// How many came out exactly as recorded.
    pub matched: u64,
    /// How many did not.
    pub mismatched: u64,
    /// How many could not be tried, since their input was erased or never kept.
    pub indeterminate: u64,
    /// Each mismatch: `receipt_id`, the `recorded` and the `reproduced` verdict, and both evaluators.
    pub decisions: Vec<Value>,
}

/// Judges the matching Decisions again under their own policies. It writes nothing.
///
/// # Errors
/// The ledger cannot be read, or a record, input or policy was altered.
pub fn reproduce(
    home: &OpenHome,
    filter: &Filter,
    progress: Progress<'_>,
) -> Result<Reproduction, Error> {
    let mut report = Reproduction::default();
    let mut policies = Policies::default();
    let run = home.read(|reader, keychain| {
        let filter = decisions(resolve(reader, keychain, filter)?);
        walk(reader, &filter, progress, |reader, record| {
            let past = Past::read(reader, keychain, &record)?;
            let Some(input) = &past.input else {
                report.indeterminate += 1;
                return Ok(());
            };
            let reproduced = match input
                .prepare(policies.of(reader, &past)?)
                .conclude(&past.observations)
            {
                Step::Decided(verdict) => verdict.summary(),
                Step::Needs(_) => Value::Null,
            };
            if reproduced == past.summary() {
                report.matched += 1;
            } else {
                report.mismatched += 1;
                report.decisions.push(json!({
                    "receipt_id": past.receipt.receipt_id(),
                    "recorded": past.summary(),
                    "reproduced": reproduced,
                    "recorded_evaluator": past.text("evaluator"),
                    "evaluator": EVALUATOR_VERSION,
                }));
            }
            Ok(())
        })
    });
    run.map(|()| report).map_err(Error::in_audit)
}

pub(super) fn decisions(filter: Filter) -> Filter {
    Filter {
        kind: Some(Kind::GovernDecision),
        ..filter
    }
}

/// A recorded Decision, verified, with its input if that is still kept.
pub(super) struct Past {
    pub(super) receipt: Receipt,
    pub(super) decided_at: Timestamp,
    pub(super) observations: Observations,
    pub(super) input: Option<KeptInput>,
}

impl Past {
    pub(super) fn read(
        reader: &mut Reader<'_>,
        keychain: &Keychain,
        record: &Record,
    ) -> Result<Self, Error> {
        let unreadable = |what| {
            Error::unverified(
                "record_unreadable",
                format!("the {what} of record {} cannot be read", record.index),
            )
        };
        let receipt = keychain.verify(record)?;
        let commitment = receipt.text("input_commitment").unwrap_or_default();
        let input = match reader.attachment(record.index, Slot::Input)? {
            Some(bytes) => {
                Some(KeptInput::open(&bytes, commitment).ok_or_else(|| unreadable("input"))?)
            }
            None => None,
        };
        let observations = receipt
            .body()
            .get("observations")
            .and_then(|seen| canon_hash::from_value(seen.clone()).ok());
        Ok(Self {
            decided_at: receipt
                .text("created_at")
                .and_then(|time| time.parse().ok())
                .ok_or_else(|| unreadable("time"))?,
            observations: observations.ok_or_else(|| unreadable("observations"))?,
            receipt,
            input,
        })
    }

    pub(super) fn text(&self, field: &str) -> &str {
        self.receipt.text(field).unwrap_or_default()
    }

    pub(super) fn field(&self, name: &str) -> Value {
        self.receipt.body().get(name).cloned().unwrap_or_default()
    }

    fn summary(&self) -> Value {
        Value::Object(
            ["outcome", "reason", "details", "obligations"]
                .map(|name| (name, self.field(name)))
                .into(),
        )
    }
}

impl KeptInput {
    /// No handler is called: one that is not built in gives the result that it gave before.
    pub(super) fn prepare(&self, policy: &Policy) -> Prepared {
        verdict::prepare(
            policy,
            &self.behavior,
            &self.surroundings,
            &Handlers::replaying(&self.trace),
        )
    }
}

/// The kept policies, each compiled once.
#[derive(Default)]
pub(super) struct Policies(HashMap<String, Policy>);

impl Policies {
    pub(super) fn of(&mut self, reader: &mut Reader<'_>, past: &Past) -> Result<&Policy, Error> {
        use std::collections::hash_map::Entry;
        Ok(match self.0.entry(past.text("policy_hash").into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) if unknown.key() == Policy::none().hash() => {
                unknown.insert(Policy::none())
            }
            Entry::Vacant(unknown) => {
                let text = kept_policy(reader, unknown.key())?.ok_or_else(|| {
                    Error::unverified(
                        "policy_deleted",
                        format!("the policy {} is no longer in the ledger", unknown.key()),
                    )
                })?;
                let policy = Policy::parse(&text).map_err(|error| {
                    Error::from(error).at(format!("the kept policy {}", unknown.key()))
                })?;
                unknown.insert(policy)
            }
        })
    }
}
