//! Writing and reading the records whose schema is our own.

use canon_hash::{Map, Value};
use diagnostic::Error;
use jiff::Timestamp;
use ledger::{Record, Writer};
use receipt::{Expected, Kind, OwnBody, Receipt, SignedBody};

use crate::keys::Keychain;
use crate::{OpenHome, clock};

/// The tenant of every record in a ledger, as of a Crux daemon's model receipts.
pub const TENANT: &str = "local";

/// A fresh receipt id.
pub fn new_receipt_id() -> String {
    format!("r_{}", uuid::Uuid::new_v4())
}

/// A record before it is signed.
pub struct Draft {
    /// The id that the record will have.
    pub receipt_id: String,
    kind: Kind,
    actor: String,
    fields: Map,
}

impl Draft {
    /// A record of `kind` by `actor`, under a fresh id.
    pub fn new(kind: Kind, actor: String) -> Self {
        Self::named(new_receipt_id(), kind, actor)
    }

    /// The same, under a given id.
    pub fn named(receipt_id: String, kind: Kind, actor: String) -> Self {
        Self {
            receipt_id,
            kind,
            actor,
            fields: Map::with_capacity(24),
        }
    }

    /// Adds a field, unless its value is null.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if !value.is_null() {
            self.fields.insert(name.into(), value);
        }
        self
    }

    /// Adds each member of an object.
    pub fn with_members(mut self, object: Value) -> Self {
        if let Value::Object(members) = object {
            self.fields.extend(members);
        }
        self
    }

    /// Signs the record and appends it.
    ///
    /// # Errors
    /// It cannot be encoded or written.
    pub fn append(self, writer: &mut Writer<'_>, now: Timestamp) -> Result<Record, Error> {
        let body = self.body(now).encode().map_err(unencodable)?;
        Ok(writer.append(body, None, now)?)
    }

    /// Signs the body, to be appended later.
    ///
    /// # Errors
    /// It cannot be encoded.
    pub fn sign(self, keychain: &Keychain, now: Timestamp) -> Result<SignedBody, Error> {
        let signed = keychain.ledger.receipt.sign_own(self.body(now));
        signed.map_err(unencodable)
    }

    fn body(self, now: Timestamp) -> OwnBody {
        OwnBody {
            kind: self.kind,
            receipt_id: self.receipt_id,
            tenant_id: TENANT.into(),
            actor_passport: self.actor,
            created_at: clock::milliseconds(now),
            fields: self.fields,
        }
    }
}

fn unencodable(error: receipt::Error) -> Error {
    Error::unavailable(error.code(), error).at("cannot encode the record")
}

/// The whole record, as `receipt show` prints it.
///
/// # Errors
/// The stored bytes are not a record.
pub fn whole(record: &Record) -> Result<Value, Error> {
    record
        .sealed
        .record()
        .map_err(|error| unverified(record, error.code()))
}

fn unverified(record: &Record, code: &'static str) -> Error {
    Error::unverified(
        code,
        format!("record {} does not verify ({code})", record.index),
    )
    .with_fix("run `crux-jev audit verify`")
}

impl OpenHome {
    /// An id as the log and approval requests spell it: masked, if it holds PII or a secret.
    ///
    /// # Errors
    /// The home's keys cannot be read.
    pub fn label(&self, id: &str) -> Result<String, Error> {
        Ok(self.keychain()?.label(id))
    }
}

impl Keychain {
    /// Checks both signatures of a stored record. Whatever decides something is read through this.
    ///
    /// # Errors
    /// A signature does not hold.
    pub fn verify(&self, record: &Record) -> Result<Receipt, Error> {
        record
            .sealed
            .unverified()
            .map_err(|error| unverified(record, error.code()))?
            .verify(&self.public.receipts, &Expected::default())
            .map_err(|rejection| unverified(record, rejection.code()))
    }

    /// An id as the log may hold it. One with PII or a secret in it is masked, and a keyed hash is
    /// added so that it still tells agents apart and can still be searched for.
    pub fn label(&self, id: &str) -> String {
        let masked = detect::redact(id, detect::Kinds::PII.union(detect::Kinds::SECRETS));
        if masked == id {
            return id.into();
        }
        format!(
            "{masked}#{:.24}",
            self.keyed_hash("label", &[id.as_bytes()])
        )
    }

    /// A hash, in hex, that only this home can compute.
    pub fn keyed_hash(&self, purpose: &str, parts: &[&[u8]]) -> String {
        const_hex::encode(self.ledger.sealing.mac(purpose, parts))
    }
}

/// The proof as text, with the whole record inside it.
///
/// # Errors
/// The stored bytes are not a record.
pub fn self_contained(proof: tlog::Proof, record: &Record) -> Result<String, Error> {
    Ok(tlog::Proof {
        extra: Some(canon_hash::to_vec(&whole(record)?)?),
        ..proof
    }
    .to_string())
}
