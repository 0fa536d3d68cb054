/// Why a key, checkpoint or proof was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A log's name or verifier key is not in the C2SP form.
    #[error("the log key is invalid: {0}")]
    InvalidKey(&'static str),
    /// The text is not a signed note that holds a checkpoint.
    #[error("the checkpoint is malformed: {0}")]
    MalformedCheckpoint(&'static str),
    /// No signature names a trusted key.
    #[error("the checkpoint is not signed by a pinned log key")]
    KeyNotPinned,
    /// A signature that names a trusted key does not verify.
    #[error("the log's signature does not match what it is said to sign")]
    InvalidSignature,
    /// A trusted key signed a checkpoint for a log that is not its own.
    #[error("the checkpoint's origin is not the name of the key that signed it")]
    OriginMismatch,
    /// The text is not a `.tlog-proof` file.
    #[error("the proof is malformed: {0}")]
    MalformedProof(&'static str),
    /// The proof file is of another version.
    #[error("the proof's version is not c2sp.org/tlog-proof@v1, the only one known")]
    UnsupportedVersion,
    /// The entry lies past the end of the tree.
    #[error("a log of {size} entries has no entry {index}")]
    IndexOutOfRange {
        /// The zero-based position asked for.
        index: u64,
        /// The tree's size.
        size: u64,
    },
    /// The later tree is the smaller one.
    #[error("the log was truncated: it had {old} entries and now has {new}")]
    Truncated {
        /// The earlier size.
        old: u64,
        /// The later size.
        new: u64,
    },
    /// A path is too long or too short for its tree.
    #[error("the proof has the wrong number of hashes for a tree of this size")]
    PathLength,
    /// An inclusion path leads to another root.
    #[error("the entry is not at that position in the signed tree")]
    NotIncluded,
    /// A consistency path leads to another root.
    #[error("the later tree does not extend the earlier one")]
    Inconsistent,
    /// A stored frontier does not fit its size.
    #[error("the stored frontier has the wrong number of hashes for its size")]
    MalformedFrontier,
}

impl Error {
    /// A stable name for the cause.
    pub fn code(&self) -> &'static str {
        match self {
            Self::InvalidKey(_) => "invalid_log_key",
            Self::MalformedCheckpoint(_) => "malformed_checkpoint",
            Self::KeyNotPinned => "log_key_not_pinned",
            Self::InvalidSignature => "log_signature_invalid",
            Self::OriginMismatch => "origin_mismatch",
            Self::MalformedProof(_) => "malformed_proof",
            Self::UnsupportedVersion => "unsupported_proof_version",
            Self::IndexOutOfRange { .. } => "index_out_of_range",
            Self::Truncated { .. } => "truncated",
            Self::PathLength => "wrong_path_length",
            Self::NotIncluded => "not_included",
            Self::Inconsistent => "inconsistent",
            Self::MalformedFrontier => "malformed_frontier",
        }
    }
}

impl From<Error> for diagnostic::Error {
    fn from(error: Error) -> Self {
        Self::unverified(error.code(), &error).with_source(error)
    }
}
