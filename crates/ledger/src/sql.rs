//! The little that the ledger asks of a database. Every query is written once, against this.

use crate::Error;

/// A parameter or a column. Placeholders are `?1`, `?2` and so on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cell<'a> {
    Null,
    Int(i64),
    Real(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// One connection. Dropping it undoes an open transaction.
pub(crate) trait Connection: Send {
    /// The stored format's version, or 0 for an empty database.
    fn version(&mut self) -> Result<i64, Error>;
    /// Stamps the format's version.
    fn set_version(&mut self, version: i64) -> Result<(), Error>;
    /// Inside a write, runs a script that creates tables and indexes.
    fn define(&mut self, script: &str) -> Result<(), Error>;
    /// Starts a transaction that sees one snapshot.
    fn begin_read(&mut self) -> Result<(), Error>;
    /// Starts a transaction that excludes every other writer.
    fn begin_write(&mut self) -> Result<(), Error>;
    /// Lets the open transaction take as long as it needs.
    fn lift_time_limits(&mut self) -> Result<(), Error> {
        Ok(())
    }
    /// Has the database compare the indexes of one table, or of all, with their rows.
    fn check_indexes(&mut self, _table: Option<&str>) -> Result<(), Error> {
        Ok(())
    }
    /// Whether a failed statement has cost the whole transaction.
    fn is_aborted(&self) -> bool;
    /// Returns only once the transaction would survive a power cut.
    fn commit(&mut self) -> Result<(), Error>;
    fn execute(&mut self, sql: &str, params: &[Cell<'_>]) -> Result<u64, Error>;
    /// Makes a change by the time of the next other call, which may be the one to report its failure.
    /// Changes deferred together may be made in any order.
    fn defer(&mut self, sql: &str, params: &[Cell<'_>]) -> Result<(), Error> {
        self.execute(sql, params).map(drop)
    }
    /// Says that these queries are next, so that a server can be asked all of them in one round trip.
    fn read_ahead(&mut self, _queries: &[Query<'_>]) -> Result<(), Error> {
        Ok(())
    }
    fn each(&mut self, sql: &str, params: &[Cell<'_>], visit: &mut Visit<'_>) -> Result<(), Error>;
    /// Outside a transaction, removes what the database still holds of deleted rows. It is
    /// `false` if a reader still uses them.
    fn scrub(&mut self) -> Result<bool, Error>;
    /// Outside a transaction, writes the tables anew, with every writer waiting.
    fn rewrite(&mut self) -> Result<(), Error>;
    /// [`Self::rewrite`] for a file that is small, and says whether it was.
    fn rewrite_if_quick(&mut self) -> Result<bool, Error> {
        Ok(false)
    }
    /// Inside a write, whether an earlier writer died in the middle of a page.
    fn found_torn_write(&mut self) -> bool;
}

/// A statement with its parameters.
pub(crate) type Query<'a> = (&'static str, Vec<Cell<'a>>);

pub(crate) type Visit<'v> = dyn FnMut(Row<'_>) -> Result<(), Error> + 'v;

impl dyn Connection + '_ {
    /// Adds a row that every supported database can hold.
    pub(crate) fn insert(&mut self, sql: &str, row: &[Cell<'_>]) -> Result<(), Error> {
        let has_nul = |cell: &Cell<'_>| matches!(cell, Cell::Text(text) if text.contains('\0'));
        if row.iter().any(has_nul) {
            return Err(Error::Invalid {
                field: "text to be stored",
                problem: "holds a NUL character",
            });
        }
        self.defer(sql, row)
    }

    pub(crate) fn all<T>(
        &mut self,
        sql: &str,
        params: &[Cell<'_>],
        mut read: impl FnMut(Row<'_>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut values = Vec::new();
        self.each(sql, params, &mut |row| {
            values.push(read(row)?);
            Ok(())
        })?;
        Ok(values)
    }

    pub(crate) fn one<T>(
        &mut self,
        sql: &str,
        params: &[Cell<'_>],
        read: impl FnMut(Row<'_>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        Ok(self.all(sql, params, read)?.pop())
    }

    /// The value of a query that yields one non-negative number.
    pub(crate) fn number(&mut self, sql: &str, params: &[Cell<'_>]) -> Result<u64, Error> {
        Ok(self
            .one(sql, params, |mut row| row.unsigned())?
            .unwrap_or(0))
    }
}

/// The columns of one row, taken from left to right.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a>(pub(crate) &'a [Cell<'a>]);

/// Checks, before a write has changed anything, that an index can hold `names`.
pub(crate) fn check_names(names: &[Cell<'_>]) -> Result<(), Error> {
    let unfit = |cell: &Cell<'_>| matches!(cell, Cell::Text(text) if text.len() > 1024 || text.contains('\0'));
    if names.iter().any(unfit) {
        return Err(Error::Invalid {
            field: "an id",
            problem: "is longer than 1,024 bytes or holds a NUL character",
        });
    }
    Ok(())
}

impl<'a> Row<'a> {
    fn take<T>(&mut self, convert: impl FnOnce(Cell<'a>) -> Option<T>) -> Result<T, Error> {
        let cell = self.0.split_off_first().copied();
        cell.and_then(convert)
            .ok_or_else(|| Error::unreadable("a column holds a value of the wrong type"))
    }

    pub(crate) fn int(&mut self) -> Result<i64, Error> {
        self.take(|cell| match cell {
            Cell::Int(value) => Some(value),
            _ => None,
        })
    }

    pub(crate) fn unsigned(&mut self) -> Result<u64, Error> {
        u64::try_from(self.int()?).map_err(|_| Error::unreadable("a count or position is negative"))
    }

    pub(crate) fn real(&mut self) -> Result<f64, Error> {
        self.take(|cell| match cell {
            Cell::Real(value) => Some(value),
            _ => None,
        })
    }

    pub(crate) fn text(&mut self) -> Result<&'a str, Error> {
        self.take(|cell| match cell {
            Cell::Text(value) => Some(value),
            _ => None,
        })
    }

    pub(crate) fn optional_text(&mut self) -> Result<Option<&'a str>, Error> {
        self.take(|cell| match cell {
            Cell::Text(value) => Some(Some(value)),
            Cell::Null => Some(None),
            _ => None,
        })
    }

    pub(crate) fn bytes(&mut self) -> Result<&'a [u8], Error> {
        self.take(|cell| match cell {
            Cell::Bytes(value) => Some(value),
            _ => None,
        })
    }
}

impl From<i64> for Cell<'_> {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<u64> for Cell<'_> {
    /// No stored position comes near the limit, so a larger bound means the same as the limit.
    fn from(value: u64) -> Self {
        Self::Int(i64::try_from(value).unwrap_or(i64::MAX))
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(value: &'a str) -> Self {
        Self::Text(value)
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
