//! The routes of a Crux daemon that its Jev cookbook uses, with its scopes and its codes.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use canon_hash::{Value, json};
use engine::crux::{ContextRequest, FactQuery, ObservationQuery, Order, ReceiptDraft, Visit};
use engine::tokens::Scope::{self, FactsWrite, QueryRead, ReceiptsRead, SessionsWrite};
use engine::{Error, TENANT};
use serde::Deserialize;

use super::Params;
use crate::auth::Caller;
use crate::body::Body;
use crate::problem::Problem;
use crate::reply::Json;
use crate::state::State;

type Reply = Result<Json, Problem>;
type Created = Result<(StatusCode, Json), Problem>;

#[derive(Deserialize)]
pub(super) struct Tenant {
    tenant_id: Option<String>,
}

/// Crux's codes are ours in upper case.
pub(super) async fn respell(mut response: Response) -> Response {
    match response.extensions_mut().remove::<Problem>() {
        Some(mut problem) => {
            problem.code.make_ascii_uppercase();
            problem.into_response()
        }
        None => response,
    }
}

pub(super) async fn put_fact(state: State, caller: Caller, body: Body) -> Created {
    let put = move |visit: Visit<'_>| Ok(visit.put_facts(&[body.parse()?])?.pop().into());
    quick(&state, caller, FactsWrite, put).await.map(created)
}

pub(super) async fn put_facts(state: State, caller: Caller, body: Body) -> Created {
    let put =
        move |visit: Visit<'_>| Ok(json!({"facts": visit.put_facts(&body.parse::<Vec<_>>()?)?}));
    quick(&state, caller, FactsWrite, put).await.map(created)
}

pub(super) async fn fact(state: State, caller: Caller, Path(id): Path<String>) -> Reply {
    quick(&state, caller, QueryRead, move |visit| visit.fact(&id)).await
}

pub(super) async fn facts(state: State, caller: Caller, Path(entity): Path<String>) -> Reply {
    listing(&state, caller, move |visit| {
        Ok(json!({"facts": visit.facts(&entity)?}))
    })
    .await
}

pub(super) async fn search_facts(
    state: State,
    caller: Caller,
    Params(wanted): Params<FactQuery>,
) -> Reply {
    listing(&state, caller, move |visit| visit.search_facts(&wanted)).await
}

pub(super) async fn context(
    state: State,
    caller: Caller,
    Params(wanted): Params<ContextRequest>,
) -> Reply {
    listing(&state, caller, move |visit| visit.context(&wanted)).await
}

pub(super) async fn posted_context(state: State, caller: Caller, body: Body) -> Reply {
    listing(&state, caller, move |visit| visit.context(&body.parse()?)).await
}

pub(super) async fn mint(state: State, caller: Caller, body: Body) -> Created {
    caller.require(FactsWrite)?;
    let mint = move |visit: Visit<'_>| visit.mint(ReceiptDraft::from_value(body.json()?)?);
    quick(&state, caller, SessionsWrite, mint)
        .await
        .map(created)
}

pub(super) async fn newest(
    state: State,
    caller: Caller,
    Params(wanted): Params<ObservationQuery>,
) -> Reply {
    let limit = wanted.limit.unwrap_or(100).min(1000);
    listing(&state, caller, move |visit| {
        visit.observations(&wanted, Order::NewestFirst, limit)
    })
    .await
}

pub(super) async fn oldest(
    state: State,
    caller: Caller,
    Path(log): Path<String>,
    Params(mut wanted): Params<ObservationQuery>,
) -> Reply {
    wanted.session_id = Some(log);
    let limit = wanted.limit.unwrap_or(500).min(5000);
    listing(&state, caller, move |visit| {
        visit.observations(&wanted, Order::OldestFirst, limit)
    })
    .await
}

/// Crux signs a record of any other kind here. This log takes none from callers.
pub(super) async fn observe(caller: Caller) -> Reply {
    caller.require(SessionsWrite)?;
    let detail = "every kind of observation is reserved; mint receipts at /v1/mediation/receipts";
    Err(Problem::new(
        StatusCode::UNPROCESSABLE_ENTITY,
        "reserved_observation_kind",
        detail,
    ))
}

pub(super) async fn receipt(
    state: State,
    caller: Caller,
    Path(id): Path<String>,
    Params(tenant): Params<Tenant>,
) -> Reply {
    quick(&state, caller, ReceiptsRead, move |visit| {
        tenant.check().and_then(|()| visit.record(&id))
    })
    .await
}

pub(super) async fn verification(
    state: State,
    caller: Caller,
    Path(id): Path<String>,
    Params(tenant): Params<Tenant>,
) -> Reply {
    quick(&state, caller, ReceiptsRead, move |visit| {
        tenant.check().and_then(|()| visit.verification(&id))
    })
    .await
}

impl Tenant {
    fn check(&self) -> Result<(), Error> {
        match self.tenant_id.as_deref() {
            None | Some(TENANT) => Ok(()),
            Some(_) => Err(Error::invalid(
                "tenant_not_found",
                "the only tenant is `local`",
            )),
        }
    }
}

async fn quick(
    state: &State,
    caller: Caller,
    scope: Scope,
    work: impl FnOnce(Visit<'_>) -> Result<Value, Error> + Send + 'static,
) -> Reply {
    caller.require(scope)?;
    state
        .run(move |engine| Json::of(&work(engine.visit(&caller.0))?))
        .await
}

/// For reads whose cost grows with the ledger.
async fn listing(
    state: &State,
    caller: Caller,
    work: impl FnOnce(Visit<'_>) -> Result<Value, Error> + Send + 'static,
) -> Reply {
    caller.require(QueryRead)?;
    state
        .run_slow(move |engine| Json::of(&work(engine.visit(&caller.0))?))
        .await
}

fn created(reply: Json) -> (StatusCode, Json) {
    (StatusCode::CREATED, reply)
}
