//! The log: Decisions with their filters and chart, and one record of any kind.

use askama::Template;
use audit::{Entry, Filter};
use axum::extract::{Path, Query, State};
use canon_hash::Value;
use diagnostic::Error;
use engine::Engine;
use jiff::Timestamp;
use receipt::Kind;
use serde::{Deserialize, Serialize};

use super::chart::{Chart, PERIODS};
use super::markup::{self, Markup};
use super::session::Operator;
use super::{Dashboard, Page, render};

const PAGE: usize = 50;

/// The members that a record's page spells out, where the record has them.
const FACTS: [(&str, &str); 10] = [
    ("By", "actor_passport"),
    ("Session", "session_id"),
    ("Type", "behavior_type"),
    ("Phase", "phase"),
    ("Reason", "reason"),
    ("Evidence", "details"),
    ("Obligations", "obligations"),
    ("Observed", "observations"),
    ("Passkey assertion", "assertion"),
    ("Policy", "policy_hash"),
];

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
    entry: Entry,
    json: String,
    policy: Option<String>,
}

impl RecordPage {
    fn facts(&self) -> Vec<(&'static str, Markup)> {
        let shown = |value: &Value| match value {
            Value::String(text) => Some(markup::line(text)),
            Value::Array(items) if items.is_empty() => None,
            Value::Object(members) if members.is_empty() => None,
            _ => Some(markup::tree(value)),
        };
        let fact = |(label, member)| Some((label, shown(self.entry.fields.get(member)?)?));
        FACTS.into_iter().filter_map(fact).collect()
    }

    fn request_id(&self) -> Option<&str> {
        let fields = &self.entry.fields;
        let named = fields
            .get("approval")
            .map(|approval| &approval["request_id"]);
        named.or(fields.get("approval_id"))?.as_str()
    }
}

pub(super) async fn show(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Path(id): Path<String>,
) -> Page {
    let work = move |engine: &Engine| {
        let entry = audit::entry(engine, &id)?;
        let hash = Some(entry.text("policy_hash")).filter(|hash| !hash.is_empty());
        render(&RecordPage {
            operator,
            policy: hash
                .map(|hash| audit::policy_text(engine, hash))
                .transpose()?,
            json: canon_hash::to_string_pretty(&entry.fields)?,
            entry,
        })
    };
    state.run(work).await
}

fn title(entry: &Entry) -> &str {
    let names = ["tool", "behavior_type", "kind"].map(|member| entry.text(member));
    names
        .into_iter()
        .find(|name| !name.is_empty())
        .unwrap_or_default()
}

fn recorded_at(entry: &Entry) -> Markup {
    let time = entry.text("created_at").parse::<Timestamp>();
    time.map(markup::time).unwrap_or_default()
}
