//! Our own Behavior in, our own Decision out.

use axum::http::HeaderMap;
use canon_hash::json;
use diagnostic::{Error, ErrorKind};
use engine::mandates::MandateQuery;
use serde::Deserialize;
use verdict::Handlers;

use super::Params;
use crate::auth::Caller;
use crate::body::Body;
use crate::govern::Request;
use crate::problem::Problem;
use crate::reply::Json;
use crate::state::State;

const MAX_KEY_BYTES: usize = 256;
const MAX_TOOLS: usize = 10_000;

#[derive(Deserialize)]
pub(super) struct Options {
    /// `false` from a caller that would run its original payload, so that a mask is a recorded block.
    rewrite: Option<bool>,
}

pub(super) async fn create(
    state: State,
    Caller(caller): Caller,
    Params(options): Params<Options>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json, Problem> {
    let request = Request {
        caller,
        body,
        handlers: (options.rewrite == Some(false)).then(Handlers::empty),
        idempotency_key: idempotency_key(&headers)?,
    };
    state.govern(request, Json::of).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tools {
    tools: Vec<String>,
    session_id: Option<String>,
}

/// Which of these tools the caller should be shown. Nothing is recorded: a call is judged anyway.
pub(super) async fn visible_tools(
    state: State,
    Caller(caller): Caller,
    body: Body,
) -> Result<Json, Problem> {
    let policy = state.policy();
    let filtered = state.run(move |_| {
        let Tools {
            mut tools,
            session_id,
        } = body.parse()?;
        if tools.len() > MAX_TOOLS {
            return Err(Error::invalid(
                "too_many_tools",
                "`tools` holds more than 10,000 names",
            ));
        }
        tools.retain(|tool| policy.shows_tool(&caller.name, session_id.as_deref(), tool));
        Json::of(&json!({"tools": tools}))
    });
    filtered.await
}

/// The online check of a mandate. The answer is a 200 either way.
pub(super) async fn check_mandate(state: State, _: Caller, body: Body) -> Result<Json, Problem> {
    let checked = state.run(move |engine| {
        let query: MandateQuery = body.parse()?;
        Json::of(&match query.verify(&engine.jwks()?, None, engine.now()) {
            Ok(mandate) => json!({"valid": true, "claims": mandate.claims_json()}),
            Err(error) if error.kind() == ErrorKind::Unverified => {
                json!({"valid": false, "reason": error.code()})
            }
            Err(error) => return Err(error),
        })
    });
    checked.await
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Error> {
    let Some(key) = headers.get("idempotency-key") else {
        return Ok(None);
    };
    match key.to_str() {
        Ok(key) if (1..=MAX_KEY_BYTES).contains(&key.len()) => Ok(Some(key.into())),
        _ => Err(Error::invalid(
            "bad_idempotency_key",
            "Idempotency-Key must be 1 to 256 ASCII characters",
        )),
    }
}
