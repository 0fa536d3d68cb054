use crate::Kind;

/// Why a key, body, record or fact was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A record is not strict JSON, or a value has no canonical JSON form.
    #[error(transparent)]
    Json(#[from] canon_hash::Error),
    /// A public key cannot be read.
    #[error("the public key is not {0}")]
    InvalidKey(&'static str),
    /// A keyring is not strict JSON.
    #[error("the keyring is not valid JSON: {0}")]
    KeyringJson(canon_hash::Error),
    /// A keyring lacks a member.
    #[error("the keyring is malformed: {0}")]
    MalformedKeyring(&'static str),
    /// A keyring is of another version.
    #[error("the keyring is version {0}, and only version 1 is known")]
    UnsupportedKeyringVersion(u64),
    /// A keyring entry's id is not that of its key.
    #[error("the keyring's `keys[{0}].keyId` does not derive from its key")]
    KeyIdMismatch(usize),
    /// A value is not a record or a record's payload.
    #[error("the record is malformed: {0}")]
    MalformedRecord(&'static str),
    /// A body is not CBOR of the strict kind that receipts use.
    #[error("the receipt body is malformed: {0}")]
    MalformedBody(&'static str),
    /// A body lacks a field of its schema, or holds it with another type.
    #[error("the receipt body's `{0}` is missing or of the wrong type")]
    InvalidField(String),
    /// A body or signature is of an unknown, perhaps newer, schema.
    #[error("the schema {0} is not known to this version")]
    UnsupportedSchema(String),
    /// A name is not that of a [`Kind`].
    #[error("the kind is not one that this version verifies")]
    UnknownKind,
    /// A name is not that of a [`Layout`](crate::state::Layout).
    #[error("`state_layout` must be `v0` or `split-v1`")]
    UnknownLayout,
    /// Nothing claims the id.
    #[error("no signed body claims this id")]
    NotFound,
    /// Several bodies claim the id.
    #[error("{0} distinct bodies claim this id")]
    Ambiguous(usize),
    /// The signing key is not in the keyring.
    #[error("the receipt is not signed by a pinned key")]
    KeyNotPinned,
    /// The signature is of another algorithm.
    #[error("the signature's algorithm is not Ed25519")]
    UnsupportedAlgorithm,
    /// The signature does not hold.
    #[error("the signature does not match the body")]
    InvalidSignature,
    /// The body is another receipt's.
    #[error("the signed body has another `receipt_id`")]
    WrongReceiptId,
    /// The body is not of the kind demanded, or of one that its schema holds.
    #[error("the signed body is not a {0} receipt")]
    WrongKind(Kind),
    /// The body is another tenant's.
    #[error("the signed body has another `tenant_id`")]
    WrongTenant,
    /// The body is another actor's.
    #[error("the signed body has another `actor_passport`")]
    WrongActor,
    /// A copy beside the body differs from it.
    #[error("`{0}` beside the signed body does not agree with it")]
    EchoMismatch(&'static str),
    /// A record does not hash to its `receipt.body_hash`.
    #[error("the record was changed after it was signed, if only by sorting its members")]
    RecordHashMismatch,
    /// A record's own signature is missing, does not hold or is another key's.
    #[error("the record's own signature is missing or invalid")]
    InvalidRecordSignature,
    /// No fact names the receipt.
    #[error("no decision fact names this receipt")]
    FactNotFound,
    /// A fact's value is not a decision.
    #[error("the decision fact is malformed: {0}")]
    MalformedFact(canon_hash::Error),
    /// A fact was edited.
    #[error("the decision fact does not match the receipt in its {0}")]
    FactMismatch(&'static str),
    /// Bytes are not a signed statement with a receipt of inclusion.
    #[cfg(feature = "cose")]
    #[error("the COSE statement is malformed: {0}")]
    MalformedStatement(&'static str),
    /// RFC 9942 has no form for the empty path of a one-leaf tree.
    #[cfg(feature = "cose")]
    #[error("a COSE receipt of inclusion needs a log of two or more records")]
    LogTooSmall,
    /// A proof of inclusion does not hold.
    #[cfg(feature = "cose")]
    #[error(transparent)]
    Log(#[from] tlog::Error),
}

impl Error {
    /// A stable name for the cause.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Json(error) => error.code(),
            Self::InvalidKey(_) => "invalid_key",
            Self::KeyringJson(_) | Self::MalformedKeyring(_) => "malformed_keyring",
            Self::UnsupportedKeyringVersion(_) => "unsupported_keyring_version",
            Self::KeyIdMismatch(_) => "key_id_mismatch",
            Self::MalformedRecord(_) => "malformed_record",
            Self::MalformedBody(_) => "malformed_body",
            Self::InvalidField(_) => "invalid_field",
            Self::UnsupportedSchema(_) => "unsupported_schema",
            Self::UnknownKind => "unknown_kind",
            Self::UnknownLayout => "unknown_layout",
            Self::NotFound => "receipt_not_found",
            Self::Ambiguous(_) => "ambiguous_receipt",
            Self::KeyNotPinned => "key_not_pinned",
            Self::UnsupportedAlgorithm => "unsupported_algorithm",
            Self::InvalidSignature => "signature_invalid",
            Self::WrongReceiptId => "wrong_receipt_id",
            Self::WrongKind(_) => "wrong_kind",
            Self::WrongTenant => "wrong_tenant",
            Self::WrongActor => "wrong_actor",
            Self::EchoMismatch(_) => "echo_mismatch",
            Self::RecordHashMismatch => "record_hash_mismatch",
            Self::InvalidRecordSignature => "record_signature_invalid",
            Self::FactNotFound => "fact_not_found",
            Self::MalformedFact(_) => "malformed_fact",
            Self::FactMismatch(_) => "fact_mismatch",
            #[cfg(feature = "cose")]
            Self::MalformedStatement(_) => "malformed_statement",
            #[cfg(feature = "cose")]
            Self::LogTooSmall => "log_too_small",
            #[cfg(feature = "cose")]
            Self::Log(error) => error.code(),
        }
    }

    /// Names the schema only when it looks like a schema's name, since the text is untrusted.
    pub(crate) fn unsupported_schema(name: Option<&str>) -> Self {
        let plain = |name: &&str| {
            name.len() <= 48 && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'.')
        };
        Self::UnsupportedSchema(
            name.filter(plain)
                .map_or("named there".to_owned(), |name| format!("`{name}`")),
        )
    }
}

pub(crate) fn require(holds: bool, otherwise: Error) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(otherwise) }
}
