//! For TapPass's clients. They apply no obligation, run the tool on any outcome that they do not
//! know, and can be set to run it after a 5xx or a long wait.

use axum::Extension;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use canon_hash::{Value, json};
use diagnostic::Error;
use verdict::{Decision, Handlers, Outcome};

use crate::auth::Caller;
use crate::body::Body;
use crate::govern;
use crate::problem::Problem;
use crate::reply::Json;
use crate::state::State;

const CANNOT_CHANGE: &str = "the policy would change this payload, but clients of /v1/govern use \
    the original: leave out what the rule finds, or call /v1/decisions and use its `payload`";

pub(super) async fn govern(
    state: State,
    Caller(caller): Caller,
    body: Body,
) -> Result<Json, Problem> {
    // Only the order of members tells the Claude Code hook from the rest of TapPass's SDK, which
    // always writes `type` first.
    let encode = match body.as_ref().starts_with(br#"{"agent_id""#) {
        true => for_claude_code,
        false => |decision: &Decision| Json::of(&respell(decision)?),
    };
    let request = govern::Request {
        caller,
        body,
        // With no handler, a call that would need its payload changed is a recorded block.
        handlers: Some(Handlers::empty()),
        idempotency_key: None,
    };
    state.govern(request, encode).await
}

/// The hook crashes on `needs_approval`, and Claude Code then runs the tool. So it gets a block,
/// whose reason is all that the model will see.
fn for_claude_code(decision: &Decision) -> Result<Json, Error> {
    let mut reply = respell(decision)?;
    if decision.outcome() == Outcome::Escalate {
        let id = decision.approval().map_or("it", |it| &it.request_id);
        let reason = format!("ask an operator to approve {id}, then repeat the call exactly");
        set(Some(&mut reply), "outcome", "block".into());
        set(Some(&mut reply), "reason", reason.into());
    }
    Json::of(&reply)
}

fn respell(decision: &Decision) -> Result<Value, Error> {
    let mut reply = canon_hash::to_value(decision)?;
    let details = decision.details();
    match decision.outcome() {
        Outcome::Allow => {}
        Outcome::Escalate => set(Some(&mut reply), "outcome", "needs_approval".into()),
        Outcome::Block => {
            let rule = details.rule_id.clone().into();
            set(reply.get_mut("details"), "blocking_step", rule);
        }
    }
    // The evidence says only that there was no handler, and it must stay as it was signed.
    if decision.reason() == "obligation_failed" || !details.failed_open.is_empty() {
        set(reply.get_mut("details"), "fix", CANNOT_CHANGE.into());
    }
    Ok(reply)
}

fn set(object: Option<&mut Value>, name: &str, value: Value) {
    if let Some(members) = object.and_then(Value::as_object_mut) {
        members.insert(name.into(), value);
    }
}

/// Turns every failure of the server's own, from the token's lookup on, into a block.
pub(super) async fn fail_closed(state: State, request: Request, next: Next) -> Response {
    let cause = match tokio::time::timeout(state.limits.govern_time, next.run(request)).await {
        Ok(response) if !response.status().is_server_error() => return response,
        Ok(mut failed) => failed
            .extensions_mut()
            .remove()
            .unwrap_or_else(Problem::internal),
        Err(_) => Error::unavailable("timed_out", "there was no Decision in time").into(),
    };
    state.metrics.failed_closed.inc();
    let block = json!({
        "outcome": "block",
        "reason": &cause.code,
        "details": {"blocking_step": "server", "error": &cause.detail},
        "obligations": [],
        "mandate": null,
        "approval": null,
        "receipt_id": null,
    });
    (Extension(cause), Json::from(&block)).into_response()
}

/// Reports hold unredacted arguments and results, so they are dropped unread.
pub(super) async fn events(state: State, _: Caller, _: Body) -> (StatusCode, Json) {
    state.metrics.events.inc();
    (StatusCode::ACCEPTED, Json::from(&json!({"stored": false})))
}

/// A mandate is never revoked. It expires.
pub(super) async fn revoked(_: Caller) -> Json {
    Json::from(&json!({"revoked": []}))
}
