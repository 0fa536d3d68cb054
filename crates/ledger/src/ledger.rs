use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::batch::Queue;
use crate::head::Head;
use crate::sql::Connection;
use crate::sqlite::Sqlite;
use crate::{Error, Keys, Writer, schema};

/// A handle on one store, to be shared between threads.
pub struct Ledger {
    location: Location,
    idle: Mutex<Vec<Box<dyn Connection>>>,
    pub(crate) queue: Queue,
}

/// Where a ledger is kept.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Location {
    /// An SQLite file.
    Sqlite(PathBuf),
}

/// One consistent snapshot of the store.
pub struct Reader<'a> {
    pub(crate) db: &'a mut dyn Connection,
    pub(crate) keys: &'a Keys,
}

/// Connections past this many are closed after use, which bounds their page caches.
const MAX_IDLE: usize = 4;

impl Ledger {
    /// Opens a ledger that exists.
    ///
    /// # Errors
    /// The ledger is missing, unreadable, or of a newer format, which is left untouched.
    pub fn open(location: Location) -> Result<Self, Error> {
        let ledger = Self::at(location);
        let mut db = ledger.connect()?;
        check_version(db.version()?)?;
        ledger.release(db);
        Ok(ledger)
    }

    /// Opens a ledger, first making an empty one if there is none.
    ///
    /// # Errors
    /// As [`Ledger::open`], or the ledger cannot be written.
    pub fn create(location: Location, keys: &Keys) -> Result<Self, Error> {
        match &location {
            Location::Sqlite(path) => Sqlite::create(path)?,
        }
        let ledger = Self::at(location);
        let mut db = ledger.connect()?;
        db.begin_write()?;
        match db.version()? {
            0 => {
                db.install(schema::TABLES, schema::VERSION)?;
                Head::insert_empty(db.as_mut(), keys)?;
            }
            version => check_version(version)?,
        }
        db.commit()?;
        ledger.release(db);
        Ok(ledger)
    }

    /// Runs `work` on one snapshot. Writers are not held up.
    ///
    /// # Errors
    /// Those of `work`, or the store cannot be read.
    pub fn read<T, E: From<Error>>(
        &self,
        keys: &Keys,
        work: impl FnOnce(&mut Reader<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut db = self.connect()?;
        db.begin_read()?;
        let value = work(&mut Reader {
            db: db.as_mut(),
            keys,
        })?;
        db.commit()?;
        self.release(db);
        Ok(value)
    }

    /// Runs `work` with every other writer excluded, and returns once its writes are durable.
    ///
    /// Threads that write at the same time share one commit. `work` should be quick, should make
    /// its checks before its first write, and must not call `write` itself.
    ///
    /// # Errors
    /// Those of `work`, or the store is locked, full or damaged. None of `work`'s writes remain,
    /// except that a commit whose reply was lost may have happened.
    pub fn write<T, E: From<Error>>(
        &self,
        keys: &Keys,
        work: impl FnOnce(&mut Writer<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.queue.run(self, keys, work)
    }

    /// Removes what the database still holds of erased inputs.
    ///
    /// # Errors
    /// A long read is still using the old pages, or the store cannot be written.
    pub fn scrub(&self) -> Result<(), Error> {
        self.connect()?.scrub()
    }

    /// Copies one snapshot to a new SQLite file while writers carry on.
    ///
    /// # Errors
    /// `to` exists or cannot be written.
    pub fn backup(&self, to: &Path) -> Result<(), Error> {
        match &self.location {
            Location::Sqlite(path) => Sqlite::open(path)?.backup(to),
        }
    }

    /// Whether a write found half of an earlier one, never acknowledged, and discarded it.
    /// It is true once for each find.
    pub fn take_torn_write(&self) -> bool {
        self.queue.take_torn_write()
    }

    fn at(location: Location) -> Self {
        Self {
            location,
            idle: Mutex::default(),
            queue: Queue::default(),
        }
    }

    pub(crate) fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        if let Some(db) = lock(&self.idle).pop() {
            return Ok(db);
        }
        match &self.location {
            Location::Sqlite(path) => Ok(Box::new(Sqlite::open(path)?)),
        }
    }

    /// Takes back a connection with no open transaction. One that failed is dropped instead.
    pub(crate) fn release(&self, db: Box<dyn Connection>) {
        let mut idle = lock(&self.idle);
        if idle.len() < MAX_IDLE {
            idle.push(db);
        }
    }
}

pub(crate) fn check_version(version: i64) -> Result<(), Error> {
    match version {
        schema::VERSION => Ok(()),
        ..=0 => Err(Error::Missing),
        newer => Err(Error::Newer(newer)),
    }
}

/// A panic cannot leave these values half-changed: whatever is in use is moved out first.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
