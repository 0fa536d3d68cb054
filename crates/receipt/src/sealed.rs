use canon_hash::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::body::{self, required_text};
use crate::error::require;
use crate::record::{self, ALGORITHM, ECHOED, HASH_PREFIX, SIGNATURE_SCHEMA, member, text};
use crate::{Error, Kind, SigningKey, UnverifiedReceipt, body_hash, unverified};

const STAMP_VERSION: u64 = 1;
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

    /// The half of [`seal`](Self::seal) that a log can do before it takes its lock.
    ///
    /// # Errors
    ///
    /// If a verifier would refuse the body.
    pub fn sign_body(&self, bytes: Vec<u8>) -> Result<SignedBody, Error> {
        let fields = unverified::decode(&bytes)?;
        Ok(SignedBody {
            kind: body::check_schema(&fields)?,
            key_id: self.id().into(),
            signature: self.sign(&bytes),
            bytes,
            fields,
        })
    }

    /// The other half. A record has one key, so a body that another key signed is signed again.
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
        let hash = record::hash(&stamp.unsigned_record(bytes, fields))?;
        let (hash_hex, signature_hex) =
            (hash.to_hex(), const_hex::encode(self.sign(hash.as_bytes())));
        (stamp.record_hash, stamp.record_signature) = (&hash_hex, &signature_hex);
        Ok(Sealed {
            stamp: stamp.to_text(),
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
            let mut record = stamp.unsigned_record(&self.body, &fields);
            let receipt = json!({
                "alg": ALGORITHM,
                "signed_by": stamp.key_id,
                "body_hash": format!("{HASH_PREFIX}{}", stamp.record_hash),
                "signature": stamp.record_signature,
            });
            record.insert("receipt".to_owned(), receipt);
            Value::Object(record)
        })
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
            stamp: stamp.to_text(),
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

    fn with_stamp<T>(&self, read: impl FnOnce(Stamp<'_>) -> T) -> Result<T, Error> {
        let items = canon_hash::parse(self.stamp.as_bytes()).map_err(|_| MALFORMED_STAMP)?;
        Stamp::of_items(&items).map(read).ok_or(MALFORMED_STAMP)
    }
}

/// A stamp's items, in order, after its version.
struct Stamp<'a> {
    observation_id: &'a str,
    log: &'a str,
    ts: &'a str,
    provider: &'a str,
    session_id: &'a str,
    seq: u64,
    prev_hash: Option<&'a str>,
    key_id: &'a str,
    signed_at: &'a str,
    body_signature: &'a str,
    record_hash: &'a str,
    record_signature: &'a str,
}

impl<'a> Stamp<'a> {
    fn to_text(&self) -> String {
        let items = json!([
            STAMP_VERSION,
            self.observation_id,
            self.log,
            self.ts,
            self.provider,
            self.session_id,
            self.seq,
            self.prev_hash,
            self.key_id,
            self.signed_at,
            self.body_signature,
            self.record_hash,
            self.record_signature,
        ]);
        items.to_string()
    }

    fn of_items(items: &'a Value) -> Option<Self> {
        let mut items = items.as_array()?.iter();
        items
            .next()?
            .as_u64()
            .filter(|version| *version == STAMP_VERSION)?;
        let stamp = Self {
            observation_id: items.next()?.as_str()?,
            log: items.next()?.as_str()?,
            ts: items.next()?.as_str()?,
            provider: items.next()?.as_str()?,
            session_id: items.next()?.as_str()?,
            seq: items.next()?.as_u64()?,
            prev_hash: items.next()?.as_str(),
            key_id: items.next()?.as_str()?,
            signed_at: items.next()?.as_str()?,
            body_signature: items.next()?.as_str()?,
            record_hash: items.next()?.as_str()?,
            record_signature: items.next()?.as_str()?,
        };
        items.next().is_none().then_some(stamp)
    }

    fn of_record(record: &'a Value) -> Option<Self> {
        let (payload, receipt) = (record.get("payload")?, record.get("receipt")?);
        let sig = payload.get("sig")?;
        Some(Self {
            observation_id: text(record, "observation_id")?,
            log: text(record, "session_id")?,
            ts: text(record, "ts")?,
            provider: text(record, "provider")?,
            session_id: text(payload, "session_id")?,
            seq: record.get("seq")?.as_u64()?,
            prev_hash: text(record, "prev_hash"),
            key_id: text(sig, "key_id")?,
            signed_at: text(sig, "signed_at")?,
            body_signature: text(sig, "signature_hex")?,
            record_hash: text(receipt, "body_hash")?.strip_prefix(HASH_PREFIX)?,
            record_signature: text(receipt, "signature")?,
        })
    }

    /// All of the record that its own signature covers.
    fn unsigned_record(&self, body: &[u8], fields: &Map) -> Map {
        let members = [
            ("observation_id", self.observation_id.into()),
            ("session_id", self.log.into()),
            ("ts", self.ts.into()),
            ("provider", self.provider.into()),
            ("principal", echo(fields, "actor_passport")),
            ("kind", echo(fields, "kind")),
            ("payload", self.payload(body, fields)),
            ("seq", self.seq.into()),
        ];
        members
            .into_iter()
            .chain(self.prev_hash.map(|hash| ("prev_hash", hash.into())))
            .collect()
    }

    fn payload(&self, body: &[u8], fields: &Map) -> Value {
        let sig = json!({
            "schema": SIGNATURE_SCHEMA,
            "alg": ALGORITHM,
            "key_id": self.key_id,
            "signed_at": self.signed_at,
            "signature_hex": self.body_signature,
        });
        let mut members = vec![
            ("receipt_id", echo(fields, "receipt_id")),
            ("kind", echo(fields, "kind")),
            ("body_schema", echo(fields, "schema")),
            ("body_cbor_hex", const_hex::encode(body).into()),
            ("body_hash", body_hash(body).into()),
            ("sig", sig),
            ("session_id", self.session_id.into()),
        ];
        if body::text(fields, "kind") == Some(Kind::ModelInvocation.as_str()) {
            members.extend([
                ("stable_hash", Value::Null),
                ("injected_stable_hash", Value::Null),
            ]);
            members.extend(ECHOED.map(|name| (name, echo(fields, name))));
        }
        Value::Object(members.into_iter().collect())
    }
}

fn echo(fields: &Map, name: &str) -> Value {
    fields.get(name).cloned().unwrap_or_default()
}
