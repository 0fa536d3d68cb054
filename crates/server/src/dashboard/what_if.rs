//! Recent Decisions under a pasted policy. The work is bounded; the command line has no such limit.
//!
//! A pasted policy is kept for a day, encrypted, so that its report has an address. Back, reload
//! and paging are then plain requests, on any server that shares the ledger.

use askama::Template;
use audit::{Comparison, Filter, WhatIf};
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use diagnostic::Error;
use engine::Engine;
use jiff::SignedDuration;
use receipt::Kind;
use serde::{Deserialize, Serialize};
use verdict::{Policy, PolicyError};

use super::paging::Pager;
use super::rows::{self, Row};
use super::session::{Operator, Posted};
use super::{Dashboard, Page, links, markup, placeholders, render};
use crate::problem::Problem;

/// How many of the latest records a trial may cover.
const WINDOWS: [u64; 3] = [200, 1_000, MAX_RECORDS];
const MAX_RECORDS: u64 = 10_000;
const MAX_POLICY_BYTES: usize = 256 << 10;
const KEPT_AS: &str = "what-if/1";
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub(super) struct Trial {
    policy: String,
    /// What the placeholders in `policy` stand for. See [`placeholders`].
    #[serde(default)]
    values: String,
    records: u64,
    /// The size of the log when it was sent, so that its pages do not shift as the log grows.
    #[serde(default)]
    size: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wanted {
    page: u64,
}

#[derive(Template)]
#[template(path = "what_if.html")]
struct WhatIfPage {
    operator: Operator,
    trial: Trial,
    /// Warnings if there is a report, and otherwise the error.
    flaws: Vec<PolicyError>,
    refusal: Option<&'static str>,
    report: Option<Report>,
}

struct Report {
    totals: WhatIf,
    /// How many Decisions are older than those that were judged.
    left_out: u64,
    /// This page's differences, newest first.
    differences: Vec<(Comparison, Option<Row>)>,
    pager: Pager,
}

/// Holds the pasted policy while its author signs in again.
#[derive(Template)]
#[template(path = "what_if_lapsed.html")]
struct LapsedPage {
    trial: Trial,
}

pub(super) async fn form(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
) -> Page {
    let trial = Trial {
        policy: state.policy().canonical().into(),
        values: String::new(),
        records: WINDOWS[1],
        size: 0,
    };
    state
        .run(|engine| render(&WhatIfPage::new(operator, trial.masked(engine)?)))
        .await
}

pub(super) async fn submit(
    State(dashboard): State<Dashboard>,
    head: Parts,
    body: Bytes,
) -> Result<Response, Problem> {
    let request = Request::from_parts(head.clone(), body.clone().into());
    let Posted(operator, trial) = match Posted::<Trial>::from_request(request, &dashboard).await {
        Ok(posted) => posted,
        Err(problem) => return give_back(&dashboard, head, &body, problem).await,
    };
    let work = move |engine: &Engine| {
        if trial.policy.len() <= MAX_POLICY_BYTES {
            return Ok(Redirect::to(&address(&trial.keep(engine)?)).into_response());
        }
        let refusal = "This policy is larger than 256 KiB. \
            Use `crux-jev audit what-if`, which has no such limit.";
        Ok(render(&WhatIfPage::refusing(
            operator,
            trial.masked(engine)?,
            refusal,
        ))?
        .into_response())
    };
    dashboard.state.run(work).await
}

/// Shows the policy of a form that was refused because its sign-in is over. Nothing is judged or kept.
async fn give_back(
    dashboard: &Dashboard,
    mut head: Parts,
    body: &[u8],
    problem: Problem,
) -> Result<Response, Problem> {
    let status = problem.status;
    let is_lapsed = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    let trial = serde_urlencoded::from_bytes::<Trial>(body).ok();
    let trial = trial.filter(|_| is_lapsed).ok_or(problem)?;
    // From here on the request only reads, so it needs no more than a visit to the form does.
    head.method = Method::GET;
    let operator = Operator::from_request_parts(&mut head, dashboard).await;
    let page = dashboard.state.run(|engine| match operator {
        Ok(operator) => {
            let refusal = "This policy comes from an earlier sign-in. Press Compare to try it.";
            render(&WhatIfPage::refusing(
                operator,
                trial.masked(engine)?,
                refusal,
            ))
        }
        Err(_) => render(&LapsedPage {
            trial: trial.masked(engine)?,
        }),
    });
    Ok((status, page.await?).into_response())
}

pub(super) async fn report(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Path(id): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Page {
    let work = move |engine: &Engine| {
        let mut page = WhatIfPage::new(operator, Trial::find(engine, &id)?.masked(engine)?);
        page.judge(engine, &address(&id), wanted.page)?;
        render(&page)
    };
    state.run_slow(work).await
}

fn address(id: &str) -> String {
    format!("/what-if/{id}")
}

impl Trial {
    /// As a page may hold it.
    fn masked(mut self, engine: &Engine) -> Result<Self, Error> {
        placeholders::hide(&mut self.policy, &mut self.values, &*engine.keychain()?)?;
        Ok(self)
    }

    /// Keeps it for a day, and gives its id.
    fn keep(mut self, engine: &Engine) -> Result<String, Error> {
        self.records = self.records.min(MAX_RECORDS);
        self.size = engine.read(|reader, _| Ok(reader.checkpoint()?.size))?;
        let (bytes, now) = (canon_hash::to_vec(&self)?, engine.now());
        engine.write(|writer, keychain| {
            let id = format!("{:.24}", keychain.keyed_hash(KEPT_AS, &[&bytes]));
            let expires = now.checked_add(KEPT_FOR).unwrap_or(now);
            writer.put_credential(KEPT_AS, &id, &bytes, expires, now)?;
            Ok(id)
        })
    }

    fn find(engine: &Engine, id: &str) -> Result<Self, Error> {
        let bytes = engine.read(|reader, _| Ok(reader.credential(KEPT_AS, id, engine.now())?))?;
        Ok(canon_hash::from_slice(&bytes.ok_or_else(|| {
            Error::not_found(
                "trial_not_found",
                "a comparison is kept for one day, and this one is gone",
            )
            .with_fix("paste the policy into What-if again")
        })?)?)
    }
}

impl WhatIfPage {
    fn new(operator: Operator, trial: Trial) -> Self {
        Self {
            operator,
            trial,
            flaws: Vec::new(),
            refusal: None,
            report: None,
        }
    }

    fn refusing(operator: Operator, trial: Trial, refusal: &'static str) -> Self {
        Self {
            refusal: Some(refusal),
            ..Self::new(operator, trial)
        }
    }

    fn judge(&mut self, engine: &Engine, address: &str, page: u64) -> Result<(), Error> {
        let text =
            placeholders::restore(&self.trial.policy, &self.trial.values, &*engine.keychain()?);
        let policy = match Policy::parse(&text) {
            Ok(policy) => policy,
            Err(error) => {
                self.flaws.push(error);
                return Ok(());
            }
        };
        let Trial { size, records, .. } = self.trial;
        if size > MAX_RECORDS && looks_back(&policy) {
            self.refusal = Some(
                "A rule that depends on earlier calls needs the whole log judged again, and this log has \
                 over 10,000 records. Use `crux-jev audit what-if`, which has no such limit.",
            );
            return Ok(());
        }
        let start = size.saturating_sub(records);
        let decisions = |from_index, before| Filter {
            kind: Some(Kind::GovernDecision),
            from_index: Some(from_index),
            before_index: Some(before),
            ..Filter::default()
        };
        let mut totals = audit::what_if(engine, &policy, &decisions(start, size), &|_, _| {})?;
        let all = std::mem::take(&mut totals.decisions);
        let pager = Pager::new(address, page, all.len() as u64);
        let differences = pager.select(all.into_iter().rev()).map(|difference| {
            let row = rows::find(engine, &difference.receipt_id)?;
            Ok((difference, row))
        });
        self.report = Some(Report {
            totals,
            left_out: audit::overview(engine, &decisions(0, start))?.count,
            differences: differences.collect::<Result<_, Error>>()?,
            pager,
        });
        self.flaws = policy.warnings();
        Ok(())
    }

    /// The line at fault between its neighbours, with their numbers.
    fn excerpt(&self, flaw: &PolicyError) -> Vec<(usize, &str)> {
        let lines = (1_usize..).zip(self.trial.policy.lines());
        lines
            .filter(|(number, _)| number.abs_diff(flaw.line()) <= 2)
            .collect()
    }
}

/// Whether a verdict can depend on earlier ones. Canonical text spells each kind in one way.
fn looks_back(policy: &Policy) -> bool {
    let kinds = [r#""RateLimit""#, r#""BlockAfter""#, r#""RequireOrigin""#];
    kinds.iter().any(|kind| policy.canonical().contains(kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_that_read_history_are_noticed_however_they_are_spelt() {
        for (rule, expected) in [
            ("kind = 'RateLimit'\nmax = 1\nwindow = '1m'", true),
            (
                "kind = \"\\u0042lockAfter\"\ntools = ['b']\nafter = ['a']",
                true,
            ),
            (
                "kind = 'RequireOrigin'\ntools = ['b']\nargs = ['to']\nfrom = ['prompt']",
                true,
            ),
            ("kind = 'RedactPII' # \"RateLimit\"", false),
        ] {
            let policy = Policy::parse(&format!("[[rule]]\nid = 'r'\n{rule}")).unwrap();
            assert_eq!(looks_back(&policy), expected, "{rule}");
        }
    }
}
