//! Reads and writes bodies without checking any signature. Nothing here is evidence.

use std::collections::BTreeMap;

use canon_hash::Map;
use jiff::Timestamp;
use minicbor::Decoder;
use outcome::Outcome;
use serde::Deserialize;

use crate::cbor::{self, TRAILING_BYTES, Writer};
use crate::error::require;
use crate::{Error, UnverifiedReceipt};

/// The members of a body that a store indexes, borrowed from its bytes.
///
/// An audit reads millions of bodies, so this skips the rest of a [`Body`](crate::Body).
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[expect(
    missing_docs,
    reason = "each is the field of that name in `Body` or `GovernDecision`"
)]
pub struct Searchable<'a> {
    pub kind: &'a str,
    pub receipt_id: &'a str,
    pub actor_passport: &'a str,
    pub behavior_id: Option<&'a str>,
    pub pipeline_id: Option<&'a str>,
    pub session_id: Option<&'a str>,
    pub phase: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub outcome: Option<Outcome>,
    pub policy_hash: Option<&'a str>,
    #[serde(default)]
    pub counters: Vec<&'a str>,
    #[serde(default, borrow)]
    pub amounts: BTreeMap<&'a str, crate::Amount>,
    pub idempotency_key: Option<&'a str>,
    pub approval_id: Option<&'a str>,
    pub opens_fingerprint: Option<&'a str>,
    pub opens_until: Option<Timestamp>,
}

impl<'a> Searchable<'a> {
    /// Reads them from a body of any kind.
    ///
    /// # Errors
    ///
    /// If the body is not CBOR, or one of these members is missing, repeated or of the wrong type.
    pub fn read(body: &'a [u8]) -> Result<Self, Error> {
        let mut reader = minicbor_serde::Deserializer::new(body);
        let members = Self::deserialize(&mut reader)
            .map_err(|_| Error::MalformedBody("its searchable members cannot be read"))?;
        require(cbor::at_end(reader.decoder()), TRAILING_BYTES)?;
        Ok(members)
    }
}

/// The body bytes that a claim carries.
///
/// # Errors
///
/// If `body_cbor_hex` is not lower-case hex.
pub fn body(claim: &UnverifiedReceipt) -> Result<Vec<u8>, Error> {
    claim.body_bytes()
}

/// Decodes a body into its members.
///
/// # Errors
///
/// Unless it is one map, free of tags, byte strings, indefinite lengths, keys that are repeated or
/// not text, numbers that are not finite or pass 64 bits, unknown simple values and nesting past 16.
pub fn decode(body: &[u8]) -> Result<Map, Error> {
    let mut decoder = Decoder::new(body);
    let members = cbor::read_map(&mut decoder, 0)?;
    require(cbor::at_end(&decoder), TRAILING_BYTES)?;
    Ok(members)
}

/// Encodes any members as a body, in their order.
///
/// # Errors
///
/// If [`decode`] would refuse the result.
pub fn encode(members: &Map) -> Result<Vec<u8>, Error> {
    let mut cbor = Writer::new();
    cbor.value(&members.clone().into(), 0)?;
    Ok(cbor.finish())
}
