//! The embedded database: one file, in write-ahead mode, synced on every commit.

use std::fs::{File, OpenOptions};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, Null, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, params_from_iter};

use crate::sql::{Cell, Connection, Row, Visit};
use crate::{Error, network};

/// A writer tries for the lock once a millisecond, this many times. SQLite's own back-off grows to
/// 100 ms, which lets a busy neighbour starve it. The total stays below the 4 and 5 seconds after
/// which some clients give up and let the action run.
const LOCK_ATTEMPTS: i32 = 3000;
const MAX_COLUMNS: usize = 20;
const WAL_HEADER_BYTES: u64 = 32;
const PAGE_BYTES: u64 = 4096;
const WAL_FRAME_BYTES: u64 = 24 + PAGE_BYTES;
/// A write-ahead log that grew behind a long read is cut back to this. Part of a frame would look
/// like a torn write.
const WAL_KEPT_BYTES: u64 = WAL_HEADER_BYTES + 2000 * WAL_FRAME_BYTES;
/// A file with no more than this in use is rewritten too quickly to get a writer refused.
const QUICK_REWRITE_BYTES: u64 = 32 << 20;
/// Emptying the write-ahead log holds up writers while it waits for readers, so it gives up soon.
const EMPTY_WAL_WAIT: Duration = Duration::from_millis(10);

pub(crate) struct Sqlite {
    db: rusqlite::Connection,
    path: PathBuf,
    file: Option<(u64, u64)>,
    /// Set if the file is read without locks: how it stood when it was opened.
    unlocked: Option<Modified>,
}

/// When the file and its write-ahead log were last written.
type Modified = [Option<SystemTime>; 2];

impl Sqlite {
    /// Opens the file. In a read-only folder or on a network file system, it can only be read.
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        if !path.try_exists().map_err(Error::unavailable)? {
            return Err(Error::Missing);
        }
        let cannot_lock = |error: &rusqlite::Error| {
            let code = error.sqlite_error_code();
            matches!(code, Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen))
        };
        match (!network::holds(path)).then(|| open_locked(path)) {
            Some(Ok(db)) => Self::new(path, None, db),
            Some(Err(error)) if !cannot_lock(&error) => Err(error.into()),
            _ => Self::new(path, Some(modified(path)), open_unlocked(path)?),
        }
    }

    fn new(
        path: &Path,
        unlocked: Option<Modified>,
        db: rusqlite::Connection,
    ) -> Result<Self, Error> {
        db.set_prepared_statement_cache_capacity(48);
        db.execute_batch("PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY")?;
        Ok(Self {
            db,
            path: path.into(),
            file: identity(path),
            unlocked,
        })
    }

    /// Without locks, a writer elsewhere can change pages during a read, which would look like damage.
    fn check_unchanged(&self) -> Result<(), Error> {
        match self.unlocked {
            Some(before) if before != modified(&self.path) => Err(Error::refused(
                "another process wrote to it during this read-only access; try again, or read a backup",
            )),
            _ => Ok(()),
        }
    }

    /// Makes an empty database, private to its owner, unless there is one.
    pub(crate) fn create(path: &Path) -> Result<(), Error> {
        if network::holds(path.parent().unwrap_or(path)) {
            return Err(Error::OnNetwork);
        }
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
                .execute_batch(&format!("PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"))?;
        }
        Ok(())
    }

    /// Moves the write-ahead log into the file and empties it, unless it is in use.
    pub(crate) fn empty_wal(&mut self) -> Result<bool, Error> {
        // The passive checkpoint does nearly all of the copying, and holds up no writer.
        self.pragma("wal_checkpoint(PASSIVE)")?;
        self.db.busy_timeout(EMPTY_WAL_WAIT)?;
        let busy = self.pragma("wal_checkpoint(TRUNCATE)");
        self.db.busy_handler(Some(wait_for_lock))?;
        Ok(busy? == 0)
    }

    pub(crate) fn wal_bytes(&self) -> u64 {
        wal(&self.path).metadata().map_or(0, |file| file.len())
    }

    pub(crate) fn free_pages(&self) -> Result<u64, Error> {
        self.pragma("freelist_count")
    }

    pub(crate) fn shrinks_in_steps(&self) -> Result<bool, Error> {
        Ok(self.pragma("auto_vacuum")? != 0)
    }

    /// Takes up to this many free pages off the file, in one transaction.
    pub(crate) fn shrink(&mut self, pages: u64) -> Result<(), Error> {
        self.begin_write()?;
        self.each(
            &format!("PRAGMA incremental_vacuum({pages})"),
            &[],
            &mut |_| Ok(()),
        )?;
        self.commit()
    }

    fn pragma(&self, name: &str) -> Result<u64, Error> {
        let value: i64 = self
            .db
            .query_row(&format!("PRAGMA {name}"), [], |row| row.get(0))?;
        Ok(value.unsigned_abs())
    }

    /// Writes one snapshot to a new file. Writers carry on meanwhile.
    pub(crate) fn backup(&self, to: &Path) -> Result<(), Error> {
        let name = to.to_str().ok_or(Error::Invalid {
            field: "the path",
            problem: "is not UTF-8",
        })?;
        drop(create_private(to).map_err(Error::unavailable)?);
        self.db.execute("VACUUM INTO ?1", [name])?;
        self.check_unchanged()?;
        open_locked(to)?.execute_batch("PRAGMA journal_mode = WAL")?;
        File::open(to)
            .and_then(|file| file.sync_all())
            .map_err(Error::unavailable)
    }
}

fn open_locked(path: &Path) -> rusqlite::Result<rusqlite::Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = rusqlite::Connection::open_with_flags(path, flags)?;
    db.busy_handler(Some(wait_for_lock))?;
    db.execute_batch(&format!(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
         PRAGMA journal_size_limit = {WAL_KEPT_BYTES}"
    ))?;
    Ok(db)
}

fn wait_for_lock(attempt: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    attempt < LOCK_ATTEMPTS
}

/// Opens the file for reading, without creating, locking or changing anything.
fn open_unlocked(path: &Path) -> rusqlite::Result<rusqlite::Connection> {
    // `immutable` would ignore the commits in a write-ahead log. Without locks, exclusive mode reads
    // them and keeps their index in memory.
    let mode = match wal(path).exists() {
        true if cfg!(windows) => "vfs=win32-none",
        true => "vfs=unix-none",
        false => "immutable=1",
    };
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let db = rusqlite::Connection::open_with_flags(format!("file:{name}?{mode}"), flags)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    Ok(db)
}

/// The write-ahead log, which SQLite keeps beside the real file if `path` is a link.
fn wal(path: &Path) -> PathBuf {
    let mut name = path.canonicalize().unwrap_or(path.into()).into_os_string();
    name.push("-wal");
    name.into()
}

fn modified(path: &Path) -> Modified {
    [path, &wal(path)].map(|file| file.metadata().and_then(|it| it.modified()).ok())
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

    fn set_version(&mut self, version: i64) -> Result<(), Error> {
        Ok(self.db.pragma_update(None, "user_version", version)?)
    }

    fn define(&mut self, script: &str) -> Result<(), Error> {
        // Only a key spelt this way is the row id, which saves a second tree per table.
        let script = script.replace("BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY");
        let script = script.replace("/* WITHOUT ROWID */", "WITHOUT ROWID");
        Ok(self.db.execute_batch(&script)?)
    }

    fn begin_read(&mut self) -> Result<(), Error> {
        self.check_unchanged()?;
        self.execute("BEGIN", &[]).map(drop)
    }

    fn begin_write(&mut self) -> Result<(), Error> {
        // SQLite would go on writing to a file that nobody can open again.
        if identity(&self.path) != self.file {
            return Err(Error::Missing);
        }
        match self.unlocked {
            Some(_) if network::holds(&self.path) => Err(Error::OnNetwork),
            Some(_) => Err(Error::refused("its folder is read-only")),
            None => self.execute("BEGIN IMMEDIATE", &[]).map(drop),
        }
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
        self.check_unchanged()?;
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

    fn scrub(&mut self) -> Result<bool, Error> {
        self.empty_wal()
    }

    fn rewrite_if_quick(&mut self) -> Result<bool, Error> {
        let in_use = self
            .pragma("page_count")?
            .saturating_sub(self.free_pages()?);
        let is_quick = in_use * PAGE_BYTES <= QUICK_REWRITE_BYTES;
        if is_quick {
            self.rewrite()?;
        }
        Ok(is_quick)
    }

    fn rewrite(&mut self) -> Result<(), Error> {
        // The copy may be too large for memory.
        let script = "PRAGMA temp_store = FILE; PRAGMA auto_vacuum = INCREMENTAL; VACUUM";
        Ok(self.db.execute_batch(script)?)
    }

    fn found_torn_write(&mut self) -> bool {
        std::fs::metadata(wal(&self.path))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_without_locks_sees_every_commit_and_notices_a_later_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("what? 100%.db");
        let unlocked = || Sqlite::new(&path, Some(modified(&path)), open_unlocked(&path).unwrap());
        Sqlite::create(&path).unwrap();
        let mut early = unlocked().unwrap();
        early.begin_read().unwrap();
        assert_eq!(early.version().unwrap(), 0);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);

        // While the writer is open, its commit is only in the write-ahead log.
        let mut writer = Sqlite::open(&path).unwrap();
        writer.set_version(7).unwrap();
        assert!(matches!(early.commit(), Err(Error::Unavailable(_))));
        let mut late = unlocked().unwrap();
        assert_eq!(late.version().unwrap(), 7);
        assert!(late.begin_write().is_err());
        drop(late);
        assert!(wal(&path).exists());
    }
}
