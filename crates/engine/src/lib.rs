//! Govern, decide, verify and replay: the one path behind every crux-jev front end.
//!
//! ```
//! use engine::{Engine, Env, LoadedPolicy};
//! use verdict::{Behavior, Outcome, Policy};
//!
//! # let folder = tempfile::tempdir()?;
//! let engine = Engine::open(&Env::default().with("CRUX_JEV_HOME", folder.path()))?;
//! let policy: LoadedPolicy = Policy::parse("[[rule]]\nid = 'mask'\nkind = 'RedactPII'")?.into();
//! let behavior = Behavior::parse(br#"{"type": "TOOL_CALL", "agent_id": "support-bot",
//!     "payload": {"tool": "send_email", "args": {"body": "SSN 219-09-9999"}}}"#)?;
//!
//! let decision = engine.govern(&policy, &behavior)?;
//! assert_eq!(decision.outcome(), Outcome::Allow);
//! assert_eq!(decision.payload().unwrap()["args"]["body"], "SSN <SSN>");
//! assert!(engine.entry(decision.receipt_id())?.verified);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A program would open [`Env::from_process`] and take its policy from [`LoadedPolicy::find`].
//! [`decide`] asks Jev, [`approvals`] is the person's side, and [`audit`] is the trail.
//!
//! # What a result proves
//!
//! A Decision or an answer is returned only once its signed record is durable. The record shows what
//! this home decided and why. It does not show that the caller obeyed, and whoever can read the
//! home's keys can sign anything.

pub mod approvals;
pub mod audit;
pub mod clock;
pub mod crux;
mod database;
pub mod decide;
pub mod doctor;
mod engine;
mod env;
mod error;
pub mod gate;
mod govern;
mod home;
pub mod keys;
mod labels;
mod mandates;
pub mod passkeys;
mod proxy;
mod record;
pub mod sessions;
pub mod text;
pub mod tokens;

pub use engine::Engine;
pub use env::Env;
pub use error::{Class, Error};
pub use govern::{GovernOptions, LoadedPolicy};
pub use home::Home;
pub use mandates::MandateQuery;
pub use record::TENANT;
