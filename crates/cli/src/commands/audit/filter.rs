use jiff::{Span, SpanRelativeTo, Timestamp};
use receipt::Kind;

// Selects records. Every option that is given must match. A doc comment would replace the help of
// each command that takes these.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct Filter {
    /// One record, by its receipt id
    id: Option<String>,
    /// The agent, or the operator who ruled
    #[arg(long, alias = "agent-id", value_name = "ID")]
    agent: Option<String>,
    /// A Decision's session
    #[arg(long, alias = "session-id", value_name = "ID")]
    session: Option<String>,
    /// A Decision's behavior id
    #[arg(long, alias = "behavior-id", value_name = "ID")]
    behavior: Option<String>,
    /// A Decision's pipeline id
    #[arg(long, alias = "pipeline-id", value_name = "ID")]
    pipeline: Option<String>,
    /// A Decision's tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// A Decision's outcome
    #[arg(long, value_parser = ["allow", "block", "escalate"])]
    outcome: Option<String>,
    /// A Decision's phase: pre for a call, post for its result
    #[arg(long, value_parser = ["pre", "post"])]
    phase: Option<String>,
    /// The kind of record, such as govern_decision or model_invocation
    #[arg(long)]
    kind: Option<Kind>,
    /// At or after: 2026-12-01T09:00:00Z, a UTC date, or an age such as 2h or 7d
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
    /// Before this position in the log
    #[arg(long, value_name = "N")]
    before_index: Option<u64>,
}

impl From<Filter> for audit::Filter {
    fn from(filter: Filter) -> Self {
        Self {
            receipt_id: filter.id,
            kind: filter.kind,
            actor: filter.agent,
            session_id: filter.session,
            tool: filter.tool,
            outcome: filter.outcome,
            phase: filter.phase,
            behavior_id: filter.behavior,
            pipeline_id: filter.pipeline,
            since: filter.since,
            until: filter.until,
            before_index: filter.before_index,
            ..Self::default()
        }
    }
}

/// A time of day with no zone is refused: it could be off by hours.
fn time(text: &str) -> Result<Timestamp, &'static str> {
    let date = || format!("{text}T00:00Z").parse();
    let age = || {
        home::clock::now().checked_sub(
            text.parse::<Span>()?
                .to_duration(SpanRelativeTo::days_are_24_hours())?
                .abs(),
        )
    };
    let time = text.parse().or_else(|_| date()).or_else(|_| age());
    time.map_err(|_| "write a time with its zone (2026-12-01T09:00:00Z), a UTC date (2026-12-01) or an age (2h, 7d)")
}
