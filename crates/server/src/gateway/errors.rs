//! Refusals and failures, in the form of the API that the client speaks.

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use canon_hash::Value;
use detect::Kinds;
use diagnostic::Error;
use llm_wire::Api;
use verdict::Decision;

use super::{Gateway, RECEIPT_HEADER, Upstream};
use crate::problem::Problem;

impl Gateway {
    /// What a model or a user is told of a Decision that does not allow `what`.
    pub(super) fn notice(&self, what: &str, decision: &Decision) -> String {
        hosts::explain(what, decision, &self.approver)
    }

    /// The same, as the error that ends a request.
    pub(super) fn refusal(&self, what: &str, decision: &Decision) -> Problem {
        let rule = decision.details().rule_id.as_deref();
        let notice = self.notice(what, decision);
        Problem::new(StatusCode::FORBIDDEN, decision.reason(), notice)
            .with("receipt_id", decision.receipt_id())
            .with("request_id", decision.approval().map(|it| &it.request_id))
            // With these two, TapPass's SDK raises its `PolicyBlockError`.
            .with("blocked_by", rule.unwrap_or("default"))
            .with("reason", decision.reason())
    }
}

/// Why a client's request cannot be judged.
pub(super) fn unreadable(error: llm_wire::Error) -> Problem {
    match error {
        llm_wire::Error::Json(error) => Error::from(error).into(),
        llm_wire::Error::UnseenHistory(_) => Error::forbidden("history_not_seen", error)
            .with_fix("send the whole conversation in the request")
            .into(),
        _ => Error::invalid("bad_request", error).into(),
    }
}

/// A failure of the provider's.
pub(super) fn bad_gateway(code: &str, detail: impl ToString) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, code, detail)
}

/// The problem as an error of `api`.
pub(super) fn body(api: Api, problem: &Problem) -> Value {
    let mut more = problem.more.clone();
    let message = match more.remove("fix").as_ref().and_then(Value::as_str) {
        Some(fix) => format!("crux-jev: {}. Fix: {fix}.", problem.detail),
        None if problem.detail.starts_with("crux-jev") => problem.detail.clone(),
        None => format!("crux-jev: {}.", problem.detail),
    };
    let mut body = api.error(problem.status.as_u16(), &problem.code, &message);
    if let Some(members) = body.as_object_mut() {
        members.extend(more);
    }
    body
}

/// The reply to a request that was not forwarded.
pub(super) fn response(api: Api, problem: &Problem) -> Response {
    let mut headers = HeaderMap::new();
    if problem.status == StatusCode::TOO_MANY_REQUESTS {
        headers.insert(header::RETRY_AFTER, problem.retry_after.into());
    }
    let receipt = problem.more.get("receipt_id").and_then(Value::as_str);
    headers.extend(receipt.and_then(|id| Some((RECEIPT_HEADER, id.parse().ok()?))));
    json(problem.status, headers, body(api, problem).to_string())
}

pub(super) fn json(status: StatusCode, mut headers: HeaderMap, body: String) -> Response {
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    (status, headers, body).into_response()
}

/// The body of a provider's error, as the client may see it.
pub(super) fn of_provider(api: Api, upstream: &Upstream, status: StatusCode, body: &[u8]) -> Value {
    let ours = |code, message: &str| api.error(status.as_u16(), code, message);
    match canon_hash::parse(body) {
        // Such an error quotes the ends of the key.
        _ if status == StatusCode::UNAUTHORIZED => ours(
            "upstream_key_refused",
            "crux-jev: the provider refused the gateway's key. Fix: have an operator replace it.",
        ),
        Ok(error @ Value::Object(_)) => masked(api, upstream, &error),
        _ => masked(
            api,
            upstream,
            &ours("upstream_error", &String::from_utf8_lossy(body)),
        ),
    }
}

/// An error of the provider's, which may quote the request or the key, with PII and secrets masked.
pub(super) fn masked(api: Api, upstream: &Upstream, error: &Value) -> Value {
    let error = canon_hash::parse(upstream.hide_key(&error.to_string()).as_bytes()).ok();
    let masked = error.and_then(|it| verdict::masked(&it, Kinds::PII.union(Kinds::SECRETS)).ok());
    let unsearchable = "crux-jev: the provider sent an error that cannot be masked.";
    masked.unwrap_or_else(|| api.error(502, "upstream_error", unsearchable))
}
