//! Connections, kept between transactions and bounded in number.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::Error;
use crate::ledger::lock;
use crate::sql::Connection;
use crate::sqlite::Sqlite;

const READER_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct Pool {
    pub(crate) location: Location,
    idle: Mutex<Vec<Box<dyn Connection>>>,
    readers: Mutex<usize>,
    reader_left: Condvar,
}

/// Where a ledger is kept. It prints without any password.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Location {
    /// An SQLite file.
    Sqlite(PathBuf),
    /// A PostgreSQL database.
    #[cfg(feature = "postgres")]
    Postgres(crate::Server),
}

/// Counts one reader against the limit. Writers need none: they share one connection of their own.
pub(crate) struct ReadPermit<'a>(&'a Pool);

impl Pool {
    pub(crate) fn new(location: Location) -> Self {
        Self {
            location,
            idle: Mutex::default(),
            readers: Mutex::default(),
            reader_left: Condvar::new(),
        }
    }

    /// A connection on which `begin` has succeeded: the caller's `own`, an idle one, or a new one.
    ///
    /// An idle one may have outlived its server. It is replaced here, before any work was done on
    /// it; nothing is ever tried again later than this.
    pub(crate) fn start(
        &self,
        own: Option<Box<dyn Connection>>,
        begin: impl Fn(&mut dyn Connection) -> Result<(), Error>,
    ) -> Result<Box<dyn Connection>, Error> {
        if let Some(mut db) = own.or_else(|| lock(&self.idle).pop()) {
            match begin(db.as_mut()) {
                Err(Error::Unavailable(_)) => {
                    let as_old = std::mem::take(&mut *lock(&self.idle));
                    drop(as_old);
                }
                result => return result.map(|()| db),
            }
        }
        let mut db = self.location.connect()?;
        begin(db.as_mut())?;
        Ok(db)
    }

    /// Takes back a connection with no open transaction. One that failed is dropped instead.
    pub(crate) fn release(&self, db: Box<dyn Connection>) {
        let mut idle = lock(&self.idle);
        if idle.len() < self.location.max_readers() {
            idle.push(db);
        }
    }

    pub(crate) fn read_permit(&self) -> Result<ReadPermit<'_>, Error> {
        let limit = self.location.max_readers();
        let (mut readers, _) = self
            .reader_left
            .wait_timeout_while(lock(&self.readers), READER_WAIT, |count| *count >= limit)
            .unwrap_or_else(PoisonError::into_inner);
        if *readers >= limit {
            return Err(Error::refused("every connection is busy"));
        }
        *readers += 1;
        Ok(ReadPermit(self))
    }
}

impl Drop for ReadPermit<'_> {
    fn drop(&mut self) {
        *lock(&self.0.readers) -= 1;
        self.0.reader_left.notify_one();
    }
}

impl Location {
    pub(crate) fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        Ok(match self {
            Self::Sqlite(path) => Box::new(Sqlite::open(path)?),
            #[cfg(feature = "postgres")]
            Self::Postgres(server) => Box::new(crate::postgres::Postgres::connect(server)?),
        })
    }

    /// [`Self::connect`], first making the file if this is one.
    pub(crate) fn connect_or_create(&self) -> Result<Box<dyn Connection>, Error> {
        if let Some(path) = self.file() {
            Sqlite::create(path)?;
        }
        self.connect()
    }

    /// The file, unless the ledger is on a database server.
    pub fn file(&self) -> Option<&std::path::Path> {
        match self {
            Self::Sqlite(path) => Some(path),
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => None,
        }
    }

    /// Each connection to a file holds two descriptors and a page cache. A database server allows
    /// about a hundred connections, which the whole fleet shares.
    fn max_readers(&self) -> usize {
        if self.file().is_some() { 32 } else { 7 }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            #[cfg(feature = "postgres")]
            Self::Postgres(server) => server.fmt(f),
        }
    }
}
