//! Signed receipts that anyone can check offline, byte-compatible with the Crux daemon's.
//!
//! ```
//! use receipt::{Expected, Keyring, Outcome, UnverifiedReceipt};
//! # use receipt::canon_hash::{from_value, json};
//! # let decision = from_value(json!({"behavior_id": "b", "pipeline_id": "p", "phase": "pre",
//! #     "behavior_type": "TOOL_CALL", "outcome": "block", "reason": "pii_in_input",
//! #     "details": {"rule_id": "no-pii", "evidence": {}}, "obligations": [], "observations": {},
//! #     "policy_hash": "", "evaluator": "1", "input_commitment": ""}))?;
//! # let body = receipt::Body { receipt_id: "r_1".into(), tenant_id: "local".into(),
//! #     actor_passport: "bot".into(), created_at: "2026-09-22T20:42:51Z".into(),
//! #     content: receipt::Content::GovernDecision(decision) };
//! # let key = receipt::SigningKey::from_seed(&[7; 32]);
//! # let at = receipt::Placement { ts: body.created_at.clone(), ..Default::default() };
//! # let (json, public_key) = (key.seal(body.encode()?, &at)?.record()?.to_string(), key.public_key());
//!
//! // An auditor needs only the record, from `crux-jev receipt show`, and a key that they trust.
//! let keyring = Keyring::new(public_key);
//! let receipt = UnverifiedReceipt::parse(json.as_bytes())?.verify(&keyring, &Expected::default())?;
//! let decision = receipt.decision()?;
//! assert_eq!(decision.outcome, Outcome::Block);
//! assert_eq!(decision.details.rule_id.as_deref(), Some("no-pii"));
//!
//! let backdated = UnverifiedReceipt::parse(json.replace("2026", "2025").as_bytes())?;
//! let rejection = backdated.verify(&keyring, &Expected::default()).unwrap_err();
//! assert_eq!(rejection.code(), "record_hash_mismatch");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Receipt::body`] reads a record of any kind. To write one, give a [`Body`] or a
//! [`ModelInvocation`] to [`SigningKey::seal`].
//!
//! # What a receipt proves
//!
//! That the holder of a pinned key signed exactly this body and, for a whole record, this time and
//! place in its chain. It does not prove that the decision was right, that anyone acted on it, that
//! a model produced the answers, or that the signer's clock was true. Nor does it show that no other
//! receipt was deleted: that takes a Merkle log, whose leaves are [`log_entry`].
//!
//! # Features
//!
//! `cose` exports a record as a `COSE_Sign1` statement with a receipt of inclusion, and verifies one.

mod body;
mod cbor;
mod checks;
mod content;
#[cfg(feature = "cose")]
pub mod cose;
mod error;
pub mod fact;
mod hashes;
mod key;
mod keyring;
mod kind;
mod record;
mod sealed;
mod stamp;
pub mod state;
pub mod unverified;
mod verified;
mod verify;

/// The JSON values of this API, so that a verifier needs no second dependency.
pub use canon_hash;

pub use body::Body;
pub use checks::{Checks, Rejection};
pub use content::{
    ApprovalRuling, Content, Erasure, GovernDecision, KeyRotation, KeySet, ModelInvocation,
    PasskeyChange, TokenChange,
};
pub use content::{DefinitionEvent, ToolDefinition};
pub use error::Error;
pub use hashes::{OutputHash, PromptHash, RetrievalSetHash};
pub use key::{PublicKey, SigningKey};
pub use keyring::Keyring;
pub use kind::Kind;
pub use outcome::{Amount, Approval, Authority, Details, Outcome, Tier};
pub use record::body_hash;
pub use sealed::{Placement, Sealed, SignedBody, log_entry};
pub use verified::{Expected, Receipt};
pub use verify::UnverifiedReceipt;
