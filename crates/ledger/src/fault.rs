/// One way in which a store differs from what was written to it. Positions count from zero.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Fault {
    #[error("record {index} was deleted")]
    Deleted { index: u64 },
    #[error("a row at position {index} was inserted: no checkpoint covers it")]
    Inserted { index: u64 },
    #[error("record {index} was edited: it does not match its hashes in the tree")]
    Altered { index: u64 },
    #[error(
        "the record at position {index} was signed for position {signed_for}: rows were reordered, deleted or inserted"
    )]
    Moved { index: u64, signed_for: u64 },
    #[error(
        "the `{column}` column of record {index} was edited: it differs from the signed record"
    )]
    ColumnAltered { index: u64, column: &'static str },
    #[error("the rate-limit counts of record {index} were edited")]
    CountsAltered { index: u64 },
    #[error("the policy that decided record {index} was deleted")]
    PolicyDeleted { index: u64 },
    #[error("record {index} fails its signature check ({reason})")]
    BadSignature { index: u64, reason: &'static str },
    #[error("the records do not hash to the root that the checkpoint signs")]
    RootMismatch,
    #[error("the head of the log was edited")]
    HeadAltered,
    #[error("fact {position} was edited, deleted or inserted")]
    FactAltered { position: u64 },
    #[error("an encrypted input was edited, or belongs to other keys")]
    InputAltered,
    #[error(transparent)]
    Log(tlog::Error),
    #[error("{0}")]
    Unreadable(String),
}

impl Fault {
    /// A stable name for the fault.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Deleted { .. } => "record_deleted",
            Self::Inserted { .. } => "record_inserted",
            Self::Altered { .. } => "record_edited",
            Self::Moved { .. } => "record_reordered",
            Self::ColumnAltered { .. } | Self::CountsAltered { .. } => "index_edited",
            Self::BadSignature { .. } => "record_signature_invalid",
            Self::PolicyDeleted { .. } => "policy_deleted",
            Self::RootMismatch => "root_mismatch",
            Self::HeadAltered => "head_edited",
            Self::FactAltered { .. } => "fact_edited",
            Self::InputAltered => "input_edited",
            Self::Log(error) => error.code(),
            Self::Unreadable(_) => "ledger_damaged",
        }
    }

    /// The position of the first bad record, where the fault lies in one.
    pub fn index(&self) -> Option<u64> {
        match *self {
            Self::Deleted { index }
            | Self::Inserted { index }
            | Self::Altered { index }
            | Self::Moved { index, .. }
            | Self::ColumnAltered { index, .. }
            | Self::CountsAltered { index }
            | Self::PolicyDeleted { index }
            | Self::BadSignature { index, .. } => Some(index),
            _ => None,
        }
    }
}
