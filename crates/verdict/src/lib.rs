//! A pure policy evaluator for the actions of AI agents.
//!
//! A [`Policy`] judges one [`Behavior`] and gives a [`Verdict`]: allow, block or escalate, with the
//! obligations that were applied and the payload that may run.
//!
//! ```
//! use verdict::{Behavior, Handlers, Observations, Outcome, Policy, Step, Surroundings, prepare};
//!
//! let policy = Policy::parse(r#"
//!     [[rule]]
//!     id = "mask-pii"
//!     kind = "RedactPII"
//! "#)?;
//! let behavior = Behavior::parse(br#"{"type": "TOOL_CALL", "agent_id": "support-bot",
//!     "payload": {"tool": "send_email", "args": {"body": "SSN 219-09-9999"}}}"#)?;
//!
//! let prepared = prepare(&policy, &behavior, &Surroundings::default(), &Handlers::builtin());
//! let Step::Decided(verdict) = prepared.conclude(&Observations::default()) else {
//!     unreachable!("this policy reads no count, approval or model");
//! };
//! assert_eq!(verdict.outcome(), Outcome::Allow);
//! assert_eq!(verdict.payload().unwrap()["args"]["body"], "SSN <SSN>");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`prepare`] does the costly work once. [`Prepared::conclude`] is cheap: it decides, or names the
//! [`Observations`] (counts, origins, approval state, Jev's answers) that the caller must gather first.
//!
//! # What a verdict proves
//!
//! The same policy, Behavior, surroundings, handler results and observations always give the same
//! verdict: this crate reads no clock, file or environment. It signs and stores nothing, takes the
//! Behavior's word for who is acting, and cannot make a caller obey.

mod behavior;
mod cases;
mod condition;
mod decision;
mod dry_run;
mod eval;
mod explain;
mod guard;
mod handlers;
mod obligation;
mod observations;
mod policy;
mod scan;
mod session;
pub mod templates;
mod text;
mod verdict;

pub use behavior::{Behavior, BehaviorError, BehaviorKind, Phase};
pub use cases::CaseResult;
pub use decision::{Decision, Issued};
pub use dry_run::Assumptions;
pub use eval::{Prepared, prepare};
pub use explain::{Explanation, Part, RulePart, explain};
pub use guard::Surroundings;
pub use handlers::{Handler, HandlerError, Handlers, Trace};
pub use obligation::{Obligation, ObligationType};
pub use observations::{ApprovalState, JevAnswer, JevQuestion, Need, Observations, Step};
#[cfg(feature = "schema")]
pub use outcome::DateTime;
pub use outcome::{Amount, Approval, Authority, Details, Outcome, Tier};
pub use policy::{Policy, PolicyError, PolicyFile};
pub use scan::{Finding, Findings, masked};
pub use session::{KeptNote, Note, Notebook, Origin, OriginQuery, Placeholders};

pub use verdict::{ApprovalTerms, Verdict};

/// Names this evaluator in records. It changes whenever the same inputs could get another verdict:
/// a test holds each version to the verdicts in `fixtures/verdicts`.
pub const EVALUATOR_VERSION: &str = "2";
