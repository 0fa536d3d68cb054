use std::path::PathBuf;

use diagnostic::Error;
use engine::{Engine, LoadedPolicy, Rewriter};
use verdict::{Behavior, Decision, Outcome};

use crate::Context;
use crate::exit::Exit;
use crate::input::Input;
use crate::output::{self, View};

#[derive(clap::Args)]
#[command(
    after_help = r#"Exit codes: 0 allow, 5 block, 6 escalate. Any other code also means "do not run it".
On an allow, run the Decision's `payload`, not the one that you sent.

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
        let mut gate = Gate {
            context,
            policy: LoadedPolicy::find(&context.env, self.policy.as_deref())?,
            engine: None,
        };
        if gate.policy.path().is_none() {
            output::note(
                "There is no policy, so everything is blocked. Run `crux-jev policy init`, or pass --policy.",
            );
        }
        if let Err(warning) = gate
            .policy
            .check_rewriter(Rewriter::from_env(&context.env).as_ref())
        {
            output::warn(&warning);
        }
        let input = Input::new(self.file);
        if self.lines {
            return gate.judge_lines(&input);
        }
        let behavior = input.parse(parse)?;
        Ok(match gate.judge(&behavior)? {
            Outcome::Allow => Exit::Success,
            Outcome::Block => Exit::Block,
            Outcome::Escalate => Exit::Escalate,
        })
    }
}

/// Opens the home only for a valid Behavior, so that bad input writes nothing.
struct Gate<'a> {
    context: &'a Context,
    policy: LoadedPolicy,
    engine: Option<Engine>,
}

impl Gate<'_> {
    fn judge(&mut self, behavior: &Behavior) -> Result<Outcome, Error> {
        let engine = match &mut self.engine {
            Some(engine) => engine,
            closed => {
                closed.insert(Engine::from_env(&self.context.env)?.with_notices(output::report))
            }
        };
        let decision = engine.govern(&self.policy, behavior)?;
        self.context.output.result(&decision, || view(&decision))?;
        Ok(decision.outcome())
    }

    /// A bad line gets its error in its own place, so that results stay in step with their lines.
    fn judge_lines(&mut self, input: &Input) -> Result<Exit, Error> {
        let mut exit = Exit::Success;
        input.parse_lines(parse, |behavior| {
            match behavior {
                Ok(behavior) => drop(self.judge(&behavior)?),
                Err(error) => exit = self.context.output.failure(Some("recorded"), &error),
            }
            Ok(())
        })?;
        Ok(exit)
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
