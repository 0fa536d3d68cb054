use std::path::{Path, PathBuf};

use diagnostic::Error;
use engine::{Engine, GateOptions, LoadedPolicy, LocalGate, Rewriter};
use gate::{Gate, Rewrite};
use home::Env;
use verdict::{Behavior, Decision, Outcome};

use crate::Context;
use crate::exit::Exit;
use crate::input::Input;
use crate::output::{self, View};

#[derive(clap::Args)]
#[command(
    after_help = r#"Exit codes: 0 allow, 5 block, 6 escalate. Any other code also means "do not run it".
On an allow, run the Decision's `payload`, not the one that you sent.
With CRUX_JEV_URL set, that server decides, and takes the agent from the token.

Example:
  echo '{"type": "TOOL_CALL", "agent_id": "support-bot",
         "payload": {"tool": "send_email", "args": {"body": "SSN 219-09-9999"}}}' | crux-jev govern"#
)]
pub(crate) struct Args {
    /// A Behavior, as JSON [default: stdin]
    file: Option<PathBuf>,
    /// The policy [default: CRUX_JEV_POLICY, else policy.toml in the home]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Read one Behavior a line and print one result for each; exit 0 if all were decided
    #[arg(long)]
    lines: bool,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let options = GateOptions {
            policy: self.policy,
            ..GateOptions::default()
        };
        let mut gate = match options.server(&context.env)? {
            Some(server) => LazyGate::Open(Box::new(server)),
            None => LazyGate::Local(load_policy(&context.env, options.policy.as_deref())?),
        };
        let input = Input::new(self.file);
        if !self.lines {
            return gate.judge(&input.parse(parse)?, context);
        }
        // A bad line gets its error in its own place, so that results stay in step with their lines.
        let mut exit = Exit::Success;
        input.parse_lines(parse, |behavior| {
            match behavior {
                Ok(behavior) => drop(gate.judge(&behavior, context)?),
                Err(error) => exit = context.output.failure(Some("recorded"), &error),
            }
            Ok(())
        })?;
        Ok(exit)
    }
}

fn load_policy(env: &Env, named: Option<&Path>) -> Result<LoadedPolicy, Error> {
    let policy = LoadedPolicy::find(env, named)?;
    if policy.path().is_none() {
        output::note(
            "There is no policy, so everything is blocked. Run `crux-jev policy init`, or pass --policy.",
        );
    }
    if let Err(warning) = policy.check_rewriter(Rewriter::from_env(env).as_ref()) {
        output::warn(&warning);
    }
    Ok(policy)
}

/// The home is opened only for a valid Behavior, so that bad input writes nothing.
enum LazyGate {
    Local(LoadedPolicy),
    Open(Box<dyn Gate>),
}

impl LazyGate {
    fn judge(&mut self, behavior: &Behavior, context: &Context) -> Result<Exit, Error> {
        let decision = match self {
            Self::Open(gate) => gate.govern(behavior, Rewrite::Possible)?,
            Self::Local(policy) => {
                let engine = Engine::from_env(&context.env)?.with_notices(output::report);
                *self = Self::Open(Box::new(LocalGate::new(engine, policy.clone())));
                return self.judge(behavior, context);
            }
        };
        context.output.result(&decision, || view(&decision))?;
        Ok(match decision.outcome() {
            Outcome::Allow => Exit::Success,
            Outcome::Block => Exit::Block,
            Outcome::Escalate => Exit::Escalate,
        })
    }
}

fn parse(json: &str) -> Result<Behavior, Error> {
    Ok(Behavior::parse(json.as_bytes())?)
}

fn view(decision: &Decision) -> View {
    let mut view = View::default().line(format!(
        "{}: {}",
        decision.outcome().as_str().to_uppercase(),
        decision.reason()
    ));
    let details = decision.details();
    if let (Some(rule), Some(kind)) = (&details.rule_id, &details.rule_kind) {
        view = view
            .field("rule", format!("{rule} ({kind})"))
            .field("evidence", &details.evidence);
    }
    for (label, notes) in [
        ("jev", &details.jev),
        ("failed_open", &details.failed_open),
        ("shadow", &details.shadow),
    ] {
        view = view.field_if(
            label,
            (!notes.is_empty()).then(|| canon_hash::Value::from(notes)),
        );
    }
    let obligations: Vec<_> = decision
        .obligations()
        .iter()
        .map(|obligation| obligation.kind().as_str())
        .collect();
    view = view
        .field_if(
            "obligations",
            Some(obligations.join(", ")).filter(|names| !names.is_empty()),
        )
        .field_if("payload", decision.payload())
        .field("receipt_id", decision.receipt_id())
        .field_if("mandate", decision.mandate());
    match decision.approval() {
        Some(approval) if decision.outcome() == Outcome::Escalate => view.field(
            "next",
            format!("crux-jev approvals show {}", approval.request_id),
        ),
        approval => view.field_if("approval", approval.map(|approval| &approval.request_id)),
    }
}
