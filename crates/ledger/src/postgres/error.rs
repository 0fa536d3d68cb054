//! What the client's errors mean for the ledger, and how much of them is safe to print.

use tokio::time::error::Elapsed;
use tokio_postgres::error::{DbError, SqlState};

use crate::Error;

/// SQLSTATE classes whose messages are about the session or the schema. Others can quote a row.
const PRINTABLE: [&str; 10] = ["08", "25", "28", "3D", "3F", "42", "53", "55", "57", "58"];

/// Our statements are fixed, so they fail in these ways only on altered tables.
const DAMAGE: [SqlState; 9] = [
    SqlState::UNDEFINED_TABLE,
    SqlState::UNDEFINED_COLUMN,
    SqlState::UNDEFINED_FUNCTION,
    SqlState::DATATYPE_MISMATCH,
    SqlState::UNIQUE_VIOLATION,
    SqlState::NOT_NULL_VIOLATION,
    SqlState::CHECK_VIOLATION,
    SqlState::DATA_CORRUPTED,
    SqlState::INDEX_CORRUPTED,
];

impl From<tokio_postgres::Error> for Error {
    /// The original is not kept as a source, since its details would be printed with it.
    fn from(error: tokio_postgres::Error) -> Self {
        match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(reply), _) if *reply.code() == SqlState::LOCK_NOT_AVAILABLE => Self::Locked,
            (Some(reply), _) if DAMAGE.contains(reply.code()) => Self::unreadable(describe(reply)),
            (Some(reply), _) => Self::refused(describe(reply)),
            (None, Some(cause)) => Self::refused(format!("{error}: {cause}")),
            (None, None) => Self::refused(error),
        }
    }
}

pub(super) fn too_slow(_: Elapsed) -> Error {
    Error::refused("the database did not answer in time")
}

pub(super) fn bad_url(problem: impl Into<String>) -> Error {
    Error::BadUrl(problem.into())
}

fn describe(reply: &DbError) -> String {
    let code = reply.code().code();
    if PRINTABLE.iter().any(|class| code.starts_with(class)) {
        let message = reply.message().replace(char::is_control, " ");
        format!("{message} (SQLSTATE {code})")
    } else {
        format!("the database refused a statement (SQLSTATE {code}); its own log says why")
    }
}
