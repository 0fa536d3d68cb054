use std::path::PathBuf;

use canon_hash::json;
use diagnostic::Error;

use crate::Context;
use crate::doctor::{self, Check, Status};
use crate::exit::Exit;
use crate::output::View;

#[derive(clap::Args)]
#[command(
    after_help = "It calls no model and writes nothing. Exit 0 means ready.\n\nExample:\n  crux-jev doctor"
)]
pub(crate) struct Args {
    /// Check this policy [default: CRUX_JEV_POLICY, else policy.toml in the home]
    #[arg(long)]
    policy: Option<PathBuf>,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let mut checks = doctor::examine(&context.env, self.policy.as_deref());
        checks.extend(super::hook::doctor::checks(&context.env));
        let failure = checks.iter().find_map(|check| check.failure);
        let result = json!({"ready": failure.is_none(), "checks": canon_hash::to_value(&checks)?});
        let summary = if failure.is_none() {
            "Ready."
        } else {
            "Not ready."
        };
        context.output.result(&result, || {
            checks
                .iter()
                .fold(View::default(), line)
                .line("")
                .line(summary)
        })?;
        Ok(failure.map_or(Exit::Success, Exit::from))
    }
}

fn line(view: View, check: &Check) -> View {
    let status = match check.status {
        Status::Ok => "ok",
        Status::Skip => "-",
        Status::Warn => "warn",
        Status::Fail => "FAIL",
    };
    let view = view.line(format!("{status:<5} {:<20} {}", check.name, check.detail));
    check
        .fix
        .iter()
        .fold(view, |view, fix| view.line(format!("{:27}fix: {fix}", "")))
}
