//! The trail, and proofs of it. An agent sees its own part.

use audit::{Entry, Filter, Growth};
use axum::extract::Path;
use axum::http::StatusCode;
use diagnostic::{Error, ErrorKind};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use verdict::Outcome;

use super::Params;
use crate::auth::Caller;
use crate::body::{Body, PlainText};
use crate::crux::CallerView;
use crate::problem::Problem;
use crate::reply::{Json, Reply};
use crate::state::State;

/// A misspelt filter is refused, since ignoring it would pass everything off as a match.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Listing {
    agent_id: Option<String>,
    session_id: Option<String>,
    behavior_id: Option<String>,
    pipeline_id: Option<String>,
    tool: Option<String>,
    outcome: Option<Outcome>,
    phase: Option<verdict::Phase>,
    kind: Option<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<verdict::DateTime>"))]
    since: Option<Timestamp>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<verdict::DateTime>"))]
    until: Option<Timestamp>,
    before_index: Option<u64>,
    /// 50 by default, and at most 500.
    limit: Option<u64>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct EntryPage {
    records: Vec<Entry>,
    next_before_index: Option<u64>,
}

pub(super) async fn list(
    state: State,
    Caller(caller): Caller,
    Params(wanted): Params<Listing>,
) -> Reply<EntryPage> {
    let visible = caller.visible_records();
    let actor = match (caller.confined_to(), wanted.agent_id) {
        (Some(own), Some(other)) if own != other => {
            return Err(
                Error::forbidden("not_yours", "an agent reads only its own records").into(),
            );
        }
        (_, named) => visible.actor.or(named),
    };
    let kind = wanted.kind.map(|kind| kind.parse()).transpose();
    let filter = Filter {
        actor,
        kind: kind.map_err(|_| Error::invalid("bad_query", "`kind` is not a kind of record"))?,
        session_id: wanted.session_id,
        behavior_id: wanted.behavior_id,
        pipeline_id: wanted.pipeline_id,
        tool: wanted.tool,
        outcome: wanted.outcome.map(|outcome| outcome.as_str().into()),
        phase: wanted.phase.map(|phase| phase.as_str().into()),
        since: wanted.since,
        until: wanted.until,
        before_index: wanted.before_index,
        aliases: visible.aliases,
        ..Filter::default()
    };
    let limit = wanted.limit.unwrap_or(50).clamp(1, 500);
    let listed = state.run_slow(move |engine| {
        let entries = audit::entries(engine, &filter, limit)?;
        let next = entries.last().filter(|_| entries.len() as u64 == limit);
        Json::of(&EntryPage {
            next_before_index: next.map(|last| last.index),
            records: entries,
        })
    });
    listed.await
}

pub(super) async fn show(
    state: State,
    Caller(caller): Caller,
    Path(id): Path<String>,
) -> Reply<Entry> {
    let shown = state.run(move |engine| {
        CallerView::new(engine, &caller).record(&id)?;
        Json::of(&audit::entry(engine, &id)?)
    });
    shown.await
}

pub(super) async fn proof(
    state: State,
    Caller(caller): Caller,
    Path(id): Path<String>,
) -> Result<String, Problem> {
    let proved = state.run(move |engine| {
        CallerView::new(engine, &caller).record(&id)?;
        audit::prove(engine, &id)
    });
    proved.await
}

pub(super) async fn checkpoint(state: State, _: Caller) -> Result<String, Problem> {
    state.run(|engine| audit::checkpoint(engine)).await
}

/// Proves that the log extends the checkpoint in the body.
pub(super) async fn consistency(state: State, _: Caller, body: Body<PlainText>) -> Reply<Growth> {
    let proved = state.run(move |engine| {
        match audit::prove_growth(engine, &home::text::read(body.as_ref(), "the checkpoint")?) {
            Err(error) if error.kind() == ErrorKind::Unverified => {
                Ok(Err(Problem::from(error).with_status(StatusCode::CONFLICT)))
            }
            proof => Json::of(&proof?).map(Ok),
        }
    });
    proved.await?
}
