//! The ledger's SQL and values, in PostgreSQL's spelling.

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::sql::Cell;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

const MAX_DEFERRED: usize = 32;
const MAX_DEFERRED_BYTES: usize = 1 << 20;

/// Changes that wait to be sent as one statement, in one round trip.
#[derive(Default)]
pub(super) struct Deferred {
    changes: Vec<String>,
    params: Vec<Param>,
    bytes: usize,
}

impl Deferred {
    pub(super) fn push(&mut self, sql: &str, params: &[Cell<'_>]) {
        let (name, sql) = (self.changes.len(), numbered(sql, self.params.len()));
        self.changes.push(format!("change{name} AS ({sql})"));
        for cell in params {
            self.params.push(cell.into());
            self.bytes += match cell {
                Cell::Text(text) => text.len(),
                Cell::Bytes(bytes) => bytes.len(),
                _ => 0,
            };
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.changes.len() >= MAX_DEFERRED || self.bytes >= MAX_DEFERRED_BYTES
    }

    pub(super) fn take(&mut self) -> Option<(String, Vec<Param>)> {
        let Self {
            changes, params, ..
        } = std::mem::take(self);
        (!changes.is_empty()).then(|| (format!("WITH {} SELECT", changes.join(", ")), params))
    }
}

/// Respells each `?N` as `$M`, where M is N plus `offset`.
pub(super) fn numbered(sql: &str, offset: usize) -> String {
    let mut parts = sql.split('?');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |sql, part| {
        let rest = part.trim_start_matches(|next: char| next.is_ascii_digit());
        let (digits, _) = part.split_at(part.len() - rest.len());
        sql + &format!("${}{rest}", digits.parse().unwrap_or(0) + offset)
    })
}

/// A parameter that owns its value.
pub(super) struct Param(Option<Box<dyn ToSql + Send + Sync>>);

impl From<&Cell<'_>> for Param {
    fn from(cell: &Cell<'_>) -> Self {
        Self(match *cell {
            Cell::Null => None,
            // The server refuses NUL, and no stored text holds it. NULL likewise equals nothing.
            Cell::Text(text) if text.contains('\0') => None,
            Cell::Text(text) => Some(Box::new(text.to_owned())),
            Cell::Int(value) => Some(Box::new(value)),
            Cell::Real(value) => Some(Box::new(value)),
            Cell::Bytes(bytes) => Some(Box::new(bytes.to_vec())),
        })
    }
}

impl ToSql for Param {
    fn to_sql(&self, wanted: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
        match &self.0 {
            Some(value) => value.to_sql_checked(wanted, out),
            None => Ok(IsNull::Yes),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// The client logs its parameters at debug level.
impl std::fmt::Debug for Param {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("[redacted]")
    }
}

/// A column of any type. One of a type that we never store is read as bytes, for an audit to name.
pub(super) struct Column<'a>(pub(super) Cell<'a>);

impl<'a> FromSql<'a> for Column<'a> {
    fn from_sql(stored: &Type, raw: &'a [u8]) -> Result<Self, BoxError> {
        Ok(Self(match *stored {
            Type::INT8 => Cell::Int(FromSql::from_sql(stored, raw)?),
            Type::FLOAT8 => Cell::Real(FromSql::from_sql(stored, raw)?),
            Type::TEXT => Cell::Text(FromSql::from_sql(stored, raw)?),
            _ => Cell::Bytes(raw),
        }))
    }

    fn from_sql_null(_: &Type) -> Result<Self, BoxError> {
        Ok(Self(Cell::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_move_by_the_offset() {
        assert_eq!(numbered("(?1, ?12) = ?1", 9), "($10, $21) = $10");
    }
}
