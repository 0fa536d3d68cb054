//! Signing in and out, and the two extractors without which a handler reaches no operator.

use askama::Template;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, Request, State};
use axum::http::request::Parts;
use axum::http::uri::PathAndQuery;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use diagnostic::Error;
use engine::Engine;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::cookie::{SESSION, SetCookie};
use super::guard::{PasskeyOrigin, header};
use super::{Dashboard, Site, approvals, render};
use crate::problem::Problem;
use crate::sessions::{Credential, OperatorSession};

/// Who is looking at a page. Only a request that changes nothing yields one directly.
pub(super) struct Operator {
    pub(super) name: String,
    /// Their name as the log spells it.
    pub(super) label: String,
    /// Their name with their groups, and what vouches for both.
    pub(super) person: engine::approvals::Operator,
    pub(super) csrf: String,
    pub(super) now: Timestamp,
    /// Where to go for passkeys, if not here.
    pub(super) passkey_origin: Option<String>,
    path: String,
}

/// A form that an operator sent with their session's CSRF token.
pub(super) struct Posted<T>(pub(super) Operator, pub(super) T);

/// A form with no other field.
#[derive(Deserialize)]
pub(super) struct Bare {}

impl Operator {
    pub(super) fn is_under(&self, section: &str) -> bool {
        self.path.starts_with(section)
    }

    fn of(session: OperatorSession, head: &Parts, dashboard: &Dashboard) -> Self {
        let elsewhere = head.extensions.get::<PasskeyOrigin>();
        let (name, keychain) = (session.operator.name(), dashboard.state.engine.keychain());
        Self {
            name: name.into(),
            label: (keychain.map(|it| it.operator_label(name))).unwrap_or_default(),
            person: session.operator,
            csrf: session.csrf,
            now: dashboard.state.engine.now(),
            passkey_origin: elsewhere.and_then(|origin| origin.0.clone()),
            path: head.uri.path().into(),
        }
    }
}

impl FromRequestParts<Dashboard> for Operator {
    type Rejection = Response;

    async fn from_request_parts(head: &mut Parts, dashboard: &Dashboard) -> Result<Self, Response> {
        match find(&head.headers, dashboard).await {
            Ok(Some(session)) if head.method.is_safe() => Ok(Self::of(session, head, dashboard)),
            Ok(_) => {
                let here = head.uri.path_and_query().map(PathAndQuery::as_str);
                let query = serde_urlencoded::to_string([("next", here)]).unwrap_or_default();
                Err(Redirect::to(&format!("/sign-in?{query}")).into_response())
            }
            Err(problem) => Err(problem.into_response()),
        }
    }
}

impl<T: DeserializeOwned> FromRequest<Dashboard> for Posted<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, dashboard: &Dashboard) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Proof {
            csrf: String,
        }
        let (head, body) = request.into_parts();
        let session = find(&head.headers, dashboard).await?.ok_or_else(|| {
            let detail = "your session is over, so nothing was changed";
            Problem::new(StatusCode::UNAUTHORIZED, "signed_out", detail)
                .with("fix", "sign in again")
        })?;
        let malformed = || Error::invalid("invalid_form", "the form is incomplete or malformed");
        let body = Bytes::from_request(Request::new(body), &()).await;
        let body = body.map_err(|_| malformed())?;
        let proof = serde_urlencoded::from_bytes::<Proof>(&body);
        if !proof.is_ok_and(|proof| session.accepts(&proof.csrf)) {
            let detail = "that page was loaded before you last signed in, so nothing was changed";
            let problem = Problem::new(StatusCode::FORBIDDEN, "wrong_csrf_token", detail);
            // Reloading this error would send the same form again.
            let fix = "open the page afresh from the dashboard, and repeat what you did";
            return Err(problem.with("fix", fix));
        }
        let form = serde_urlencoded::from_bytes(&body).map_err(|_| malformed())?;
        Ok(Self(Operator::of(session, &head, dashboard), form))
    }
}

async fn find(
    headers: &HeaderMap,
    dashboard: &Dashboard,
) -> Result<Option<OperatorSession>, Problem> {
    match SESSION.get(&dashboard.site, headers) {
        Some(secret) => {
            dashboard
                .state
                .run(move |engine| crate::sessions::find(engine, &secret))
                .await
        }
        None => Ok(None),
    }
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    next: &'a str,
    passkey_origin: Option<String>,
    refused: bool,
    /// The link that signs in through the OpenID Connect provider, if there is one.
    provider: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SignIn {
    token: String,
    next: String,
}

/// Where to go after signing in: only ever a path on this site.
pub(super) fn destination(next: &str) -> &str {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/?&=%+-_.:*~".contains(&byte);
    match next.as_bytes() {
        [b'/', b'a'..=b'z', ..] if next.bytes().all(is_plain) => next,
        _ => approvals::PATH,
    }
}

impl<'a> SignInPage<'a> {
    fn new(next: &'a str, site: &Site, PasskeyOrigin(passkey_origin): PasskeyOrigin) -> Self {
        let query = serde_urlencoded::to_string([("next", next)]).unwrap_or_default();
        // The provider sends people back to this one origin, so that is where they must start.
        let link = format!("{}/sign-in/oidc?{query}", site.party.origin);
        Self {
            next,
            passkey_origin,
            refused: false,
            provider: site.provider.is_some().then_some(link),
        }
    }
}

pub(super) async fn form(
    State(Dashboard { site, .. }): State<Dashboard>,
    Extension(passkey_origin): Extension<PasskeyOrigin>,
    headers: HeaderMap,
    Query(query): Query<SignIn>,
) -> Result<Response, Problem> {
    let next = destination(&query.next);
    // A link from another site comes without the cookie. Asking again from here brings it along.
    let retry = (header(&headers, "sec-fetch-site") == Some("cross-site"))
        .then(|| ("refresh", format!("0; url={next}")));
    let page = render(&SignInPage::new(next, &site, passkey_origin))?;
    Ok((AppendHeaders(retry), page).into_response())
}

pub(super) async fn sign_in(
    State(Dashboard { state, site }): State<Dashboard>,
    Extension(passkey_origin): Extension<PasskeyOrigin>,
    Form(form): Form<SignIn>,
) -> Result<Response, Problem> {
    let work = move |engine: &Engine| {
        let next = destination(&form.next);
        if let Some(credential) = Credential::of_token(engine, form.token.trim())? {
            return Ok((begin(engine, &site, &credential)?, Redirect::to(next)).into_response());
        }
        let page = render(&SignInPage {
            refused: true,
            ..SignInPage::new(next, &site, passkey_origin)
        })?;
        Ok((StatusCode::FORBIDDEN, page).into_response())
    };
    state.run(work).await
}

/// Begins a session, and gives its cookie.
pub(super) fn begin(
    engine: &Engine,
    site: &Site,
    credential: &Credential,
) -> Result<SetCookie, Error> {
    let secret = crate::sessions::sign_in(engine, credential)?;
    Ok(SESSION.set(site, &secret, credential.lifetime().as_secs()))
}

pub(super) async fn sign_out(
    State(Dashboard { state, site }): State<Dashboard>,
    headers: HeaderMap,
    _: Posted<Bare>,
) -> Result<Response, Problem> {
    let secret = SESSION.get(&site, &headers).unwrap_or_default();
    state
        .run(move |engine| crate::sessions::sign_out(engine, &secret))
        .await?;
    Ok((SESSION.set(&site, "", 0), Redirect::to("/sign-in")).into_response())
}
