//! What a policy concluded, as plain data.
//!
//! The evaluator (`verdict`) produces these values, and signed records (`receipt`) hold them. They
//! live here so that the evaluator needs no keys and a verifier needs no evaluator. Both crates
//! export them, so there is no need to depend on this one.

mod amount;

use std::collections::BTreeMap;
use std::fmt;

use canon_hash::{Map, Value};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use amount::Amount;

/// Whether the action may run, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Outcome {
    /// Run the payload that comes with the verdict.
    Allow,
    /// Do not run it until a human approves.
    Escalate,
    /// Do not run it.
    Block,
}

impl Outcome {
    /// `allow`, `escalate` or `block`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Escalate => "escalate",
            Self::Block => "block",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Which rule decided, and what it found. It never holds text that a detector matched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Details {
    /// The deciding rule, unless the policy's default decided.
    pub rule_id: Option<String>,
    /// That rule's kind, such as `BlockPII`.
    pub rule_kind: Option<String>,
    /// That rule's category, such as `privacy`.
    pub category: Option<String>,
    /// What the rule found. Its members depend on the rule's kind.
    pub evidence: Value,
    /// The values that needed an origin and had none, whichever rule decided.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unvouched: Vec<Value>,
    /// Jev's answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jev: Vec<Value>,
    /// Rewrites that failed and were skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_open: Vec<Value>,
    /// What shadow rules would have done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shadow: Vec<Value>,
    /// The values that `RecordFields` rules name, by path, with PII and secrets masked.
    #[serde(default, skip_serializing_if = "is_empty")]
    pub recorded: Map,
    /// Members that a newer release added.
    #[serde(flatten)]
    pub unknown: Map,
}

fn is_empty(members: &Map) -> bool {
    members.is_empty()
}

/// A request for a human's approval of one exact action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Approval {
    /// The id to approve or deny.
    pub request_id: String,
    /// The keyed hash of the action.
    pub fingerprint: String,
    /// How the approver must prove who they are.
    pub tier: Tier,
    /// The rule that asked.
    pub matched_rule: String,
    /// When the request, or its grant, lapses.
    #[cfg_attr(feature = "schema", schemars(with = "DateTime"))]
    pub expires_at: Timestamp,
    /// Who decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
    /// When they decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<DateTime>"))]
    pub decided_at: Option<Timestamp>,
    /// The passkey assertion behind a `signed` grant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assertion_id: Option<String>,
    /// Who may grant it, by the id of each rule that names approvers. One person must be on every
    /// list, by name or as a member of a `group:`. With no list, any operator may.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub approvers: BTreeMap<String, Vec<String>>,
    /// Why it was granted, denied or withdrawn, in the words of whoever decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What showed who an operator was, and what entitled them to rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Authority {
    /// `token`, `oidc`, or `local` for a name that nothing checked.
    pub method: String,
    /// The id of the token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_id: Option<String>,
    /// The OpenID Connect provider.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    /// The provider's id for the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// In a grant, the entry of each rule's `approvers` that the operator matched, by the rule's id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub matched: BTreeMap<String, String>,
}

/// How an approver must prove who they are, weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Tier {
    /// Any operator.
    #[default]
    Authenticated,
    /// Any operator, with the request marked for closer attention.
    Elevated,
    /// An operator's passkey, signing this very request.
    Signed,
}

impl Tier {
    /// The spelling in JSON and in policies.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Authenticated => "authenticated",
            Self::Elevated => "elevated",
            Self::Signed => "signed",
        }
    }
}

/// A time in RFC 3339.
#[cfg(feature = "schema")]
#[derive(schemars::JsonSchema)]
#[schemars(extend("format" = "date-time"))]
pub struct DateTime(pub String);
