//! Errors as RFC 9457 problem documents, with the same `code` as on the command line.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use canon_hash::{Map, Value};
use diagnostic::{Error, ErrorKind};
use engine::tokens::Scope;

/// Why a request got no result. Its response carries it as an extension too, for the layers that
/// respell it in another protocol.
#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    pub(crate) code: String,
    pub(crate) detail: String,
    pub(crate) more: Map,
    /// The seconds that a 429 tells its caller to wait.
    pub(crate) retry_after: u64,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, code: &str, detail: impl ToString) -> Self {
        Self {
            status,
            code: code.into(),
            detail: detail.to_string(),
            more: Map::new(),
            retry_after: 1,
        }
    }

    /// Adds a member, unless its value is null.
    pub(crate) fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        let member = Some((name.into(), value.into())).filter(|(_, value)| !value.is_null());
        self.more.extend(member);
        self
    }

    pub(crate) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn with_retry_after(self, retry_after: u64) -> Self {
        Self {
            retry_after,
            ..self
        }
    }

    /// Without the server's paths and addresses, for a caller that has shown no good token yet.
    pub(crate) fn for_strangers(self) -> Self {
        match self.status.is_server_error() {
            true => Self::new(self.status, &self.code, "the server's log has the cause"),
            false => self,
        }
    }

    pub(crate) fn unauthenticated() -> Self {
        let detail = "the bearer token is missing, unknown, expired or revoked";
        Self::new(StatusCode::UNAUTHORIZED, "unauthenticated", detail).with(
            "fix",
            "send `Authorization: Bearer TOKEN`, with a token from `crux-jev token create`",
        )
    }

    pub(crate) fn missing_scope(scope: Scope) -> Self {
        let detail = format!("this token lacks the scope {scope}");
        Self::new(StatusCode::FORBIDDEN, "missing_scope", detail)
            .with("missingScopes", [scope.to_string()])
            .with("fix", format!("make a token with `--scope {scope}`"))
    }

    /// Never a 503: some clients let an action run when its judge answers 5xx.
    pub(crate) fn overloaded(what: &str) -> Self {
        let detail = format!("the server has too many {what}");
        Self::new(StatusCode::TOO_MANY_REQUESTS, "overloaded", detail)
            .with("fix", "try again in a moment")
    }

    pub(crate) fn internal() -> Self {
        let detail = "the server failed unexpectedly";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", detail)
    }
}

/// Marks a fault in the server's configuration, which on the command line would be the caller's.
pub(crate) fn servers_own(error: Error) -> Error {
    error.with_kind(ErrorKind::Unavailable)
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(status_of(&error), error.code(), &error).with("fix", error.fix())
    }
}

pub(crate) fn status_of(error: &Error) -> StatusCode {
    use ErrorKind::*;
    match error.kind() {
        Invalid => StatusCode::BAD_REQUEST,
        Forbidden => StatusCode::FORBIDDEN,
        NotFound => StatusCode::NOT_FOUND,
        Conflict => StatusCode::CONFLICT,
        Unprocessable => StatusCode::UNPROCESSABLE_ENTITY,
        Unverified | Tampered => StatusCode::INTERNAL_SERVER_ERROR,
        Unavailable | ClosedPipe | TooNew | NotRecorded => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut members = Map::from([
            ("type", "about:blank".into()),
            ("title", self.status.canonical_reason().into()),
            ("status", self.status.as_u16().into()),
            ("detail", self.detail.as_str().into()),
            ("code", self.code.as_str().into()),
        ]);
        members.extend(self.more.clone());
        let kind = HeaderValue::from_static("application/problem+json");
        let body = Value::Object(members).to_string();
        let mut response = (self.status, [(header::CONTENT_TYPE, kind)], body).into_response();
        response.headers_mut().extend(match self.status {
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, self.retry_after.into())),
            _ => None,
        });
        response.extensions_mut().insert(self);
        response
    }
}
