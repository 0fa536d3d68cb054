//! What the server says of itself. Only the metrics need a token.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use canon_hash::{Value, json};
use diagnostic::Error;
use engine::Engine;
use engine::tokens::Scope;

use crate::auth::Caller;
use crate::problem::{Problem, servers_own};
use crate::reply::Json;
use crate::state::State;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The release of TapPass's protocol that is spoken here. Its SDK refuses a lower number.
const TAPPASS_VERSION: &str = "0.6.0";

pub(super) async fn alive(state: State) -> Json {
    Json::from(&health(&state, VERSION))
}

pub(super) async fn tappass_health(state: State) -> Json {
    Json::from(&health(&state, TAPPASS_VERSION))
}

/// A refused policy file leaves the server `ok`: a restart would lose the last good policy.
fn health(state: &State, version: &str) -> Value {
    let status = state.policy_status.borrow();
    let loaded = status.policy.path().is_some();
    json!({
        "ok": true,
        "status": if loaded && status.trouble.is_none() { "healthy" } else { "degraded" },
        "version": version,
        "policy": {"loaded": loaded, "stale": status.trouble.is_some(), "error": status.trouble},
    })
}

pub(super) async fn ready(state: State) -> (StatusCode, Json) {
    match state.run(|engine| audit::checkpoint(engine)).await {
        Ok(_) => (StatusCode::OK, Json::from(&json!({"ok": true}))),
        Err(problem) => {
            let checks = json!([{"name": "ledger", "ok": false, "error": problem.code}]);
            (
                StatusCode::SERVICE_UNAVAILABLE,
                Json::from(&json!({"ok": false, "checks": checks})),
            )
        }
    }
}

pub(super) async fn version() -> Json {
    Json::from(&json!({
        "version": VERSION,
        "product": "crux-jev",
        "capabilities": {"stream_receipts": {"enabled": true}, "context_surface": {"enabled": true}},
    }))
}

pub(super) async fn jwks(state: State) -> Result<Json, Problem> {
    publish(&state, |engine| Ok(engine.jwks()?.to_value())).await
}

pub(super) async fn signing_keys(state: State) -> Result<Json, Problem> {
    publish(&state, |engine| crate::crux::signing_keys(engine)).await
}

async fn publish(
    state: &State,
    read: fn(&Engine) -> Result<Value, Error>,
) -> Result<Json, Problem> {
    let keys = state.run(move |engine| Json::of(&read(engine).map_err(servers_own)?));
    keys.await.map_err(Problem::for_strangers)
}

pub(super) async fn metrics(state: State, caller: Caller) -> Result<impl IntoResponse, Problem> {
    caller.require(Scope::MetricsRead)?;
    let kind = [(
        header::CONTENT_TYPE,
        "text/plain; version=0.0.4; charset=utf-8",
    )];
    let page = state.metrics.render(&state);
    Ok((kind, page.map_err(|_| Problem::internal())?))
}

pub(super) async fn openapi() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], super::OPENAPI)
}
