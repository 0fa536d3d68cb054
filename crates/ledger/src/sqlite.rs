//! The embedded database: one file, in write-ahead mode, synced on every commit.

use std::fs::{File, OpenOptions};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::{Assign, Null, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, params_from_iter};

use crate::Error;
use crate::sql::{Cell, Connection, Row, Visit};

/// A writer tries for the lock once a millisecond, this many times. SQLite's own back-off grows to
/// 100 ms, which lets a busy neighbour starve it. The total stays below the 4 and 5 seconds after
/// which some clients give up and let the action run.
const LOCK_ATTEMPTS: i32 = 3000;
const MAX_COLUMNS: usize = 20;
const WAL_HEADER_BYTES: u64 = 32;
const WAL_FRAME_BYTES: u64 = 24 + 4096;

pub(crate) struct Sqlite {
    db: rusqlite::Connection,
    path: PathBuf,
    file: Option<(u64, u64)>,
}

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        if !path.try_exists().map_err(Error::unavailable)? {
            return Err(Error::Missing);
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db = rusqlite::Connection::open_with_flags(path, flags)?;
        db.busy_handler(Some(|attempt| {
            std::thread::sleep(Duration::from_millis(1));
            attempt < LOCK_ATTEMPTS
        }))?;
        db.set_prepared_statement_cache_capacity(48);
        db.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
             PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY",
        )?;
        Ok(Self {
            db,
            path: path.into(),
            file: identity(path),
        })
    }

    /// Makes an empty database, private to its owner, unless there is one.
    pub(crate) fn create(path: &Path) -> Result<(), Error> {
        // Closing any descriptor of an open database would drop this process's locks on it.
        if let Err(error) = create_private(path)
            && error.kind() != std::io::ErrorKind::AlreadyExists
        {
            return Err(Error::unavailable(error));
        }
        let mut sqlite = Self::open(path)?;
        if sqlite.version()? == 0 {
            sqlite
                .db
                .execute_batch("PRAGMA page_size = 4096; PRAGMA journal_mode = WAL")?;
        }
        Ok(())
    }

    pub(crate) fn set_version(&self, version: i64) -> Result<(), Error> {
        Ok(self.db.pragma_update(None, "user_version", version)?)
    }

    /// Writes one snapshot to a new file. Writers carry on meanwhile.
    pub(crate) fn backup(&self, to: &Path) -> Result<(), Error> {
        let name = to.to_str().ok_or(Error::Invalid {
            field: "the path",
            problem: "is not UTF-8",
        })?;
        drop(create_private(to).map_err(Error::unavailable)?);
        self.db.execute("VACUUM INTO ?1", [name])?;
        Self::open(to)?
            .db
            .execute_batch("PRAGMA journal_mode = WAL")?;
        File::open(to)
            .and_then(|file| file.sync_all())
            .map_err(Error::unavailable)
    }
}

/// Which file a path leads to. Elsewhere than on Unix, an open file cannot be removed.
fn identity(path: &Path) -> Option<(u64, u64)> {
    #[cfg(unix)]
    if let Ok(file) = std::fs::metadata(path) {
        use std::os::unix::fs::MetadataExt;
        return Some((file.dev(), file.ino()));
    }
    None
}

fn create_private(path: &Path) -> std::io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

impl Connection for Sqlite {
    fn version(&mut self) -> Result<i64, Error> {
        let mut version = self.db.prepare_cached("PRAGMA user_version")?;
        Ok(version.query_row([], |row| row.get(0))?)
    }

    fn install(&mut self, schema: &str, version: i64) -> Result<(), Error> {
        // Only a key spelt this way is the row id, which saves a second tree per table.
        self.db
            .execute_batch(&schema.replace("BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY"))?;
        self.set_version(version)
    }

    fn begin_read(&mut self) -> Result<(), Error> {
        self.execute("BEGIN", &[]).map(drop)
    }

    fn begin_write(&mut self) -> Result<(), Error> {
        // SQLite would go on writing to a file that nobody can open again.
        if identity(&self.path) != self.file {
            return Err(Error::Missing);
        }
        self.execute("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn check_indexes(&mut self, table: Option<&str>) -> Result<(), Error> {
        let sql = format!("PRAGMA integrity_check({})", table.unwrap_or("1"));
        match self.db.query_row(&sql, [], |row| row.get::<_, String>(0))? {
            report if report == "ok" => Ok(()),
            _ => Err(Error::unreadable(
                "a page or an index fails SQLite's integrity check",
            )),
        }
    }

    fn is_aborted(&self) -> bool {
        self.db.is_autocommit()
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.execute("COMMIT", &[]).map(drop)
    }

    fn execute(&mut self, sql: &str, params: &[Cell<'_>]) -> Result<u64, Error> {
        Ok(self
            .db
            .prepare_cached(sql)?
            .execute(params_from_iter(params))? as u64)
    }

    fn each(&mut self, sql: &str, params: &[Cell<'_>], visit: &mut Visit<'_>) -> Result<(), Error> {
        let mut statement = self.db.prepare_cached(sql)?;
        let width = statement.column_count();
        let mut rows = statement.query(params_from_iter(params))?;
        while let Some(row) = rows.next()? {
            let mut all = [Cell::Null; MAX_COLUMNS];
            let cells = all
                .get_mut(..width)
                .ok_or_else(|| Error::unreadable("a row is too wide"))?;
            for (column, cell) in cells.iter_mut().enumerate() {
                *cell = match row.get_ref(column)? {
                    ValueRef::Null => Cell::Null,
                    ValueRef::Integer(value) => Cell::Int(value),
                    ValueRef::Real(value) => Cell::Real(value),
                    ValueRef::Text(bytes) => {
                        str::from_utf8(bytes).map_or(Cell::Bytes(bytes), Cell::Text)
                    }
                    ValueRef::Blob(bytes) => Cell::Bytes(bytes),
                };
            }
            visit(Row(cells))?;
        }
        Ok(())
    }

    fn scrub(&mut self) -> Result<(), Error> {
        let busy = self
            .db
            .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if busy { Err(Error::Locked) } else { Ok(()) }
    }

    fn found_torn_write(&mut self) -> bool {
        let mut wal = self.path.clone().into_os_string();
        wal.push("-wal");
        std::fs::metadata(wal)
            .is_ok_and(|file| file.len() != 0 && file.len() % WAL_FRAME_BYTES != WAL_HEADER_BYTES)
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, target: Assign<'_>) -> rusqlite::Result<()> {
        match *self {
            Cell::Null => Null.to_sql(target),
            Cell::Int(value) => value.to_sql(target),
            Cell::Real(value) => value.to_sql(target),
            Cell::Text(value) => value.to_sql(target),
            Cell::Bytes(value) => value.to_sql(target),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        if let rusqlite::Error::SqlInputError { msg, .. } = &error {
            return Self::unreadable(msg);
        }
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            // Our statements are fixed, so they fail in these ways only on altered tables.
            Some(
                ErrorCode::DatabaseCorrupt
                | ErrorCode::NotADatabase
                | ErrorCode::ConstraintViolation
                | ErrorCode::Unknown,
            ) => Self::unreadable(error),
            _ => Self::unavailable(error),
        }
    }
}
