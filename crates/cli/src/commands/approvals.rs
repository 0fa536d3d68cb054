use canon_hash::{Value, json};
use diagnostic::Error;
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
        /// Include those that are settled or expired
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
    #[command(after_help = "Example:\n  crux-jev approvals deny apr_…")]
    Deny(Request),
    /// Withdraw a request, or a grant that is not yet spent
    #[command(after_help = "Example:\n  crux-jev approvals cancel apr_…")]
    Cancel(Request),
}

#[derive(clap::Args)]
pub(crate) struct Request {
    /// The Decision's `approval.request_id`
    id: String,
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
            Self::Approve(request) => request.rule(Ruling::Approve, gate, context),
            Self::Deny(request) => request.rule(Ruling::Deny, gate, context),
            Self::Cancel(request) => request.rule(Ruling::Cancel, gate, context),
        }?;
        Ok(Exit::Success)
    }
}

impl Request {
    fn rule(self, ruling: Ruling, gate: &dyn Gate, context: &Context) -> Result<(), Error> {
        let operator = self.by.unwrap_or_else(|| super::operator(context));
        let (request, receipt_id) = gate.rule_on(&self.id, ruling, &operator)?;
        let result = json!({
            "request_id": &request.approval.request_id,
            "state": request.state.as_str(),
            "decided_by": &request.approval.decided_by,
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
        .field(
            "reason",
            format!("{} (rule {})", request.reason, approval.matched_rule),
        )
        .field("evidence", &request.details.evidence)
        .field("tier", approval.tier.as_str())
        .field("expires", clock::seconds(approval.expires_at))
        .field_if("decided by", approval.decided_by.as_ref());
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
