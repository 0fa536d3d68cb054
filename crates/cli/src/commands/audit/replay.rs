//! Judging past actions again.

use std::path::PathBuf;

use audit::Comparison;
use diagnostic::Error;
use engine::LoadedPolicy;

use super::filter::Filter;
use super::{open, with_progress};
use crate::Context;
use crate::exit::Exit;
use crate::output::{self, View};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crux-jev audit reproduce --since 7d")]
pub(crate) struct Reproduce {
    #[command(flatten)]
    filter: Filter,
}

impl Reproduce {
    pub(super) fn run(self, context: &Context) -> Result<Exit, Error> {
        let (opened, filter) = (open(context)?, self.filter.into());
        let report = with_progress("reproducing", |progress| {
            audit::reproduce(&opened, &filter, progress)
        })?;
        let decisions = report.decisions.iter().map(canon_hash::to_value);
        let decisions = decisions.collect::<Result<Vec<_>, _>>()?;
        let unchecked = report.other_evaluator + report.unsupported;
        context.output.result(&report, || {
            let mut counts = format!(
                "{} matched, {} mismatched, {} indeterminate",
                report.matched, report.mismatched, report.indeterminate
            );
            if unchecked > 0 {
                counts += &format!(
                    ", {} differ under another evaluator, {} unsupported",
                    report.other_evaluator, report.unsupported
                );
            }
            decisions
                .iter()
                .fold(View::default().line(counts), View::json)
        })?;
        if unchecked > 0 {
            output::note(format!(
                "{unchecked} Decisions are intact, but only the release that made them can reproduce them."
            ));
        }
        if report.indeterminate > 0 {
            output::note(format!(
                "{} Decisions were not checked: their inputs were erased or not kept.",
                report.indeterminate
            ));
        }
        Ok(match (report.mismatched, unchecked) {
            (0, 0) => Exit::Success,
            (0, _) => Exit::Unavailable,
            _ => Exit::Unverified,
        })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crux-jev audit what-if --policy stricter.toml --since 30d")]
pub(crate) struct WhatIf {
    /// The policy to try
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    filter: Filter,
}

impl WhatIf {
    pub(super) fn run(self, context: &Context) -> Result<(), Error> {
        let policy = LoadedPolicy::read(&self.policy)?;
        let (opened, filter) = (open(context)?, self.filter.into());
        let report = with_progress("judging", |progress| {
            audit::what_if(&opened, &policy, &filter, progress)
        })?;
        context.output.result(&report, || view(&report))
    }
}

fn view(report: &audit::WhatIf) -> View {
    let view = View::default()
        .line(format!(
            "{} same, {} changed, {} indeterminate",
            report.same, report.changed, report.indeterminate
        ))
        .field("policy", &report.policy_hash);
    let view = report
        .original_policy_hashes
        .iter()
        .fold(view, |view, hash| view.field("instead of", hash));
    if report.decisions.is_empty() {
        return view;
    }
    view.line("").table(
        ["RECEIPT", "AGENT", "TOOL", "WAS", "WOULD BE"],
        report.decisions.iter().map(row),
    )
}

fn row(decision: &Comparison) -> [String; 5] {
    let after = match (&decision.after, &decision.missing) {
        (Some(after), _) => format!("{}: {}", after.outcome, after.reason),
        (None, missing) => format!("unknown without {}", missing.as_deref().unwrap_or_default()),
    };
    let tool = decision.tool.clone().unwrap_or_default();
    [
        decision.receipt_id.clone(),
        decision.agent_id.clone(),
        tool,
        decision.before.outcome.to_string(),
        after,
    ]
}
