use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::batch::Queue;
use crate::delegate::Delegates;
use crate::head::Head;
use crate::pool::Pool;
use crate::sql::Connection;
use crate::{Error, Keys, Location, Lookup, ReadKeys, Writer, schema};

/// A handle on one store, to be shared between threads.
pub struct Ledger {
    pub(crate) pool: Pool,
    pub(crate) queue: Queue,
    pub(crate) delegates: Delegates,
}

/// One consistent snapshot of the store.
pub struct Reader<'a> {
    pub(crate) db: &'a mut dyn Connection,
    pub(crate) keys: ReadKeys<'a>,
    /// The stored format. Reading upgrades nothing, so newer tables may be absent.
    pub(crate) format: i64,
}

impl Reader<'_> {
    /// Whether the next write will upgrade the ledger to a newer format.
    pub fn needs_upgrade(&self) -> bool {
        self.format < schema::VERSION
    }
}

impl Ledger {
    /// Opens a ledger that exists. One of an older format is upgraded by the first write.
    ///
    /// # Errors
    /// The ledger is missing, unreadable, or of a newer format, which is left untouched.
    pub fn open(location: Location) -> Result<Self, Error> {
        let ledger = Self::at(location);
        let mut db = ledger.location().connect()?;
        check_version(db.version()?)?;
        ledger.pool.release(db);
        Ok(ledger)
    }

    /// Opens a ledger, first making an empty one if there is none.
    ///
    /// # Errors
    /// As [`Ledger::open`], or the ledger cannot be written, or exists under other keys.
    pub fn create(location: Location, keys: &Keys) -> Result<Self, Error> {
        let ledger = Self::at(location);
        let mut db = ledger.location().connect_or_create()?;
        db.begin_write()?;
        match db.version()? {
            0 => schema::create(db.as_mut(), keys)?,
            schema::FIRST => schema::upgrade(db.as_mut(), keys)?,
            version => {
                check_version(version)?;
                Head::load(db.as_mut(), keys)?;
            }
        }
        db.commit()?;
        ledger.pool.release(db);
        Ok(ledger)
    }

    /// Runs `work` on one snapshot. Writers are not held up.
    ///
    /// # Errors
    /// Those of `work`, or the store cannot be read.
    pub fn read<'k, T, E: From<Error>>(
        &self,
        keys: impl Into<ReadKeys<'k>>,
        work: impl FnOnce(&mut Reader<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let keys = keys.into();
        self.snapshot(|db, format| work(&mut Reader { db, keys, format }))
    }

    pub(crate) fn snapshot<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut dyn Connection, i64) -> Result<T, E>,
    ) -> Result<T, E> {
        let _permit = self.pool.read_permit()?;
        let mut db = self.pool.start(None, |db| db.begin_read())?;
        let format = check_version(db.version()?)?;
        let result = work(db.as_mut(), format);
        // Most failures are the caller's own, such as an unknown id, and leave the connection fit.
        let ended = db.commit().map(|()| self.pool.release(db));
        match ended {
            // What `work` made of a read that did not hold, such as damage, cannot be trusted.
            Err(error @ Error::Unavailable(_)) => Err(error.into()),
            ended => result.and_then(|value| Ok(ended.map(|()| value)?)),
        }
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

    /// [`Self::write`] for `work` that will ask its [`Writer`] for `lookups`. Those of all who share
    /// a commit are read together. Any other costs a round trip while every writer waits.
    ///
    /// `work` may run on the thread of another writer, which is quicker when there are many.
    ///
    /// # Errors
    /// As [`Self::write`].
    pub fn write_with<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        keys: &Keys,
        lookups: &[Lookup],
        work: impl FnOnce(&mut Writer<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.delegates.run(self, keys, lookups, work)
    }

    /// Where it is kept.
    pub fn location(&self) -> &Location {
        &self.pool.location
    }

    /// Whether a write found half of an earlier one, never acknowledged, and discarded it.
    /// It is true once for each find.
    pub fn take_torn_write(&self) -> bool {
        self.queue.take_torn_write()
    }

    fn at(location: Location) -> Self {
        Self {
            pool: Pool::new(location),
            queue: Queue::default(),
            delegates: Delegates::default(),
        }
    }
}

pub(crate) fn check_version(version: i64) -> Result<i64, Error> {
    match version {
        schema::FIRST..=schema::VERSION => Ok(version),
        schema::MOVING | schema::MOVING_FIRST | schema::MOVED => Err(Error::Moved),
        ..=0 => Err(Error::Missing),
        newer => Err(Error::Newer(newer)),
    }
}

/// A panic cannot leave these values half-changed: whatever is in use is moved out first.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
