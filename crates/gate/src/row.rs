//! An approval request as `crux-jev serve` sends it: TapPass's row, with a few members of our own.
#![expect(
    missing_docs,
    reason = "the undocumented members are those of `ApprovalRequest`"
)]

use std::collections::BTreeMap;

use canon_hash::{Value, json};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use verdict::{Approval, Details, Tier};

use crate::{ApprovalRequest, RequestEvent, RequestState};

/// An approval request, as the HTTP API sends it.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ApprovalRow {
    pub id: String,
    pub state: RowState,
    /// Whether the approved action has been allowed.
    pub spent: bool,
    /// Whether it counts as cancelled because the policy changed.
    #[serde(default)]
    pub void: bool,
    pub tier: Tier,
    pub matched_rule: String,
    pub reason: String,
    pub agent_id: String,
    pub fingerprint: String,
    pub receipt_id: String,
    #[cfg_attr(feature = "schema", schemars(with = "verdict::DateTime"))]
    pub created_at: Timestamp,
    #[cfg_attr(feature = "schema", schemars(with = "verdict::DateTime"))]
    pub expires_at: Timestamp,
    #[cfg_attr(feature = "schema", schemars(with = "Option<verdict::DateTime>"))]
    pub decided_at: Option<Timestamp>,
    pub decided_by: Option<String>,
    pub assertion_id: Option<String>,
    /// Why it was granted, denied or withdrawn. `reason` says why it was held.
    pub ruling_reason: Option<String>,
    /// Who may grant it, by the id of each rule that names approvers.
    #[serde(default)]
    pub approvers: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub masked_by: Vec<String>,
    #[serde(default)]
    pub history: Vec<RequestEvent>,
    /// The payload that would run. Like `cwd` and `behavior_type`, it is null without the action.
    #[cfg_attr(feature = "schema", schemars(with = "Option<canon_hash::Map>"))]
    pub behavior_payload: Value,
    pub cwd: Option<String>,
    pub behavior_type: Option<String>,
    pub action_bytes: Option<usize>,
    pub details: Details,
    pub index: u64,
    /// In the reply to a ruling, the record of that ruling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ruling_receipt_id: Option<String>,
}

/// The states that TapPass's clients know. They would poll for ever on any other.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum RowState {
    Pending,
    Approved,
    Denied,
    Cancelled,
    #[serde(alias = "expired")]
    TimedOut,
}

impl From<RequestState> for RowState {
    fn from(state: RequestState) -> Self {
        match state {
            RequestState::Pending => Self::Pending,
            RequestState::Approved | RequestState::Spent => Self::Approved,
            RequestState::Denied => Self::Denied,
            RequestState::Cancelled | RequestState::Void => Self::Cancelled,
            RequestState::Expired => Self::TimedOut,
        }
    }
}

impl From<ApprovalRequest> for ApprovalRow {
    fn from(request: ApprovalRequest) -> Self {
        let (approval, action) = (request.approval, &request.action.unwrap_or_default());
        Self {
            id: approval.request_id,
            state: request.state.into(),
            spent: request.state == RequestState::Spent,
            void: request.state == RequestState::Void,
            tier: approval.tier,
            matched_rule: approval.matched_rule,
            reason: request.reason,
            agent_id: request.agent_id,
            fingerprint: approval.fingerprint,
            receipt_id: request.receipt_id,
            created_at: request.created_at,
            expires_at: approval.expires_at,
            decided_at: approval.decided_at,
            decided_by: approval.decided_by,
            assertion_id: approval.assertion_id,
            ruling_reason: approval.reason,
            approvers: approval.approvers,
            masked_by: request.masked_by,
            history: request.history,
            behavior_payload: action["payload"].clone(),
            cwd: action["cwd"].as_str().map(Into::into),
            behavior_type: action["type"].as_str().map(Into::into),
            action_bytes: request.action_bytes,
            details: request.details,
            index: request.index,
            ruling_receipt_id: None,
        }
    }
}

impl From<ApprovalRow> for ApprovalRequest {
    fn from(row: ApprovalRow) -> Self {
        let action = |kind| json!({"type": kind, "cwd": row.cwd, "payload": row.behavior_payload});
        Self {
            approval: Approval {
                request_id: row.id,
                fingerprint: row.fingerprint,
                tier: row.tier,
                matched_rule: row.matched_rule,
                expires_at: row.expires_at,
                decided_by: row.decided_by,
                decided_at: row.decided_at,
                assertion_id: row.assertion_id,
                approvers: row.approvers,
                reason: row.ruling_reason,
            },
            state: match row.state {
                RowState::Pending => RequestState::Pending,
                RowState::Approved if row.spent => RequestState::Spent,
                RowState::Approved => RequestState::Approved,
                RowState::Denied => RequestState::Denied,
                RowState::Cancelled if row.void => RequestState::Void,
                RowState::Cancelled => RequestState::Cancelled,
                RowState::TimedOut => RequestState::Expired,
            },
            agent_id: row.agent_id,
            reason: row.reason,
            details: row.details,
            created_at: row.created_at,
            receipt_id: row.receipt_id,
            index: row.index,
            action: row.behavior_type.map(action),
            action_bytes: row.action_bytes,
            masked_by: row.masked_by,
            history: row.history,
        }
    }
}

/// The reply to a denial of all open requests.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DeniedAll {
    /// How many were denied.
    pub denied: u64,
}
