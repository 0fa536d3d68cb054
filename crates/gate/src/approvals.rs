use canon_hash::Value;
use diagnostic::{Error, ErrorKind};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use verdict::{Approval, Authority, Details};

/// One request, as it stands now.
#[derive(Debug, Clone, Serialize)]
pub struct ApprovalRequest {
    /// Its id, fingerprint, terms, and who ruled on it.
    #[serde(flatten, serialize_with = "with_ruling_reason")]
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
    /// The rules that masked or replaced part of the action.
    pub masked_by: Vec<String>,
    /// Each signed record of the request, oldest first.
    pub history: Vec<RequestEvent>,
}

/// One record in the life of a request.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RequestEvent {
    /// The state that it left the request in.
    pub state: RequestState,
    /// When it was recorded.
    #[cfg_attr(feature = "schema", schemars(with = "verdict::DateTime"))]
    pub at: Timestamp,
    /// The agent or the operator.
    pub by: String,
    /// The record's id.
    pub receipt_id: String,
    /// A ruling's reason.
    pub reason: Option<String>,
    /// A ruling's authority.
    pub authority: Option<Authority>,
    /// Whether a passkey signed it.
    pub passkey: bool,
}

/// A request's `reason` is the policy's, so that of its ruling takes another name.
fn with_ruling_reason<S: Serializer>(approval: &Approval, out: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Renamed {
        ruling_reason: Option<String>,
        #[serde(flatten)]
        rest: Approval,
    }
    let mut rest = approval.clone();
    let ruling_reason = rest.reason.take();
    Renamed {
        ruling_reason,
        rest,
    }
    .serialize(out)
}

/// Where a request stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
    /// The policy now asks by other rules or would run another payload, so a grant is of no use.
    Void,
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
    /// Whether it could still let its action run: it is pending, or approved and not yet spent.
    pub fn is_usable(&self) -> bool {
        matches!(self.state, RequestState::Pending | RequestState::Approved)
    }

    /// When it was last ruled on, or else when it expires.
    pub fn settled_at(&self) -> Timestamp {
        self.approval.decided_at.unwrap_or(self.approval.expires_at)
    }

    /// The error for a ruling on it that comes too late. It names whoever was first.
    pub fn too_late(&self) -> Error {
        let (id, state) = (&self.approval.request_id, self.state.as_str());
        let (code, message) = match (self.state, &self.approval.decided_by) {
            (RequestState::Void, _) => (
                "approval_void",
                format!(
                    "the request {id} is void, because the policy has changed since it was made"
                ),
            ),
            (RequestState::Expired, _) | (_, None) => (
                "approval_settled",
                format!("the request {id} is already {state}"),
            ),
            (_, Some(name)) => {
                let state = state.replace("spent", "approved");
                let at = self.settled_at();
                (
                    "approval_settled",
                    format!("the request {id} was already {state} by {name} at {at:.0}"),
                )
            }
        };
        Error::new(ErrorKind::Conflict, code, message)
            .with_fix("nothing was changed; see what is pending with `crux-jev approvals list`")
    }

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
            Self::Void => "void",
        }
    }
}
