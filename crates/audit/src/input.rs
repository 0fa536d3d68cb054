//! The input of a Decision, as it is committed to in the record and kept encrypted beside it.
//!
//! Three lines of JSON: a header with a random salt, the Behavior, and what the handlers did. The
//! commitment is their SHA-256. Erasing them destroys the salt, so no guess can be tested afterwards.

use diagnostic::Error;
use home::keys::{self, Keychain};
use ledger::SessionName;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use verdict::{Behavior, Handlers, Policy, Prepared, Surroundings, Trace};

const VERSION: u64 = 1;

/// The words that stand in nearly every kept input, whatever it is about.
pub(crate) const OWN_WORDS: &str =
    "salt surroundings user_home policy_path type TOOL_CALL agent_id session_id payload args null";

/// All that a replay needs besides the record.
pub(crate) struct KeptInput {
    pub(crate) behavior: Behavior,
    pub(crate) surroundings: Surroundings,
    pub(crate) trace: Trace,
    /// What makes the placeholders of its session, if it has one.
    secret: Option<[u8; 32]>,
}

/// An input, ready to be kept.
pub struct Committed {
    /// The three lines.
    pub bytes: Vec<u8>,
    /// Their hash, which the record holds.
    pub commitment: String,
    /// The random value in the header, in hex.
    pub salt: String,
}

#[derive(Serialize, Deserialize)]
struct Header {
    v: u64,
    salt: String,
    surroundings: Surroundings,
}

/// Encodes an input under a fresh salt.
///
/// # Errors
/// The system gives no random bytes.
pub fn commit(
    behavior: &Behavior,
    surroundings: Surroundings,
    trace: &Trace,
) -> Result<Committed, Error> {
    let header = Header {
        v: VERSION,
        salt: const_hex::encode(keys::random::<16>()?),
        surroundings,
    };
    let lines = [
        canon_hash::to_vec(&header)?,
        canon_hash::to_vec(&behavior.to_value())?,
        canon_hash::to_vec(trace)?,
    ];
    let bytes = lines.join(&b'\n');
    Ok(Committed {
        commitment: sha256(&bytes),
        salt: header.salt,
        bytes,
    })
}

/// A kept input's Behavior, and what `policy` makes of it. `None` if this release cannot read the
/// bytes, or the policy needs a handler's result that they lack.
pub fn prepare_again(
    bytes: &[u8],
    policy: &Policy,
    keychain: &Keychain,
) -> Option<(Behavior, Prepared)> {
    let input = KeptInput::parse(bytes)?.with_keys(keychain);
    let prepared = input.prepare(policy);
    (prepared.unobserved().is_empty()).then_some((input.behavior, prepared))
}

impl KeptInput {
    /// `None` if this release cannot read the bytes. The caller checks them against the commitment.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut lines = bytes.split(|byte| *byte == b'\n');
        let header = canon_hash::from_slice::<Header>(lines.next()?)
            .ok()
            .filter(|header| header.v == VERSION)?;
        Some(Self {
            surroundings: header.surroundings,
            secret: None,
            behavior: Behavior::parse_kept(lines.next()?).ok()?,
            trace: canon_hash::from_slice(lines.next()?).ok()?,
        })
    }

    /// The same, able to make its session's placeholders again.
    pub(crate) fn with_keys(self, keychain: &Keychain) -> Self {
        let (key, agent) = (&keychain.ledger.sealing, self.behavior.agent_id());
        let secret =
            (self.behavior.session_id()).map(|id| SessionName::new(key, agent, id).secret(key));
        Self { secret, ..self }
    }

    /// No handler is called: one that is not built in gives the result that it gave before.
    pub(crate) fn prepare(&self, policy: &Policy) -> Prepared {
        let handlers = Handlers::replaying(&self.trace).with_secret(self.secret);
        verdict::prepare(policy, &self.behavior, &self.surroundings, &handlers)
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", const_hex::encode(Sha256::digest(bytes)))
}
