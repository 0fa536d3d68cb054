//! One session, oldest first: each call beside its result, with the rulings between them.

use std::collections::BTreeSet;

use askama::Template;
use audit::{Filter, Order};
use axum::extract::{Query, State};
use canon_hash::Value;
use diagnostic::Error;
use engine::Engine;
use receipt::{GovernDecision, ModelInvocation, Outcome};
use serde::Deserialize;

use super::filters::{ALL, Filters};
use super::jev::Probability;
use super::rows::{self, Damage, Gaps, Line, Row};
use super::session::Operator;
use super::{Dashboard, Page, downloads, links, markup, member, render};

/// The records on one page, besides rulings.
const PAGE: u64 = 400;
/// How many open calls are read to find the one with a result's arguments.
const MAX_COMPARED: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wanted {
    agent: String,
    id: String,
    /// The position in the log at which the page starts.
    from: Option<u64>,
}

#[derive(Template)]
#[template(path = "timeline.html")]
struct TimelinePage {
    operator: Operator,
    filters: Filters,
    filter: Filter,
    total: u64,
    gaps: Gaps,
    steps: Vec<Step>,
    is_continued: bool,
    later: Option<String>,
}

enum Step {
    /// A call, its result, or both.
    Action(Box<[Option<Row>; 2]>),
    /// A person's ruling on an approval request, or the gateway's receipt for a call to a model.
    Note(Box<Row>),
    Damage(Damage),
}

pub(super) async fn show(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Query(wanted): Query<Wanted>,
) -> Page {
    let work = move |engine: &Engine| render(&TimelinePage::read(engine, operator, wanted)?);
    state.run_slow(work).await
}

impl TimelinePage {
    fn read(engine: &Engine, operator: Operator, wanted: Wanted) -> Result<Self, Error> {
        let filters = Filters {
            kind: ALL.into(),
            agent: wanted.agent,
            session: wanted.id,
            ..Filters::default()
        };
        let (filters, filter) = filters.read(engine)?;
        let total = audit::overview(engine, &filter)?.count;
        if total == 0 || filter.session_id.is_none() {
            let cause = "the log has no Decision in this session";
            return Err(Error::not_found("session_not_found", cause)
                .with_fix("check the id, or paste it into the search box"));
        }
        let rest = Filter {
            from_index: wanted.from,
            ..filter.clone()
        };
        let mut entries = audit::entries_in(engine, &rest, Order::OldestFirst, PAGE + 1)?;
        let next = entries.get(PAGE as usize).map(|entry| entry.index);
        entries.truncate(PAGE as usize);

        let mut lines = rows::lines(engine, entries)?;
        lines.extend(rulings(engine, &lines)?);
        let gaps = Gaps::read(engine)?;
        lines.extend(gaps.among(&lines));
        lines.sort_by_key(rows::index);
        let start = links::session(&filters.agent, &filters.session);
        Ok(Self {
            operator,
            total,
            gaps,
            steps: steps(engine, lines),
            is_continued: wanted.from.is_some(),
            later: next.map(|index| format!("{start}&from={index}")),
            filters,
            filter,
        })
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        let actions = self.steps.iter().filter_map(|step| match step {
            Step::Action(sides) => Some(sides.iter().flatten()),
            _ => None,
        });
        actions.flatten()
    }

    fn count(&self, outcome: &str) -> usize {
        let decisions = self.rows().filter_map(Row::decision);
        decisions
            .filter(|it| it.outcome.as_str() == outcome)
            .count()
    }

    /// A place on this page, if the record is here, and otherwise the record's own page.
    fn link_to(&self, receipt_id: &str) -> String {
        match self.rows().find(|row| row.body.receipt_id == receipt_id) {
            Some(row) => format!("#record-{}", row.entry.index),
            None => links::record(receipt_id),
        }
    }

    fn downloads(&self) -> downloads::Offer {
        downloads::Offer::of(&self.filters, &self.filter)
    }
}

/// The grants, denials and cancellations of the requests that `lines` name.
fn rulings(engine: &Engine, lines: &[Line]) -> Result<Vec<Line>, Error> {
    let requests: BTreeSet<_> = lines.iter().flatten().filter_map(Row::request_id).collect();
    let mut entries = Vec::new();
    for id in requests {
        entries.extend(audit::approval_entries(engine, id)?);
    }
    entries.retain(|entry| match &entry.body {
        Ok(body) => body.content.ruling().is_some(),
        Err(_) => lines.iter().all(|line| rows::index(line) != entry.index),
    });
    rows::lines(engine, entries)
}

fn steps(engine: &Engine, lines: Vec<Line>) -> Vec<Step> {
    let receipts = lines.iter().flatten().filter_map(Row::model_call);
    let receipts = Vec::from_iter(receipts.cloned());
    let mut steps = Vec::new();
    for line in lines {
        match line {
            Err(damage) => steps.push(Step::Damage(damage)),
            Ok(row) if row.decision().is_none() => steps.push(Step::Note(row.into())),
            Ok(row) if !row.is_result() => steps.push(Step::Action([Some(row), None].into())),
            Ok(row) => match place_of_result(engine, &mut steps, &receipts, &row) {
                Some(place) => *place = Some(row),
                None => steps.push(Step::Action([None, Some(row)].into())),
            },
        }
    }
    steps
}

/// The place beside the call that `result` answers. That is an allowed call of the same tool with
/// no result yet, which shares its pipeline, its model receipt or its arguments. Where that leaves a
/// doubt, the result is shown alone.
fn place_of_result<'a>(
    engine: &Engine,
    steps: &'a mut [Step],
    receipts: &[ModelInvocation],
    result: &Row,
) -> Option<&'a mut Option<Row>> {
    let post = result.decision()?;
    let is_open = |call: &Row| {
        let is_same = |pre: &GovernDecision| pre.subject() == post.subject();
        let pre = call.decision().filter(|pre| pre.outcome == Outcome::Allow);
        call.body.actor_passport == result.body.actor_passport && pre.is_some_and(is_same)
    };
    let open = steps.iter_mut().rev().filter_map(|step| match step {
        Step::Action(sides) => match &mut **sides {
            [Some(call), place @ None] if is_open(call) => Some((&*call, place)),
            _ => None,
        },
        _ => None,
    });
    let names_result = |it: &&ModelInvocation| it.decisions.contains(&result.body.receipt_id);
    let receipt = receipts.iter().find(names_result);
    let is_tied = |call: &Row| {
        receipt.is_some_and(|it| it.invocation_id == call.body.receipt_id)
            || (call.decision()).is_some_and(|it| it.pipeline_id == post.pipeline_id)
    };
    let (mut near, far): (Vec<_>, Vec<_>) = open.partition(|(call, _)| is_tied(call));
    if near.len() == 1 {
        return near.pop().map(|(_, place)| place);
    }
    let wanted = arguments(engine, result)?;
    let candidates = if near.is_empty() { far } else { near };
    let mut latest = candidates.into_iter().take(MAX_COMPARED);
    let found = latest.find(|(call, _)| arguments(engine, call).as_ref() == Some(&wanted));
    found.map(|(_, place)| place)
}

fn arguments(engine: &Engine, row: &Row) -> Option<Value> {
    let input = audit::kept_input(engine, &row.entry).ok()??;
    Some(member(&input, ["payload", "args"]).clone()).filter(|args| !args.is_null())
}
