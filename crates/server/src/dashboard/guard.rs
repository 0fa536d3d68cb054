//! What every request for a page passes through, and every reply.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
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
    let mut response = match admit(&site, request) {
        Ok(request) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        response = (
            problem.status,
            render(&ProblemPage { problem })
                .ok()
                .unwrap_or(String::new().into()),
        )
            .into_response();
    }
    for (name, value) in HEADERS {
        let headers = response.headers_mut();
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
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
        let sentence = |text: &str| {
            let (first, rest) = text.split_at_checked(1).unwrap_or(("", text));
            format!("{}{rest}. ", first.to_uppercase())
        };
        sentence(&self.problem.detail) + &fix.map(sentence).unwrap_or_default()
    }
}
