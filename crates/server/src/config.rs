use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// Loopback, on the port that TapPass's clients try by default.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:9620";

/// How many MiB each agent may send in five minutes.
pub const DEFAULT_QUOTA_MIB: u32 = 256;

/// How a [`Server`](crate::Server) is set up.
#[derive(Debug, Clone)]
pub struct Config {
    /// A host and port. Port 0 takes any free one.
    pub listen: String,
    /// The policy file, if not `policy.toml` in the engine's home.
    pub policy: Option<PathBuf>,
    /// Whom to tell of each new approval request.
    pub notify: Option<engine::notify::Webhook>,
    /// Where browsers reach the dashboard, if not on loopback.
    pub public_url: Option<crate::PublicUrl>,
    /// The provider that operators can sign in through, besides with tokens.
    pub oidc: Option<crate::Oidc>,
    /// The MCP servers behind `/mcp/NAME`, by name.
    pub mcp: BTreeMap<String, crate::McpUpstream>,
    /// Where model calls go.
    pub gateway: crate::GatewayConfig,
    /// What clients may take up.
    pub limits: Limits,
}

/// Bounds on memory, sockets, threads and time. Past one, a request is refused at once.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// One request's body.
    pub body_bytes: usize,
    /// All the large bodies that are held at once.
    pub buffered_bytes: usize,
    /// What each agent may send at once. A request counts for its body and 1 KiB more.
    pub quota_bytes: u64,
    /// How long a quota that is used up takes to refill.
    pub quota_period: Duration,
    /// Open connections. Half of them may be waiting on approvals.
    pub connections: usize,
    /// Engine calls that run at once, each on its own thread. Those that write share a commit.
    pub workers: usize,
    /// How many of the workers may be waiting on Jev or on the rewriting model.
    pub model_calls: usize,
    /// How long a connection may take to send a request's head, or leave a reply unread.
    pub idle: Duration,
    /// How long a body may take to arrive.
    pub body_time: Duration,
    /// When `/v1/govern` gives up and blocks. TapPass's clients give up after 4 and 5 seconds.
    pub govern_time: Duration,
    /// How long a stop waits for requests that are under way.
    pub drain: Duration,
    /// How long a changed policy file must stay the same before it is loaded.
    pub policy_settle: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: DEFAULT_ADDRESS.into(),
            notify: None,
            policy: None,
            public_url: None,
            oidc: None,
            mcp: BTreeMap::new(),
            gateway: crate::GatewayConfig::default(),
            limits: Limits::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 16 << 20,
            buffered_bytes: 32 << 20,
            quota_bytes: u64::from(DEFAULT_QUOTA_MIB) << 20,
            quota_period: Duration::from_secs(300),
            // With refused connections and the ledger's files, this fits the usual 1,024 descriptors.
            connections: 512,
            workers: 320,
            model_calls: 128,
            idle: Duration::from_secs(10),
            body_time: Duration::from_secs(10),
            govern_time: Duration::from_millis(3500),
            drain: Duration::from_secs(20),
            policy_settle: Duration::from_millis(750),
        }
    }
}
