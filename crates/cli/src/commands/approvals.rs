use canon_hash::{Value, json};
use diagnostic::Error;
use engine::approvals::{self, Operator};
use engine::{Engine, GateOptions, LoadedPolicy, LocalGate};
use gate::{ApprovalRequest, Gate, RequestState, Ruling};
use home::clock;
use verdict::Policy;

use crate::Context;
use crate::exit::Exit;
use crate::output::{View, plain};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// List the requests that are waiting, newest first
    #[command(after_help = "Example:\n  crux-jev approvals list --all --limit 20")]
    List {
        /// Include those that are settled, expired or void
        #[arg(long)]
        all: bool,
        /// List at most this many
        #[arg(long)]
        limit: Option<u64>,
    },
    /// Show one request with the exact action that would run
    #[command(after_help = "Example:\n  crux-jev approvals show apr_…")]
    Show {
        /// The Decision's `approval.request_id`
        id: String,
    },
    /// Let the action run once, when the agent sends it again
    #[command(after_help = "Example:\n  crux-jev approvals approve apr_…")]
    Approve(Request),
    /// Block the action until the request expires
    #[command(after_help = r#"Examples:
  crux-jev approvals deny apr_… --reason "The order was refunded already"
  crux-jev approvals deny --all --agent support-bot"#)]
    Deny(Denial),
    /// Withdraw a request, or a grant that is not yet spent
    #[command(after_help = "Example:\n  crux-jev approvals cancel apr_…")]
    Cancel(Request),
}

#[derive(clap::Args)]
pub(crate) struct Request {
    /// The Decision's `approval.request_id`
    id: String,
    #[command(flatten)]
    ruling: RulingArgs,
}

#[derive(clap::Args)]
pub(crate) struct Denial {
    /// The Decision's `approval.request_id`
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "agent"])]
    id: Option<String>,
    /// Deny every request that is open
    #[arg(long)]
    all: bool,
    /// With --all, only those of this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    ruling: RulingArgs,
}

#[derive(clap::Args)]
struct RulingArgs {
    /// Why; it is signed with the ruling, and given to the agent
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// The name to record; a server takes it from the token [default: your user name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    by: Option<String>,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let gate: &dyn Gate = match GateOptions::default().server(&context.env)? {
            Some(server) => &{ server },
            // Nothing is judged here, so the policy is not read.
            None => &LocalGate::new(
                Engine::from_env(&context.env)?,
                LoadedPolicy::from(Policy::none()),
            ),
        };
        match self {
            Self::List { all, limit } => {
                let requests = gate.approvals(!all, limit.unwrap_or(u64::MAX))?;
                let result = std::collections::BTreeMap::from([("approvals", &requests)]);
                context.output.result(&result, || list(&requests))
            }
            Self::Show { id } => {
                let request = gate.approval(&id)?;
                context.output.result(&request, || view(&request))
            }
            Self::Approve(it) => it.ruling.rule(&it.id, Ruling::Approve, gate, context),
            Self::Cancel(it) => it.ruling.rule(&it.id, Ruling::Cancel, gate, context),
            Self::Deny(it) => match &it.id {
                Some(id) => it.ruling.rule(id, Ruling::Deny, gate, context),
                None => it.ruling.deny_all(it.agent.as_deref(), context),
            },
        }?;
        Ok(Exit::Success)
    }
}

impl RulingArgs {
    fn operator(&self, context: &Context) -> String {
        self.by.clone().unwrap_or_else(|| super::operator(context))
    }

    fn deny_all(&self, agent: Option<&str>, context: &Context) -> Result<(), Error> {
        let reason = self.reason.as_deref();
        let result = match GateOptions::default().server(&context.env)? {
            Some(server) => server.deny_all(agent, reason)?,
            None => {
                let operator = Operator::local(&self.operator(context));
                approvals::deny_all(&Engine::from_env(&context.env)?, agent, &operator, reason)?
            }
        };
        context.output.fields(&canon_hash::to_value(&result)?)
    }

    fn rule(
        &self,
        id: &str,
        ruling: Ruling,
        gate: &dyn Gate,
        context: &Context,
    ) -> Result<(), Error> {
        let (operator, reason) = (self.operator(context), self.reason.as_deref());
        let (request, receipt_id) = gate.rule_on(id, ruling, &operator, reason)?;
        let result = json!({
            "request_id": &request.approval.request_id,
            "state": request.state.as_str(),
            "decided_by": &request.approval.decided_by,
            "reason": &request.approval.reason,
            "receipt_id": &receipt_id,
        });
        context
            .output
            .result(&result, || view(&request).field("recorded as", &receipt_id))
    }
}

fn list(requests: &[ApprovalRequest]) -> View {
    if requests.is_empty() {
        return View::default().line("No requests.");
    }
    let rows = requests.iter().map(|request| {
        let action = request.action.as_ref().unwrap_or(&Value::Null);
        [
            request.approval.request_id.clone(),
            request.state.as_str().into(),
            clock::seconds(request.approval.expires_at),
            request.agent_id.clone(),
            plain(action["payload"].get("tool").unwrap_or(&action["type"])),
            request.reason.clone(),
        ]
    });
    View::default().table(
        ["REQUEST", "STATE", "EXPIRES", "AGENT", "ACTION", "REASON"],
        rows,
    )
}

fn view(request: &ApprovalRequest) -> View {
    let approval = &request.approval;
    let view = View::default()
        .field("request", &approval.request_id)
        .field("state", request.state.as_str())
        .field("agent", &request.agent_id)
        .field("why", request.why_held().join(" "))
        .field("tier", approval.tier.as_str())
        .field_if("approvers", request.who_may_approve())
        .field("expires", clock::seconds(approval.expires_at))
        .field_if("masks", request.about_masks());
    let view = request.history.iter().fold(view, |view, event| {
        view.field(
            "history",
            format!("{} {}", clock::seconds(event.at), event.summary()),
        )
        .field_if("  reason", event.reason.as_ref())
    });
    let view = match &request.action {
        Some(action) => view.line("").json(action),
        None => view.field("action", "not kept"),
    };
    if request.state == RequestState::Pending {
        view.line("").line(format!(
            "crux-jev approvals approve {0}   or   crux-jev approvals deny {0}",
            approval.request_id
        ))
    } else {
        view
    }
}
