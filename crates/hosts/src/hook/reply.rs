//! From a Decision to the answer that a host gets. Each host's own file spells that answer.

use canon_hash::{Value, json};
use diagnostic::Error;
use gate::Rewrite;
use verdict::{Decision, Obligation, Outcome, Tier};

use super::{Event, Host, Machine, Moment};
use crate::refusal::{self, Approver};
use crate::result::outline;

/// A hook's whole answer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    /// What to print on stdout.
    pub json: Option<Value>,
    /// If there is one, print it on stderr and exit 2.
    pub refusal: Option<String>,
    /// An approval request that the host's own prompt decides instead. Cancel it before answering,
    /// or it would stay pending, and a later grant would let the call run once more.
    pub superseded_request: Option<String>,
}

impl Reply {
    /// The answer when there is no Decision on the event in `stdin`, which may be unreadable.
    pub fn failure(host: &'static Host, stdin: &[u8], error: &Error) -> Self {
        // An object with too many members fits only in a shallower outline.
        let mut outlines = [8, 2, 1].into_iter().map(|levels| outline(stdin, levels));
        let mut event = outlines.find(|it| !it.is_null()).unwrap_or_default();
        let Some((host, _, Moment::After)) = host.identify(&event) else {
            return Self::exit_2(None, refusal::failure(error));
        };
        let result = host.protocol.take_result(&mut event).unwrap_or_default();
        let tool = event["tool_name"].as_str().unwrap_or_default();
        let reason = refusal::result_failure(error);
        host.protocol.withhold(tool, &result, reason)
    }

    /// Exit 2 with a reason on stderr, which stops a call or a prompt in every host.
    pub(super) fn exit_2(json: Option<Value>, reason: String) -> Self {
        Self {
            json,
            refusal: Some(reason),
            ..Self::default()
        }
    }
}

impl From<Value> for Reply {
    fn from(json: Value) -> Self {
        Self {
            json: Some(json),
            ..Self::default()
        }
    }
}

impl Event {
    /// The host's form of `decision`. Whatever the host cannot do for certain becomes a refusal.
    pub fn reply(&self, decision: &Decision, approver: &Approver, machine: &dyn Machine) -> Reply {
        let protocol = self.host.protocol;
        let reply = match decision.payload() {
            Some(payload) if payload == self.behavior.payload() => {
                let json = protocol.pass(self.moment);
                Some(json.map(Reply::from).unwrap_or_default())
            }
            Some(payload) => self.replace(payload, decision, machine),
            None => self.ask(decision, approver, machine),
        };
        let explain = |what| refusal::explain(what, decision, approver);
        reply.unwrap_or_else(|| match self.moment {
            Moment::Before => protocol.refuse(self, explain("this call")),
            Moment::Prompt => protocol.refuse(self, explain("this prompt")),
            Moment::After => {
                let reason = explain("the result of this call, which did run");
                protocol.withhold(self.tool(), self.result(), reason)
            }
        })
    }

    fn ask(
        &self,
        decision: &Decision,
        approver: &Approver,
        machine: &dyn Machine,
    ) -> Option<Reply> {
        let approval = decision.approval()?;
        let masks = |obligation: &Obligation| obligation.kind().changes_payload();
        let may_ask = (self.moment, decision.outcome()) == (Moment::Before, Outcome::Escalate)
            && approval.tier != Tier::Signed
            // Nothing checks who answers the host's prompt.
            && approval.approvers.is_empty()
            // A yes at the host's prompt would run the call unmasked.
            && !decision.obligations().iter().any(masks)
            // A server's approvals are its operators' to give, not this user's.
            && matches!(approver, Approver::Terminal { .. });
        if !may_ask {
            return None;
        }
        let question = format!("crux-jev asks first: {}", refusal::cause(decision));
        Some(Reply {
            superseded_request: Some(approval.request_id.clone()),
            ..self.host.protocol.ask(self, machine, question)?.into()
        })
    }

    fn replace(&self, masked: &Value, decision: &Decision, machine: &dyn Machine) -> Option<Reply> {
        let sent = self.behavior.payload();
        if self.rewrite(machine) == Rewrite::Impossible || masked["tool"] != sent["tool"] {
            return None;
        }
        let masked = match self.moment {
            Moment::After => &masked["response"],
            // A host that merges arguments would keep one whose name was masked.
            _ if !same_names(&masked["args"], &sent["args"]) => return None,
            _ => &masked["args"],
        };
        let rules = refusal::masking_rules(decision);
        let json = self.host.protocol.rewrite(self, masked, &rules);
        json.map(Reply::from)
    }

    /// A `permissionDecision`, which Claude Code and Codex spell alike.
    pub(super) fn permission(&self, decision: &str, reason: &str) -> Value {
        json!({"hookSpecificOutput": {
            "hookEventName": self.name,
            "permissionDecision": decision,
            "permissionDecisionReason": reason
        }})
    }
}

pub(super) fn same_names(one: &Value, other: &Value) -> bool {
    let objects = one.as_object().zip(other.as_object());
    objects.is_some_and(|(one, other)| one.keys().eq(other.keys()))
}

/// A masked result as the reason for a refusal, for hosts that show the model that reason instead.
pub(super) fn as_reason(result: &Value, rules: &str) -> String {
    let text = result
        .as_str()
        .map_or_else(|| result.to_string(), Into::into);
    format!("The call ran. crux-jev masked part of its result ({rules}):\n{text}")
}
