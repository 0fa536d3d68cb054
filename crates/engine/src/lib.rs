//! Judges an agent's actions by a policy, and records each Decision in a home's ledger.
//!
//! ```
//! use engine::{Config, Engine, LoadedPolicy};
//! use verdict::{Behavior, Outcome, Policy};
//!
//! # let folder = tempfile::tempdir()?;
//! let engine = Engine::open(Config::new(home::Home::at(folder.path())?))?;
//! let policy: LoadedPolicy = Policy::parse("[[rule]]\nid = 'mask'\nkind = 'RedactPII'")?.into();
//! let behavior = Behavior::parse(br#"{"type": "TOOL_CALL", "agent_id": "support-bot",
//!     "payload": {"tool": "send_email", "args": {"body": "SSN 219-09-9999"}}}"#)?;
//!
//! let decision = engine.govern(&policy, &behavior)?;
//! assert_eq!(decision.outcome(), Outcome::Allow);
//! assert_eq!(decision.payload().unwrap()["args"]["body"], "SSN <SSN>");
//! assert!(audit::entry(&engine, decision.receipt_id())?.verified);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A front end calls [`GateOptions::open`] instead, which gives a server's gate if `CRUX_JEV_URL` is
//! set and a [`LocalGate`] if not. [`approvals`] is the person's side of an escalation.
//!
//! # What a result proves
//!
//! A Decision is returned only once its signed record is durable. The record shows what
//! this home decided and why. It does not show that the caller obeyed, and whoever can read the
//! home's keys can sign anything.

pub mod approvals;
mod connect;
mod engine;
mod govern;
mod local_gate;
pub mod mandates;
pub mod notify;
pub mod passkeys;
pub mod tokens;
pub mod tools;

pub use connect::{GateOptions, SECRET_VARIABLES};
pub use engine::{Config, Engine};
pub use govern::{GovernOptions, Group, LoadedPolicy, PolicySources, Rewriter};
pub use local_gate::LocalGate;
