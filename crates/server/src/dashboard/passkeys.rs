//! An operator's own passkeys. `assets/passkeys.js` is the browser's half.

use askama::Template;
use axum::extract::State;
use axum::response::Redirect;
use canon_hash::json;
use diagnostic::Error;
use engine::Engine;
use engine::passkeys::{Challenge, Passkey, Purpose};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::session::{Operator, Posted};
use super::{Dashboard, Page, Site, markup, render};
use crate::problem::Problem;
use crate::reply::Json;

pub(super) const PATH: &str = "/passkeys";

#[derive(Template)]
#[template(path = "passkeys.html")]
struct PasskeysPage {
    operator: Operator,
    passkeys: Vec<Passkey>,
}

/// The form that adds a passkey, or with `id` the one that removes it. Each step sends all of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Change {
    id: String,
    name: String,
    signed: String,
    created: String,
}

pub(super) async fn list(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
) -> Page {
    let work = move |engine: &Engine| {
        let passkeys = engine::passkeys::list(engine, Some(&operator.name))?;
        render(&PasskeysPage { operator, passkeys })
    };
    state.run(work).await
}

pub(super) async fn challenge(
    State(Dashboard { state, site }): State<Dashboard>,
    Posted(operator, change): Posted<Change>,
) -> Result<Json, Problem> {
    let work = move |engine: &Engine| {
        let purpose = match change.id.as_str() {
            "" => Purpose::Add,
            id => Purpose::Remove(id),
        };
        ask(
            engine::passkeys::challenge(engine, &operator.name, purpose)?,
            &site,
            &operator,
        )
    };
    state.run(work).await
}

pub(super) async fn begin_enrolment(
    State(Dashboard { state, site }): State<Dashboard>,
    Posted(operator, change): Posted<Change>,
) -> Result<Json, Problem> {
    let work = move |engine: &Engine| {
        let consent = (!change.signed.is_empty()).then(|| answer(&change.signed));
        let consent = consent.transpose()?;
        let challenge = engine::passkeys::begin_enrolment(
            engine,
            &site.party,
            &operator.name,
            consent.as_ref(),
        )?;
        ask(challenge, &site, &operator)
    };
    state.run(work).await
}

pub(super) async fn enrol(
    State(Dashboard { state, site }): State<Dashboard>,
    Posted(operator, change): Posted<Change>,
) -> Result<Redirect, Problem> {
    let work = move |engine: &Engine| {
        engine::passkeys::enrol(
            engine,
            &site.party,
            &operator.name,
            &change.name,
            &answer(&change.created)?,
        )
    };
    state.run(work).await.map(|()| Redirect::to(PATH))
}

pub(super) async fn remove(
    State(Dashboard { state, site }): State<Dashboard>,
    Posted(operator, change): Posted<Change>,
) -> Result<Redirect, Problem> {
    let work = move |engine: &Engine| {
        engine::passkeys::remove(
            engine,
            &site.party,
            &operator.name,
            &change.id,
            &answer(&change.signed)?,
        )
    };
    state.run(work).await.map(|()| Redirect::to(PATH))
}

/// A challenge, as the script takes it.
pub(super) fn ask(challenge: Challenge, site: &Site, operator: &Operator) -> Result<Json, Error> {
    Json::of(&json!({
        "challenge": challenge.challenge,
        "passkeys": challenge.passkeys,
        "user_handle": challenge.user_handle,
        "rp_id": &site.party.id,
        "operator": &operator.name,
    }))
}

/// What the script put in a form's field.
pub(super) fn answer<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    canon_hash::from_slice(json.as_bytes()).map_err(|_| {
        Error::invalid(
            "passkey_malformed",
            "the form holds no answer from a passkey",
        )
        .with_fix("turn JavaScript on, and try again")
    })
}
