//! Mandates: short-lived ES256 tokens that tell an executor which action a policy allowed.
//!
//! ```
//! use canon_hash::{digest, json};
//! use mandate::{Capability, Claims, Expected, Jwks, SigningKey, SpentInMemory};
//!
//! let action = json!({"tool": "refund", "args": {"amount": 20}});
//! let now = 1_800_000_000;
//!
//! // The issuer signs, and publishes its public key.
//! let key = SigningKey::from_pkcs8(&SigningKey::generate()?)?;
//! let jwks = Jwks::new(key.jwk());
//! let token = key.sign(&Claims {
//!     mandate_id: "m_1".into(),
//!     iss: "crux-jev".into(),
//!     sub: "support-bot".into(),
//!     aud: None,
//!     iat: now,
//!     exp: now + 60,
//!     capabilities: vec![Capability::tool_call("refund")],
//!     policy_hash: digest("a policy")?.to_string(),
//!     action_hash: digest(&action)?,
//!     receipt_id: "r_1".into(),
//! })?;
//!
//! // The executor checks the very call that it is about to run, and runs it once.
//! let expected = Expected {
//!     capability: Capability::tool_call("refund"),
//!     audience: None,
//!     action_hash: Some(digest(&action)?),
//! };
//! let mandate = mandate::verify(&token, &jwks, &expected, now + 1)?;
//! let spent = SpentInMemory::default();
//! mandate.spend(&spent, now + 1)?;
//! assert_eq!(mandate.spend(&spent, now + 2).unwrap_err().code(), "already_used");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # What a mandate proves
//!
//! That the holder of a key in the [`Jwks`] granted the capability, and that the grant has not
//! expired by the caller's clock. It proves the arguments only if [`Expected::action_hash`] is given,
//! and first use only through [`Mandate::spend`]. It is a bearer token: it does not prove who
//! presents it, and it cannot be revoked.

mod capability;
mod error;
mod jwks;
mod sign;
mod spent;
mod verify;

pub use capability::Capability;
pub use error::Error;
pub use jwks::{Jwk, Jwks};
pub use sign::{Claims, SigningKey};
pub use spent::{Spent, SpentInFolder, SpentInMemory, StoreError};
pub use verify::{Expected, Mandate, verify};

/// The longest token that is signed or verified.
pub const MAX_TOKEN_BYTES: usize = 16 << 10;

/// The only algorithm. A token's header never chooses another.
const ALGORITHM: &str = "ES256";
