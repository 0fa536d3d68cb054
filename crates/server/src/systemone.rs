//! `/v1/systemone`: Jev's own API, so that its official SDKs leave receipts.
//!
//! A request is judged as an `LLM_CALL`, sent with the server's key, and recorded as `decide`
//! records one. Answers that are not on record are not returned.

use std::error::Error as _;
use std::io::Read;
use std::sync::Arc;
use std::time::Instant;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router, routing};
use canon_hash::{Map, Value, json};
use decide::{Invocation, JevError, JevRequest, LedgerStore, Store};
use diagnostic::Error;
use engine::GovernOptions;
use engine::tokens::{Identity, Role, Scope};
use hosts::Approver;
use serde::Deserialize;
use verdict::{Behavior, Decision};

use crate::auth::{self, Caller};
use crate::body::Body;
use crate::log;
use crate::problem::{Problem, servers_own};
use crate::state::State;

const RECEIPT_ID: &str = "x-crux-receipt-id";
const REQUEST_ID: &str = "x-typesafe-request-id";

/// How an [`Error`] holds its source.
type SharedError = Arc<dyn std::error::Error + Send + Sync>;

/// Any other member, such as `assets`, would be neither judged nor covered by `prompt_hash`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    model: String,
    state: Value,
    questions: Map,
}

struct Call {
    state: State,
    caller: Arc<Identity>,
    approver: Approver,
    session: String,
    traceparent: Option<String>,
}

pub(crate) fn router(state: &State, dashboard_url: &str) -> Router {
    Router::new()
        .route("/v1/systemone", routing::post(ask))
        .route_layer(map_response(with_fix_in_detail))
        .layer(Extension(Approver::Server(dashboard_url.into())))
        .with_state(state.clone())
}

async fn ask(
    state: State,
    caller: Caller,
    Extension(approver): Extension<Approver>,
    headers: HeaderMap,
    body: Body<()>,
) -> Result<Response, Problem> {
    caller.require(Scope::DecideRun)?;
    let permit = state.model_permit()?;
    let call = Call {
        state: state.clone(),
        session: auth::session_id(&headers)?.unwrap_or_else(|| format!("jev_{}", caller.0.id)),
        caller: caller.0,
        approver,
        traceparent: crate::govern::traceparent(&headers),
    };
    let answered = state.run(move |_| {
        let _held = permit;
        Ok(call
            .read(&headers, body.as_ref())
            .and_then(|it| call.answer(it)))
    });
    answered.await?
}

impl Call {
    fn read(&self, headers: &HeaderMap, body: &[u8]) -> Result<Asked, Problem> {
        let text = |name| headers.get(name).and_then(|it| it.to_str().ok());
        let unsupported = |detail| {
            let status = StatusCode::UNSUPPORTED_MEDIA_TYPE;
            Err(Problem::new(status, "unsupported_body", detail))
        };
        if text(header::CONTENT_TYPE).is_some_and(|it| it.starts_with("multipart/")) {
            return unsupported("images cannot be judged, and a receipt would not cover them");
        }
        let inflated;
        let json = match text(header::CONTENT_ENCODING) {
            None | Some("identity") => body,
            Some("zstd") => {
                inflated = self.inflate(body)?;
                &inflated
            }
            Some(_) => return unsupported("a body must be uncompressed, or compressed with zstd"),
        };
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let asked = canon_hash::parse_strict(json).and_then(canon_hash::from_value);
        let fix = "send `model`, `state` and `questions`, and no images";
        Ok(asked.map_err(|error| Error::from(error).with_fix(fix))?)
    }

    /// The SDK compresses bodies wherever it finds zstd, as in Python 3.14.
    fn inflate(&self, body: &[u8]) -> Result<Vec<u8>, Problem> {
        let (limit, mut json) = (self.state.limits.body_bytes, Vec::new());
        let decoder = ruzstd::decoding::StreamingDecoder::new(body).ok();
        let read = decoder.and_then(|it| it.take(limit as u64 + 1).read_to_end(&mut json).ok());
        read.ok_or_else(|| Error::invalid("bad_compression", "the body is not valid zstd"))?;
        if json.len() > limit {
            let detail = format!("the body is larger than {limit} bytes once it is uncompressed");
            let status = StatusCode::PAYLOAD_TOO_LARGE;
            return Err(Problem::new(status, "body_too_large", detail));
        }
        if self.caller.role == Role::Agent {
            (self.state.quota).charge(&self.caller.name, json.len(), Instant::now())?;
        }
        Ok(json)
    }

    fn answer(&self, asked: Asked) -> Result<Response, Problem> {
        let (engine, agent) = (&self.state.engine, &self.caller.name);
        let jev = engine.jev().map_err(servers_own).inspect_err(log::fault)?;
        // Its record also shows that the ledger can be written, before anything is billed.
        let decision = self.judge(asked)?;
        let Some(allowed) = decision.payload() else {
            let detail = hosts::explain("this request", &decision, &self.approver);
            let problem = Problem::new(StatusCode::FORBIDDEN, "refused", detail);
            return Ok(([(RECEIPT_ID, decision.receipt_id())], problem).into_response());
        };
        let allowed: Asked = canon_hash::from_value(allowed.clone()).map_err(Error::from)?;
        let request = JevRequest {
            model: allowed.model,
            state: allowed.state,
            questions: allowed.questions,
        };
        let store = LedgerStore::new(engine, agent).after(&self.session, decision.receipt_id());
        let started_at = store.now();
        let reply = match jev.call(&request) {
            Ok(reply) => reply,
            Err(error) => return Ok(failure(error)),
        };
        let body = reply.body.to_string();
        let invocation = Invocation {
            entity: format!("agent:{}", engine.label(agent)?),
            invocation_id: decision.behavior_id().into(),
            provider: jev.provider().unwrap_or("typesafe").into(),
            request,
            reply,
            started_at,
            completed_at: store.now(),
        };
        let decided = match decide::record(&store, invocation) {
            Ok(decided) => decided,
            Err(unrecorded) => return Ok(failure(unrecorded.into())),
        };
        let headers = [
            ("content-type", "application/json"),
            (RECEIPT_ID, decided.receipt_id()),
        ];
        let request_id = decided.report().request_id.as_deref();
        Ok((headers, request_id.map(|id| [(REQUEST_ID, id)]), body).into_response())
    }

    fn judge(&self, asked: Asked) -> Result<Decision, Problem> {
        let behavior = Behavior::from_value(json!({
            "type": "LLM_CALL",
            "agent_id": &self.caller.name,
            "session_id": &self.session,
            "payload": {"model": asked.model, "state": asked.state, "questions": asked.questions}
        }));
        let (policy, options) = (self.state.policy(), GovernOptions::default());
        let behavior =
            (behavior.map_err(Error::from)?).with_traceparent(self.traceparent.as_deref());
        let judged = (self.state).judge(&policy, &behavior, options, Instant::now());
        judged.inspect_err(log::fault)?
    }
}

/// Jev's own status if it refused the request, and else 424. The SDKs send a request again after
/// any 5xx, and this one may have been billed.
fn failure(error: Error) -> Response {
    log::seldom(&error);
    let mut response = Problem::from(error.clone())
        .with_status(StatusCode::FAILED_DEPENDENCY)
        .into_response();
    let source = error
        .source()
        .and_then(|it| it.downcast_ref::<SharedError>());
    if let Some(JevError::Status {
        // A 401 or 403 is about the server's key, and not the caller's token.
        status: status @ (400 | 402 | 404..),
        request_id,
        retry_after,
        ..
    }) = source.and_then(|source| source.downcast_ref())
    {
        *response.status_mut() = StatusCode::from_u16(*status).unwrap_or(response.status());
        for (name, value) in [(REQUEST_ID, request_id), ("retry-after", retry_after)] {
            if let Some(value) = value.as_ref().and_then(|it| HeaderValue::try_from(it).ok()) {
                response.headers_mut().insert(name, value);
            }
        }
    }
    response
}

/// The SDKs show `detail` alone.
async fn with_fix_in_detail(response: Response) -> Response {
    let Some(mut problem) = response.extensions().get::<Problem>().cloned() else {
        return response;
    };
    if let Some(fix) = problem.more.get("fix").and_then(Value::as_str) {
        problem.detail = format!("{}; {fix}", problem.detail);
    }
    let body = problem
        .with_status(response.status())
        .into_response()
        .into_body();
    response.map(|_| body)
}
