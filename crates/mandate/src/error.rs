//! Why a mandate was refused, or could not be made or checked.

use crate::{MAX_TOKEN_BYTES, StoreError};

/// Why a mandate was refused, or could not be made or checked. No message quotes the token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The token is longer than [`MAX_TOKEN_BYTES`].
    #[error("the mandate is longer than the limit of {MAX_TOKEN_BYTES} bytes")]
    TooLarge,
    /// The token is not a compact JWS.
    #[error("the mandate is malformed: {0}")]
    Malformed(&'static str),
    /// The header's `alg` is not exactly `ES256`.
    #[error("the mandate's `alg` is not ES256")]
    WrongAlgorithm,
    /// The header has `crit`. No extension is supported.
    #[error("the mandate's header has `crit`, and no extension is supported")]
    CriticalHeader,
    /// The header has no `kid`.
    #[error("the mandate's header has no `kid`")]
    MissingKeyId,
    /// No key in the JWKS has the header's `kid`.
    #[error(
        "the mandate's `kid` is not in the JWKS; if the issuer rotated its key, fetch the JWKS again"
    )]
    UnknownKey,
    /// The signature is not that key's.
    #[error("the mandate's signature is not valid")]
    BadSignature,
    /// A claim is missing or has the wrong type.
    #[error("the mandate's `{claim}` must be {expected}")]
    InvalidClaim {
        /// The claim's name.
        claim: &'static str,
        /// What it should have been.
        expected: &'static str,
    },
    /// The time is at or past `exp`.
    #[error("the mandate has expired; ask for a new decision")]
    Expired,
    /// The time is before `nbf` or `iat`.
    #[error("the mandate's `{0}` is in the future; compare this clock with the issuer's")]
    NotYetValid(&'static str),
    /// The token and the executor do not name the same audience.
    #[error("wrong audience: {0}")]
    WrongAudience(&'static str),
    /// No grant covers the capability demanded.
    #[error("the mandate does not grant the capability demanded")]
    CapabilityNotGranted,
    /// The token's `action_hash` is absent or is another action's.
    #[error("the mandate is not for this exact action; run the Decision's `payload` unchanged")]
    WrongAction,
    /// The mandate was spent before.
    #[error("the mandate has already been used")]
    AlreadyUsed,
    /// The record of spent mandates could not be consulted.
    #[error("cannot check whether the mandate was used before: {0}")]
    Store(#[source] StoreError),
    /// The text is not a capability.
    #[error("a capability has three parts, as in `tool:call:search`")]
    InvalidCapability,
    /// The key set is not JSON.
    #[error("the JWKS cannot be read: {0}")]
    UnreadableJwks(canon_hash::Error),
    /// The key set is JSON, but cannot be used.
    #[error("the JWKS cannot be used: {0}")]
    InvalidJwks(&'static str),
    /// The bytes are not a signing key.
    #[error("the mandate signing key is not a P-256 key in PKCS#8")]
    InvalidKey,
    /// The system's random generator failed.
    #[error("the system's random generator failed")]
    Randomness,
}

impl Error {
    /// A stable name for the kind of failure.
    pub fn code(&self) -> &'static str {
        match self {
            Self::TooLarge => "too_large",
            Self::Malformed(_) => "malformed",
            Self::WrongAlgorithm => "wrong_algorithm",
            Self::CriticalHeader => "critical_header",
            Self::MissingKeyId => "missing_key_id",
            Self::UnknownKey => "unknown_key",
            Self::BadSignature => "bad_signature",
            Self::InvalidClaim { .. } => "invalid_claim",
            Self::Expired => "expired",
            Self::NotYetValid(_) => "not_yet_valid",
            Self::WrongAudience(_) => "wrong_audience",
            Self::CapabilityNotGranted => "capability_not_granted",
            Self::WrongAction => "wrong_action",
            Self::AlreadyUsed => "already_used",
            Self::Store(_) => "store_failed",
            Self::InvalidCapability => "invalid_capability",
            Self::UnreadableJwks(_) | Self::InvalidJwks(_) => "invalid_jwks",
            Self::InvalidKey => "invalid_key",
            Self::Randomness => "randomness_failed",
        }
    }
}
