//! For TapPass's clients. They apply no obligation, run the tool on any outcome that they do not
//! know, and can be set to run it after a 5xx or a long wait.

use axum::Extension;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use canon_hash::{Map, Value, json};
use diagnostic::Error;
use serde::Serialize;
use verdict::{Behavior, Decision, Handlers, Outcome};

use crate::auth::Caller;
use crate::body::Body;
use crate::govern;
use crate::problem::Problem;
use crate::reply::{Json, Reply};
use crate::state::State;

const CANNOT_CHANGE: &str = "the policy would change this payload, but clients of /v1/govern use \
    the original: leave out what the rule finds, or call /v1/decisions and use its `payload`";

/// A Decision in TapPass's words. If the server failed, it is a block whose `receipt_id` is null.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct TapPassDecision {
    outcome: TapPassOutcome,
    reason: String,
    #[serde(flatten)]
    rest: Map,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum TapPassOutcome {
    Allow,
    Block,
    NeedsApproval,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Acknowledged {
    stored: bool,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Revoked {
    revoked: Vec<String>,
}

pub(super) async fn govern(
    state: State,
    Caller(caller): Caller,
    headers: axum::http::HeaderMap,
    body: Body<Behavior>,
) -> Reply<TapPassDecision> {
    let encode = match is_from_claude_code(body.as_ref()) {
        true => for_claude_code,
        false => |decision: &Decision| Json::of(&respell(decision)?),
    };
    let request = govern::Request {
        caller,
        body,
        // With no handler, a call that would need its payload changed is a recorded block.
        handlers: Some(Handlers::empty()),
        idempotency_key: None,
        traceparent: govern::traceparent(&headers),
    };
    state.govern(request, encode).await
}

/// Only the order of its members tells the Claude Code hook from the rest of TapPass's SDK, which
/// writes `type` first, and from clients that sort them.
fn is_from_claude_code(body: &[u8]) -> bool {
    let in_order = |members: &Map| {
        members
            .keys()
            .take(3)
            .eq(["agent_id", "session_id", "org_id"])
    };
    body.starts_with(br#"{"agent_id""#)
        && canon_hash::parse(body).is_ok_and(|it| it.as_object().is_some_and(in_order))
}

/// The hook crashes on `needs_approval`, and Claude Code then runs the tool. So it gets a block,
/// whose reason is all that the model will see.
fn for_claude_code(decision: &Decision) -> Result<Json<TapPassDecision>, Error> {
    let mut reply = respell(decision)?;
    if decision.outcome() == Outcome::Escalate {
        let id = decision.approval().map_or("it", |it| &it.request_id);
        reply.reason = format!("ask an operator to approve {id}, then repeat the call exactly");
        reply.outcome = TapPassOutcome::Block;
    }
    Json::of(&reply)
}

fn respell(decision: &Decision) -> Result<TapPassDecision, Error> {
    let mut rest: Map = canon_hash::from_value(canon_hash::to_value(decision)?)?;
    rest.retain(|name, _| name != "outcome" && name != "reason");
    let details = decision.details();
    if let Some(Value::Object(more)) = rest.get_mut("details") {
        if decision.outcome() == Outcome::Block {
            more.insert("blocking_step".into(), details.rule_id.clone().into());
        }
        // The evidence says only that there was no handler, and it must stay as it was signed.
        if decision.reason() == "obligation_failed" || !details.failed_open.is_empty() {
            more.insert("fix".into(), CANNOT_CHANGE.into());
        }
    }
    let outcome = match decision.outcome() {
        Outcome::Allow => TapPassOutcome::Allow,
        Outcome::Escalate => TapPassOutcome::NeedsApproval,
        Outcome::Block => TapPassOutcome::Block,
    };
    let reason = decision.reason().into();
    Ok(TapPassDecision {
        outcome,
        reason,
        rest,
    })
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
    let json = [(CONTENT_TYPE, "application/json")];
    (Extension(cause), json, block.to_string()).into_response()
}

/// Reports hold unredacted arguments and results, so they are dropped unread.
pub(super) async fn events(state: State, _: Caller, _: Body<Vec<Map>>) -> Reply<Acknowledged, 202> {
    state.metrics.events.inc();
    Ok(Json::of(&Acknowledged { stored: false })?)
}

/// A mandate is never revoked. It expires.
pub(super) async fn revoked(_: Caller) -> Reply<Revoked> {
    Ok(Json::of(&Revoked { revoked: vec![] })?)
}
