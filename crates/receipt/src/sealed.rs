use canon_hash::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::body::{self, required_text};
use crate::error::require;
use crate::record::{self, ALGORITHM, HASH_PREFIX, member, text};
use crate::stamp::Stamp;
use crate::{Body, Error, Kind, SigningKey, UnverifiedReceipt, unverified};

const MALFORMED_STAMP: Error =
    Error::MalformedRecord("its stamp is damaged, or of a version other than 1");

/// A signed record in the compact form that a store keeps. Holding one proves nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sealed {
    /// The signed CBOR body.
    pub body: Vec<u8>,
    /// A JSON array of the record's members that do not derive from the body.
    pub stamp: String,
}

/// A body and its signature, before it has a place in a chain.
#[derive(Clone, Debug)]
pub struct SignedBody {
    bytes: Vec<u8>,
    fields: Map,
    kind: Kind,
    key_id: String,
    signature: [u8; 64],
}

impl SignedBody {
    /// The id that it gives itself.
    pub fn receipt_id(&self) -> &str {
        body::text(&self.fields, "receipt_id").unwrap_or_default()
    }
}

/// When a record was written, and where in which chain.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The record's own id, a UUID.
    pub observation_id: String,
    /// The chain's name: the record's `session_id`.
    pub log: String,
    /// The payload's `session_id`. By default, the body's actor.
    pub session_id: Option<String>,
    /// The time of writing, in RFC 3339 and ending in `Z`.
    pub ts: String,
    /// The position in the chain, from 0.
    pub seq: u64,
    /// The [`Sealed::record_hash`] of the record before, if there is one.
    pub prev_hash: Option<String>,
}

/// The entry that a Merkle log holds for a record: SHA-256 of the body, then SHA-256 of the stamp.
pub fn log_entry(body: &[u8], stamp: &str) -> [u8; 64] {
    entry_with_stamp_hash(body, &Sha256::digest(stamp).into())
}

pub(crate) fn entry_with_stamp_hash(body: &[u8], stamp_hash: &[u8; 32]) -> [u8; 64] {
    let mut entry = [0; 64];
    let (first, second) = entry.split_at_mut(32);
    first.copy_from_slice(&Sha256::digest(body));
    second.copy_from_slice(stamp_hash);
    entry
}

impl SigningKey {
    /// Signs a body, and the record that places it.
    ///
    /// # Errors
    ///
    /// If a verifier would refuse the body, or `at.ts` does not end in `Z`.
    pub fn seal(&self, body: Vec<u8>, at: &Placement) -> Result<Sealed, Error> {
        self.place(&self.sign_body(body)?, at)
    }

    /// The first step of [`seal`](Self::seal), which a log can take before it holds its lock.
    ///
    /// # Errors
    ///
    /// If a verifier would refuse the body.
    pub fn sign_body(&self, bytes: Vec<u8>) -> Result<SignedBody, Error> {
        let fields = unverified::decode(&bytes)?;
        Ok(self.signed(bytes, body::check_schema(&fields)?, fields))
    }

    /// [`sign_body`](Self::sign_body) for a body of our own, which need not be decoded again.
    ///
    /// # Errors
    ///
    /// As [`Body::encode`].
    pub fn sign_own(&self, body: &Body) -> Result<SignedBody, Error> {
        let members = body.members()?;
        Ok(self.signed(unverified::encode(&members)?, body.content.kind(), members))
    }

    fn signed(&self, bytes: Vec<u8>, kind: Kind, fields: Map) -> SignedBody {
        SignedBody {
            key_id: self.id().into(),
            signature: self.sign(&bytes),
            bytes,
            fields,
            kind,
        }
    }

    /// The second step of [`seal`](Self::seal). A record has one key, so a body that another key signed is signed again.
    ///
    /// # Errors
    ///
    /// If `at.ts` does not end in `Z`.
    pub fn place(&self, body: &SignedBody, at: &Placement) -> Result<Sealed, Error> {
        let SignedBody { bytes, fields, .. } = body;
        let body_signature = if body.key_id == self.id() {
            body.signature
        } else {
            self.sign(bytes)
        };
        let provider = match body.kind {
            Kind::ModelInvocation => record::provider_label(required_text(fields, "provider")?),
            _ => "crux-jev",
        };
        let seconds = at
            .ts
            .strip_suffix('Z')
            .and_then(|time| time.split('.').next());
        let seconds = seconds.ok_or(Error::MalformedRecord(
            "`ts` must be a UTC time that ends in Z",
        ))?;
        let actor = required_text(fields, "actor_passport")?;
        let mut stamp = Stamp {
            observation_id: &at.observation_id,
            log: &at.log,
            ts: &at.ts,
            provider,
            session_id: at.session_id.as_deref().unwrap_or(actor),
            seq: at.seq,
            prev_hash: at.prev_hash.as_deref(),
            key_id: self.id(),
            signed_at: &format!("{seconds}Z"),
            body_signature: &const_hex::encode(body_signature),
            record_hash: "",
            record_signature: "",
        };
        let hash = blake3::hash(&canon_hash::to_vec(&stamp.unsigned_record(bytes, fields))?);
        let (hash_hex, signature_hex) =
            (hash.to_hex(), const_hex::encode(self.sign(hash.as_bytes())));
        (stamp.record_hash, stamp.record_signature) = (&hash_hex, &signature_hex);
        Ok(Sealed {
            stamp: stamp.to_text()?,
            body: bytes.clone(),
        })
    }
}

impl Sealed {
    /// The whole record, as Crux writes it.
    ///
    /// # Errors
    ///
    /// If the body or the stamp is damaged.
    pub fn record(&self) -> Result<Value, Error> {
        let fields = unverified::decode(&self.body)?;
        self.with_stamp(|stamp| {
            let mut record = canon_hash::to_value(&stamp.unsigned_record(&self.body, &fields))?;
            let receipt = json!({
                "alg": ALGORITHM,
                "signed_by": stamp.key_id,
                "body_hash": format!("{HASH_PREFIX}{}", stamp.record_hash),
                "signature": stamp.record_signature,
            });
            if let Some(members) = record.as_object_mut() {
                members.insert("receipt".to_owned(), receipt);
            }
            Ok(record)
        })?
    }

    /// The record, ready to be verified.
    ///
    /// # Errors
    ///
    /// As [`record`](Self::record).
    pub fn unverified(&self) -> Result<UnverifiedReceipt, Error> {
        self.record()?.try_into()
    }

    /// The compact form of a whole record. This checks no signature.
    ///
    /// # Errors
    ///
    /// Unless [`record`](Self::record) would give back exactly the same record.
    pub fn from_record(record: &Value) -> Result<Self, Error> {
        const IRREGULAR: Error =
            Error::MalformedRecord("it does not have exactly the members that a log writes");
        let body = text(member(record, "payload"), "body_cbor_hex").and_then(record::decode_hex);
        let (body, stamp) = body.zip(Stamp::of_record(record)).ok_or(IRREGULAR)?;
        let sealed = Self {
            body,
            stamp: stamp.to_text()?,
        };
        require(sealed.record()? == *record, IRREGULAR)?;
        Ok(sealed)
    }

    /// The next record's `prev_hash`, as the stamp gives it.
    ///
    /// # Errors
    ///
    /// If the stamp is damaged.
    pub fn record_hash(&self) -> Result<String, Error> {
        self.with_stamp(|stamp| stamp.record_hash.to_owned())
    }

    /// The position in the chain and the time of writing, as the stamp gives them.
    ///
    /// # Errors
    ///
    /// If the stamp is damaged.
    pub fn position_and_time(&self) -> Result<(u64, jiff::Timestamp), Error> {
        self.with_stamp(|stamp| Ok((stamp.seq, stamp.ts.parse().map_err(|_| MALFORMED_STAMP)?)))?
    }

    fn with_stamp<T>(&self, read: impl FnOnce(Stamp<'_>) -> T) -> Result<T, Error> {
        let items = canon_hash::parse(self.stamp.as_bytes()).map_err(|_| MALFORMED_STAMP)?;
        Stamp::of_items(&items).map(read).ok_or(MALFORMED_STAMP)
    }
}
