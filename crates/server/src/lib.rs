//! The HTTP face of the engine: a gateway whose keys and policy its agents cannot reach.
//!
//! ```
//! use engine::tokens::Role;
//! use server::{Config, Server};
//!
//! # let folder = tempfile::tempdir()?;
//! # let env = home::Env::default().with("CRUX_JEV_HOME", folder.path());
//! let engine = engine::Engine::from_env(&env)?;
//! let (token, _) = engine::tokens::create(&engine, "support-bot", Role::Agent, &[])?;
//! let config = Config { listen: "127.0.0.1:0".into(), ..Config::default() };
//! let server = Server::bind(engine, config)?;
//! let (address, stop) = (server.address(), server.stopper());
//! let running = std::thread::spawn(|| server.run());
//!
//! let decision = ureq::post(format!("http://{address}/v1/decisions"))
//!     .header("authorization", format!("Bearer {token}"))
//!     .send(r#"{"type": "TOOL_CALL", "payload": {"tool": "search"}}"#)?
//!     .into_body()
//!     .read_to_string()?;
//! assert!(decision.contains("no_policy_compiled"));
//!
//! stop.stop();
//! running.join().ok();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A Decision that it returns is durable, and names the agent whose token was presented. That does
//! not show that the agent obeyed it, or that it asked about every action. The server speaks plain
//! HTTP: beyond loopback it belongs behind a proxy that terminates TLS.

mod api;
mod auth;
mod body;
mod client;
mod config;
mod connection;
mod crux;
mod dashboard;
mod gateway;
mod govern;
mod log;
mod mcp;
mod metrics;
mod notify;
mod oidc;
mod policy;
mod problem;
mod quota;
mod reply;
mod server;
pub mod sessions;
mod state;
mod systemone;

pub use config::{Config, DEFAULT_ADDRESS, DEFAULT_QUOTA_MIB, Limits};
pub use dashboard::PublicUrl;
pub use gateway::{GatewayConfig, Upstream};
pub use mcp::{MCP_VARIABLE_PREFIX, McpUpstream};
pub use oidc::Oidc;
pub use server::{Server, Stopper};

/// Every route.
fn router(
    state: &state::State,
    site: dashboard::Site,
    mcp: std::collections::BTreeMap<String, McpUpstream>,
) -> axum::Router {
    let dashboard_url = site.party.origin.clone();
    dashboard::router(state, site)
        .merge(api::router(state))
        .merge(mcp::router(state, mcp, &dashboard_url))
        .merge(systemone::router(state, &dashboard_url))
}
