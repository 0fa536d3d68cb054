//! Effects that come with a verdict.

use canon_hash::Value;
use detect::Kinds;
use serde::{Deserialize, Serialize};

use crate::verdict::to_json;
use crate::{Findings, Tier, scan};

/// The members of obligations whose text is copied from the policy.
const POLICY_TEXTS: [&str; 6] = ["except", "arg", "model", "criterion", "allow", "deny"];

/// One effect of one rule. It never holds matched text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Obligation {
    /// Mask every finding of these types: in the payload, or after the action in its `response`.
    Redact {
        /// The rule that demands it.
        rule_id: String,
        /// The types to mask, such as `ssn`.
        types: Vec<String>,
        /// Paths in the payload to leave alone, such as `args.to`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        except: Vec<String>,
        /// The arguments in which placeholders became their values again, such as `$.args.to`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        restored: Vec<String>,
        /// Where they were. The list is capped; the redaction must not be.
        #[serde(flatten)]
        found: Findings,
    },
    /// Replace a pattern within one tool argument.
    RedactToolArg {
        /// The rule that demands it.
        rule_id: String,
        /// The argument's name, or a dotted path.
        arg: String,
        /// The regular expression. Only handlers see it, as it may spell out the text it hides.
        #[serde(skip)]
        pattern: String,
        /// What replaces each match. Only handlers see it.
        #[serde(skip)]
        replacement: String,
    },
    /// Send the request to another model.
    RouteToModel {
        /// The rule that demands it.
        rule_id: String,
        /// The model to use.
        model: String,
    },
    /// Hold the action until a human approves it.
    RequireApproval {
        /// The rule that demands it.
        rule_id: String,
        /// How the human must prove who they are.
        tier: Tier,
        /// Why the action is held.
        reason: String,
    },
    /// Have a model correct the response. The only obligation that fails open.
    RewriteResponse {
        /// The rule that demands it.
        rule_id: String,
        /// What the response must satisfy.
        criterion: String,
    },
    /// Remove hidden tools from `payload.tools` and `payload.functions`.
    FilterTools {
        /// The rule that demands it.
        rule_id: String,
        /// Globs for the only tools that stay; empty if any may.
        allow: Vec<String>,
        /// Globs for tools that go.
        deny: Vec<String>,
    },
    /// Return the Decision with the proof that it is in the log.
    RequiresAuditSigning {
        /// The rule that demands it.
        rule_id: String,
    },
}

impl Obligation {
    /// The `type` member.
    pub fn kind(&self) -> ObligationType {
        match self {
            Self::Redact { .. } => ObligationType::Redact,
            Self::RedactToolArg { .. } => ObligationType::RedactToolArg,
            Self::RouteToModel { .. } => ObligationType::RouteToModel,
            Self::RequireApproval { .. } => ObligationType::RequireApproval,
            Self::RewriteResponse { .. } => ObligationType::RewriteResponse,
            Self::FilterTools { .. } => ObligationType::FilterTools,
            Self::RequiresAuditSigning { .. } => ObligationType::RequiresAuditSigning,
        }
    }

    pub(crate) fn to_record(&self) -> Value {
        let mut record = to_json(self);
        for name in POLICY_TEXTS {
            if let Some(text) = record.get_mut(name) {
                *text = scan::masked(text, Kinds::ALL).unwrap_or_default();
            }
        }
        record
    }
}

/// The seven obligations, each as described under [`Obligation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ObligationType {
    /// `redact`
    Redact,
    /// `redact_tool_arg`
    RedactToolArg,
    /// `route_to_model`
    RouteToModel,
    /// `require_approval`
    RequireApproval,
    /// `rewrite_response`
    RewriteResponse,
    /// `filter_tools`
    FilterTools,
    /// `requires_audit_signing`
    RequiresAuditSigning,
}

impl ObligationType {
    pub(crate) const ALL: [Self; 7] = [
        Self::Redact,
        Self::RedactToolArg,
        Self::RouteToModel,
        Self::RequireApproval,
        Self::RewriteResponse,
        Self::FilterTools,
        Self::RequiresAuditSigning,
    ];

    /// The spelling in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Redact => "redact",
            Self::RedactToolArg => "redact_tool_arg",
            Self::RouteToModel => "route_to_model",
            Self::RequireApproval => "require_approval",
            Self::RewriteResponse => "rewrite_response",
            Self::FilterTools => "filter_tools",
            Self::RequiresAuditSigning => "requires_audit_signing",
        }
    }

    /// Whether discharging it alters what runs.
    pub fn changes_payload(self) -> bool {
        !matches!(self, Self::RequireApproval | Self::RequiresAuditSigning)
    }
}
