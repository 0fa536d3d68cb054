use canon_hash::Value;
use diagnostic::Error;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use verdict::{Approval, Details};

/// One request, as it stands now.
#[derive(Debug, Clone, Serialize)]
pub struct ApprovalRequest {
    /// Its id, fingerprint, terms, and who ruled on it.
    #[serde(flatten)]
    pub approval: Approval,
    /// Where it stands.
    pub state: RequestState,
    /// The agent that asked.
    pub agent_id: String,
    /// Why the policy held the action.
    pub reason: String,
    /// The evidence behind that.
    pub details: Details,
    /// When it was opened.
    pub created_at: Timestamp,
    /// The Decision that opened it.
    pub receipt_id: String,
    /// That Decision's position in the log.
    pub index: u64,
    /// The action's `type`, `cwd`, and the `payload` that would run. `None` once erased, and in a
    /// listing if it is larger than 64 KiB.
    pub action: Option<Value>,
    /// The action's size as JSON, unless it was erased.
    pub action_bytes: Option<usize>,
}

/// Where a request stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestState {
    /// It waits for a person.
    Pending,
    /// Its action may run once.
    Approved,
    /// Its action has been allowed.
    Spent,
    /// Its action is blocked until the request's time is up.
    Denied,
    /// It was withdrawn before it was spent.
    Cancelled,
    /// Its time ran out before it was spent.
    Expired,
}

/// What a person decides about a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    /// Lets the action run once. The `signed` tier also needs a passkey.
    Approve,
    /// Blocks the action until the request's time is up.
    Deny,
    /// Withdraws a request or an unspent grant. The agent may ask again.
    Cancel,
}

impl ApprovalRequest {
    /// The error for an id that names no request, or one that the caller may not see.
    pub fn not_found() -> Error {
        Error::not_found(
            "approval_not_found",
            "there is no approval request with this id",
        )
        .with_fix("see `crux-jev approvals list --all`")
    }
}

impl RequestState {
    /// The spelling in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Spent => "spent",
            Self::Denied => "denied",
            Self::Cancelled => "cancelled",
            Self::Expired => "expired",
        }
    }
}
