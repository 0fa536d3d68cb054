//! One request, as `request.html` shows it.

use canon_hash::{Map, Value};
use gate::{ApprovalRequest, RequestState};
use verdict::Tier;

use crate::dashboard::markup::{self, Markup};
use crate::dashboard::session::Operator;

/// A longer action is on no page. Nobody reads it there, and its markup can be forty times its size.
pub(super) const SHOWN_BYTES: usize = 1 << 20;

pub(super) struct Card {
    pub(super) request: ApprovalRequest,
    /// `None` if it is longer than the page allows. No action is shown in part.
    pub(super) action: Option<Markup>,
}

impl Card {
    pub(super) fn new(request: ApprovalRequest, max_bytes: usize) -> Self {
        let shown = (request.action.as_ref()).filter(|_| request.action_bytes <= Some(max_bytes));
        let action = shown.map(|action| markup::tree(&flattened(action)));
        Self { request, action }
    }

    pub(super) fn fits_a_page(&self) -> bool {
        (self.request.action_bytes).is_some_and(|bytes| bytes <= SHOWN_BYTES)
    }

    pub(super) fn id(&self) -> &str {
        &self.request.approval.request_id
    }

    /// The tool's name where that is short, since the action itself is shown below it.
    pub(super) fn title(&self) -> &str {
        let action = self.request.action.as_ref().unwrap_or(&Value::Null);
        let tool = action["payload"].get("tool").and_then(Value::as_str);
        tool.filter(|tool| (1..=128).contains(&tool.len()))
            .or(action["type"].as_str())
            .unwrap_or(&self.request.approval.matched_rule)
    }

    pub(super) fn is_pending(&self) -> bool {
        self.request.state == RequestState::Pending
    }

    pub(super) fn is_void(&self) -> bool {
        self.request.state == RequestState::Void
    }

    pub(super) fn needs_passkey(&self) -> bool {
        self.request.approval.tier == Tier::Signed
    }

    pub(super) fn is_for(&self, operator: &Operator) -> bool {
        operator.person.authority_to_grant(&self.request).is_ok()
    }

    /// Where it stands, and what follows from that.
    pub(super) fn status(&self) -> String {
        let by = self
            .request
            .approval
            .decided_by
            .as_deref()
            .unwrap_or_default();
        match self.request.state {
            RequestState::Pending => "Still waiting.".into(),
            RequestState::Approved => {
                format!("Approved by {by}. It may run once, when the agent sends it again.")
            }
            RequestState::Spent => {
                format!("Approved by {by}, and allowed once. Another run needs another approval.")
            }
            RequestState::Denied => {
                format!("Denied by {by}. It is blocked until the request expires.")
            }
            RequestState::Cancelled => format!("Withdrawn by {by}. The agent may ask again."),
            RequestState::Expired => "Expired before it ran. The agent may ask again.".into(),
            RequestState::Void => {
                "Void, because the policy has changed. The agent must send it again.".into()
            }
        }
    }
}

/// The action with its payload's members at the top, unless one could pass for `type` or `cwd`.
fn flattened(action: &Value) -> Value {
    let payload = action["payload"].as_object();
    let Some(payload) = payload.filter(|it| it.get("type").or(it.get("cwd")).is_none()) else {
        return action.clone();
    };
    let mut members = Map::from([
        ("type", action["type"].clone()),
        ("cwd", action["cwd"].clone()),
    ]);
    members.retain(|_, value| !value.is_null());
    members.extend(payload.clone());
    Value::Object(members)
}
