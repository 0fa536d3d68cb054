//! From what a host writes on stdin to a Behavior.

use canon_hash::{Map, Value, json};
use diagnostic::Error;
use gate::Rewrite;
use verdict::Behavior;

use super::{Host, Machine, Moment};
use crate::result::mend_surrogates;

/// One event of one host.
pub struct Event {
    pub(super) host: &'static Host,
    pub(super) name: &'static str,
    pub(super) moment: Moment,
    pub(super) behavior: Behavior,
    /// The members that are not judged, such as `permission_mode`.
    pub(super) context: Value,
}

impl Event {
    /// Reads an event. `agent` replaces the host's name as the agent id.
    ///
    /// # Errors
    /// It is not JSON, repeats a key, is of an unknown kind, or lacks what that kind must have.
    pub fn parse(host: &'static Host, agent: Option<&str>, json: &[u8]) -> Result<Self, Error> {
        let mut event = canon_hash::parse_strict(&mend_surrogates(json)).map_err(|error| {
            let error = Error::from(error).at("the event on stdin");
            match error.code() {
                "invalid_json" => {
                    error.with_fix(format!("run this only as a hook of {}", host.name))
                }
                _ => error,
            }
        })?;
        let (host, name, moment) = host.identify(&event).ok_or_else(|| unknown_event(host))?;
        let (kind, payload) = match moment {
            Moment::Prompt => (
                "PROMPT_SUBMIT",
                json!({"prompt": take(&mut event, "prompt")?}),
            ),
            _ => ("TOOL_CALL", tool_call(host, moment, &mut event)?),
        };
        let behavior = Behavior::from_value(json!({
            "type": kind,
            "phase": (if moment == Moment::After { "post" } else { "pre" }),
            "agent_id": agent.unwrap_or(host.name),
            "session_id": first([&event["conversation_id"], &event["session_id"]]),
            "pipeline_id": &event["tool_use_id"],
            "cwd": first([&event["cwd"], &event["workspace_roots"][0]]),
            "payload": payload
        }))?;
        Ok(Self {
            host,
            name,
            moment,
            behavior,
            context: event,
        })
    }

    /// What the policy judges.
    pub fn behavior(&self) -> &Behavior {
        &self.behavior
    }

    /// Whether the host can be relied on to use a changed payload.
    pub fn rewrite(&self, machine: &dyn Machine) -> Rewrite {
        match self.moment != Moment::Prompt && self.host.protocol.can_rewrite(self, machine) {
            true => Rewrite::Possible,
            false => Rewrite::Impossible,
        }
    }

    pub(super) fn tool(&self) -> &str {
        self.behavior.tool().unwrap_or_default()
    }

    pub(super) fn result(&self) -> &Value {
        &self.behavior.payload()["response"]
    }
}

fn tool_call(host: &Host, moment: Moment, event: &mut Value) -> Result<Value, Error> {
    let tool = take(event, "tool_name")?;
    let mut args = match take(event, "tool_input")? {
        Value::String(json) => canon_hash::parse_strict(json.as_bytes())
            .map_err(|error| Error::from(error).at("`tool_input`"))?,
        args => args,
    };
    let is_shell = tool == host.shell_tool || tool == "PowerShell";
    if is_shell && args["command"].is_null() {
        return Err(bad_event("the shell tool's `tool_input` has no `command`"));
    }
    let members = args
        .as_object_mut()
        .ok_or_else(|| bad_event("`tool_input` is not an object"))?;
    if is_shell {
        // It is a caption that never runs, and models reword it when they retry an approved call.
        members.remove("description");
    }
    let mut payload = Map::from([("tool", tool), ("args", args)]);
    if moment == Moment::After {
        let result = host.protocol.take_result(event);
        let result = result.ok_or_else(|| bad_event("the event has no result"))?;
        payload.insert("response".into(), result);
    }
    Ok(Value::Object(payload))
}

fn take(event: &mut Value, member: &str) -> Result<Value, Error> {
    let value = event.get_mut(member).map(std::mem::take);
    value.ok_or_else(|| bad_event(format!("the event has no `{member}`")))
}

fn first(candidates: [&Value; 2]) -> Option<&Value> {
    candidates
        .into_iter()
        .find(|value| !value.is_null() && value.as_str() != Some(""))
}

fn bad_event(message: impl ToString) -> Error {
    Error::invalid("bad_event", message).with_fix("check that the hook names the right host")
}

fn unknown_event(host: &Host) -> Error {
    let known: Vec<_> = host.events.iter().map(|(name, _)| *name).collect();
    let message = format!("`hook_event_name` is not one of {}", known.join(", "));
    Error::invalid("unknown_event", message)
        .with_fix("register the hook for those events only, as `crux-jev hook install` does")
}
