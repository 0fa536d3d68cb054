//! Long jobs beside ordinary work: pausing between steps, removing old copies, and returning space.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::sql::Connection;
use crate::sqlite::Sqlite;
use crate::{Error, Ledger};

/// Long enough for each waiting writer, which tries for the lock once a millisecond.
const MIN_PAUSE: Duration = Duration::from_millis(10);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// How often [`Ledger::scrub`] tries again while a reader is in the way.
const SCRUB_ATTEMPTS: u32 = 20;
/// While a reader keeps the write-ahead log from being emptied, a job lets it grow this far. Then
/// the job waits, for about a minute.
const MAX_WAL_BYTES: u64 = 64 << 20;
const WAL_ATTEMPTS: u32 = 600;
const PAGES_PER_STEP: u64 = 256;

impl Ledger {
    /// Runs one step of a long job, and then leaves the lock to other writers for as long again.
    ///
    /// # Errors
    /// Those of `step`, or a reader has stood in the job's way for a minute.
    pub fn paced<T, E: From<Error>>(&self, step: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let started = Instant::now();
        let value = step()?;
        sleep(started.elapsed().clamp(MIN_PAUSE, RETRY_PAUSE));
        if let Some(path) = self.location().file() {
            let mut file = Sqlite::open(path)?;
            let has_room = || Ok(file.empty_wal()? || file.wal_bytes() < MAX_WAL_BYTES);
            if !retry(WAL_ATTEMPTS, has_room)? {
                return Err(Error::LongRead.into());
            }
        }
        Ok(value)
    }

    /// Removes what the database still holds of erased rows. It is `false` if a long read still uses
    /// them; they are then overwritten some time after that read ends.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn scrub(&self) -> Result<bool, Error> {
        let _permit = self.pool.read_permit()?;
        let mut db = self.location().connect()?;
        retry(SCRUB_ATTEMPTS, || db.scrub())
    }

    /// Returns a file's free pages to the file system, in steps. [`Self::scrub`] completes it.
    ///
    /// A file that was made in the first format cannot shrink in steps until it has been rewritten
    /// once. A small one is rewritten here. For a large one the result is `false`.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn compact(&self, progress: &dyn Fn(u64, u64)) -> Result<bool, Error> {
        let Some(path) = self.location().file() else {
            return Ok(true);
        };
        let mut file = Sqlite::open(path)?;
        if !file.shrinks_in_steps()? {
            return file.rewrite_if_quick();
        }
        let free = file.free_pages()?;
        for done in (0..free).step_by(PAGES_PER_STEP as usize) {
            self.paced(|| file.shrink(PAGES_PER_STEP))?;
            progress(done, free);
        }
        Ok(true)
    }

    /// Writes the whole store anew. Writers wait meanwhile, and are refused after three seconds.
    ///
    /// # Errors
    /// The store cannot be written, or the disk has no room for a second copy.
    pub fn rewrite(&self) -> Result<(), Error> {
        let _permit = self.pool.read_permit()?;
        self.location().connect()?.rewrite()
    }
}

fn retry(attempts: u32, mut attempt: impl FnMut() -> Result<bool, Error>) -> Result<bool, Error> {
    for _ in 0..attempts {
        if attempt()? {
            return Ok(true);
        }
        sleep(RETRY_PAUSE);
    }
    Ok(false)
}
