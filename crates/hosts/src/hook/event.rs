//! From what a host writes on stdin to a Behavior.

use canon_hash::{Map, Value, json};
use engine::Error;
use engine::gate::Rewrite;
use verdict::Behavior;

use super::{Host, Moment};

/// Claude Code's modes in which `ask` reaches a person. In others it may be granted unseen.
const PROMPTING_MODES: [&str; 3] = ["default", "acceptEdits", "plan"];

/// One event of one host.
#[derive(Debug)]
pub struct Event {
    pub(super) host: Host,
    pub(super) moment: Moment,
    /// Whether a reply of `ask` is sure to reach a person.
    pub(super) prompts: bool,
    pub(super) behavior: Behavior,
}

impl Event {
    /// Reads an event. `agent` replaces the host's name as the agent id.
    ///
    /// # Errors
    /// It is not JSON, repeats a key, is of an unknown kind, or lacks what that kind must have.
    pub fn parse(host: Host, agent: Option<&str>, json: &[u8]) -> Result<Self, Error> {
        let mut event = canon_hash::parse_strict(json).map_err(|error| {
            Error::from(error)
                .at("the event on stdin")
                .with_fix(format!("run this only as a hook of {}", host.name()))
        })?;
        let name = event
            .get("hook_event_name")
            .and_then(Value::as_str)
            .unwrap_or_default();
        // Cursor also runs the hooks in Claude Code's settings.
        let host = match (host, Host::Cursor.moment(name)) {
            (Host::Claude, Some(_)) => Host::Cursor,
            _ => host,
        };
        let moment = host.moment(name).ok_or_else(|| unknown_event(host))?;
        let (kind, payload) = match moment {
            Moment::Prompt => (
                "PROMPT_SUBMIT",
                json!({"prompt": take(&mut event, "prompt")?}),
            ),
            _ => ("TOOL_CALL", tool_call(host, moment, &mut event)?),
        };
        let event = &event;
        let roots = &event["workspace_roots"];
        let behavior = Behavior::from_value(json!({
            "type": kind,
            "phase": (if moment == Moment::After { "post" } else { "pre" }),
            "agent_id": agent.unwrap_or(host.name()),
            "session_id": first([&event["conversation_id"], &event["session_id"]]),
            "pipeline_id": &event["tool_use_id"],
            "cwd": first([&event["cwd"], &roots[0]]),
            "payload": payload
        }))?;
        let mode = event["permission_mode"].as_str().unwrap_or_default();
        Ok(Self {
            prompts: (host, moment) == (Host::Claude, Moment::Before)
                && PROMPTING_MODES.contains(&mode)
                && event["cursor_version"].is_null(),
            host,
            moment,
            behavior,
        })
    }

    /// What the policy judges.
    pub fn behavior(&self) -> &Behavior {
        &self.behavior
    }

    /// Whether the host dependably takes a changed payload, and without dropping its own prompt.
    pub fn rewrite(&self) -> Rewrite {
        // In a shell command a mask is a pair of redirections: `<SSN> notes` empties `notes`.
        let is_command = has_command(&self.behavior.payload()["args"]);
        let possible = match (self.moment, self.host) {
            (Moment::Prompt, _) => false,
            (Moment::Before, Host::Claude) => self.prompts && !is_command,
            (Moment::Before, Host::Gemini) => !is_command,
            // Codex rewrites only along with `allow`. Cursor may not rewrite every tool.
            (Moment::Before, Host::Codex | Host::Cursor) => false,
            (Moment::After, Host::Cursor) => self.is_mcp(),
            (Moment::After, _) => true,
        };
        match possible {
            true => Rewrite::Possible,
            false => Rewrite::Impossible,
        }
    }

    pub(super) fn is_mcp(&self) -> bool {
        self.host.is_mcp(self.behavior.tool().unwrap_or_default())
    }
}

fn tool_call(host: Host, moment: Moment, event: &mut Value) -> Result<Value, Error> {
    let tool = take(event, "tool_name")?;
    let mut args = match take(event, "tool_input")? {
        Value::String(json) => canon_hash::parse_strict(json.as_bytes())
            .map_err(|error| Error::from(error).at("`tool_input`"))?,
        args => args,
    };
    let is_shell = tool.as_str().is_some_and(|tool| host.is_shell(tool));
    if is_shell && !has_command(&args) {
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
        payload.insert("response".into(), response(host, event)?);
    }
    Ok(Value::Object(payload))
}

fn has_command(args: &Value) -> bool {
    !args["command"].is_null()
}

fn response(host: Host, event: &mut Value) -> Result<Value, Error> {
    if host != Host::Cursor {
        return take(event, "tool_response");
    }
    let output = take(event, "tool_output")?;
    let parsed = output
        .as_str()
        .and_then(|json| canon_hash::parse_strict(json.as_bytes()).ok());
    Ok(parsed.unwrap_or(output))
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

fn unknown_event(host: Host) -> Error {
    let known = Moment::ALL.map(|moment| host.event(moment)).join(", ");
    let message = format!("`hook_event_name` is not one of {known}");
    Error::invalid("unknown_event", message)
        .with_fix("register the hook for those events only, as `crux-jev hook install` does")
}
