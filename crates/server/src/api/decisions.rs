//! Our own Behavior in, our own Decision out.

use std::time::Instant;

use axum::http::HeaderMap;
use canon_hash::Map;
use diagnostic::{Error, ErrorKind};
use engine::mandates::MandateQuery;
use engine::tools::{self, Reporter};
use gate::{ToolQuery, VisibleTools};
use serde::{Deserialize, Serialize};
use verdict::{Behavior, Decision, Handlers};

use super::Params;
use crate::auth::Caller;
use crate::body::Body;
use crate::govern::{Request, traceparent};
use crate::reply::{Json, Reply};
use crate::state::State;

const MAX_KEY_BYTES: usize = 256;

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Options {
    /// `false` from a caller that would run its original payload, so that a mask is a recorded block.
    rewrite: Option<bool>,
}

pub(super) async fn create(
    state: State,
    Caller(caller): Caller,
    Params(options): Params<Options>,
    headers: HeaderMap,
    body: Body<Behavior>,
) -> Reply<Decision> {
    let request = Request {
        caller,
        body,
        handlers: (options.rewrite == Some(false)).then(Handlers::empty),
        idempotency_key: idempotency_key(&headers)?,
        traceparent: traceparent(&headers),
    };
    state.govern(request, Json::of).await
}

/// No Decision is recorded, since a call is judged anyway.
pub(super) async fn visible_tools(
    state: State,
    Caller(caller): Caller,
    body: Body<ToolQuery>,
) -> Reply<VisibleTools> {
    let (policy, shared) = (state.policy(), state.clone());
    let filtered = state.run(move |engine| {
        let query = body.parse()?;
        // Each definition may leave a record, which takes about a KiB.
        let cost = query.definitions.len() << 10;
        if cost > 0
            && let Err(refusal) = shared.quota.charge(&caller.name, cost, Instant::now())
        {
            return Ok(Err(refusal));
        }
        let visible = tools::visible(engine, &policy, &caller.name, Reporter::Agent, &query)?;
        Json::of(&visible).map(Ok)
    });
    filtered.await?
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct MandateCheck {
    valid: bool,
    /// The signed claims, if it is valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    claims: Option<Map>,
    /// Why it is not, as an error code.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
}

pub(super) async fn check_mandate(
    state: State,
    _: Caller,
    body: Body<MandateQuery>,
) -> Reply<MandateCheck> {
    let checked = state.run(move |engine| {
        let (claims, reason) = match body.parse()?.verify(&engine.jwks()?, None, engine.now()) {
            Ok(mandate) => (mandate.claims_json().as_object().cloned(), None),
            Err(error) if error.kind() == ErrorKind::Unverified => (None, Some(error.code())),
            Err(error) => return Err(error),
        };
        let valid = reason.is_none();
        Json::of(&MandateCheck {
            valid,
            claims,
            reason,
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
