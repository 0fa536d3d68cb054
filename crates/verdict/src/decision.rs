//! A verdict as issued to the caller.

use canon_hash::Value;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Approval, Details, Obligation, Outcome, Verdict};

/// A verdict with its ids, time and mandate.
///
/// It is not signed. The evidence is the record that `receipt_id` names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Decision {
    outcome: Outcome,
    reason: String,
    behavior_id: String,
    pipeline_id: String,
    #[cfg_attr(feature = "schema", schemars(with = "crate::DateTime"))]
    decided_at: Timestamp,
    details: Details,
    obligations: Vec<Obligation>,
    mandate: Option<String>,
    approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<canon_hash::Map>"))]
    payload: Option<Value>,
    policy_hash: String,
    receipt_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    proof: Option<String>,
}

/// What the engine adds to a verdict.
#[derive(Clone, Debug)]
pub struct Issued {
    /// The Behavior's id, or a new one.
    pub behavior_id: String,
    /// The Behavior's pipeline id, or a new one.
    pub pipeline_id: String,
    /// When it was decided.
    pub decided_at: Timestamp,
    /// The id of the signed record.
    pub receipt_id: String,
    /// The signed mandate. It is dropped unless the verdict allows.
    pub mandate: Option<String>,
    /// The request that is pending, was denied or was spent.
    pub approval: Option<Approval>,
}

impl Decision {
    /// Issues a verdict.
    pub fn new(verdict: Verdict, issued: Issued) -> Self {
        Self {
            outcome: verdict.outcome,
            behavior_id: issued.behavior_id,
            pipeline_id: issued.pipeline_id,
            decided_at: issued.decided_at,
            details: verdict.details().clone(),
            mandate: issued.mandate.filter(|_| verdict.outcome == Outcome::Allow),
            approval: issued.approval,
            payload: verdict.payload().cloned(),
            policy_hash: verdict.policy_hash().to_owned(),
            receipt_id: issued.receipt_id,
            proof: None,
            reason: verdict.reason.into_owned(),
            obligations: verdict.obligations,
        }
    }

    /// The same, with the inclusion proof of its record.
    #[must_use]
    pub fn with_proof(self, proof: String) -> Self {
        Self {
            proof: Some(proof),
            ..self
        }
    }

    /// Allow, escalate or block.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// See [`Verdict::reason`].
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The Behavior's id.
    pub fn behavior_id(&self) -> &str {
        &self.behavior_id
    }

    /// The Behavior's pipeline id.
    pub fn pipeline_id(&self) -> &str {
        &self.pipeline_id
    }

    /// When it was decided.
    pub fn decided_at(&self) -> Timestamp {
        self.decided_at
    }

    /// Which rule decided, and what it found.
    pub fn details(&self) -> &Details {
        &self.details
    }

    /// See [`Verdict::obligations`].
    pub fn obligations(&self) -> &[Obligation] {
        &self.obligations
    }

    /// The signed mandate of an allow.
    pub fn mandate(&self) -> Option<&str> {
        self.mandate.as_deref()
    }

    /// The request that is pending, was denied or was spent.
    pub fn approval(&self) -> Option<&Approval> {
        self.approval.as_ref()
    }

    /// What may run, on an allow. Run this, not the payload that was submitted.
    pub fn payload(&self) -> Option<&Value> {
        self.payload
            .as_ref()
            .filter(|_| self.outcome == Outcome::Allow)
    }

    /// The hash of the policy that decided.
    pub fn policy_hash(&self) -> &str {
        &self.policy_hash
    }

    /// The id of the signed record.
    pub fn receipt_id(&self) -> &str {
        &self.receipt_id
    }

    /// The record's inclusion proof, if a rule asked for it.
    pub fn proof(&self) -> Option<&str> {
        self.proof.as_deref()
    }
}
