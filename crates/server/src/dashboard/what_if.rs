//! Recent Decisions under a pasted policy. The work is bounded; the command line has no such limit.

use askama::Template;
use audit::{Filter, WhatIf};
use axum::extract::State;
use diagnostic::Error;
use engine::Engine;
use serde::Deserialize;
use verdict::{Policy, PolicyError};

use super::session::{Operator, Posted};
use super::{Dashboard, Page, markup, render};

/// How many of the latest records a trial may cover.
const WINDOWS: [u64; 3] = [200, 1_000, MAX_RECORDS];
const MAX_RECORDS: u64 = 10_000;
const MAX_POLICY_BYTES: usize = 256 << 10;
const LISTED: usize = 200;

#[derive(Deserialize)]
pub(super) struct Trial {
    policy: String,
    records: u64,
}

#[derive(Template)]
#[template(path = "what_if.html")]
struct WhatIfPage {
    operator: Operator,
    trial: Trial,
    /// Warnings if there is a report, and otherwise the error.
    flaws: Vec<PolicyError>,
    refusal: Option<&'static str>,
    report: Option<WhatIf>,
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

    fn judge(&mut self, engine: &Engine) -> Result<(), Error> {
        if self.trial.policy.len() > MAX_POLICY_BYTES {
            self.refusal = Some("This policy is larger than 256 KiB.");
            return Ok(());
        }
        let policy = match Policy::parse(&self.trial.policy) {
            Ok(policy) => policy,
            Err(error) => {
                self.flaws.push(error);
                return Ok(());
            }
        };
        let newest = audit::entries(engine, &Filter::default(), 1)?.pop();
        let size = newest.map_or(0, |entry| entry.index + 1);
        if size > MAX_RECORDS && looks_back(&policy) {
            self.refusal = Some(
                "A RateLimit or BlockAfter rule needs the whole log judged again, and this log has over 10,000 records.",
            );
            return Ok(());
        }
        let filter = Filter {
            from_index: Some(size.saturating_sub(self.trial.records.min(MAX_RECORDS))),
            before_index: Some(size),
            ..Filter::default()
        };
        self.report = Some(audit::what_if(engine, &policy, &filter, &|_, _| {})?);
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

pub(super) async fn form(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
) -> Page {
    let trial = Trial {
        policy: state.policy().canonical().into(),
        records: WINDOWS[1],
    };
    state
        .run(|_| render(&WhatIfPage::new(operator, trial)))
        .await
}

pub(super) async fn run(
    State(Dashboard { state, .. }): State<Dashboard>,
    Posted(operator, trial): Posted<Trial>,
) -> Page {
    let work = move |engine: &Engine| {
        let mut page = WhatIfPage::new(operator, trial);
        page.judge(engine)?;
        render(&page)
    };
    state.run_slow(work).await
}

/// Whether a verdict can depend on earlier ones. Canonical text spells each kind in one way.
fn looks_back(policy: &Policy) -> bool {
    let kinds = [r#""RateLimit""#, r#""BlockAfter""#];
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
            ("kind = 'RedactPII' # \"RateLimit\"", false),
        ] {
            let policy = Policy::parse(&format!("[[rule]]\nid = 'r'\n{rule}")).unwrap();
            assert_eq!(looks_back(&policy), expected, "{rule}");
        }
    }
}
