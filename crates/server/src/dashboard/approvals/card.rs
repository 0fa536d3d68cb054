//! One request, as `request.html` shows it.

use canon_hash::{Map, Value, json};
use diagnostic::Error;
use engine::Engine;
use gate::{ApprovalRequest, RequestState};
use verdict::Tier;

use crate::dashboard::markup::{self, Markup};
use crate::dashboard::member;
use crate::dashboard::session::Operator;

/// A longer action is on no page. Nobody reads it there, and its markup can be forty times its size.
pub(super) const SHOWN_BYTES: usize = 1 << 20;

pub(super) struct Card {
    pub(super) request: ApprovalRequest,
    /// `None` if it is longer than the page allows. No action is shown in part.
    pub(super) action: Option<Markup>,
    /// Whether this page masks part of the action, or all of it because no input was kept to mask.
    pub(super) is_masked: bool,
}

impl Card {
    pub(super) fn new(
        engine: &Engine,
        operator: &Operator,
        mut request: ApprovalRequest,
        max_bytes: usize,
    ) -> Result<Self, Error> {
        let fits = request.action_bytes <= Some(max_bytes);
        let is_exact = sees_exactly(operator, &request);
        let mut is_masked = false;
        if let Some(exact) = request.action.take_if(|_| fits && !is_exact) {
            let entry = audit::entry(engine, &request.receipt_id)?;
            let masked = audit::held_input(engine, &entry, member(&exact, ["payload"]))?;
            request.action = masked.map(|it| {
                let [cwd, payload] = ["cwd", "payload"].map(|name| member(&it, [name]));
                json!({"type": member(&exact, ["type"]), "cwd": cwd, "payload": payload})
            });
            is_masked = request.action != Some(exact);
        }
        let shown = request.action.as_ref().filter(|_| fits);
        Ok(Self {
            action: shown.map(|action| markup::tree(&flattened(action))),
            request,
            is_masked,
        })
    }

    pub(super) fn fits_a_page(&self) -> bool {
        (self.request.action_bytes).is_some_and(|bytes| bytes <= SHOWN_BYTES)
    }

    pub(super) fn id(&self) -> &str {
        &self.request.approval.request_id
    }

    /// The tool's name where that is short, since the action itself is shown below it.
    pub(super) fn title(&self) -> String {
        let action = self.request.action.as_ref().unwrap_or(&Value::Null);
        let tool = action["payload"].get("tool").and_then(Value::as_str);
        let tool = tool.filter(|tool| (1..=128).contains(&tool.len()));
        let title = tool.or(action["type"].as_str());
        audit::masked_text(title.unwrap_or(&self.request.approval.matched_rule))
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

/// Only someone who may grant a request sees the action as it would run, and only while it still
/// can. For anyone else it is masked, as on its record's page.
pub(super) fn sees_exactly(operator: &Operator, request: &ApprovalRequest) -> bool {
    request.is_usable() && operator.person.authority_to_grant(request).is_ok()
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
