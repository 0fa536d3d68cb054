use std::sync::Arc;

use diagnostic::ErrorKind;

use crate::Fault;

/// Shared, because every member of a failed commit is told the same cause.
type Source = Arc<dyn std::error::Error + Send + Sync>;

/// Why the ledger could not be read or written. Nothing was stored by a write that failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another writer held the lock for too long.
    #[error("the ledger is locked by another writer")]
    Locked,
    /// A long job would have to grow the write-ahead log without limit.
    #[error("a long read of the ledger has not ended")]
    LongRead,
    /// The disk is full or read-only, or the database cannot be reached.
    #[error("the ledger is unavailable: {0}")]
    Unavailable(#[source] Source),
    /// There is no ledger at this location.
    #[error("the ledger is missing or empty")]
    Missing,
    /// This file's ledger was moved to a database.
    #[error("the ledger was moved to a database, and this file is closed")]
    Moved,
    /// The place that a ledger was to be copied to holds another.
    #[error("another ledger is there already")]
    Occupied,
    /// A later release wrote this ledger.
    #[error("the ledger has format version {0}, which is newer than this release reads")]
    Newer(i64),
    /// The contents are not what this crate wrote.
    #[error("the ledger is damaged: {0}")]
    Damaged(#[from] Fault),
    /// A record with this id exists already.
    #[error("a record with this receipt id exists already")]
    IdConflict,
    /// A value cannot be stored as given.
    #[error("{field} {problem}")]
    Invalid {
        /// The value's name.
        field: &'static str,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// A database's URL cannot be used. The text never holds a password.
    #[error("the URL {0}")]
    BadUrl(String),
    /// The file is on a network file system, where it can be read but not safely written.
    #[error("the ledger is on a network file system, where writing could corrupt it")]
    OnNetwork,
    /// A write that shared this one's transaction failed, and both were undone.
    #[error("a write in the same transaction failed, so this one was undone")]
    Undone,
}

impl Error {
    /// A stable name for the cause.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Locked | Self::LongRead => "ledger_locked",
            Self::Unavailable(_) | Self::Undone => "ledger_unavailable",
            Self::Missing => "ledger_missing",
            Self::Moved => "ledger_moved",
            Self::Occupied => "ledger_occupied",
            Self::Newer(_) => "ledger_too_new",
            Self::Damaged(fault) => fault.code(),
            Self::IdConflict => "receipt_id_conflict",
            Self::Invalid { .. } => "bad_field",
            Self::BadUrl(_) => "bad_database_url",
            Self::OnNetwork => "ledger_on_network",
        }
    }

    pub(crate) fn unavailable(source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Unavailable(Arc::new(source))
    }

    pub(crate) fn refused(why: impl ToString) -> Self {
        Self::unavailable(std::io::Error::other(why.to_string()))
    }

    pub(crate) fn unreadable(what: impl ToString) -> Self {
        Self::Damaged(Fault::Unreadable(what.to_string()))
    }
}

impl From<Error> for diagnostic::Error {
    fn from(error: Error) -> Self {
        // A ledger restored beside older keys is intact. To an audit it is still unverified.
        if matches!(error, Error::Damaged(Fault::Log(tlog::Error::KeyNotPinned))) {
            let why = "the ledger is signed with other keys than this home's, as after restoring keys from before a rotation";
            return Self::new(ErrorKind::Unavailable, error.code(), why)
                .with_fix("restore keys.json, keyring.json and jwks.json from after the last `key rotate`")
                .with_damage(None);
        }
        let (kind, fix) = match error {
            Error::Locked | Error::LongRead => (
                ErrorKind::Unavailable,
                "try again, or close the program that holds the ledger open",
            ),
            Error::Missing => (
                ErrorKind::Unavailable,
                "set CRUX_JEV_DATABASE_URL if this home uses PostgreSQL; else restore ledger.db from a backup, or move the home aside to start a new log",
            ),
            Error::Moved => (
                ErrorKind::Unavailable,
                "set CRUX_JEV_DATABASE_URL to that database, and restart what is running",
            ),
            Error::Newer(_) => (ErrorKind::TooNew, "upgrade crux-jev"),
            Error::Damaged(_) => (
                ErrorKind::Unavailable,
                "keep a copy as evidence, run `crux-jev audit verify`, and restore from a backup",
            ),
            Error::OnNetwork => (
                ErrorKind::Unavailable,
                "move the home to a local disk and set CRUX_JEV_HOME to it, or use PostgreSQL",
            ),
            Error::IdConflict => (ErrorKind::Conflict, "use a new id, or leave it out"),
            Error::Invalid { .. } => (ErrorKind::Invalid, "correct that value"),
            _ => (
                ErrorKind::Unavailable,
                "check that the store is reachable and writable, and that the disk has room",
            ),
        };
        let report = Self::new(kind, error.code(), &error).with_fix(fix);
        match &error {
            Error::Damaged(fault) => report.with_damage(fault.index()),
            Error::Missing => report.with_damage(None),
            _ => report,
        }
        .with_source(error)
    }
}
