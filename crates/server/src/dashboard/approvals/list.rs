//! The requests that wait. They stand oldest first, so that a new one moves no other.

use askama::Template;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use diagnostic::Error;
use engine::Engine;
use gate::{ApprovalRequest, RequestState};
use ledger::Needle;
use serde::{Deserialize, Serialize};
use verdict::Tier;

use super::PATH;
use super::card::{Card, sees_exactly};
use crate::dashboard::session::Operator;
use crate::dashboard::{Dashboard, markup, placeholders, render};
use crate::problem::Problem;

const PAGE: usize = 20;
const RECENT: u64 = 10;
/// How many open requests one page looks through, since each one's signatures are checked.
const SEARCHED: u64 = 2000;
/// A longer action is shown, and can be approved, only on its own page.
const LISTED_BYTES: usize = 1200;

#[derive(Template)]
#[template(path = "approvals.html")]
struct ListPage {
    operator: Operator,
    has_passkey: bool,
    wanted: Listing,
    version: String,
    agents: Vec<(String, u64)>,
    tally: Tally,
    cards: Vec<Card>,
    next: Option<String>,
    recent: Vec<Card>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(in crate::dashboard) struct Listing {
    /// Text to find in the action, the agent, the rule, the reason or the id.
    q: String,
    /// What the placeholders in `q` stand for.
    #[serde(skip_serializing_if = "String::is_empty")]
    values: String,
    agent: String,
    /// `mine` leaves out those that the operator may not approve.
    show: String,
    /// The position in the log of the last request on the page before.
    after: Option<u64>,
}

/// The open requests that pass the filter.
#[derive(Default)]
struct Tally {
    pending: u64,
    void: u64,
}

impl Listing {
    fn is_filtered(&self) -> bool {
        !(self.q.trim().is_empty() && self.agent.is_empty() && self.show.is_empty())
    }

    fn link(&self, after: Option<u64>) -> String {
        let query = serde_urlencoded::to_string(Self {
            after,
            ..self.clone()
        });
        format!("{PATH}?{}", query.unwrap_or_default())
    }
}

impl ListPage {
    fn total(&self) -> String {
        let open: u64 = self.agents.iter().map(|(_, count)| count).sum();
        let Tally { pending, void } = self.tally;
        let mut total = match self.wanted.is_filtered() || open > SEARCHED {
            true => format!("{pending} waiting, of {open} open in all"),
            false => format!("{pending} waiting"),
        };
        if void > 0 {
            total += &format!(" · {void} void");
        }
        if open > SEARCHED {
            total += &format!(" · only the newest {SEARCHED} are read");
        }
        total
    }
}

pub(in crate::dashboard) async fn show(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Query(mut wanted): Query<Listing>,
) -> Result<Response, Problem> {
    let policy = state.policy();
    let work = move |engine: &Engine| {
        // Taken first, so that whatever changes during the reading brings another.
        let version = version(engine, policy.hash())?;
        let (mut tally, mut shown, mut has_more) = (Tally::default(), Vec::new(), false);
        let mut void = Vec::new();
        let (keychain, agents) = (
            engine.keychain()?,
            engine::approvals::open_by_agent(engine)?,
        );
        let needle = Needle::new(&placeholders::restore(&wanted.q, &wanted.values, &keychain)).ok();
        placeholders::hide(&mut wanted.q, &mut wanted.values, &keychain)?;
        if agents.iter().all(|(agent, _)| *agent != wanted.agent) {
            wanted.agent = keychain.label(&wanted.agent);
        }
        let agent = Some(wanted.agent.as_str()).filter(|agent| !agent.is_empty());
        engine::approvals::each_open(engine, agent, SEARCHED, |request| {
            if needle
                .as_ref()
                .is_some_and(|it| !holds(&request, it, &operator))
                || wanted.show == "mine" && operator.person.authority_to_grant(&request).is_err()
            {
                return;
            }
            match request.state {
                RequestState::Void => tally.void += 1,
                _ => tally.pending += 1,
            }
            if request.state == RequestState::Pending && Some(request.index) > wanted.after {
                has_more = shown.len() == PAGE;
                shown.extend((!has_more).then_some(request));
            } else if request.state == RequestState::Void {
                void.push(request);
            }
        })?;
        if shown.is_empty() && wanted.after.is_some() {
            return Ok(Redirect::to(&wanted.link(None)).into_response());
        }
        let last = shown.last().filter(|_| has_more);
        let card = |request, max_bytes| Card::new(engine, &operator, request, max_bytes);
        let settled = engine::approvals::recently_settled(engine, RECENT)?;
        let page = ListPage {
            has_passkey: !engine::passkeys::list(engine, Some(&operator.name))?.is_empty(),
            next: last.map(|request| wanted.link(Some(request.index))),
            agents,
            recent: (void.into_iter().rev().take(PAGE / 2).chain(settled))
                .map(|request| card(request, 0))
                .collect::<Result<_, _>>()?,
            cards: (shown.into_iter().map(|request| card(request, LISTED_BYTES)))
                .collect::<Result<_, _>>()?,
            operator,
            wanted,
            version,
            tally,
        };
        Ok(render(&page)?.into_response())
    };
    state.run_slow(work).await
}

fn holds(request: &ApprovalRequest, needle: &Needle, operator: &Operator) -> bool {
    let action = (request.action.as_ref()).map(|it| match sees_exactly(operator, request) {
        true => it.to_string(),
        false => audit::masked(it).to_string(),
    });
    let approval = &request.approval;
    [
        &approval.request_id,
        &approval.matched_rule,
        &request.agent_id,
        &request.reason,
    ]
    .into_iter()
    .chain(&action)
    .any(|text| needle.is_in(text.as_bytes()))
}

/// What an open page asks for every few seconds. It loads the list again only when this changes.
pub(in crate::dashboard) async fn changes(
    State(Dashboard { state, .. }): State<Dashboard>,
    _: Operator,
) -> Result<String, Problem> {
    let policy = state.policy();
    state
        .run(move |engine| version(engine, policy.hash()))
        .await
}

/// It changes with the open requests and the policy, and each minute, as the ages on the page do.
fn version(engine: &Engine, policy_hash: &str) -> Result<String, Error> {
    let now = engine.now();
    let open =
        engine.read(|reader, _| Ok(reader.approvals(None, Some(now), u64::MAX, SEARCHED)?))?;
    Ok(canon_hash::digest(&(open, policy_hash, now.as_second() / 60))?.to_string())
}
