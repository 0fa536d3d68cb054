//! The one way to a Decision: from a ledger on this machine, or from `crux-jev serve`.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use gate::{Gate, RemoteGate, Rewrite};
//! use verdict::{Behavior, Outcome};
//!
//! let token = std::env::var("CRUX_JEV_TOKEN")?;
//! let gate = RemoteGate::new("https://gate.example.com", &token, Duration::from_secs(10))?;
//! let behavior = Behavior::parse(br#"{"type": "TOOL_CALL", "agent_id": "support-bot",
//!     "payload": {"tool": "search", "args": {"query": "refunds"}}}"#)?;
//!
//! let decision = gate.govern(&behavior, Rewrite::Possible)?;
//! assert_eq!(decision.outcome(), Outcome::Allow);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `cruxjev-engine` has the local gate. A Decision shows what was decided, not that its caller obeyed.

mod approvals;
mod explain;
mod remote;
mod row;
mod tools;

pub use approvals::{ApprovalRequest, RequestEvent, RequestState, Ruling};
use diagnostic::Error;
pub use remote::RemoteGate;
pub use row::{ApprovalRow, DeniedAll, RowState};
pub use tools::{ToolQuery, VisibleTools, check_server_name};
use verdict::{Behavior, Decision};

/// One source of Decisions. It never falls back to another. Share it between threads.
pub trait Gate: Send + Sync {
    /// Judges an action, and returns the Decision once it is on record.
    ///
    /// # Errors
    /// There is no recorded Decision. The action must then not run.
    fn govern(&self, behavior: &Behavior, rewrite: Rewrite) -> Result<Decision, Error>;

    /// The tools that the agent may see, once their new definitions are on record. A server takes
    /// the agent from the token.
    ///
    /// # Errors
    /// The ledger or the server gave no usable answer. No tool may then be shown.
    fn visible_tools(&self, agent: &str, query: &ToolQuery) -> Result<VisibleTools, Error>;

    /// Up to `limit` approval requests, newest first. An agent's token shows only its own.
    ///
    /// # Errors
    /// The ledger or the server gave no usable answer.
    fn approvals(&self, only_pending: bool, limit: u64) -> Result<Vec<ApprovalRequest>, Error>;

    /// One approval request.
    ///
    /// # Errors
    /// There is none with this id (`approval_not_found`), or as [`Gate::approvals`].
    fn approval(&self, request_id: &str) -> Result<ApprovalRequest, Error>;

    /// Records a ruling, and returns the updated request with that record's id. A server takes the
    /// operator from the token. `reason` is signed with the ruling, and given to the agent.
    ///
    /// # Errors
    /// The request is unknown or settled, the operator may not rule on it, or nothing was recorded.
    fn rule_on(
        &self,
        request_id: &str,
        ruling: Ruling,
        operator: &str,
        reason: Option<&str>,
    ) -> Result<(ApprovalRequest, String), Error>;

    /// Checks that the policy's `RewriteResponse` rules have a model. A server checks its own.
    ///
    /// # Errors
    /// They have none. The gate still works, so front ends show this as a warning.
    fn check_rewriter(&self) -> Result<(), Error> {
        Ok(())
    }

    /// The server's address, unless Decisions are made here.
    fn url(&self) -> Option<&str> {
        None
    }
}

/// Whether the caller can use a payload other than the one that it sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rewrite {
    /// It runs the Decision's payload.
    Possible,
    /// It would run the original, so a redaction is recorded as a block.
    Impossible,
}
