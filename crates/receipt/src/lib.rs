//! Signed receipts that anyone can check offline, byte-compatible with the Crux daemon's.
//!
//! ```
//! use receipt::{Expected, Keyring, ModelInvocation, Placement, SigningKey, UnverifiedReceipt};
//!
//! let key = SigningKey::from_seed(&[7; 32]);
//! let body = ModelInvocation {
//!     receipt_id: "r_1".into(),
//!     tenant_id: "local".into(),
//!     model_id: "jev-latest".into(),
//!     ..ModelInvocation::default()
//! };
//! let at = Placement { ts: "2026-09-22T20:42:51Z".into(), ..Placement::default() };
//! let json = key.seal(body.encode(), &at)?.record()?.to_string();
//!
//! // An auditor needs only the record and a public key that they already trust.
//! let keyring = Keyring::new(key.public_key());
//! let receipt = UnverifiedReceipt::parse(json.as_bytes())?.verify(&keyring, &Expected::default())?;
//! assert_eq!(receipt.text("model_id"), Some("jev-latest"));
//!
//! let backdated = UnverifiedReceipt::parse(json.replace("2026", "2025").as_bytes())?;
//! let rejection = backdated.verify(&keyring, &Expected::default()).unwrap_err();
//! assert_eq!(rejection.code(), "record_hash_mismatch");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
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

pub use body::{ModelInvocation, OwnBody};
pub use checks::{Checks, Rejection};
pub use error::Error;
pub use hashes::{OutputHash, PromptHash, RetrievalSetHash};
pub use key::{PublicKey, SigningKey};
pub use keyring::Keyring;
pub use kind::Kind;
pub use record::body_hash;
pub use sealed::{Placement, Sealed, SignedBody, log_entry};
pub use verified::{Expected, Receipt};
pub use verify::UnverifiedReceipt;
