//! Group commit. Writers take turns in one open transaction. The one that finds nobody waiting
//! commits for all, and none returns before that commit.
//!
//! A batch starts by reading what the [`Delegates`](crate::delegate::Delegates) will look up. One
//! who comes later joins it only if it needs nothing more, and otherwise waits for the next.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use crate::head::Head;
use crate::ledger::{check_version, lock};
use crate::sql::{Cell, Connection};
use crate::state::State;
use crate::{Error, Keys, Ledger, Lookup, Reader, schema};

/// Bounds how long the first member of a batch waits for its commit.
pub(crate) const MAX_MEMBERS: usize = 64;

/// An exclusive transaction. It can do all that a [`Reader`] can, and sees its own writes.
pub struct Writer<'a> {
    reader: Reader<'a>,
    pub(crate) keys: &'a Keys,
    pub(crate) head: &'a mut Head,
    pub(crate) state: &'a mut State,
    wrote: bool,
    pub(crate) expiry_checked_at: &'a AtomicI64,
}

impl Writer<'_> {
    /// Every write goes through this, so that a failure afterwards undoes the transaction.
    pub(crate) fn for_writing(&mut self) -> &mut dyn Connection {
        self.wrote = true;
        self.reader.db
    }

    pub(crate) fn insert(&mut self, sql: &str, row: &[Cell<'_>]) -> Result<(), Error> {
        self.for_writing().insert(sql, row)
    }

    /// The commit's state, once it holds the answer to `lookup`.
    pub(crate) fn load(&mut self, lookup: &Lookup) -> Result<&mut State, Error> {
        self.state.load(self.reader.db, lookup)?;
        Ok(self.state)
    }

    pub(crate) fn change(&mut self, sql: &str, params: &[Cell<'_>]) -> Result<u64, Error> {
        self.for_writing().execute(sql, params)
    }

    /// Runs the work of another writer, which says whether it succeeded. An error undoes the transaction.
    pub(crate) fn run_member(&mut self, work: impl FnOnce(&mut Self) -> bool) -> Result<(), Error> {
        self.wrote = false;
        match !work(self) && self.wrote || self.reader.db.is_aborted() {
            true => Err(Error::Undone),
            false => Ok(()),
        }
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.reader
    }
}

impl DerefMut for Writer<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.reader
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    waiting: AtomicUsize,
    turn: Mutex<Turn>,
    torn: AtomicBool,
    /// When this process last found no expired input left, in Unix milliseconds.
    expiry_checked_at: AtomicI64,
}

#[derive(Default)]
struct Turn {
    open: Option<Batch>,
    /// The connection of the last commit. Writers keep it, because its page cache is still valid.
    db: Option<Box<dyn Connection>>,
    /// The head that this process last committed, which it need not verify again.
    committed: Option<Head>,
    /// When a transaction last failed to start, and why.
    refused: Option<(Instant, Error)>,
}

struct Batch {
    db: Box<dyn Connection>,
    head: Head,
    state: State,
    members: usize,
    outcome: Outcome,
}

/// Tells the members of a batch how it ended, even if it is dropped by a panic.
#[derive(Default)]
struct Outcome(Arc<OnceLock<Result<(), Error>>>);

impl Drop for Outcome {
    fn drop(&mut self) {
        self.0.get_or_init(|| Err(Error::Undone));
    }
}

impl Queue {
    pub(crate) fn run<T, E: From<Error>>(
        &self,
        ledger: &Ledger,
        keys: &Keys,
        work: impl FnOnce(&mut Writer<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let arrived = Instant::now();
        self.waiting.fetch_add(1, Ordering::SeqCst);
        let mut turn = lock(&self.turn);
        self.waiting.fetch_sub(1, Ordering::SeqCst);

        let mut batch = match (turn.open.take(), &turn.refused) {
            (Some(batch), _) => batch,
            // Writers that queued behind a failure get its error, rather than each timing out in turn.
            (None, Some((when, error))) if arrived < *when => return Err(error.clone().into()),
            (None, _) => self
                .begin(ledger, keys, &mut turn)
                .inspect_err(|error| turn.refused = Some((Instant::now(), error.clone())))?,
        };

        let reader = Reader {
            db: batch.db.as_mut(),
            keys: keys.into(),
            format: schema::VERSION,
        };
        let mut writer = Writer {
            reader,
            keys,
            head: &mut batch.head,
            state: &mut batch.state,
            wrote: false,
            expiry_checked_at: &self.expiry_checked_at,
        };
        let result = work(&mut writer);
        if result.is_err() && writer.wrote || batch.db.is_aborted() {
            return result.and(Err(Error::Undone.into()));
        }

        batch.members += 1;
        let committed = self.pass_on(batch, keys, turn);
        let value = result?;
        committed?;
        Ok(value)
    }

    /// Leaves the batch to the next writer, or commits it if there is none. Returns how it ended.
    fn pass_on(
        &self,
        batch: Batch,
        keys: &Keys,
        mut turn: MutexGuard<'_, Turn>,
    ) -> Result<(), Error> {
        let outcome = Arc::clone(&batch.outcome.0);
        if batch.members < MAX_MEMBERS && self.waiting.load(Ordering::SeqCst) > 0 {
            turn.open = Some(batch);
        } else {
            batch.commit(keys, &mut turn);
        }
        drop(turn);
        outcome.wait().clone()
    }

    fn begin(&self, ledger: &Ledger, keys: &Keys, turn: &mut Turn) -> Result<Batch, Error> {
        let known = turn.committed.take();
        let mut db = ledger.pool.start(turn.db.take(), |db| db.begin_write())?;
        // A later release may have upgraded the store, or it may have moved, since this process opened it.
        while check_version(db.version()?)? < schema::VERSION {
            schema::upgrade(db.as_mut(), keys)?;
            db.commit()?;
            // This lets a file shrink in steps from now on. If it fails, `Ledger::compact` tries again.
            db.rewrite_if_quick().ok();
            db.begin_write()?;
        }
        if known.is_none() && db.found_torn_write() {
            self.torn.store(true, Ordering::Relaxed);
        }
        let lookups = ledger.delegates.lookups();
        let queries = Head::QUERIES.into_iter().map(|sql| (sql, Vec::new()));
        db.read_ahead(&Vec::from_iter(
            queries.chain(lookups.iter().map(Lookup::query)),
        ))?;
        let head = Head::load_for_writing(db.as_mut(), keys, known)?;
        let mut state = State::default();
        for lookup in &lookups {
            state.load(db.as_mut(), lookup)?;
        }
        Ok(Batch {
            db,
            head,
            state,
            members: 0,
            outcome: Outcome::default(),
        })
    }

    pub(crate) fn take_torn_write(&self) -> bool {
        self.torn.swap(false, Ordering::Relaxed)
    }
}

impl Batch {
    fn commit(mut self, keys: &Keys, turn: &mut Turn) {
        let result = self
            .head
            .save(self.db.as_mut(), keys)
            .and_then(|()| self.db.commit());
        if result.is_ok() {
            (turn.db, turn.committed) = (Some(self.db), Some(self.head));
        }
        self.outcome.0.get_or_init(|| result);
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{Location, SealingKey};

    pub(crate) fn fresh_ledger() -> (tempfile::TempDir, Ledger, Keys) {
        let folder = tempfile::tempdir().unwrap();
        let log = tlog::Signer::new("log", &[1; 32]).unwrap();
        let keys = Keys {
            receipt: receipt::SigningKey::from_seed(&[2; 32]),
            trusted_logs: vec![log.verifier()],
            log,
            sealing: SealingKey::new(&[3; 32]),
        };
        let ledger = Ledger::create(Location::Sqlite(folder.path().join("l")), &keys).unwrap();
        (folder, ledger, keys)
    }

    #[test]
    fn a_writer_that_fails_undoes_the_shared_commit_only_if_it_has_written() {
        for wrote in [false, true] {
            let (_folder, ledger, keys) = fresh_ledger();
            let now = Timestamp::UNIX_EPOCH;
            let put =
                |it: &mut Writer<'_>, id| it.put_credential("k", id, b"", Timestamp::MAX, now);
            let failing = |writer: &mut Writer<'_>| {
                assert!(writer.credential("k", "first", now)?.is_some());
                wrote.then(|| put(writer, "second")).transpose()?;
                Err::<(), _>(Error::IdConflict)
            };
            let first = std::thread::scope(|scope| {
                ledger.write(&keys, |writer| {
                    scope.spawn(|| ledger.write(&keys, failing).unwrap_err());
                    while ledger.queue.waiting.load(Ordering::SeqCst) == 0 {
                        std::thread::yield_now();
                    }
                    put(writer, "first")
                })
            });
            assert_eq!(first.is_ok(), !wrote);
            let stored = ledger.read(&keys, |reader| reader.credentials("k", now));
            assert_eq!(stored.unwrap().len(), usize::from(!wrote));
        }
    }
}
