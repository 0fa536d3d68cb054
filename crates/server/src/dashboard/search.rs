//! The search box. One match is opened at once.

use askama::Template;
use audit::Match;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use engine::Engine;
use serde::Deserialize;

use super::session::Operator;
use super::{Dashboard, links, markup, render};
use crate::problem::Problem;

#[derive(Deserialize)]
pub(super) struct Pasted {
    #[serde(default)]
    q: String,
}

#[derive(Template)]
#[template(path = "search.html")]
struct SearchPage {
    operator: Operator,
    text: String,
    results: Vec<Found>,
}

struct Found {
    sort: &'static str,
    name: String,
    link: String,
}

pub(super) async fn find(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Query(Pasted { q }): Query<Pasted>,
) -> Result<Response, Problem> {
    let work = move |engine: &Engine| {
        let results = Vec::from_iter(audit::search(engine, &q)?.into_iter().map(Found::of));
        if let [only] = &results[..] {
            return Ok(Redirect::to(&only.link).into_response());
        }
        let page = SearchPage {
            operator,
            text: audit::masked_text(q.trim()).chars().take(200).collect(),
            results,
        };
        Ok(render(&page)?.into_response())
    };
    state.run_slow(work).await
}

impl Found {
    fn of(found: Match) -> Self {
        let (sort, link, name) = match found {
            Match::Record(id) => ("Record", links::record(&id), id),
            Match::Request(id) => ("Approval request", links::request(&id), id),
            Match::Pipeline(id) => ("Pipeline", links::pipeline(&id), id),
            Match::Session { agent, id } => {
                let name = format!("{id} of {agent}");
                ("Session", links::session(&agent, &id), name)
            }
        };
        Self { sort, name, link }
    }
}
