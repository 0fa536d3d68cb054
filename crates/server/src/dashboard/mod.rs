//! The operators' pages. They are rendered here, from `templates/`, and load nothing from elsewhere.

mod approvals;
mod chart;
mod cookie;
mod decisions;
mod downloads;
mod filters;
mod guard;
mod jev;
mod links;
mod markup;
mod paging;
mod passkeys;
mod placeholders;
mod record;
mod rows;
mod search;
mod session;
mod single_sign_on;
mod site;
mod timeline;
mod what_if;

use std::sync::Arc;

use askama::Template;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, Redirect};
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use canon_hash::Value;
use diagnostic::Error;

pub use site::PublicUrl;
pub(crate) use site::Site;

use crate::body;
use crate::problem::Problem;
use crate::state::State;

/// What the pages' handlers share.
#[derive(Clone)]
struct Dashboard {
    state: State,
    site: Arc<Site>,
}

type Page = Result<Html<String>, Problem>;

pub(crate) fn router(state: &State, site: Site) -> Router {
    let site = Arc::new(site);
    let pages = Router::new()
        .route("/", get(async || Redirect::to(approvals::PATH)))
        .route("/sign-in", get(session::form).post(session::sign_in))
        .route("/sign-in/oidc", get(single_sign_on::begin))
        .route(single_sign_on::CALLBACK, get(single_sign_on::finish))
        .route("/sign-out", post(session::sign_out))
        .route(approvals::PATH, get(approvals::list::show))
        .route("/approvals/changes", get(approvals::list::changes))
        .route(
            "/approvals/deny-all",
            get(approvals::deny_all_form).post(approvals::deny_all),
        )
        .route(
            "/approvals/{id}",
            get(approvals::show).post(approvals::rule),
        )
        .route("/approvals/{id}/challenge", post(approvals::challenge))
        .route("/decisions", get(decisions::list))
        .route("/decisions/{id}", get(record::show))
        .route("/decisions/{id}/proof", get(downloads::proof))
        .route(downloads::CSV, get(downloads::csv))
        .route(downloads::BUNDLE, get(downloads::bundle))
        .route("/sessions", get(timeline::show))
        .route("/jev", get(jev::list))
        .route("/search", get(search::find))
        .route("/what-if/{id}", get(what_if::report))
        .route("/what-if", get(what_if::form).post(what_if::submit))
        .route(passkeys::PATH, get(passkeys::list).post(passkeys::enrol))
        .route("/passkeys/challenge", post(passkeys::challenge))
        .route("/passkeys/enrolment", post(passkeys::begin_enrolment))
        .route("/passkeys/remove", post(passkeys::remove))
        .route(
            "/assets/dashboard.css",
            asset(
                "text/css; charset=utf-8",
                include_str!("assets/dashboard.css"),
            ),
        )
        .route(
            "/assets/passkeys.js",
            asset("text/javascript", include_str!("assets/passkeys.js")),
        )
        .route(
            "/assets/approvals.css",
            asset(
                "text/css; charset=utf-8",
                include_str!("assets/approvals.css"),
            ),
        )
        .route(
            "/assets/approvals.js",
            asset("text/javascript", include_str!("assets/approvals.js")),
        )
        .route(
            "/assets/icon.svg",
            asset("image/svg+xml", include_str!("assets/icon.svg")),
        )
        .with_state(Dashboard {
            state: state.clone(),
            site: Arc::clone(&site),
        });
    body::bounded(pages, state)
        .route_layer(middleware::from_fn_with_state(site, guard::guard))
        .fallback(guard::not_found)
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Dashboard> {
    get(async move || ([(CONTENT_TYPE, kind)], text))
}

/// The member that these names lead to, or null.
fn member<'a, const N: usize>(value: &'a Value, path: [&str; N]) -> &'a Value {
    path.into_iter().fold(value, |outer, name| &outer[name])
}

/// Call it on a worker: a page may be large.
fn render(page: &impl Template) -> Result<Html<String>, Error> {
    let html = page.render();
    html.map(Html)
        .map_err(|error| Error::unavailable("cannot_render", error))
}
