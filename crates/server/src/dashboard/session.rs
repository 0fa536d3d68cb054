//! Signing in and out, and the two extractors without which a handler reaches no operator.

use askama::Template;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, Request, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::uri::PathAndQuery;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use diagnostic::Error;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::guard::{PasskeyOrigin, header};
use super::{Dashboard, Site, approvals, render};
use crate::problem::Problem;
use crate::sessions::{LIFETIME, OperatorSession};

/// Who is looking at a page. Only a request that changes nothing yields one directly.
pub(super) struct Operator {
    pub(super) name: String,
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
        Self {
            name: session.operator,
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
            let detail = "the form does not belong to this session";
            let problem = Problem::new(StatusCode::FORBIDDEN, "wrong_csrf_token", detail);
            return Err(problem.with("fix", "reload the page and try again"));
        }
        let form = serde_urlencoded::from_bytes(&body).map_err(|_| malformed())?;
        Ok(Self(Operator::of(session, &head, dashboard), form))
    }
}

async fn find(
    headers: &HeaderMap,
    dashboard: &Dashboard,
) -> Result<Option<OperatorSession>, Problem> {
    match secret(headers, &dashboard.site) {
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
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SignIn {
    token: String,
    next: String,
}

impl SignIn {
    /// Where to go afterwards: only ever a path on this site.
    fn next(&self) -> &str {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/?&=%+-_.:*~".contains(&byte);
        match self.next.as_bytes() {
            [b'/', b'a'..=b'z', ..] if self.next.bytes().all(is_plain) => &self.next,
            _ => approvals::PATH,
        }
    }
}

pub(super) async fn form(
    Extension(PasskeyOrigin(passkey_origin)): Extension<PasskeyOrigin>,
    headers: HeaderMap,
    Query(query): Query<SignIn>,
) -> Result<Response, Problem> {
    let next = query.next();
    // A link from another site comes without the cookie. Asking again from here brings it along.
    let retry = (header(&headers, "sec-fetch-site") == Some("cross-site"))
        .then(|| ("refresh", format!("0; url={next}")));
    let page = render(&SignInPage {
        next,
        passkey_origin,
        refused: false,
    })?;
    Ok((AppendHeaders(retry), page).into_response())
}

pub(super) async fn sign_in(
    State(Dashboard { state, site }): State<Dashboard>,
    Extension(PasskeyOrigin(passkey_origin)): Extension<PasskeyOrigin>,
    Form(form): Form<SignIn>,
) -> Result<Response, Problem> {
    let (token, next) = (form.token.trim().to_owned(), form.next());
    Ok(
        match state
            .run(move |engine| crate::sessions::sign_in(engine, &token))
            .await?
        {
            Some(secret) => redirect_with_cookie(&site, next, &secret, LIFETIME.as_secs()),
            None => {
                let page = render(&SignInPage {
                    next,
                    passkey_origin,
                    refused: true,
                })?;
                (StatusCode::FORBIDDEN, page).into_response()
            }
        },
    )
}

pub(super) async fn sign_out(
    State(Dashboard { state, site }): State<Dashboard>,
    headers: HeaderMap,
    _: Posted<Bare>,
) -> Result<Response, Problem> {
    let secret = secret(&headers, &site).unwrap_or_default();
    state
        .run(move |engine| crate::sessions::sign_out(engine, &secret))
        .await?;
    Ok(redirect_with_cookie(&site, "/sign-in", "", 0))
}

/// The prefix keeps a neighbouring host from setting the cookie. Browsers allow it only under https.
fn cookie_name(site: &Site) -> &'static str {
    match site.is_https() {
        true => "__Host-crux_jev_session",
        false => "crux_jev_session",
    }
}

fn secret(headers: &HeaderMap, site: &Site) -> Option<String> {
    let lines = headers.get_all(COOKIE).into_iter();
    let prefix = format!("{}=", cookie_name(site));
    // As bytes, since other programs on localhost set cookies that need not be ASCII.
    let secret = lines
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
        .find_map(|pair| pair.trim_ascii().strip_prefix(prefix.as_bytes()))?;
    Some(String::from_utf8_lossy(secret).into())
}

fn redirect_with_cookie(site: &Site, path: &str, secret: &str, seconds: i64) -> Response {
    let (name, secure) = (
        cookie_name(site),
        if site.is_https() { "; Secure" } else { "" },
    );
    let cookie =
        format!("{name}={secret}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    ([(SET_COOKIE, cookie)], Redirect::to(path)).into_response()
}
