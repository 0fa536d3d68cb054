//! Approval requests, in the shape of TapPass's rows.

use std::time::Duration;

use axum::extract::Path;
use axum::http::StatusCode;
use canon_hash::{Value, json};
use diagnostic::{Error, ErrorKind};
use engine::Engine;
use engine::approvals::{NewRuling, Operator};
use engine::tokens::Identity;
use gate::{ApprovalRequest, ApprovalRow, DeniedAll, RequestState, RowState, Ruling};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};
use verdict::Behavior;

use super::Params;
use crate::auth::Caller;
use crate::body::Body;
use crate::problem::Problem;
use crate::reply::{Json, Reply};
use crate::state::State;

const PAGE: u64 = 100;
/// How many requests one search looks through, since each one's signatures are checked.
const SEARCHED: u64 = 2000;
const MAX_WAIT: Duration = Duration::from_secs(60);
/// The ledger is polled because a ruling may come from the command line or another server.
const POLL: Duration = Duration::from_millis(400);

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Listing {
    state: Option<RowState>,
    /// 50 by default, and at most 200.
    limit: Option<usize>,
    before_index: Option<u64>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct ApprovalPage {
    approvals: Vec<ApprovalRow>,
    next_before_index: Option<u64>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Wait {
    /// 30 by default, and at most 60.
    timeout_seconds: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
enum Choice {
    Approve,
    Deny,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct RulingRequest {
    decision: Choice,
    /// Signed with the ruling, and given to the agent. At most 500 characters.
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct BulkDenial {
    /// Whose requests to deny. Without it, every agent's.
    agent_id: Option<String>,
    /// Signed with the ruling, and given to the agent. At most 500 characters.
    reason: Option<String>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Withdrawal {
    /// Signed with the ruling, and given to the agent. At most 500 characters.
    reason: Option<String>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct CallApproval {
    agent_id: String,
    tool: String,
    #[serde(default)]
    args: Value,
    /// Signed with the ruling, and given to the agent. At most 500 characters.
    reason: Option<String>,
}

pub(super) async fn list(
    state: State,
    Caller(caller): Caller,
    Params(wanted): Params<Listing>,
) -> Reply<ApprovalPage> {
    let listed = state.run_slow(move |engine| {
        let limit = wanted.limit.unwrap_or(50).clamp(1, 200);
        let only_pending = wanted.state == Some(RowState::Pending);
        let (requests, next) = search(
            engine,
            caller.confined_to(),
            only_pending,
            wanted.before_index,
            limit,
            |request| {
                caller.sees(&request.agent_id)
                    && wanted.state.is_none_or(|it| it == request.state.into())
            },
        )?;
        Json::of(&ApprovalPage {
            approvals: requests.into_iter().map(Into::into).collect(),
            next_before_index: next,
        })
    });
    listed.await
}

pub(super) async fn show(
    state: State,
    Caller(caller): Caller,
    Path(id): Path<String>,
) -> Reply<ApprovalRow> {
    state
        .run(move |engine| row(visible(engine, &caller, &id)?))
        .await
}

/// Answers once the request is settled. It holds a worker only for each look.
pub(super) async fn wait(
    state: State,
    Caller(caller): Caller,
    Path(id): Path<String>,
    Params(wait): Params<Wait>,
) -> Reply<ApprovalRow> {
    let _waiting = state
        .waits
        .try_acquire()
        .map_err(|_| Problem::overloaded("long polls"))?;
    let patience = Duration::try_from_secs_f64(wait.timeout_seconds.unwrap_or(30.0))
        .map_err(|_| Error::invalid("bad_query", "timeout_seconds is not a number of seconds"))?;
    let deadline = Instant::now() + patience.min(MAX_WAIT);
    loop {
        let (caller, id) = (caller.clone(), id.clone());
        let settled = state.run(move |engine| {
            let request = visible(engine, &caller, &id)?;
            let is_settled = request.state != RequestState::Pending;
            is_settled.then(|| row(request)).transpose()
        });
        if let Some(row) = settled.await? {
            return Ok(row);
        }
        let now = Instant::now();
        let stopping = timeout_at(deadline.min(now + POLL), state.stopper.stopped());
        if now >= deadline || stopping.await.is_ok() {
            break;
        }
    }
    Err(Problem::new(
        StatusCode::REQUEST_TIMEOUT,
        "still_pending",
        "nobody has ruled on the request yet",
    ))
}

pub(super) async fn decide(
    state: State,
    caller: Caller,
    Path(id): Path<String>,
    body: Body<RulingRequest>,
) -> Reply<ApprovalRow> {
    caller.require_operator()?;
    let ruled = state.run(move |engine| {
        let RulingRequest { decision, reason } = single_use(&body)?;
        let ruling = match decision {
            Choice::Approve => Ruling::Approve,
            Choice::Deny => Ruling::Deny,
        };
        rule(engine, &caller.0, &id, ruling, reason.as_deref())
    });
    ruled.await
}

pub(super) async fn deny_all(
    state: State,
    caller: Caller,
    body: Body<BulkDenial>,
) -> Reply<DeniedAll> {
    caller.require_operator()?;
    let denied = state.run_slow(move |engine| {
        let BulkDenial { agent_id, reason } = canon_hash::from_value(body.json()?)?;
        let (agent, operator) = (agent_id.as_deref(), Operator::holding(&caller.0));
        Json::of(&engine::approvals::deny_all(
            engine,
            agent,
            &operator,
            reason.as_deref(),
        )?)
    });
    denied.await
}

/// An agent may withdraw its own request. That lifts no denial.
pub(super) async fn cancel(
    state: State,
    caller: Caller,
    Path(id): Path<String>,
    body: Body<Option<Withdrawal>>,
) -> Reply<ApprovalRow> {
    let may_cancel_others = caller.require_operator();
    let cancelled = state.run(move |engine| {
        let withdrawal: Option<Withdrawal> = match body.as_ref() {
            [] => None,
            _ => canon_hash::from_value(body.json()?)?,
        };
        let reason = withdrawal.and_then(|it| it.reason);
        let is_own = caller.0.is(&visible(engine, &caller.0, &id)?.agent_id);
        match may_cancel_others {
            Err(refusal) if !is_own => Ok(Err(refusal)),
            _ => rule(engine, &caller.0, &id, Ruling::Cancel, reason.as_deref()).map(Ok),
        }
    });
    cancelled.await?
}

/// Approves the open request for one tool call. Nothing is granted before the agent has asked.
pub(super) async fn approve_call(
    state: State,
    caller: Caller,
    body: Body<CallApproval>,
) -> Reply<ApprovalRow> {
    caller.require_operator()?;
    let ruled = state.run_slow(move |engine| {
        let call: CallApproval = single_use(&body)?;
        let wanted = tool_call(&call.tool.as_str().into(), &call.args)?;
        let labels = engine.keychain()?.labels(&call.agent_id);
        let (requests, _) = search(engine, Some(&call.agent_id), false, None, 2, |request| {
            let payload = payload(request);
            request.is_usable()
                && labels.contains(&request.agent_id)
                && tool_call(&payload["tool"], &payload["args"]).is_ok_and(|it| it == wanted)
        })?;
        let operator = Operator::holding(&caller.0);
        match requests.as_slice() {
            [only] if only.state == RequestState::Approved => {
                operator.authority_to_grant(only)?;
                row(only.clone())
            }
            // A repeat gets the same reply, so this one does not name the ruling's record.
            [only] => {
                let grant = NewRuling::new(Ruling::Approve, &operator, call.reason.as_deref());
                row(engine::approvals::record(engine, &only.approval.request_id, grant)?.0)
            }
            [] => Err(ApprovalRequest::not_found().with_fix("have the agent make the call first")),
            _ => Err(Error::new(
                ErrorKind::Conflict,
                "approval_ambiguous",
                "several open requests are for this call",
            )
            .with_fix("rule on one by its id")),
        }
    });
    ruled.await
}

fn rule(
    engine: &Engine,
    caller: &Identity,
    id: &str,
    ruling: Ruling,
    reason: Option<&str>,
) -> Result<Json<ApprovalRow>, Error> {
    let operator = Operator::holding(caller);
    let ruling = NewRuling::new(ruling, &operator, reason);
    let (request, receipt_id) = engine::approvals::record(engine, id, ruling)?;
    Json::of(&ApprovalRow {
        ruling_receipt_id: Some(receipt_id),
        ..request.into()
    })
}

/// A ruling's body. One that asks for more than a single use is refused, not quietly narrowed.
fn single_use<T: serde::de::DeserializeOwned>(body: &Body<T>) -> Result<T, Error> {
    let ruling = body.json()?;
    if ruling
        .get("scope")
        .is_some_and(|scope| !scope.is_null() && *scope != "once")
    {
        return Err(Error::new(
            ErrorKind::Unprocessable,
            "standing_grant",
            "an approval covers one action, once",
        )
        .with_fix("leave out `scope`; to allow a call for good, change the policy"));
    }
    Ok(canon_hash::from_value(ruling)?)
}

/// Bytes that are equal for the same tool and arguments, whatever the order of keys.
fn tool_call(tool: &Value, args: &Value) -> Result<Vec<u8>, Error> {
    let call =
        json!({"type": "TOOL_CALL", "agent_id": "any", "payload": {"tool": tool, "args": args}});
    Ok(Behavior::from_value(call)?.fingerprint_material(""))
}

/// The newest `limit` requests, of `agent` if one is named, that `keep` accepts, and where to go on if there may be more.
fn search(
    engine: &Engine,
    agent: Option<&str>,
    only_pending: bool,
    mut before: Option<u64>,
    limit: usize,
    keep: impl Fn(&ApprovalRequest) -> bool,
) -> Result<(Vec<ApprovalRequest>, Option<u64>), Error> {
    let mut found = Vec::new();
    for _ in 0..SEARCHED / PAGE {
        let page = engine::approvals::list_of(engine, agent, only_pending, before, PAGE)?;
        if page.is_empty() {
            return Ok((found, None));
        }
        for request in page {
            before = Some(request.index);
            found.extend(Some(request).filter(&keep));
            if found.len() == limit {
                return Ok((found, before));
            }
        }
    }
    Ok((found, before))
}

/// Another agent's request is answered exactly as one that does not exist.
fn visible(engine: &Engine, caller: &Identity, id: &str) -> Result<ApprovalRequest, Error> {
    match engine::approvals::find(engine, id) {
        Ok(request) if caller.sees(&request.agent_id) => Ok(request),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Err(ApprovalRequest::not_found()),
    }
}

fn payload(request: &ApprovalRequest) -> &Value {
    &request.action.as_ref().unwrap_or(&Value::Null)["payload"]
}

fn row(request: ApprovalRequest) -> Result<Json<ApprovalRow>, Error> {
    Json::of(&ApprovalRow::from(request))
}
