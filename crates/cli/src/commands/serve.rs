use std::path::PathBuf;
use std::time::Duration;

use diagnostic::Error;
use engine::Engine;
use server::{Config, GatewayConfig, Limits, Server, Upstream};

use crate::exit::Exit;
use crate::{Context, output};

#[derive(clap::Args)]
#[command(
    after_help = r#"Callers need a token from `crux-jev token create`. The policy reloads when its file changes.
SIGTERM or Ctrl-C stops the server once the requests under way are answered.

Example:
  crux-jev serve --listen 127.0.0.1:9620 --policy policies/starter.toml"#
)]
pub(crate) struct Args {
    /// The host and port; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = server::DEFAULT_ADDRESS)]
    listen: String,
    /// The policy [default: CRUX_JEV_POLICY, else policy.toml in the home]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Post each new approval request here, signed with CRUX_JEV_NOTIFY_SECRET [default: CRUX_JEV_NOTIFY_URL]
    #[arg(long, value_name = "URL")]
    notify: Option<String>,
    /// Where browsers reach the dashboard, such as `https://gate.example.com` [default: localhost]
    #[arg(long, value_name = "URL")]
    public_url: Option<server::PublicUrl>,
    /// Guard a Streamable HTTP server at /mcp/NAME; its token is in CRUX_JEV_MCP_NAME_TOKEN; may be repeated
    #[arg(long, value_name = "NAME=URL")]
    mcp: Vec<String>,
    /// Forward model calls to this provider, as in `openai=https://api.openai.com/v1` or
    /// `anthropic=https://api.anthropic.com`; its key is in OPENAI_API_KEY or ANTHROPIC_API_KEY
    #[arg(long, value_name = "API[:MODELS]=URL[,key=VARIABLE]")]
    upstream: Vec<String>,
    /// How many seconds a provider may send nothing
    #[arg(long, value_name = "SECONDS", default_value_t = GatewayConfig::default().silence.as_secs(), value_parser = clap::value_parser!(u64).range(1..=3600))]
    upstream_timeout: u64,
    /// How many seconds a model's reply waits for a tool call to be approved
    #[arg(long, value_name = "SECONDS", default_value_t = GatewayConfig::default().approval_wait.as_secs(), value_parser = clap::value_parser!(u64).range(..=3600))]
    approval_wait: u64,
    /// How many MiB each agent may send in five minutes
    #[arg(long, value_name = "MIB", default_value_t = server::DEFAULT_QUOTA_MIB, value_parser = clap::value_parser!(u32).range(1..))]
    quota: u32,
    #[command(flatten)]
    oidc: super::oidc::OidcArgs,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        // A server may share its environment with its clients, but asks no other server itself.
        let engine = Engine::from_env(&context.env.clone().with("CRUX_JEV_URL", ""))?
            .with_notices(output::report);
        let has_tokens = !engine::tokens::list(&engine)?.is_empty();
        let config = Config {
            listen: self.listen,
            notify: engine::notify::Webhook::from_env(&context.env, self.notify)?,
            policy: self
                .policy
                .map(|path| context.env.expand(&path))
                .or_else(|| context.env.path("CRUX_JEV_POLICY")),
            public_url: self.public_url,
            oidc: self.oidc.settings(&context.env)?,
            mcp: super::mcp::upstreams(&self.mcp, &context.env)?,
            gateway: GatewayConfig {
                upstreams: (self.upstream.iter())
                    .map(|setting| Upstream::parse(setting, &context.env))
                    .collect::<Result<_, _>>()?,
                silence: Duration::from_secs(self.upstream_timeout),
                approval_wait: Duration::from_secs(self.approval_wait),
                ..GatewayConfig::default()
            },
            limits: Limits {
                quota_bytes: u64::from(self.quota) << 20,
                ..Limits::default()
            },
        };
        let server = Server::bind(engine, config)?;
        server.stop_on_signals()?;
        output::note(format!("listening on http://{}", server.address()));
        output::note(format!("The dashboard is at {}", server.dashboard_url()));
        if !server.address().ip().is_loopback() {
            output::note("This is plain HTTP. Put a proxy that terminates TLS in front of it.");
        }
        if !has_tokens {
            output::note("Nobody can call it yet. Run `crux-jev token create --agent NAME`.");
        }
        server.run();
        Ok(Exit::Success)
    }
}
