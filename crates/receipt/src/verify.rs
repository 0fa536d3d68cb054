use std::collections::BTreeSet;

use canon_hash::{Map, Value};

use crate::error::require;
use crate::record::{self, ALGORITHM, ECHOED, SIGNATURE_SCHEMA, decode_hex, member, text};
use crate::verified::Claim;
use crate::{Error, Expected, Keyring, Kind, PublicKey, Receipt, Rejection, body, body_hash};

/// A record, or its bare payload, that nothing vouches for yet.
#[derive(Clone, Debug)]
pub struct UnverifiedReceipt {
    json: Value,
}

impl UnverifiedReceipt {
    /// Reads one record or payload from JSON text.
    ///
    /// # Errors
    ///
    /// If the text is not JSON, repeats a key or has no `body_cbor_hex`.
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        canon_hash::parse_strict(json)?.try_into()
    }

    /// Takes a record or payload that is already parsed.
    ///
    /// # Errors
    ///
    /// If it has no `body_cbor_hex`.
    pub fn from_value(json: &Value) -> Result<Self, Error> {
        json.clone().try_into()
    }

    /// The first of all the claims to one id, provided that they carry one and the same body.
    ///
    /// # Errors
    ///
    /// If there is no claim, or more than one body. Picking one would let a forger choose.
    pub fn single(claims: impl IntoIterator<Item = Self>) -> Result<Self, Rejection> {
        let claims: Vec<Self> = claims.into_iter().collect();
        let bodies = claims
            .iter()
            .map(Self::body_hex)
            .collect::<BTreeSet<_>>()
            .len();
        require(bodies <= 1, Error::Ambiguous(bodies))?;
        Ok(claims.into_iter().next().ok_or(Error::NotFound)?)
    }

    /// The id that it claims to have.
    pub fn claimed_receipt_id(&self) -> Option<&str> {
        text(self.payload(), "receipt_id")
    }

    /// The id of the key that it claims signed it.
    pub fn claimed_key_id(&self) -> Option<&str> {
        text(member(self.payload(), "sig"), "key_id")
    }

    /// Checks the signature on the bytes received, what the body binds, every copy of it that
    /// stands beside it and, for a whole record, the record's own signature.
    ///
    /// # Errors
    ///
    /// If any check fails.
    pub fn verify(&self, keyring: &Keyring, expected: &Expected) -> Result<Receipt, Rejection> {
        let sig = member(self.payload(), "sig");
        let key = self.claimed_key_id().and_then(|id| keyring.get(id));
        let body = self.body_bytes()?;
        let claim = Claim {
            receipt_id: self.claimed_receipt_id(),
            key,
            is_ed25519: text(sig, "alg") == Some(ALGORITHM),
            signature_holds: signed(key, &body, text(sig, "signature_hex")),
            recorded_at: self.record().and_then(|record| body::text(record, "ts")),
            body,
        };
        claim.verify(expected, |checks, bytes, body| {
            let echoes = check_payload_echoes(self.payload(), bytes, body).and_then(|()| {
                self.record()
                    .map_or(Ok(()), |record| check_record_echoes(record, body))
            });
            checks.add("echoes_match_body", echoes);
            if let Some(record) = self.record() {
                checks.add(
                    "record_signature_valid",
                    check_record_signature(record, key),
                );
            }
        })
    }

    pub(crate) fn body_bytes(&self) -> Result<Vec<u8>, Error> {
        self.body_hex()
            .and_then(decode_hex)
            .ok_or(Error::MalformedRecord(
                "`body_cbor_hex` is not lower-case hex",
            ))
    }

    fn body_hex(&self) -> Option<&str> {
        text(self.payload(), "body_cbor_hex")
    }

    fn payload(&self) -> &Value {
        self.json.get("payload").unwrap_or(&self.json)
    }

    fn record(&self) -> Option<&Map> {
        self.json
            .as_object()
            .filter(|json| json.contains_key("payload"))
    }
}

impl TryFrom<Value> for UnverifiedReceipt {
    type Error = Error;

    fn try_from(json: Value) -> Result<Self, Error> {
        let claim = Self { json };
        claim.body_hex().ok_or(Error::MalformedRecord(
            "neither it nor its `payload` has `body_cbor_hex`",
        ))?;
        Ok(claim)
    }
}

/// The receipt's signature covers none of these, yet they are what a person reads.
fn check_payload_echoes(payload: &Value, bytes: &[u8], body: &Map) -> Result<(), Error> {
    let sig = member(payload, "sig");
    if text(sig, "schema") != Some(SIGNATURE_SCHEMA) {
        return Err(Error::unsupported_schema(text(sig, "schema")));
    }
    text(sig, "signed_at").ok_or(Error::MalformedRecord("`sig.signed_at` is not text"))?;
    require(
        text(payload, "body_hash") == Some(&body_hash(bytes)),
        Error::EchoMismatch("body_hash"),
    )?;
    let echoes = [("kind", "kind"), ("body_schema", "schema")]
        .into_iter()
        .chain(ECHOED.map(|name| (name, name)));
    for (echo, signed) in echoes {
        let value = member(payload, echo);
        require(
            value.is_null() || body.get(signed) == Some(value),
            Error::EchoMismatch(echo),
        )?;
    }
    Ok(())
}

/// A daemon signs a record around any payload it is sent, so its signature does not vouch for these.
fn check_record_echoes(record: &Map, body: &Map) -> Result<(), Error> {
    for (echo, signed) in [("kind", "kind"), ("principal", "actor_passport")] {
        require(
            record.get(echo) == body.get(signed),
            Error::EchoMismatch(echo),
        )?;
    }
    if body::text(body, "kind") == Some(Kind::ModelInvocation.as_str()) {
        let (echo, signed) = (body::text(record, "provider"), body::text(body, "provider"));
        require(
            echo == signed || echo == signed.map(record::provider_label),
            Error::EchoMismatch("provider"),
        )?;
    }
    Ok(())
}

fn check_record_signature(record: &Map, key: Option<&PublicKey>) -> Result<(), Error> {
    let receipt = record.get("receipt").ok_or(Error::InvalidRecordSignature)?;
    let hash = record::hash(record)?;
    require(
        text(receipt, "body_hash") == Some(&record::prefixed(&hash)),
        Error::RecordHashMismatch,
    )?;
    let holds = text(receipt, "alg") == Some(ALGORITHM)
        && text(receipt, "signed_by") == key.map(PublicKey::id)
        && signed(key, hash.as_bytes(), text(receipt, "signature"));
    require(holds, Error::InvalidRecordSignature)
}

fn signed(key: Option<&PublicKey>, message: &[u8], signature_hex: Option<&str>) -> bool {
    key.zip(signature_hex.and_then(decode_hex))
        .is_some_and(|(key, signature)| key.signed(message, &signature))
}
