//! The requests that wait for a person, and rulings on them.
//!
//! No repeated click may rule on a second request. A ruling therefore leads to a page with no
//! button, or with `assets/approvals.js` stays on a list where nothing moves. `assets/approvals.css`
//! also keeps each button inert for its first second.

mod card;
pub(super) mod list;

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::Redirect;
use canon_hash::Value;
use engine::Engine;
use engine::approvals::NewRuling;
use engine::passkeys::Purpose;
use gate::{RequestState, Ruling};
use serde::Deserialize;
use verdict::Tier;

use self::card::{Card, SHOWN_BYTES};
use super::session::{Bare, Operator, Posted};
use super::{Dashboard, Page, markup, passkeys, render};
use crate::problem::Problem;
use crate::reply::Json;

pub(super) const PATH: &str = "/approvals";

#[derive(Template)]
#[template(path = "approval.html")]
struct RequestPage {
    operator: Operator,
    has_passkey: bool,
    card: Card,
    details: Value,
    /// Whether a ruling led here.
    is_receipt: bool,
}

#[derive(Deserialize)]
pub(super) struct Arrival {
    ruled: Option<String>,
}

pub(super) async fn show(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Path(id): Path<String>,
    Query(arrival): Query<Arrival>,
) -> Page {
    let work = move |engine: &Engine| {
        let request = engine::approvals::find(engine, &id)?;
        render(&RequestPage {
            has_passkey: !engine::passkeys::list(engine, Some(&operator.name))?.is_empty(),
            details: canon_hash::to_value(&request.details)?,
            card: Card::new(engine, &operator, request, SHOWN_BYTES)?,
            operator,
            is_receipt: arrival.ruled.is_some(),
        })
    };
    state.run(work).await
}

#[derive(Deserialize)]
pub(super) struct RulingForm {
    /// The button that was pressed. A script that sends a passkey's answer presses none.
    ruling: Option<Ruling>,
    reason: Option<String>,
    signed: Option<String>,
}

pub(super) async fn rule(
    State(Dashboard { state, site }): State<Dashboard>,
    Path(id): Path<String>,
    Posted(operator, form): Posted<RulingForm>,
) -> Result<Redirect, Problem> {
    let work = move |engine: &Engine| {
        let ruling = form.ruling.unwrap_or(Ruling::Approve);
        let mut new = NewRuling::new(ruling, &operator.person, form.reason.as_deref());
        if ruling == Ruling::Approve && (form.signed.is_some() || form.ruling.is_none()) {
            let request = engine::approvals::find(engine, &id)?;
            let signed = passkeys::answer(&form.signed.unwrap_or_default())?;
            let (party, name) = (&site.party, &operator.name);
            new.assertion = Some(engine::passkeys::verify_assertion(
                engine, party, name, &request, &signed,
            )?);
        }
        let id = engine::approvals::record(engine, &id, new)?
            .0
            .approval
            .request_id;
        Ok(Redirect::to(&format!("{PATH}/{id}?ruled")))
    };
    state.run(work).await
}

pub(super) async fn challenge(
    State(Dashboard { state, site }): State<Dashboard>,
    Path(id): Path<String>,
    Posted(operator, _): Posted<Bare>,
) -> Result<Json, Problem> {
    let work = move |engine: &Engine| {
        let request = engine::approvals::find(engine, &id)?;
        if request.state != RequestState::Pending {
            return Err(request.too_late());
        }
        operator.person.authority_to_grant(&request)?;
        let challenge =
            engine::passkeys::challenge(engine, &operator.name, Purpose::Approve(&request))?;
        passkeys::ask(challenge, &site, &operator)
    };
    state.run(work).await
}

#[derive(Template)]
#[template(path = "deny_all.html")]
struct DenyAllPage {
    operator: Operator,
    agents: Vec<(String, u64)>,
    denied: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct Denied {
    denied: Option<u64>,
}

pub(super) async fn deny_all_form(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Query(Denied { denied }): Query<Denied>,
) -> Page {
    let work = move |engine: &Engine| {
        let agents = engine::approvals::open_by_agent(engine)?;
        render(&DenyAllPage {
            operator,
            agents,
            denied,
        })
    };
    state.run(work).await
}

#[derive(Deserialize)]
pub(super) struct DenyAllForm {
    agent: String,
    reason: Option<String>,
}

pub(super) async fn deny_all(
    State(Dashboard { state, .. }): State<Dashboard>,
    Posted(operator, DenyAllForm { agent, reason }): Posted<DenyAllForm>,
) -> Result<Redirect, Problem> {
    let work = move |engine: &Engine| {
        let done =
            engine::approvals::deny_all(engine, Some(&agent), &operator.person, reason.as_deref())?;
        Ok(Redirect::to(&format!(
            "{PATH}/deny-all?denied={}",
            done.denied
        )))
    };
    state.run_slow(work).await
}
