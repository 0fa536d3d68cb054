//! What the evaluator asks of the world, and the answers.

use std::collections::BTreeMap;

use canon_hash::Value;
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::{Amount, Origin, OriginQuery, Verdict};

/// The facts that a verdict rests on, besides its policy and Behavior. They hold no input, so they
/// can go into a signed record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Observations {
    /// Allowed calls within the window, by counter.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<String, u64>,
    /// What allowed calls have added up to within the window, by a budget's counter.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sums: BTreeMap<String, Amount>,
    /// Where each value that needs an origin came from, by the id of the rule that asks.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub origins: BTreeMap<String, Vec<Origin>>,
    /// The tools that this agent has been allowed to call in this session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_tools: Option<Vec<String>>,
    /// The state of the approval request for this action's fingerprint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalState>,
    /// Jev's answers, by [`JevQuestion::key`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub jev: BTreeMap<String, JevAnswer>,
}

/// Where the approval of one exact action stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    /// No request is open: none was made, or it expired, was cancelled or was spent.
    #[default]
    None,
    /// A human has yet to decide.
    Pending,
    /// Granted, and not yet spent.
    Granted,
    /// Refused.
    Denied,
    /// No request is open, and the agent has too many others open to make one.
    Capped,
}

/// What came of asking Jev.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JevAnswer {
    /// The probability of "yes"; `None` if the call failed.
    pub probability: Option<f64>,
    /// The receipt of the call.
    pub receipt_id: Option<String>,
}

/// The result of [`Prepared::conclude`](crate::Prepared::conclude).
#[derive(Clone, Debug)]
pub enum Step {
    /// The observations were enough.
    Decided(Verdict),
    /// Add these to the observations and conclude again.
    Needs(Vec<Need>),
}

/// One missing observation.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// An entry of [`Observations::counts`].
    Count {
        /// An opaque digest of the rule's id and scope.
        counter: String,
        /// How far back to count.
        window: SignedDuration,
        /// Counting can stop here.
        limit: u64,
    },
    /// An entry of [`Observations::sums`].
    Sum {
        /// An opaque digest of the rule's id and scope.
        counter: String,
        /// How far back to add up.
        window: SignedDuration,
    },
    /// An entry of [`Observations::origins`].
    Origins(OriginQuery),
    /// [`Observations::session_tools`].
    SessionTools,
    /// [`Observations::approval`].
    Approval,
    /// An entry of [`Observations::jev`]. It comes last and alone, and only if nothing blocks.
    Jev(JevQuestion),
}

/// A yes-or-no question for Jev.
#[derive(Clone, Debug, PartialEq)]
pub struct JevQuestion {
    /// The same whenever the same question is asked after the same rewriting. It holds no input.
    pub key: String,
    /// The rule that asks.
    pub rule_id: String,
    /// The entity whose facts are the trusted context.
    pub entity: String,
    /// The model, if the rule names one.
    pub model: Option<String>,
    /// Jev's `questions` object: one noul, under the rule's id.
    pub questions: Value,
    /// The action, after redaction.
    pub untrusted: Value,
}
