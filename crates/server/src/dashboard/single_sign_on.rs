//! The two pages of a sign-in through an OpenID Connect provider.
//!
//! Between them, only the browser remembers anything: a random value in a cookie. The state, nonce
//! and PKCE verifier are keyed hashes of it, so any server of a fleet can finish what another began.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use diagnostic::Error;
use engine::Engine;
use serde::Deserialize;

use super::cookie::SIGN_IN;
use super::session::{self, destination};
use super::{Dashboard, Site, render};
use crate::oidc::{Attempt, Provider};
use crate::problem::Problem;
use crate::sessions::Credential;

pub(super) const CALLBACK: &str = "/sign-in/oidc/callback";
const PATIENCE_SECONDS: i64 = 600;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Start {
    next: String,
}

pub(super) async fn begin(
    State(dashboard): State<Dashboard>,
    Query(start): Query<Start>,
) -> Result<Response, Problem> {
    with_provider(dashboard, move |engine, site, provider| {
        let random = const_hex::encode(home::keys::random::<32>()?);
        let cookie = format!("{random}:{}", destination(&start.next));
        let address = provider.authorization_url(&attempt(engine, site, &cookie)?)?;
        let cookie = SIGN_IN.set(site, &cookie, PATIENCE_SECONDS);
        Ok((cookie, Redirect::to(&address)).into_response())
    })
    .await
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Answer {
    state: String,
    code: Option<String>,
    error: String,
}

#[derive(Template)]
#[template(path = "signed_in.html")]
struct SignedInPage<'a> {
    next: &'a str,
}

pub(super) async fn finish(
    State(dashboard): State<Dashboard>,
    headers: HeaderMap,
    Query(answer): Query<Answer>,
) -> Result<Response, Problem> {
    with_provider(dashboard, move |engine, site, provider| {
        let cookie = SIGN_IN.get(site, &headers).unwrap_or_default();
        let attempt = attempt(engine, site, &cookie)?;
        let Some((_, next)) = cookie
            .split_once(':')
            .filter(|_| attempt.state == answer.state)
        else {
            let why = "this sign-in took too long, or did not begin in this browser";
            return Err(Error::forbidden("sign_in_stale", why).with_fix("sign in again"));
        };
        let code = answer.code.ok_or_else(|| {
            let why = format!("the provider did not sign you in (`{:.64}`)", answer.error);
            Error::forbidden("sign_in_refused", why).with_fix("sign in again")
        })?;
        let operator = provider.operator(code, attempt)?;
        let session = session::begin(engine, site, &Credential::Provider(operator.into()))?;
        // A redirect would still count as the provider's link, and go without the session's cookie.
        let next = destination(next);
        let onward = [("refresh", format!("0; url={next}"))];
        let page = render(&SignedInPage { next })?;
        Ok((session, SIGN_IN.set(site, "", 0), onward, page).into_response())
    })
    .await
}

fn attempt(engine: &Engine, site: &Site, cookie: &str) -> Result<Attempt, Error> {
    let keychain = engine.keychain()?;
    let derive = |purpose| keychain.keyed_hash(purpose, &[cookie.as_bytes()]);
    Ok(Attempt {
        redirect_url: format!("{}{CALLBACK}", site.party.origin),
        state: derive("oidc-state"),
        nonce: derive("oidc-nonce"),
        verifier: derive("oidc-verifier"),
    })
}

/// Anyone can reach these pages, and they wait on another server, so they have a limit of their own.
async fn with_provider(
    Dashboard { state, site }: Dashboard,
    work: impl FnOnce(&Engine, &Site, &Provider) -> Result<Response, Error> + Send + 'static,
) -> Result<Response, Problem> {
    let provider = site.provider.clone().ok_or_else(|| {
        Error::not_found("no_provider", "this server has no OpenID Connect provider")
            .with_fix("sign in with a token")
    })?;
    let permit = Arc::clone(&provider.sign_ins).try_acquire_owned();
    let permit = permit.map_err(|_| Problem::overloaded("sign-ins"))?;
    let done = state.run(move |engine| {
        let _held = permit;
        work(engine, &site, &provider)
    });
    done.await.map_err(Problem::for_strangers)
}
