//! Judging past actions again, offline, from their kept inputs and recorded observations.

use std::collections::hash_map::{Entry, HashMap};

use canon_hash::{Value, json};
use diagnostic::Error;
use home::OpenHome;
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{Filter, Reader, Record, Slot};
use receipt::{Content, GovernDecision, Kind};
use serde::Serialize;
use verdict::{EVALUATOR_VERSION, Observations, Policy, Step, Verdict};

use super::trail::kept_policy;
use super::{Progress, resolve, walk};
use crate::input::{KeptInput, sha256};

/// Whether past Decisions follow from their policies, inputs and observations.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Reproduction {
    /// How many came out exactly as recorded, whichever evaluator made them.
    pub matched: u64,
    /// How many did not, although this evaluator made them.
    pub mismatched: u64,
    /// How many could not be tried, since their input was erased or never kept.
    pub indeterminate: u64,
    /// How many did not, and were made by another version of the evaluator.
    pub other_evaluator: u64,
    /// How many could not be tried, since this release refuses their policy or input.
    pub unsupported: u64,
    /// Those that are `mismatched`, `other_evaluator` or `unsupported`, oldest first.
    pub decisions: Vec<Discrepancy>,
}

/// A Decision that has its input, but was not reproduced.
#[derive(Debug, Clone, Serialize)]
pub struct Discrepancy {
    /// Its record.
    pub receipt_id: String,
    /// The recorded outcome, reason, details and obligations.
    pub recorded: Value,
    /// The same from this evaluator, or null if it gives no verdict.
    pub reproduced: Value,
    /// The evaluator that made the Decision.
    pub recorded_evaluator: String,
    /// This evaluator.
    pub evaluator: &'static str,
    /// What this release refuses, if the Decision is `unsupported`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<String>,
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
        let filter = decisions(resolve(reader, home, filter)?);
        walk(reader, &filter, progress, |reader, record| {
            let past = Past::read(reader, keychain, &record)?;
            let recorded = past.summary()?;
            let (reproduced, unsupported) = match policies.rejudge(reader, &past)? {
                Ok(verdict) => (verdict.map(|it| it.summary()).into(), None),
                Err(Obstacle::Unsupported(what)) => (Value::Null, Some(what)),
                Err(Obstacle::Erased) => {
                    report.indeterminate += 1;
                    return Ok(());
                }
            };
            if reproduced == recorded {
                report.matched += 1;
                return Ok(());
            } else if unsupported.is_some() {
                report.unsupported += 1;
            } else if past.decision.evaluator == EVALUATOR_VERSION {
                report.mismatched += 1;
            } else {
                report.other_evaluator += 1;
            }
            report.decisions.push(Discrepancy {
                receipt_id: past.receipt_id,
                recorded,
                reproduced,
                recorded_evaluator: past.decision.evaluator,
                evaluator: EVALUATOR_VERSION,
                unsupported,
            });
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

/// A recorded Decision, verified.
pub(super) struct Past {
    pub(super) receipt_id: String,
    pub(super) agent_id: String,
    pub(super) decided_at: Timestamp,
    pub(super) decision: Box<GovernDecision>,
    /// What the evaluator was given, besides the policy.
    pub(super) given: Result<(KeptInput, Observations), Obstacle>,
}

/// Why a Decision whose evidence is intact cannot be judged again.
#[derive(Clone)]
pub(super) enum Obstacle {
    Erased,
    /// Says what this release refuses, although the release that made the record accepted it.
    Unsupported(String),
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
        let body = keychain.public.body(record)?;
        let decided_at = body.time().map_err(|_| unreadable("time"))?;
        let Content::GovernDecision(decision) = body.content else {
            return Err(unreadable("Decision"));
        };
        let given = match reader.attachment(record.index, Slot::Input)? {
            None => Err(Obstacle::Erased),
            Some(input) if sha256(&input) != decision.input_commitment => {
                return Err(unreadable("input"));
            }
            Some(input) => KeptInput::parse(&input)
                .map(|input| input.with_keys(keychain))
                .zip(canon_hash::from_value(decision.observations.clone()).ok())
                .ok_or_else(|| Obstacle::Unsupported("the input or its observations".into())),
        };
        Ok(Self {
            receipt_id: body.receipt_id,
            agent_id: body.actor_passport,
            decided_at,
            decision,
            given,
        })
    }

    /// The recorded verdict, in the form of [`Verdict::summary`].
    pub(super) fn summary(&self) -> Result<Value, Error> {
        Ok(json!({
            "outcome": self.decision.outcome.as_str(),
            "reason": &self.decision.reason,
            "details": canon_hash::to_value(&self.decision.details)?,
            "obligations": &self.decision.obligations,
        }))
    }
}

/// The kept policies, each compiled once.
#[derive(Default)]
pub(super) struct Policies(HashMap<String, Result<Policy, Obstacle>>);

impl Policies {
    pub(super) fn get(
        &mut self,
        reader: &mut Reader<'_>,
        hash: &str,
    ) -> Result<Result<Policy, Obstacle>, Error> {
        let policy = match self.0.entry(hash.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(load(reader, hash)?),
        };
        Ok(policy.clone())
    }

    /// Today's verdict under the Decision's own policy. It is `None` if today's evaluator needs an
    /// observation that was not recorded.
    pub(super) fn rejudge(
        &mut self,
        reader: &mut Reader<'_>,
        past: &Past,
    ) -> Result<Result<Option<Verdict>, Obstacle>, Error> {
        let (input, observations) = match &past.given {
            Ok(given) => given,
            Err(obstacle) => return Ok(Err(obstacle.clone())),
        };
        Ok(self.get(reader, &past.decision.policy_hash)?.map(|policy| {
            match input.prepare(&policy).conclude(observations) {
                Step::Decided(verdict) => Some(verdict),
                Step::Needs(_) => None,
            }
        }))
    }
}

/// A policy that was deleted or edited is an error. One that is intact but no longer valid is not.
fn load(reader: &mut Reader<'_>, hash: &str) -> Result<Result<Policy, Obstacle>, Error> {
    if hash == Policy::none().hash() {
        return Ok(Ok(Policy::none()));
    }
    let text = kept_policy(reader, hash)?.ok_or_else(|| {
        let why = format!("the policy {hash} is no longer in the ledger");
        Error::unverified("policy_deleted", why)
    })?;
    Ok(Policy::parse(&text)
        .map_err(|error| Obstacle::Unsupported(format!("the policy {hash}: {error}"))))
}
