//! The one way from a request to a Decision, whichever route it came by.

use std::sync::Arc;
use std::time::Instant;

use axum::http::HeaderMap;
use diagnostic::Error;
use engine::GovernOptions;
use engine::tokens::Identity;

use verdict::{Behavior, Decision, Handlers};

use crate::body::Body;
use crate::problem::Problem;
use crate::reply::Json;
use crate::state::State;

/// One action to judge. It counts as the caller's own, whatever `agent_id` it claims.
pub(crate) struct Request {
    pub(crate) caller: Arc<Identity>,
    pub(crate) body: Body<Behavior>,
    pub(crate) handlers: Option<Handlers>,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) traceparent: Option<String>,
}

/// A request's `traceparent` header, as it was sent.
pub(crate) fn traceparent(headers: &HeaderMap) -> Option<String> {
    Some(headers.get("traceparent")?.to_str().ok()?.into())
}

impl State {
    /// Judges and records an action, and returns the Decision as `encode` writes it.
    pub(crate) async fn govern<T: 'static>(
        &self,
        request: Request,
        encode: fn(&Decision) -> Result<Json<T>, Error>,
    ) -> Result<Json<T>, Problem> {
        let (arrived, policy, state) = (Instant::now(), self.policy(), self.clone());
        let judged = self.run(move |engine| {
            let mut behavior = request.body.json()?;
            if let Some(members) = behavior.as_object_mut() {
                members.insert("agent_id".into(), request.caller.name.as_str().into());
            }
            let behavior =
                Behavior::from_value(behavior)?.with_traceparent(request.traceparent.as_deref());
            let permit = policy
                .may_ask_model(&behavior)
                .then(|| state.model_permit());
            if let Some(Err(overloaded)) = permit {
                return Ok(Err(overloaded));
            }
            let options = GovernOptions {
                handlers: request.handlers.as_ref(),
                idempotency_key: request.idempotency_key.as_deref(),
            };
            let decision = engine.govern_with(&policy, &behavior, options)?;
            (state.metrics).count_decision(decision.outcome(), arrived.elapsed());
            encode(&decision).map(Ok)
        });
        judged.await?
    }
}
