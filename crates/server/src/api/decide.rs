//! Asking Jev with the server's key.

use axum::http::StatusCode;
use decide::{Failure, Request, Summary};
use diagnostic::Error;
use engine::tokens::{Identity, Scope};

use crate::auth::Caller;
use crate::body::Body;
use crate::crux;
use crate::problem::{Problem, servers_own};
use crate::reply::{Json, Reply};
use crate::state::State;

pub(super) async fn ask(state: State, caller: Caller, body: Body<Request>) -> Reply<Summary> {
    caller.require(Scope::DecideRun)?;
    let permit = state.model_permit()?;
    let asked = state.run(move |engine| {
        let _held = permit;
        let request = Request::from_value(body.json()?)?;
        if let Some(scope) =
            scope_to_read(&request, &caller.0).filter(|scope| !caller.0.may(*scope))
        {
            return Ok(Err(Problem::missing_scope(scope)));
        }
        let jev = engine.jev().map_err(servers_own)?;
        match decide::decide(
            &decide::LedgerStore::new(engine, &caller.0.name),
            jev,
            &request,
        ) {
            Ok(decided) => Json::of(&decided.report().summary()).map(Ok),
            Err(Failure::NoAnswer(error)) => Err(error),
            Err(Failure::NotRecorded(unrecorded)) => {
                let result = unrecorded.to_value();
                let problem = Problem::from(Error::from(Failure::NotRecorded(unrecorded)));
                Ok(Err(problem
                    .with_status(StatusCode::BAD_GATEWAY)
                    .with("result", result)))
            }
        }
    });
    asked.await?
}

/// Jev's answers can reveal the context that it was given, so asking about it counts as reading it.
fn scope_to_read(request: &Request, caller: &Identity) -> Option<Scope> {
    let entity = request.entity.as_str();
    let is_own = entity.strip_prefix("agent:") == Some(&caller.name);
    if crux::is_history(entity) {
        Some(Scope::AdminRead)
    } else {
        (!is_own || request.crux_query.is_some()).then_some(Scope::QueryRead)
    }
}
