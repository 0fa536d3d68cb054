//! The one way from a request to a Decision, whichever route it came by.

use std::sync::Arc;
use std::time::Instant;

use axum::http::HeaderMap;
use diagnostic::Error;
use engine::tokens::Identity;
use engine::{GovernOptions, LoadedPolicy};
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
        let judged = self.run(move |_| {
            let mut behavior = request.body.json()?;
            if let Some(members) = behavior.as_object_mut() {
                members.insert("agent_id".into(), request.caller.name.as_str().into());
            }
            let behavior =
                Behavior::from_value(behavior)?.with_traceparent(request.traceparent.as_deref());
            let options = GovernOptions {
                handlers: request.handlers.as_ref(),
                idempotency_key: request.idempotency_key.as_deref(),
            };
            let judged = state.judge(&policy, &behavior, options, arrived)?;
            Ok(judged.and_then(|decision| Ok(encode(&decision)?)))
        });
        judged.await?
    }

    /// Judges and records an action on this thread. The inner error is a refusal for lack of room.
    pub(crate) fn judge(
        &self,
        policy: &LoadedPolicy,
        behavior: &Behavior,
        options: GovernOptions<'_>,
        arrived: Instant,
    ) -> Result<Result<Decision, Problem>, Error> {
        let permit = policy.may_ask_model(behavior).then(|| self.model_permit());
        if let Some(Err(overloaded)) = permit {
            return Ok(Err(overloaded));
        }
        let decision = self.engine.govern_with(policy, behavior, options)?;
        (self.metrics).count_decision(decision.outcome(), arrived.elapsed());
        Ok(Ok(decision))
    }
}
