//! One `tools/call`: judged on its way to the server, and its result on the way back.

use std::collections::HashSet;

use canon_hash::{Map, Value, json};
use diagnostic::Error;
use verdict::{Behavior, Decision};

use super::message::{self, Fault};
use super::opaque::Opaque;
use super::{Caller, Judge, MANDATE_KEY, Session};
use crate::refusal;

const PARAMS: [&str; 5] = [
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
    pub(super) dialect: Dialect,
}

/// Since 2026-07-28 there is no handshake, and every result must say its type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Handshake,
    Current,
}

impl Dialect {
    pub(super) fn of(params: &Value) -> Self {
        match params["_meta"].get(VERSION_KEY) {
            Some(_) => Self::Current,
            None => Self::Handshake,
        }
    }

    /// A result rather than a JSON-RPC error, which the model may never see.
    pub(super) fn refusal(self, id: Value, reason: &str) -> Value {
        let mut result = json!({"content": [{"type": "text", "text": reason}], "isError": true});
        if self == Self::Current {
            set(&mut result, "resultType", "complete".into());
        }
        message::response(id, "result", result)
    }
}

/// The Behavior's payload for a call's `params`.
pub(super) fn payload(params: &Value) -> Result<Value, Fault> {
    let members = params
        .as_object()
        .filter(|_| params["name"].as_str().is_some());
    let members = members.ok_or_else(|| Fault::bad_params("`params.name` is not a string"))?;
    message::check_names(members, &PARAMS)?;
    let object = |name: &str| match &params[name] {
        Value::Null => Ok(Map::new()),
        Value::Object(members) => Ok(members.clone()),
        _ => Err(Fault::bad_params(format!("`{name}` is not an object"))),
    };
    object("_meta")?;
    let args = object("arguments")?;
    let mut names = HashSet::new();
    if !args
        .keys()
        .all(|name| names.insert(message::caseless(name)))
    {
        return Err(Fault::bad_params("two arguments differ only in case"));
    }
    let mut payload = json!({"tool": &params["name"], "args": Value::Object(args)});
    if let Some(responses) = params.get("inputResponses") {
        set(&mut payload, "input_responses", responses.clone());
    }
    Ok(payload)
}

impl<J: Judge> Session<J> {
    /// The call and the `params` that may run, or the reason to give the model.
    pub(super) fn judge_call(
        &self,
        params: &Value,
        payload: Value,
    ) -> Result<(Call, Value), String> {
        let decision = self.decide("this call", "pre", None, payload)?;
        let payload = decision.payload().cloned().unwrap_or_default();
        if payload.get("tool") != params.get("name") {
            return Err(refusal::explain(
                "this call",
                &decision,
                &self.caller.approver,
            ));
        }
        let call = Call {
            pipeline_id: decision.pipeline_id().into(),
            dialect: Dialect::of(params),
            payload,
        };
        let params = rewritten(params, &call.payload, decision.mandate());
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
        let decision = self.decide(what, "post", Some(&call.pipeline_id), payload)?;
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

    /// An allow, or the reason to give the model.
    fn decide(
        &self,
        what: &str,
        phase: &str,
        pipeline_id: Option<&str>,
        payload: Value,
    ) -> Result<Decision, String> {
        let Caller {
            agent,
            session,
            cwd,
            approver,
        } = &self.caller;
        let behavior = Behavior::from_value(json!({
            "type": "TOOL_CALL",
            "phase": phase,
            "agent_id": agent,
            "session_id": session,
            "pipeline_id": pipeline_id,
            "cwd": cwd,
            "payload": payload
        }));
        let decision = behavior
            .map_err(Error::from)
            .and_then(|behavior| self.judge.judge(&behavior))
            .map_err(|error| refusal::failure(&error.at(what)))?;
        match decision.payload() {
            Some(_) => Ok(decision),
            None => Err(refusal::explain(what, &decision, approver)),
        }
    }
}

/// `params` with the allowed payload in it, and no mandate but ours.
fn rewritten(params: &Value, payload: &Value, mandate: Option<&str>) -> Value {
    let mut meta = params["_meta"].as_object().cloned().unwrap_or_default();
    let mut params = params.clone();
    for (theirs, ours) in [("arguments", "args"), ("inputResponses", "input_responses")] {
        if let Some(member) = params.get_mut(theirs).filter(|member| !member.is_null()) {
            *member = payload[ours].clone();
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
