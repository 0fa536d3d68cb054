//! What every request for a page passes through, and every reply.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, CONTENT_TYPE, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{Site, markup, render};
use crate::problem::Problem;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    // Under `no-referrer` a browser would send our own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Where to go for passkeys, if they do not work at the address of this request.
#[derive(Clone)]
pub(super) struct PasskeyOrigin(pub(super) Option<String>);

pub(super) async fn guard(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    finish(match admit(&site, request) {
        Ok(request) => next.run(request).await,
        Err(problem) => problem.into_response(),
    })
}

/// Answers for a path that no route has: a page for a browser, and a problem document for others.
pub(super) async fn not_found(headers: HeaderMap) -> Response {
    let detail = "there is nothing at this address";
    let problem = Problem::new(StatusCode::NOT_FOUND, "no_such_path", detail);
    match header(&headers, ACCEPT.as_str()).is_some_and(|it| it.contains("text/html")) {
        true => finish(
            problem
                .with("fix", "check it for a typing mistake")
                .into_response(),
        ),
        false => (problem.with("fix", "see /openapi.json for the routes")).into_response(),
    }
}

/// Turns an error into a page, and adds the headers that protect every reply.
fn finish(mut response: Response) -> Response {
    let problem = response.extensions_mut().remove::<Problem>();
    if let Some(problem) = problem.or_else(|| router_refusal(&response)) {
        let status = problem.status;
        let page = render(&ProblemPage { problem }).unwrap_or(String::new().into());
        response = (status, page).into_response();
    }
    for (name, value) in HEADERS {
        let headers = response.headers_mut();
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The router refuses a wrong method, or an address that it cannot parse, in a parser's words.
fn router_refusal(response: &Response) -> Option<Problem> {
    let media_type = header(response.headers(), CONTENT_TYPE.as_str());
    let is_bare = media_type.is_none_or(|it| it.starts_with("text/plain"));
    let (code, detail) = match response.status() {
        status if !(is_bare && status.is_client_error()) => return None,
        StatusCode::METHOD_NOT_ALLOWED => ("wrong_method", "this address cannot be used this way"),
        _ => (
            "malformed_request",
            "part of this address or form cannot be read",
        ),
    };
    let problem = Problem::new(response.status(), code, detail);
    Some(problem.with(
        "fix",
        "it may have been mistyped or cut short; start again from a link below",
    ))
}

fn admit(site: &Site, mut request: Request) -> Result<Request, Problem> {
    let host = header(request.headers(), HOST.as_str());
    let origin = host.and_then(|host| site.origin_of(host)).ok_or_else(|| {
        let detail = "the dashboard does not answer under this host name";
        Problem::new(StatusCode::MISDIRECTED_REQUEST, "unknown_host", detail).with(
            "fix",
            "open the address that `crux-jev serve` printed, or name another with `--public-url`; a proxy must pass the Host header on",
        )
    })?;
    if !request.method().is_safe() && header(request.headers(), ORIGIN.as_str()) != Some(&origin) {
        let detail = "the form was not sent from this dashboard";
        return Err(Problem::new(StatusCode::FORBIDDEN, "wrong_origin", detail));
    }
    let elsewhere = (origin != site.party.origin).then(|| site.party.origin.clone());
    request.extensions_mut().insert(PasskeyOrigin(elsewhere));
    Ok(request)
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    problem: Problem,
}

impl ProblemPage {
    fn heading(&self) -> &'static str {
        match self.problem.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::UNAUTHORIZED => "Signed out",
            status if status.is_client_error() => "Refused",
            _ => "Something is wrong",
        }
    }

    /// The cause and the fix, as sentences.
    fn explanation(&self) -> String {
        let fix = self.problem.more.get("fix").and_then(|fix| fix.as_str());
        let sentence = |text: &str| markup::capitalized(text) + ". ";
        sentence(&self.problem.detail) + &fix.map(sentence).unwrap_or_default()
    }
}
