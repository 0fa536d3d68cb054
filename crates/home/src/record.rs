//! Writing and reading the records whose schema is our own.

use canon_hash::Value;
use diagnostic::Error;
use jiff::Timestamp;
use ledger::{Record, Writer};
use receipt::{Body, Content, Expected, Receipt, SignedBody, TokenChange};

use crate::clock;
use crate::keys::{Keychain, PublicKeys};

/// The tenant of every record in a ledger, as of a Crux daemon's model receipts.
pub const TENANT: &str = "local";

/// A fresh receipt id.
pub fn new_receipt_id() -> String {
    format!("r_{}", uuid::Uuid::new_v4())
}

/// Signs a record of `content`, to be appended later. `actor` must be a [`Keychain::label`].
///
/// # Errors
/// It cannot be encoded.
pub fn sign(
    keychain: &Keychain,
    receipt_id: String,
    actor: String,
    content: Content,
    now: Timestamp,
) -> Result<SignedBody, Error> {
    let body = Body {
        receipt_id,
        tenant_id: TENANT.into(),
        actor_passport: actor,
        created_at: clock::milliseconds(now),
        content,
    };
    keychain.ledger.receipt.sign_own(&body).map_err(unencodable)
}

/// Records what an operator did, and returns the new record's id.
///
/// # Errors
/// It cannot be encoded or written.
pub fn append(
    writer: &mut Writer<'_>,
    keychain: &Keychain,
    operator: &str,
    content: Content,
    now: Timestamp,
) -> Result<String, Error> {
    let body = sign(
        keychain,
        new_receipt_id(),
        keychain.operator_label(operator),
        content,
        now,
    )?;
    writer.append_signed(&body, None, now)?;
    Ok(body.receipt_id().into())
}

/// Records that `operator` made or revoked a token. `kind` is [`Content::TokenCreation`] or
/// [`Content::TokenRevocation`].
///
/// # Errors
/// As [`append`].
pub fn append_token(
    writer: &mut Writer<'_>,
    keychain: &Keychain,
    operator: &str,
    kind: fn(TokenChange) -> Content,
    mut token: TokenChange,
    now: Timestamp,
) -> Result<String, Error> {
    // Spelt as in the records that the token's holder goes on to make.
    token.name = match &*token.role {
        "operator" => keychain.operator_label(&token.name),
        _ => keychain.label(&token.name),
    };
    for group in &mut token.groups {
        *group = keychain.label(group);
    }
    append(writer, keychain, operator, kind(token), now)
}

/// The error for a body that cannot be written as CBOR.
pub fn unencodable(error: receipt::Error) -> Error {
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

impl PublicKeys {
    /// Checks both signatures of a stored record. Whatever decides something is read through this.
    ///
    /// # Errors
    /// A signature does not hold.
    pub fn verify(&self, record: &Record) -> Result<Receipt, Error> {
        record
            .sealed
            .unverified()
            .map_err(|error| unverified(record, error.code()))?
            .verify(&self.receipts, &Expected::default())
            .map_err(|rejection| unverified(record, rejection.code()))
    }

    /// The body of a stored record, after [`Self::verify`].
    ///
    /// # Errors
    /// A signature does not hold, or a member is missing or of the wrong type.
    pub fn body(&self, record: &Record) -> Result<Body, Error> {
        let body = self.verify(record)?.body();
        body.map_err(|error| unverified(record, error.code()))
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
