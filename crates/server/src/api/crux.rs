//! The routes of a Crux daemon that its Jev cookbook uses, with its scopes and its codes.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use canon_hash::Value;
use diagnostic::Error;
use engine::tokens::Scope::{self, FactsWrite, QueryRead, ReceiptsRead, SessionsWrite};
use home::TENANT;
use serde::{Deserialize, Serialize};

use super::Params;
use crate::auth::Caller;
use crate::body::Body;
use crate::crux::{
    CallerView, ContextBundle, ContextRequest, FactDraft, FactQuery, FactSearch, Minted,
    ObservationPage, ObservationQuery, Order, ReceiptDraft, StoredFact, Verification,
};
use crate::problem::Problem;
use crate::reply::{Json, Reply};
use crate::state::State;

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Facts {
    facts: Vec<StoredFact>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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

pub(super) async fn put_fact(
    state: State,
    caller: Caller,
    body: Body<FactDraft>,
) -> Reply<StoredFact, 201> {
    let put = move |view: CallerView<'_>| Ok(view.put_facts(&[body.parse()?])?.remove(0));
    quick(&state, caller, FactsWrite, put).await
}

pub(super) async fn put_facts(
    state: State,
    caller: Caller,
    body: Body<Vec<FactDraft>>,
) -> Reply<Facts, 201> {
    let put = move |view: CallerView<'_>| {
        Ok(Facts {
            facts: view.put_facts(&body.parse()?)?,
        })
    };
    quick(&state, caller, FactsWrite, put).await
}

pub(super) async fn fact(
    state: State,
    caller: Caller,
    Path(id): Path<String>,
) -> Reply<StoredFact> {
    quick(&state, caller, QueryRead, move |view| view.fact(&id)).await
}

pub(super) async fn facts(
    state: State,
    caller: Caller,
    Path(entity): Path<String>,
) -> Reply<Facts> {
    listing(&state, caller, move |view| {
        Ok(Facts {
            facts: view.facts(&entity)?,
        })
    })
    .await
}

pub(super) async fn search_facts(
    state: State,
    caller: Caller,
    Params(wanted): Params<FactQuery>,
) -> Reply<FactSearch> {
    listing(&state, caller, move |view| view.search_facts(&wanted)).await
}

pub(super) async fn context(
    state: State,
    caller: Caller,
    Params(wanted): Params<ContextRequest>,
) -> Reply<ContextBundle> {
    listing(&state, caller, move |view| view.context(&wanted)).await
}

pub(super) async fn posted_context(
    state: State,
    caller: Caller,
    body: Body<ContextRequest>,
) -> Reply<ContextBundle> {
    listing(&state, caller, move |view| view.context(&body.parse()?)).await
}

pub(super) async fn mint(
    state: State,
    caller: Caller,
    body: Body<ReceiptDraft>,
) -> Reply<Minted, 201> {
    caller.require(FactsWrite)?;
    let mint = move |view: CallerView<'_>| view.mint(ReceiptDraft::from_value(body.json()?)?);
    quick(&state, caller, SessionsWrite, mint).await
}

pub(super) async fn newest(
    state: State,
    caller: Caller,
    Params(wanted): Params<ObservationQuery>,
) -> Reply<ObservationPage> {
    let limit = wanted.limit.unwrap_or(100).min(1000);
    listing(&state, caller, move |view| {
        view.observations(&wanted, Order::NewestFirst, limit)
    })
    .await
}

pub(super) async fn oldest(
    state: State,
    caller: Caller,
    Path(log): Path<String>,
    Params(mut wanted): Params<ObservationQuery>,
) -> Reply<ObservationPage> {
    wanted.session_id = Some(log);
    let limit = wanted.limit.unwrap_or(500).min(5000);
    listing(&state, caller, move |view| {
        view.observations(&wanted, Order::OldestFirst, limit)
    })
    .await
}

/// Crux signs a record of any other kind here. This log takes none from callers.
pub(super) async fn observe(caller: Caller) -> Reply<Value> {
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
) -> Reply<Value> {
    quick(&state, caller, ReceiptsRead, move |view| {
        tenant.check().and_then(|()| view.record(&id))
    })
    .await
}

pub(super) async fn verification(
    state: State,
    caller: Caller,
    Path(id): Path<String>,
    Params(tenant): Params<Tenant>,
) -> Reply<Verification> {
    quick(&state, caller, ReceiptsRead, move |view| {
        tenant.check().and_then(|()| view.verification(&id))
    })
    .await
}

impl Tenant {
    fn check(&self) -> Result<(), Error> {
        match self.tenant_id.as_deref() {
            None | Some(TENANT) => Ok(()),
            Some(_) => Err(Error::not_found(
                "tenant_not_found",
                "the only tenant is `local`",
            )),
        }
    }
}

async fn quick<T: Serialize + 'static, const STATUS: u16>(
    state: &State,
    caller: Caller,
    scope: Scope,
    work: impl FnOnce(CallerView<'_>) -> Result<T, Error> + Send + 'static,
) -> Reply<T, STATUS> {
    caller.require(scope)?;
    state
        .run(move |engine| Json::of(&work(CallerView::new(engine, &caller.0))?))
        .await
}

/// For reads whose cost grows with the ledger.
async fn listing<T: Serialize + 'static>(
    state: &State,
    caller: Caller,
    work: impl FnOnce(CallerView<'_>) -> Result<T, Error> + Send + 'static,
) -> Reply<T> {
    caller.require(QueryRead)?;
    state
        .run_slow(move |engine| Json::of(&work(CallerView::new(engine, &caller.0))?))
        .await
}
