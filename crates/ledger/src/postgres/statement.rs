//! The ledger's SQL and values, in PostgreSQL's spelling.

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::sql::Cell;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

const MAX_DEFERRED_BYTES: usize = 4 << 20;
/// What a parameter is taken to weigh besides its contents.
const PARAM_BYTES: usize = 32;

/// Changes that wait to be sent together: each statement, with the parameters of each of its runs.
#[derive(Default)]
pub(super) struct Deferred {
    pub(super) changes: Vec<(String, Vec<Vec<Param>>)>,
    bytes: usize,
}

impl Deferred {
    pub(super) fn push(&mut self, sql: &str, params: &[Cell<'_>]) {
        let row = params.iter().map(Param::from).collect();
        match self.changes.iter_mut().find(|(known, _)| known == sql) {
            Some((_, rows)) => rows.push(row),
            None => self.changes.push((sql.into(), vec![row])),
        }
        let bytes = params.iter().map(|cell| match cell {
            Cell::Text(text) => PARAM_BYTES + text.len(),
            Cell::Bytes(bytes) => PARAM_BYTES + bytes.len(),
            _ => PARAM_BYTES,
        });
        self.bytes += bytes.sum::<usize>();
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes >= MAX_DEFERRED_BYTES
    }
}

/// Respells an `INSERT` of one row to take an array for each of its parameters, which have `types`.
/// Any number of rows then need one statement, prepared once. `None` if `sql` is something else.
pub(super) fn for_arrays(sql: &str, types: &[Type]) -> Option<String> {
    let (insert, rest) = sql.split_once("VALUES (")?;
    let (values, rest) = rest.split_once(')')?;
    let (arrays, names): (Vec<_>, Vec<_>) = (types.iter().zip(1..))
        .map(|(kind, n)| (format!("${n}::{}[]", kind.name()), format!("value{n}")))
        .unzip();
    Some(format!(
        "{insert}SELECT {} FROM unnest({}) AS given ({}){rest}",
        values.replace('?', "value"),
        arrays.join(", "),
        names.join(", ")
    ))
}

/// Respells each `?N` as `$N`.
pub(super) fn numbered(sql: &str) -> String {
    sql.replace('?', "$")
}

/// A parameter that owns its value.
#[derive(PartialEq)]
pub(super) enum Param {
    Null,
    Int(i64),
    Real(f64),
    Text(String),
    Bytes(Vec<u8>),
    Array(Vec<Self>),
}

impl Param {
    /// One array for each column of `rows`.
    pub(super) fn columns(rows: Vec<Vec<Self>>) -> Vec<Self> {
        let mut columns = Vec::new();
        for row in rows {
            columns.resize_with(row.len(), Vec::new);
            for (column, value) in columns.iter_mut().zip(row) {
                column.push(value);
            }
        }
        columns.into_iter().map(Self::Array).collect()
    }
}

impl From<&Cell<'_>> for Param {
    fn from(cell: &Cell<'_>) -> Self {
        match *cell {
            Cell::Null => Self::Null,
            // The server refuses NUL, and no stored text holds it. NULL likewise equals nothing.
            Cell::Text(text) if text.contains('\0') => Self::Null,
            Cell::Text(text) => Self::Text(text.into()),
            Cell::Int(value) => Self::Int(value),
            Cell::Real(value) => Self::Real(value),
            Cell::Bytes(bytes) => Self::Bytes(bytes.into()),
        }
    }
}

impl ToSql for Param {
    fn to_sql(&self, wanted: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(value) => value.to_sql_checked(wanted, out),
            Self::Real(value) => value.to_sql_checked(wanted, out),
            Self::Text(value) => value.to_sql_checked(wanted, out),
            Self::Bytes(value) => value.to_sql_checked(wanted, out),
            Self::Array(values) => values.to_sql_checked(wanted, out),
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
    fn an_insert_is_respelt_for_arrays() {
        let sql = "INSERT INTO t (a, b) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        assert_eq!(
            for_arrays(sql, &[Type::INT8, Type::BYTEA]).unwrap(),
            "INSERT INTO t (a, b) SELECT value1, value2 FROM unnest($1::int8[], $2::bytea[]) \
             AS given (value1, value2) ON CONFLICT DO NOTHING"
        );
        assert_eq!(for_arrays("UPDATE t SET a = ?1", &[Type::INT8]), None);
    }
}
