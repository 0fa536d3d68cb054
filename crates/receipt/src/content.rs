//! One type for each kind of record. A type's fields are its members, in the order that is signed.
//!
//! To add an optional member, add an `Option` field. `None` is left out of the body, and a reader
//! ignores members that it does not know.

use std::collections::BTreeMap;

use canon_hash::{Map, Value};
use outcome::{Approval, Authority, Details, Outcome};
use serde::{Deserialize, Serialize};

use crate::Kind;

/// The members of a body that depend on its kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the `Kind` of the same name")]
pub enum Content {
    ModelInvocation(Box<ModelInvocation>),
    GovernDecision(Box<GovernDecision>),
    ApprovalGrant(ApprovalRuling),
    ApprovalDenial(ApprovalRuling),
    ApprovalCancellation(ApprovalRuling),
    KeyRotation(KeyRotation),
    Erasure(Erasure),
    TokenCreation(TokenChange),
    TokenRevocation(TokenChange),
    PasskeyEnrollment(PasskeyChange),
    PasskeyRemoval(PasskeyChange),
    ToolDefinition(ToolDefinition),
}

impl Content {
    /// The body's `kind`.
    pub fn kind(&self) -> Kind {
        match self {
            Self::ModelInvocation(_) => Kind::ModelInvocation,
            Self::GovernDecision(_) => Kind::GovernDecision,
            Self::ApprovalGrant(_) => Kind::ApprovalGrant,
            Self::ApprovalDenial(_) => Kind::ApprovalDenial,
            Self::ApprovalCancellation(_) => Kind::ApprovalCancellation,
            Self::KeyRotation(_) => Kind::KeyRotation,
            Self::Erasure(_) => Kind::Erasure,
            Self::TokenCreation(_) => Kind::TokenCreation,
            Self::TokenRevocation(_) => Kind::TokenRevocation,
            Self::PasskeyEnrollment(_) => Kind::PasskeyEnrollment,
            Self::PasskeyRemoval(_) => Kind::PasskeyRemoval,
            Self::ToolDefinition(_) => Kind::ToolDefinition,
        }
    }

    /// The ruling, if this is a grant, a denial or a cancellation.
    pub fn ruling(&self) -> Option<&ApprovalRuling> {
        match self {
            Self::ApprovalGrant(it) | Self::ApprovalDenial(it) | Self::ApprovalCancellation(it) => {
                Some(it)
            }
            _ => None,
        }
    }

    /// The model that answered, if this is a model receipt that names it.
    pub fn model_version(&self) -> Option<&str> {
        match self {
            Self::ModelInvocation(call) => call.model_version.as_deref(),
            _ => None,
        }
    }

    /// The approval request that this record opens, rules on or spends.
    pub fn approval_id(&self) -> Option<&str> {
        match self {
            Self::GovernDecision(decision) => decision.approval_id.as_deref(),
            _ => Some(&self.ruling()?.approval_id),
        }
    }
}

/// A policy's verdict on one action. An id that held personal data or a secret is masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GovernDecision {
    /// The action's id.
    pub behavior_id: String,
    /// The id that the actions of one run share.
    pub pipeline_id: String,
    /// The caller's session.
    pub session_id: Option<String>,
    /// The type of action, such as `TOOL_CALL`.
    pub behavior_type: String,
    /// `pre` before the action, and `post` for its result.
    pub phase: String,
    /// The tool that was called.
    pub tool: Option<String>,
    /// Allow, escalate or block.
    pub outcome: Outcome,
    /// The cause, such as `pii_in_input`.
    pub reason: String,
    /// Which rule decided, and what it found.
    pub details: Details,
    /// What was applied to the action. Each has a `type`; the evaluator defines its other members.
    pub obligations: Vec<Value>,
    /// The policy that decided.
    pub policy_hash: String,
    /// The version of the code that applied the policy.
    pub evaluator: String,
    /// A salted SHA-256 of the input.
    pub input_commitment: String,
    /// The counts, approval state and model answers that the evaluator was given, in its own form.
    pub observations: Value,
    /// The rate limits that this allow counts towards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counters: Vec<String>,
    /// What it adds to each budget, by the budget's counter.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub amounts: BTreeMap<String, crate::Amount>,
    /// The id of the mandate that was issued.
    pub mandate_id: Option<String>,
    /// A keyed hash that identifies a retry.
    pub idempotency_key: Option<String>,
    /// The approval request that this Decision opens or spends.
    pub approval_id: Option<String>,
    /// The fingerprint of the request that it opens.
    pub opens_fingerprint: Option<String>,
    /// When the request that it opens expires.
    pub opens_until: Option<String>,
    /// The request that it opens, joins, spends or is blocked by.
    pub approval: Option<Approval>,
    /// The W3C trace context that the action came with.
    pub traceparent: Option<String>,
}

impl GovernDecision {
    /// What was judged: the tool, or else the type of action.
    pub fn subject(&self) -> &str {
        self.tool.as_deref().unwrap_or(&self.behavior_type)
    }
}

/// A grant, denial or cancellation of an approval request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRuling {
    /// The request.
    pub approval_id: String,
    /// The keyed hash of the request's action.
    pub fingerprint: String,
    /// The Decision that opened the request.
    pub request_receipt_id: String,
    /// The id by which Decisions refer to `assertion`.
    pub assertion_id: Option<String>,
    /// A passkey's signature on the grant, with all that is needed to verify it.
    pub assertion: Option<Value>,
    /// Why, in the operator's words, with personal data and secrets masked.
    pub reason: Option<String>,
    /// On what authority the operator ruled.
    pub authority: Option<Authority>,
}

/// What an MCP server says of one of its tools.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolDefinition {
    /// The server: `NAME` if `serve` fronts it, and `AGENT/NAME` if the agent's own gate does.
    pub server: String,
    /// The tool's name.
    pub tool: String,
    /// Why it is recorded.
    pub event: DefinitionEvent,
    /// A keyed hash of the definition, which is the same in each record of it.
    pub definition_hash: String,
    /// The definition as JSON text, with personal data and secrets masked, unless it is over 64 KiB.
    pub definition: Option<String>,
}

/// What happened to a tool's definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DefinitionEvent {
    /// It is the tool's first, and is accepted as it stands.
    FirstSeen,
    /// It is not the accepted one.
    Changed,
    /// The server went back to the accepted one.
    Reverted,
    /// An operator accepted it.
    Accepted,
}

/// A change of signing keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRotation {
    /// The keys that signed until now, this record included.
    pub old: KeySet,
    /// The keys that sign from now on.
    pub new: KeySet,
}

/// The public halves of the keys that sign records, checkpoints and mandates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeySet {
    /// The id of the key that signs records.
    pub key_id: String,
    /// That key, in hex.
    pub public_key_hex: String,
    /// The key that signs checkpoints, as a C2SP verifier key.
    pub log_key: String,
    /// The `kid` of the key that signs mandates.
    pub mandate_key_id: String,
}

/// The destruction of kept inputs or facts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Erasure {
    /// How many inputs were destroyed.
    pub inputs: u64,
    /// How many versions of facts were destroyed, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<u64>,
    /// How they were selected.
    pub scope: Map,
}

/// A token that was made or revoked. The token's text is never recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenChange {
    /// The token's id.
    pub token_id: String,
    /// The agent or operator that it stands for.
    pub name: String,
    /// `agent` or `operator`.
    pub role: String,
    /// What it may do.
    pub scopes: Vec<String>,
    /// The operator's groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// When it expires, if it does.
    pub expires_at: Option<String>,
}

/// A passkey that was enrolled or removed. It ties the key in a grant's `assertion` to its owner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PasskeyChange {
    /// The operator whose passkey it is.
    pub operator: String,
    /// Its credential id, in base64url.
    pub credential_id: String,
    /// The host name at which it works.
    pub rp_id: String,
    /// `ES256`, `EdDSA` or `RS256`.
    pub algorithm: String,
    /// A DER `SubjectPublicKeyInfo`, in base64url.
    pub public_key: String,
}

/// The fields of Crux's `model_invocation` body. Hashes and times are the signer's claims, as text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelInvocation {
    /// `r_` and a UUID.
    pub receipt_id: String,
    /// `local`, in Crux and in the ledger.
    pub tenant_id: String,
    /// The caller's id for the call.
    pub invocation_id: String,
    /// Who asked for the receipt.
    pub actor_passport: String,
    /// Who ran the model.
    pub provider: String,
    /// The model as it was asked for, perhaps an alias.
    pub model_id: String,
    /// A [`PromptHash`](crate::PromptHash).
    pub prompt_hash: String,
    /// When the call began.
    pub started_at: String,
    /// When the receipt was made.
    pub created_at: String,
    /// The model that answered.
    pub model_version: Option<String>,
    /// The provider's id for the call.
    pub provider_request_id: Option<String>,
    /// A [`RetrievalSetHash`](crate::RetrievalSetHash).
    pub retrieval_set_hash: Option<String>,
    /// An [`OutputHash`](crate::OutputHash).
    pub output_hash: Option<String>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The nucleus sampling threshold.
    pub top_p: Option<f64>,
    /// The sampling seed.
    pub seed: Option<i64>,
    /// The cap on the answer's length.
    pub max_tokens: Option<u64>,
    /// When the call ended.
    pub completed_at: Option<String>,
    /// The conversation. This member and the next two are the gateway's, and Crux writes none.
    pub session_id: Option<String>,
    /// The receipt ids of the Decisions on the request and on the reply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<String>,
    /// How the call ended, such as `completed`, `cancelled` or `http_429`.
    pub status: Option<String>,
}
