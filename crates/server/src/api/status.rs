//! What the server says of itself. Only the metrics need a token.

use axum::http::{StatusCode, header};
use canon_hash::{Value, json};
use diagnostic::Error;
use engine::Engine;
use engine::tokens::Scope;
use serde::Serialize;

use crate::auth::Caller;
use crate::crux::{self, SigningKeys};
use crate::problem::{Problem, servers_own};
use crate::reply::{Json, Reply};
use crate::state::State;

type ContentType = [(header::HeaderName, &'static str); 1];

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The release of TapPass's protocol that is spoken here. Its SDK refuses a lower number.
const TAPPASS_VERSION: &str = "0.6.0";

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Health {
    ok: bool,
    /// `healthy`, or `degraded` if there is no policy or its file was refused.
    status: &'static str,
    version: &'static str,
    policy: PolicyHealth,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
struct PolicyHealth {
    loaded: bool,
    stale: bool,
    error: Option<&'static str>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Readiness {
    ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    checks: Option<[Value; 1]>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Version {
    version: &'static str,
    product: &'static str,
    capabilities: Value,
}

pub(super) async fn alive(state: State) -> Reply<Health> {
    health(&state, VERSION)
}

pub(super) async fn tappass_health(state: State) -> Reply<Health> {
    health(&state, TAPPASS_VERSION)
}

/// A refused policy file leaves the server `ok`: a restart would lose the last good policy.
fn health(state: &State, version: &'static str) -> Reply<Health> {
    let current = state.policy_status.borrow();
    let (loaded, error) = (current.policy.path().is_some(), current.trouble);
    let stale = error.is_some();
    let status = if loaded && !stale {
        "healthy"
    } else {
        "degraded"
    };
    let policy = PolicyHealth {
        loaded,
        stale,
        error,
    };
    Ok(Json::of(&Health {
        ok: true,
        status,
        version,
        policy,
    })?)
}

pub(super) async fn ready(state: State) -> (StatusCode, Reply<Readiness>) {
    let problem = state.run(|engine| audit::checkpoint(engine)).await.err();
    let checks = problem.map(|it| [json!({"name": "ledger", "ok": false, "error": it.code})]);
    let (ok, status) = match checks {
        None => (true, StatusCode::OK),
        Some(_) => (false, StatusCode::SERVICE_UNAVAILABLE),
    };
    (
        status,
        Json::of(&Readiness { ok, checks }).map_err(Into::into),
    )
}

pub(super) async fn version() -> Reply<Version> {
    Ok(Json::of(&Version {
        version: VERSION,
        product: "crux-jev",
        capabilities: json!({"stream_receipts": {"enabled": true}, "context_surface": {"enabled": true}}),
    })?)
}

pub(super) async fn jwks(state: State) -> Reply<Value> {
    publish(&state, |engine| Ok(engine.jwks()?.to_value())).await
}

pub(super) async fn signing_keys(state: State) -> Reply<SigningKeys> {
    publish(&state, |engine| crux::signing_keys(engine)).await
}

async fn publish<T: Serialize + 'static>(
    state: &State,
    read: fn(&Engine) -> Result<T, Error>,
) -> Reply<T> {
    let keys = state.run(move |engine| Json::of(&read(engine).map_err(servers_own)?));
    keys.await.map_err(Problem::for_strangers)
}

pub(super) async fn metrics(
    state: State,
    caller: Caller,
) -> Result<(ContentType, String), Problem> {
    caller.require(Scope::MetricsRead)?;
    let kind = [(
        header::CONTENT_TYPE,
        "text/plain; version=0.0.4; charset=utf-8",
    )];
    let page = state.metrics.render(&state);
    Ok((kind, page.map_err(|_| Problem::internal())?))
}

pub(super) async fn openapi() -> (ContentType, &'static str) {
    ([(header::CONTENT_TYPE, "application/json")], super::OPENAPI)
}
