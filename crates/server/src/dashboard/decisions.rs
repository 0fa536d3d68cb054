//! The log as a list, with its filters, chart and downloads.

use std::cmp::Reverse;

use askama::Template;
use audit::{Filter, Order};
use axum::extract::{Query, State};
use diagnostic::Error;
use engine::Engine;
use receipt::Kind;
use serde::Deserialize;

use super::chart::Chart;
use super::filters::{ALL, Filters, PERIODS};
use super::rows::{self, Gaps, Line};
use super::session::Operator;
use super::{Dashboard, Page, downloads, markup, render};

const PAGE: u64 = 50;

/// Which page of the list is wanted. Positions keep a page the same while the log grows.
#[derive(Deserialize)]
pub(super) struct Cursor {
    before: Option<u64>,
    after: Option<u64>,
}

#[derive(Template)]
#[template(path = "decisions.html")]
struct ListPage {
    operator: Operator,
    filters: Filters,
    filter: Filter,
    chart: Option<Chart>,
    gaps: Gaps,
    lines: Vec<Line>,
    total: u64,
    /// How many matches are newer than this page's, and how many are on it.
    skipped: u64,
    shown: u64,
    newer: Option<String>,
    older: Option<String>,
}

pub(super) async fn list(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Query(filters): Query<Filters>,
    Query(cursor): Query<Cursor>,
) -> Page {
    let work = move |engine: &Engine| render(&ListPage::read(engine, operator, filters, &cursor)?);
    state.run_slow(work).await
}

impl ListPage {
    fn read(
        engine: &Engine,
        operator: Operator,
        filters: Filters,
        cursor: &Cursor,
    ) -> Result<Self, Error> {
        let (filters, filter) = filters.read(engine)?;
        let overview = audit::overview(engine, &filter)?;
        // With no lower bound, a short list would be sought through the whole log.
        let first_index = match overview.count {
            0 => u64::MAX,
            _ => overview.first_index.unwrap_or(0),
        };
        let between = |after: Option<u64>, before_index| Filter {
            from_index: Some(after.map_or(first_index, |index| index.saturating_add(1))),
            before_index,
            ..filter.clone()
        };
        let order = cursor
            .after
            .map_or(Order::NewestFirst, |_| Order::OldestFirst);
        let wanted = between(cursor.after, cursor.before);
        let mut lines = rows::lines(engine, audit::entries_in(engine, &wanted, order, PAGE)?)?;
        let indexes = || lines.iter().map(rows::index);
        let (oldest, newest, shown) = (indexes().min(), indexes().max(), lines.len() as u64);

        let skipped = match newest.and(cursor.before.or(cursor.after)) {
            Some(_) => audit::overview(engine, &between(newest, None))?.count,
            None => 0,
        };
        let has_outcomes = matches!(filter.kind, None | Some(Kind::GovernDecision));
        let chart = (overview.earliest.filter(|_| has_outcomes))
            .map(|earliest| Chart::read(engine, &filters, &filter, earliest));
        let link = |name, index: u64| filters.link("/decisions", &[(name, &index.to_string())]);
        let has_older = skipped + shown < overview.count;

        let gaps = Gaps::read(engine)?;
        lines.extend(gaps.among(&lines));
        lines.sort_by_key(|line| Reverse(rows::index(line)));
        Ok(Self {
            operator,
            chart: chart.transpose()?,
            gaps,
            lines,
            total: overview.count,
            skipped,
            shown,
            newer: newest.filter(|_| skipped > 0).map(|it| link("after", it)),
            older: oldest.filter(|_| has_older).map(|it| link("before", it)),
            filters,
            filter,
        })
    }

    fn noun(&self) -> &'static str {
        match (self.filter.kind == Some(Kind::GovernDecision), self.total) {
            (true, 1) => "Decision",
            (true, _) => "Decisions",
            (false, 1) => "record",
            (false, _) => "records",
        }
    }

    /// The choices of the `kind` field, besides Decisions.
    fn kinds() -> Vec<(&'static str, String)> {
        let others = Kind::ALL
            .into_iter()
            .filter(|it| *it != Kind::GovernDecision);
        let named = others.map(|kind| (kind.as_str(), rows::kind_name(kind)));
        [(ALL, "All records".into())]
            .into_iter()
            .chain(named)
            .collect()
    }

    fn downloads(&self) -> downloads::Offer {
        downloads::Offer::of(&self.filters, &self.filter)
    }

    fn is_sound(&self) -> bool {
        self.gaps.warning().is_none() && self.lines.iter().all(Result::is_ok)
    }

    fn first_page(&self) -> String {
        self.filters.link("/decisions", &[])
    }
}
