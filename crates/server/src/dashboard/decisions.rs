//! The log: Decisions with their filters and chart, and one record of any kind.

use askama::Template;
use audit::{Entry, Filter};
use axum::extract::{Path, Query, State};
use canon_hash::Value;
use diagnostic::Error;
use engine::Engine;
use jiff::Timestamp;
use receipt::{Body, GovernDecision, Kind};
use serde::{Deserialize, Serialize};

use super::chart::{Chart, PERIODS};
use super::markup::{self, Markup};
use super::session::Operator;
use super::{Dashboard, Page, render};

const PAGE: usize = 50;

/// The filter form. A blank field matches everything.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Search {
    outcome: String,
    agent: String,
    tool: String,
    session: String,
    since: String,
    until: String,
    period: String,
    before: Option<u64>,
}

impl Search {
    fn filter(&self) -> Result<Filter, Error> {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let time = |text: &str| {
            let time = given(text).map(|text| format!("{text}Z").parse::<Timestamp>());
            time.transpose().map_err(|_| {
                Error::invalid("invalid_time", "a time in the filter cannot be read")
                    .with_fix("write it in UTC, like 2026-12-01T09:00")
            })
        };
        Ok(Filter {
            kind: Some(Kind::GovernDecision),
            outcome: given(&self.outcome),
            actor: given(&self.agent),
            tool: given(&self.tool),
            session_id: given(&self.session),
            since: time(&self.since)?,
            until: time(&self.until)?,
            before_index: self.before,
            ..Filter::default()
        })
    }

    fn link(&self, period: &str, before: Option<u64>) -> String {
        let search = Self {
            period: period.into(),
            before,
            ..self.clone()
        };
        format!(
            "/decisions?{}",
            serde_urlencoded::to_string(search).unwrap_or_default()
        )
    }
}

#[derive(Template)]
#[template(path = "decisions.html")]
struct ListPage {
    operator: Operator,
    search: Search,
    chart: Chart,
    periods: Vec<(&'static str, String)>,
    entries: Vec<Entry>,
    newest: Option<String>,
    older: Option<String>,
}

pub(super) async fn list(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Query(search): Query<Search>,
) -> Page {
    let work = move |engine: &Engine| {
        let mut entries = audit::entries(engine, &search.filter()?, PAGE as u64 + 1)?;
        let last = entries.get(PAGE - 1).filter(|_| entries.len() > PAGE);
        let older = last.map(|entry| search.link(&search.period, Some(entry.index)));
        entries.truncate(PAGE);
        let periods = PERIODS
            .iter()
            .map(|it| (it.name, search.link(it.name, search.before)));
        render(&ListPage {
            operator,
            chart: Chart::read(engine, &search.period)?,
            periods: periods.collect(),
            entries,
            newest: search.before.map(|_| search.link(&search.period, None)),
            older,
            search,
        })
    };
    state.run_slow(work).await
}

#[derive(Template)]
#[template(path = "record.html")]
struct RecordPage {
    operator: Operator,
    index: u64,
    body: Body,
    json: String,
    policy: Option<String>,
}

impl RecordPage {
    /// The members that the page spells out, where the record has them.
    fn facts(&self) -> Vec<(&'static str, Markup)> {
        let mut facts = vec![("By", Value::from(&self.body.actor_passport))];
        if let Some(it) = self.body.decision() {
            facts.extend([
                ("Session", it.session_id.as_ref().into()),
                ("Type", it.behavior_type.as_str().into()),
                ("Phase", it.phase.as_str().into()),
                ("Reason", it.reason.as_str().into()),
                ("Evidence", canon_hash::to_value(&it.details).ok().into()),
                ("Obligations", it.obligations.as_slice().into()),
                ("Observed", it.observations.clone()),
                ("Policy", it.policy_hash.as_str().into()),
            ]);
        }
        let ruling = self.body.content.ruling();
        facts.push(("Passkey assertion", ruling.map(|it| &it.assertion).into()));
        let shown = |(label, value)| match value {
            Value::Null => None,
            Value::String(text) => Some((label, markup::line(&text))),
            Value::Array(items) if items.is_empty() => None,
            Value::Object(members) if members.is_empty() => None,
            _ => Some((label, markup::tree(&value))),
        };
        facts.into_iter().filter_map(shown).collect()
    }

    fn request_id(&self) -> Option<&str> {
        match self.body.decision() {
            Some(decision) => Some(&decision.approval.as_ref()?.request_id),
            None => self.body.content.approval_id(),
        }
    }
}

pub(super) async fn show(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Path(id): Path<String>,
) -> Page {
    let work = move |engine: &Engine| {
        let entry = audit::entry(engine, &id)?;
        let body = entry
            .body
            .map_err(|why| Error::unverified("record_unreadable", why))?;
        let hash = body.decision().map(|decision| &decision.policy_hash);
        render(&RecordPage {
            operator,
            policy: hash
                .map(|hash| audit::policy_text(engine, hash))
                .transpose()?,
            json: canon_hash::to_string_pretty(&entry.fields)?,
            index: entry.index,
            body,
        })
    };
    state.run(work).await
}

fn title(body: &Body) -> &str {
    (body.decision()).map_or(body.content.kind().as_str(), GovernDecision::subject)
}

fn recorded_at(body: &Body) -> Markup {
    body.time().map(markup::time).unwrap_or_default()
}
