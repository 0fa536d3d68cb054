//! From a Decision to what each host must be told.

use canon_hash::{Map, Value, json};
use engine::gate::Rewrite;
use verdict::{Decision, Obligation, Outcome, Tier};

use super::{Event, Host, Moment};
use crate::refusal::{self, Approver};

const WITHHELD: &str = "[withheld by crux-jev]";
/// Members of Claude Code's tool outputs that must keep one of a few fixed values.
const FIXED_MEMBERS: [&str; 5] = ["type", "mode", "status", "media_type", "service_tier"];

/// A hook's whole answer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    /// What to print on stdout.
    pub json: Option<Value>,
    /// If there is one, print it on stderr and exit 2, which is the refusal that every host obeys.
    pub refusal: Option<String>,
}

impl From<Value> for Reply {
    fn from(json: Value) -> Self {
        Self {
            json: Some(json),
            refusal: None,
        }
    }
}

impl Event {
    /// The host's form of `decision`. Whatever the host cannot do for certain becomes a refusal.
    pub fn reply(&self, decision: &Decision, approver: &Approver) -> Reply {
        let reply = match decision.payload() {
            Some(payload) if payload == self.behavior.payload() => Some(self.pass()),
            Some(payload) => self.replace(payload, decision),
            None => self.ask(decision, approver),
        };
        reply.unwrap_or_else(|| {
            let explain = |what| refusal::explain(what, decision, approver);
            match self.moment {
                Moment::Before => self.refuse_call(explain("this call")),
                Moment::After => self.withhold(explain("the result of this call, which did run")),
                Moment::Prompt => self.refuse_prompt(explain("this prompt")),
            }
        })
    }

    /// No opinion, which leaves the host's own permission prompt in place.
    fn pass(&self) -> Reply {
        match (self.host, self.moment) {
            (Host::Claude | Host::Codex, _) => Reply::default(),
            // With `failClosed`, Cursor may take silence for a failure.
            (Host::Cursor, Moment::Before) => json!({"permission": "allow"}).into(),
            (Host::Cursor, Moment::Prompt) => json!({"continue": true}).into(),
            (Host::Cursor, Moment::After) | (Host::Gemini, _) => json!({}).into(),
        }
    }

    fn ask(&self, decision: &Decision, approver: &Approver) -> Option<Reply> {
        // A yes at the host's prompt would run the call unmasked.
        let masks = |obligation: &Obligation| obligation.kind().changes_payload();
        let asks = self.prompts
            && decision.outcome() == Outcome::Escalate
            && decision.approval()?.tier != Tier::Signed
            && !decision.obligations().iter().any(masks)
            // A server's approvals are its operators' to give, not this user's.
            && matches!(approver, Approver::Terminal { .. });
        let reason = format!("crux-jev asks first: {}", refusal::cause(decision));
        asks.then(|| {
            self.specific([
                ("permissionDecision", "ask".into()),
                ("permissionDecisionReason", reason.into()),
            ])
            .into()
        })
    }

    fn replace(&self, payload: &Value, decision: &Decision) -> Option<Reply> {
        let sent = self.behavior.payload();
        if self.rewrite() == Rewrite::Impossible || payload["tool"] != sent["tool"] {
            return None;
        }
        let rules = refusal::masking_rules(decision);
        let json = match self.moment {
            Moment::After => self.replace_result(&payload["response"], &rules),
            _ => self.replace_input(&payload["args"], &rules),
        };
        json.map(Reply::from)
    }

    fn replace_input(&self, args: &Value, rules: &str) -> Option<Value> {
        // Gemini CLI merges, so a member whose name was masked would stay.
        let sent = self.behavior.payload()["args"].as_object()?;
        if !sent.keys().eq(args.as_object()?.keys()) {
            return None;
        }
        Some(match self.host {
            Host::Gemini => self.specific([("tool_input", args.clone())]),
            // `allow` would rewrite too, but would skip the user's own prompt.
            _ => self.specific([
                ("permissionDecision", "ask".into()),
                (
                    "permissionDecisionReason",
                    format!("crux-jev masked part of this call ({rules}).").into(),
                ),
                ("updatedInput", args.clone()),
            ]),
        })
    }

    fn replace_result(&self, response: &Value, rules: &str) -> Option<Value> {
        // These hosts have no rewrite, but show the model a refusal's reason in place of the result.
        let as_reason = |result: &Value| {
            let text = result
                .as_str()
                .map_or_else(|| result.to_string(), Into::into);
            format!("The call ran. crux-jev masked part of its result ({rules}):\n{text}")
        };
        match self.host {
            Host::Claude => {
                let fits = self.is_mcp() || same_shape(response, self.response());
                fits.then(|| self.claude_output(response.clone()))
            }
            Host::Codex => Some(json!({"decision": "block", "reason": as_reason(response)})),
            Host::Cursor => Some(json!({"updated_mcp_tool_output": response})),
            Host::Gemini => {
                let content = response.get("llmContent").unwrap_or(response);
                Some(json!({"decision": "deny", "reason": as_reason(content)}))
            }
        }
    }

    fn refuse_call(&self, reason: String) -> Reply {
        let json = match self.host {
            Host::Claude | Host::Codex => self.specific([
                ("permissionDecision", "deny".into()),
                ("permissionDecisionReason", reason.as_str().into()),
            ]),
            Host::Cursor => {
                json!({"permission": "deny", "user_message": &reason, "agent_message": &reason})
            }
            Host::Gemini => json!({"decision": "deny", "reason": &reason}),
        };
        refused(Some(json), reason)
    }

    fn refuse_prompt(&self, reason: String) -> Reply {
        let json = match self.host {
            Host::Claude | Host::Codex => json!({"decision": "block", "reason": &reason}),
            Host::Cursor => json!({"continue": false, "user_message": &reason}),
            Host::Gemini => json!({"decision": "deny", "reason": &reason}),
        };
        refused(Some(json), reason)
    }

    /// Exit 2 hides nothing in Claude Code or Cursor, so the result is replaced instead.
    fn withhold(&self, reason: String) -> Reply {
        let content = json!([{"type": "text", "text": &reason}]);
        match self.host {
            Host::Claude => {
                let mut json = self.claude_output(match self.is_mcp() {
                    true => content,
                    false => emptied("", self.response()),
                });
                if let Some(members) = json.as_object_mut() {
                    members.insert("decision".into(), "block".into());
                    members.insert("reason".into(), reason.into());
                }
                json.into()
            }
            Host::Codex => json!({"decision": "block", "reason": reason}).into(),
            Host::Cursor if self.is_mcp() => {
                json!({"updated_mcp_tool_output": {"content": content, "isError": true}}).into()
            }
            Host::Cursor => refused(
                None,
                format!("{reason} Cursor cannot hide it: do not use it."),
            ),
            Host::Gemini => json!({"decision": "deny", "reason": reason}).into(),
        }
    }

    fn claude_output(&self, output: Value) -> Value {
        let mcp_form = self
            .is_mcp()
            .then(|| ("updatedMCPToolOutput", output.clone()));
        self.specific([("updatedToolOutput", output)].into_iter().chain(mcp_form))
    }

    fn specific(&self, members: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
        let name = ("hookEventName", self.host.event(self.moment).into());
        let output: Map = [name].into_iter().chain(members).collect();
        json!({"hookSpecificOutput": Value::Object(output)})
    }

    fn response(&self) -> &Value {
        &self.behavior.payload()["response"]
    }
}

fn refused(json: Option<Value>, reason: String) -> Reply {
    Reply {
        json,
        refusal: Some(reason),
    }
}

/// Claude Code discards an output of another shape, and shows the model the original.
fn same_shape(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => {
            one.keys().eq(other.keys())
                && std::iter::zip(one.values(), other.values()).all(|(a, b)| same_shape(a, b))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && std::iter::zip(one, other).all(|(a, b)| same_shape(a, b))
        }
        _ => std::mem::discriminant(one) == std::mem::discriminant(other),
    }
}

/// The value of the member `name` in the same shape, with nothing left to read.
fn emptied(name: &str, value: &Value) -> Value {
    match value {
        Value::String(text) if !text.is_empty() && !FIXED_MEMBERS.contains(&name) => {
            WITHHELD.into()
        }
        Value::Number(_) => 0.into(),
        Value::Array(_) => json!([]),
        Value::Object(members) => Value::Object(
            members
                .iter()
                .map(|(name, value)| (name, emptied(name, value)))
                .collect(),
        ),
        other => other.clone(),
    }
}
