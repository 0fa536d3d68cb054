//! Writers that hand their work to one thread, which takes a turn in the commit for all of them.
//!
//! Passing the transaction from thread to thread leaves it idle while each is woken. So a writer
//! whose work can move to another thread queues it, and sleeps once, until its commit is over. The
//! writer at the front of the queue leads: it runs the queued work, and then wakes the next leader.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::{mem, ptr, thread};

use crate::batch::MAX_MEMBERS;
use crate::ledger::lock;
use crate::{Error, Keys, Ledger, Lookup, Writer};

#[derive(Default)]
pub(crate) struct Delegates(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    jobs: VecDeque<Job>,
    /// Always true while there are jobs. Only the leader takes any out.
    has_leader: bool,
}

struct Job {
    /// The address of the writer's keys, which it borrows while it waits. A leader with other keys,
    /// as after a rotation, leaves the job to a later one.
    keys: usize,
    lookups: Vec<Lookup>,
    /// It says whether it succeeded.
    work: Box<dyn FnOnce(&mut Writer<'_>) -> bool + Send>,
    writer: Sender<Wake>,
}

enum Wake {
    Lead,
    Ended(Result<(), Error>),
}

/// Passes the lead on when it is dropped.
struct Leader<'a>(&'a Delegates);

impl Delegates {
    pub(crate) fn run<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        ledger: &Ledger,
        keys: &Keys,
        lookups: &[Lookup],
        work: impl FnOnce(&mut Writer<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (result, (writer, wakes)) = (Arc::new(Mutex::new(None)), mpsc::channel());
        let slot = Arc::clone(&result);
        let job = Job {
            keys: ptr::from_ref(keys).addr(),
            lookups: lookups.into(),
            work: Box::new(move |writer| lock(&slot).insert(work(writer)).is_ok()),
            writer,
        };
        let has_leader = {
            let mut waiting = lock(&self.0);
            waiting.jobs.push_back(job);
            mem::replace(&mut waiting.has_leader, true)
        };
        if !has_leader {
            Leader(self).take_turn(ledger, keys);
        }
        let ended = loop {
            match wakes.recv() {
                Ok(Wake::Lead) => Leader(self).take_turn(ledger, keys),
                Ok(Wake::Ended(ended)) => break ended,
                // The leader panicked.
                Err(_) => break Err(Error::Undone),
            }
        };
        let value = lock(&result).take().transpose()?;
        ended?;
        Ok(value.ok_or(Error::Undone)?)
    }

    /// The lookups of the writers that have waited longest, without repeats.
    pub(crate) fn lookups(&self) -> Vec<Lookup> {
        let (waiting, mut lookups) = (lock(&self.0), Vec::<Lookup>::new());
        let first = waiting.jobs.iter().take(MAX_MEMBERS);
        for lookup in first.flat_map(|job| &job.lookups) {
            if !lookups.iter().any(|known| known.repeats(lookup)) {
                lookups.push(lookup.clone());
            }
        }
        lookups
    }
}

impl Leader<'_> {
    fn take_turn(self, ledger: &Ledger, keys: &Keys) {
        let mut members = None;
        let ended = ledger.write(keys, |writer| {
            let members = members.insert(Vec::new());
            while members.len() < MAX_MEMBERS
                && let Some(job) = self.next_job(writer)
            {
                members.push(job.writer);
                writer.run_member(job.work)?;
            }
            Ok(())
        });
        // If the transaction did not start, all who wait get the error, rather than each timing out in turn.
        let all = || Vec::from_iter(lock(&self.0.0).jobs.drain(..).map(|job| job.writer));
        for member in members.unwrap_or_else(all) {
            member.send(Wake::Ended(ended.clone())).ok();
        }
    }

    /// The oldest job that needs nothing more than this commit has read.
    fn next_job(&self, writer: &Writer<'_>) -> Option<Job> {
        let fits = |job: &Job| {
            job.keys == ptr::from_ref(writer.keys).addr()
                && job.lookups.iter().all(|it| writer.state.answers(it))
        };
        let jobs = &mut lock(&self.0.0).jobs;
        jobs.remove(jobs.iter().position(fits)?)
    }
}

impl Drop for Leader<'_> {
    fn drop(&mut self) {
        let mut waiting = lock(&self.0.0);
        // Its own job may be at the front, and nobody would lead for that one.
        if thread::panicking() {
            waiting.jobs.clear();
        }
        let next = waiting.jobs.front();
        waiting.has_leader = next.is_some_and(|job| job.writer.send(Wake::Lead).is_ok());
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::batch::tests::fresh_ledger;

    #[derive(Clone, Copy, PartialEq)]
    enum Second {
        Succeeds,
        FailsBeforeWriting,
        FailsAfterWriting,
        Panics,
    }

    /// Runs three writers, of which the second and third queue while the first has its turn. Gives
    /// the thread that ran each one's work, if it succeeded, and what was stored.
    fn three_writers(second: Second) -> (Vec<Option<thread::ThreadId>>, Vec<String>) {
        let (_folder, ledger, keys) = &fresh_ledger();
        let now = Timestamp::UNIX_EPOCH;
        let put = move |writer: &mut Writer<'_>, id| {
            writer.put_credential("k", id, b"", Timestamp::MAX, now)?;
            Ok::<_, Error>(thread::current().id())
        };
        let ((started, has_started), (go, may_go)) = (mpsc::channel(), mpsc::channel());
        let await_jobs = |count| {
            while lock(&ledger.delegates.0).jobs.len() < count {
                thread::yield_now();
            }
        };
        let threads = thread::scope(|scope| {
            let first = scope.spawn(move || {
                ledger.write_with(keys, &[], move |writer| {
                    started.send(()).unwrap();
                    may_go.recv().unwrap();
                    put(writer, "1")
                })
            });
            has_started.recv().unwrap();
            let middle = scope.spawn(move || {
                ledger.write_with(keys, &[], move |writer| match second {
                    Second::Succeeds => put(writer, "2"),
                    Second::FailsBeforeWriting => Err(Error::IdConflict),
                    Second::FailsAfterWriting => put(writer, "2").and(Err(Error::IdConflict)),
                    Second::Panics => panic!("as planned"),
                })
            });
            await_jobs(1);
            let last = scope.spawn(move || ledger.write_with(keys, &[], move |it| put(it, "3")));
            await_jobs(2);
            go.send(()).unwrap();
            [first, middle, last].map(|it| it.join().ok().and_then(Result::ok))
        });
        ledger
            .write_with(keys, &[], move |it| put(it, "4"))
            .unwrap();
        let stored = ledger.read(keys, |reader| reader.credentials("k", now));
        let stored = stored.unwrap().into_iter().map(|(id, _)| id);
        (threads.into(), stored.collect())
    }

    #[test]
    fn one_thread_does_the_work_of_all_who_wait() {
        let (threads, stored) = three_writers(Second::Succeeds);
        assert!(threads[0].is_some() && threads.iter().all(|it| *it == threads[0]));
        assert_eq!(stored, ["1", "2", "3", "4"]);
    }

    #[test]
    fn a_writer_hears_of_success_exactly_if_its_write_is_stored() {
        for (second, expected) in [
            (Second::FailsBeforeWriting, &["1", "3", "4"][..]),
            (Second::FailsAfterWriting, &["3", "4"]),
            (Second::Panics, &["4"]),
        ] {
            let (threads, stored) = three_writers(second);
            assert_eq!(stored, expected);
            let succeeded = threads.iter().map(Option::is_some);
            assert!(succeeded.eq(["1", "2", "3"].map(|id| expected.contains(&id))));
        }
    }
}
