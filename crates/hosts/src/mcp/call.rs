//! One call: judged on its way to the server, and its result on the way back.
//!
//! Reading a resource or a prompt is judged as a call to a tool with the method's name.

use std::collections::HashSet;

use canon_hash::{Map, Value, json};
use diagnostic::Error;
use verdict::{Behavior, Decision};

use super::message::{self, Fault};
use super::opaque::Opaque;
use super::{Judge, MANDATE_KEY, ServerName, Session};
use crate::refusal;

const TOOL_CALL: &str = "tools/call";
const PARAMS: [&str; 6] = [
    "uri",
    "name",
    "arguments",
    "_meta",
    "inputResponses",
    "requestState",
];
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// A call that was allowed.
#[derive(Clone)]
pub(super) struct Call {
    payload: Value,
    pipeline_id: String,
    traceparent: Option<String>,
    pub(super) refusal: RefusalForm,
}

/// How a client is told that a call is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RefusalForm {
    /// As a tool's failure, since the model may never see a JSON-RPC error.
    ToolResult,
    /// The same since 2026-07-28, when every result must say its type.
    TypedToolResult,
    /// As a JSON-RPC error, since a resource or a prompt has no other way to fail.
    Error,
}

impl RefusalForm {
    pub(super) fn of(method: &str, params: &Value) -> Self {
        match params["_meta"].get(VERSION_KEY) {
            _ if method != TOOL_CALL => Self::Error,
            Some(_) => Self::TypedToolResult,
            None => Self::ToolResult,
        }
    }

    pub(super) fn reply(self, id: Value, reason: &str) -> Value {
        if self == Self::Error {
            return message::response(id, "error", json!({"code": -32603, "message": reason}));
        }
        let mut result = json!({"content": [{"type": "text", "text": reason}], "isError": true});
        if self == Self::TypedToolResult {
            set(&mut result, "resultType", "complete".into());
        }
        message::response(id, "result", result)
    }
}

/// The Behavior's payload for a call's `params`.
pub(super) fn payload(method: &str, params: &Value) -> Result<Value, Fault> {
    let subject = if method == "resources/read" {
        "uri"
    } else {
        "name"
    };
    let members = (params.as_object())
        .filter(|_| params[subject].as_str().is_some())
        .ok_or_else(|| Fault::bad_params(format!("`params.{subject}` is not a string")))?;
    message::check_names(members, &PARAMS)?;
    let object = |name: &str| match &params[name] {
        Value::Null => Ok(Map::new()),
        Value::Object(members) => Ok(members.clone()),
        _ => Err(Fault::bad_params(format!("`{name}` is not an object"))),
    };
    object("_meta")?;
    let args = object("arguments")?;
    let mut names = HashSet::new();
    if !(args.keys()).all(|name| names.insert(message::caseless(name))) {
        return Err(Fault::bad_params("two arguments differ only in case"));
    }
    let mut payload = if method == TOOL_CALL {
        json!({"tool": &params["name"], "args": Value::Object(args)})
    } else {
        let mut args = members.clone();
        args.retain(|name, _| [subject, "arguments"].contains(&name.as_str()));
        json!({"tool": method, "args": Value::Object(args)})
    };
    if let Some(responses) = params.get("inputResponses") {
        set(&mut payload, "input_responses", responses.clone());
    }
    Ok(payload)
}

impl<J: Judge> Session<J> {
    /// The call and the `params` that may run, or the reason to give the model.
    pub(super) fn judge_call(
        &self,
        method: &str,
        params: &Value,
        mut payload: Value,
    ) -> Result<(Call, Value), String> {
        if let ServerName::Given(name) = &self.caller.server {
            set(&mut payload, "server", name.into());
        }
        let tool = payload.get("tool").cloned();
        let traceparent = params["_meta"].get("traceparent").and_then(Value::as_str);
        let decision = self.decide("this call", None, traceparent, payload)?;
        let payload = decision.payload().cloned().unwrap_or_default();
        if payload.get("tool") != tool.as_ref() {
            return Err(refusal::explain(
                "this call",
                &decision,
                &self.caller.approver,
            ));
        }
        let call = Call {
            pipeline_id: decision.pipeline_id().into(),
            traceparent: traceparent.map(Into::into),
            refusal: RefusalForm::of(method, params),
            payload,
        };
        let params = rewritten(method, params, &call.payload, decision.mandate());
        Ok((call, params))
    }

    /// What the client may see of a response's `result` or `error`, or the reason why nothing.
    pub(super) fn judge_result(
        &self,
        call: &Call,
        outcome: &str,
        body: &Value,
    ) -> Result<Value, String> {
        let is_error = outcome == "error";
        let mut response = match is_error {
            true => json!({"error": body}),
            false => body.clone(),
        };
        let opaque = Opaque::take(&mut response);
        let mut payload = call.payload.clone();
        set(&mut payload, "response", response);

        let what = "the result of this call, which did run";
        let decision = self.decide(
            what,
            Some(&call.pipeline_id),
            call.traceparent.as_deref(),
            payload,
        )?;
        let response = decision
            .payload()
            .and_then(|payload| payload.get("response"));
        let response = response.and_then(|response| opaque.restore(response.clone()));
        response
            .and_then(|response| match is_error {
                true => response.get("error").cloned(),
                false => Some(response),
            })
            .ok_or_else(|| refusal::explain(what, &decision, &self.caller.approver))
    }

    /// An allow, or the reason to give the model. A result is judged under its call's `pipeline_id`.
    fn decide(
        &self,
        what: &str,
        pipeline_id: Option<&str>,
        traceparent: Option<&str>,
        payload: Value,
    ) -> Result<Decision, String> {
        let decision = self
            .behavior(pipeline_id, payload)
            .and_then(|behavior| self.judge.judge(&behavior.with_traceparent(traceparent)))
            .map_err(|error| match pipeline_id {
                Some(_) => refusal::result_failure(&error),
                None => refusal::failure(&error.at(what)),
            })?;
        match decision.payload() {
            Some(_) => Ok(decision),
            None => Err(refusal::explain(what, &decision, &self.caller.approver)),
        }
    }

    fn behavior(&self, pipeline_id: Option<&str>, payload: Value) -> Result<Behavior, Error> {
        let called =
            (payload.get("tool").and_then(Value::as_str)).filter(|_| pipeline_id.is_none());
        let has_changed = called.map(|tool| self.has_changed(tool)).transpose()?;
        let mut behavior = json!({
            "type": "TOOL_CALL",
            "phase": pipeline_id.map_or("pre", |_| "post"),
            "agent_id": &self.caller.agent,
            "session_id": &self.caller.session,
            "pipeline_id": pipeline_id,
            "cwd": &self.caller.cwd,
            "payload": payload
        });
        if has_changed == Some(true) {
            set(&mut behavior, "definition_changed", true.into());
        }
        Ok(Behavior::from_value(behavior)?)
    }
}

/// `params` with the allowed payload in it, and no mandate but ours.
fn rewritten(method: &str, params: &Value, payload: &Value, mandate: Option<&str>) -> Value {
    let mut meta = params["_meta"].as_object().cloned().unwrap_or_default();
    let mut params = params.clone();
    let mut allowed = match method {
        TOOL_CALL => json!({"arguments": &payload["args"]}),
        _ => payload["args"].clone(),
    };
    set(
        &mut allowed,
        "inputResponses",
        payload["input_responses"].clone(),
    );
    for (name, value) in allowed.as_object().into_iter().flatten() {
        if let Some(member) = params.get_mut(name).filter(|member| !member.is_null()) {
            *member = value.clone();
        }
    }
    let ours = message::outline(MANDATE_KEY);
    meta.retain(|key, _| message::outline(key) != ours);
    meta.extend(mandate.map(|mandate| (MANDATE_KEY.into(), mandate.into())));
    set(&mut params, "_meta", Value::Object(meta));
    params
}

pub(super) fn set(object: &mut Value, name: &str, value: Value) {
    if let Some(members) = object.as_object_mut() {
        members.insert(name.into(), value);
    }
}
