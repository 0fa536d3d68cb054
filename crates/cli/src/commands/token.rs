use canon_hash::json;
use diagnostic::Error;
use engine::tokens::{self, Identity, NewToken, Role, Scope};
use home::{OpenHome, clock};
use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::Context;
use crate::exit::Exit;
use crate::output::{self, View};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Make a token and print it, this once
    #[command(
        after_help = r#"With no scope, an agent can have its actions judged and read its own records.

Scopes:
  query:read      read trusted context, and its own observations
  facts:write     write trusted context
  sessions:write  with facts:write, mint model receipts
  receipts:read   read its own receipts on the Crux routes
  decide:run      ask Jev at the server's expense
  metrics:read    read /metrics
  admin:read      read everything, other agents' records included

Examples:
  crux-jev token create --agent support-bot | jq -r .token > token
  crux-jev token create --agent ci --scope query:read,facts:write,sessions:write,receipts:read
  crux-jev token create --operator on-call --group managers --expires 8h"#
    )]
    Create(Create),
    /// List the tokens in force, without their secrets
    #[command(after_help = "Example:\n  crux-jev token list")]
    List,
    /// Refuse a token from the next request on
    #[command(after_help = "Example:\n  crux-jev token revoke support-bot")]
    Revoke {
        /// A token's id, or a name to revoke all of its tokens
        id: String,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("holder").required(true))]
pub(crate) struct Create {
    /// For an agent: its Decisions carry this name, whatever it claims
    #[arg(long, value_name = "NAME", group = "holder")]
    agent: Option<String>,
    /// For a person who rules on approvals and reads everything
    #[arg(long, value_name = "NAME", group = "holder")]
    operator: Option<String>,
    /// What else the agent may do; repeat it, or separate with commas
    #[arg(long, value_delimiter = ',', conflicts_with = "operator")]
    scope: Vec<Scope>,
    /// A group of the operator's, for rules with `approvers`; repeat it, or separate with commas
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        conflicts_with = "agent"
    )]
    group: Vec<String>,
    /// How long the token works, such as 8h or 30d [default: until it is revoked]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    expires: Option<SignedDuration>,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let opened = OpenHome::from_env(&context.env)?;
        let (label, tokens) = match self {
            Self::Create(create) => return create.run(&opened, context),
            Self::List => ("tokens", tokens::list(&opened)?),
            Self::Revoke { id } => (
                "revoked",
                tokens::revoke(&opened, &id, &super::operator(context))?,
            ),
        };
        let result = json!({label: canon_hash::to_value(&tokens)?});
        context.output.result(&result, || list(label, &tokens))?;
        Ok(Exit::Success)
    }
}

impl Create {
    fn run(self, opened: &OpenHome, context: &Context) -> Result<Exit, Error> {
        let (role, name) = match self.operator {
            Some(name) => (Role::Operator, name),
            None => (Role::Agent, self.agent.unwrap_or_default()),
        };
        let new = NewToken {
            name: &name,
            role,
            scopes: &self.scope,
            groups: &self.group,
            lifetime: self.expires,
            by: &super::operator(context),
        };
        let (token, identity) = tokens::issue(opened, new)?;
        context.output.fields(&json!({
            "token": token,
            "id": identity.id,
            "name": identity.name,
            "role": role.as_str(),
            "scopes": canon_hash::to_value(&identity.scopes)?,
            "groups": identity.groups,
            "expires_at": identity.expires_at.map(clock::milliseconds),
        }))?;
        if !context.output.is_json() {
            output::note("Save the token now. Only its hash is kept.");
        }
        Ok(Exit::Success)
    }
}

fn list(label: &str, tokens: &[Identity]) -> View {
    let rows = tokens.iter().map(|token| {
        let scopes: Vec<_> = token.scopes.iter().map(Scope::to_string).collect();
        [
            token.id.clone(),
            token.role.as_str().into(),
            token.name.clone(),
            clock::seconds(token.created_at),
            token.expires_at.map_or("never".into(), clock::seconds),
            token.groups.join(","),
            match token.role {
                Role::Agent => scopes.join(","),
                Role::Operator => "all".into(),
            },
        ]
    });
    View::default().table(
        [
            &label.to_uppercase(),
            "ROLE",
            "NAME",
            "CREATED",
            "EXPIRES",
            "GROUPS",
            "SCOPES",
        ],
        rows,
    )
}

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let days = SpanRelativeTo::days_are_24_hours();
    let duration = text.parse::<Span>().and_then(|span| span.to_duration(days));
    duration.map_err(|_| "write a number and a unit, such as 15m, 8h or 30d")
}
