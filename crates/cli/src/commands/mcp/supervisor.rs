//! The server's life: whichever side ends first, the other is told, and no process is left.

use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use diagnostic::Error;
use gate::Gate;
use hosts::mcp::Session;

use super::pumps;

/// How long the server has after SIGTERM. Clients give us 2 seconds, and ours must end first.
#[cfg(unix)]
const GRACE_AFTER_SIGTERM: Duration = Duration::from_secs(1);
/// How long the server has to end after its stdin closes.
const GRACE: Duration = Duration::from_secs(2);
/// The same while it still owes answers, which are also given this long to reach the client.
const GRACE_FOR_ANSWERS: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
enum Event {
    ClientEnded,
    ServerEnded,
    AnswersEnded,
    /// We were told to stop, by the signal of this number.
    Signalled(i32),
}

struct Supervisor {
    server: Child,
    events: Receiver<Event>,
    seen: Vec<Event>,
}

/// Relays until one side ends, and gives the code to exit with.
pub(super) fn run(mut server: Child, session: Session<Box<dyn Gate>>) -> Result<i32, Error> {
    let (Some(stdin), Some(stdout)) = (server.stdin.take(), server.stdout.take()) else {
        return Err(Error::unavailable("server_lost", "the server has no pipes"));
    };
    let session = Arc::new(session);
    let busy = Arc::new(AtomicBool::new(false));
    let (report, events) = mpsc::channel();
    let (answers, queue) = mpsc::sync_channel(pumps::QUEUED_ANSWERS);
    #[cfg(unix)]
    report_signals(report.clone());
    spawn(&report, Event::AnswersEnded, move || pumps::answers(&queue));
    spawn(&report, Event::ServerEnded, {
        let (session, busy) = (Arc::clone(&session), Arc::clone(&busy));
        move || pumps::to_client(&session, stdout, &busy)
    });
    spawn(&report, Event::ClientEnded, {
        let (session, answers) = (Arc::clone(&session), answers.clone());
        move || pumps::to_server(&session, stdin, &answers)
    });

    let mut supervisor = Supervisor {
        server,
        events,
        seen: Vec::new(),
    };
    let code = supervisor.outlive_server(&session);
    // A child of the server's may hold its stdout open for ever. A reply that is being judged is no
    // longer waited for, but is still owed.
    let patience = if session.is_waiting() || busy.load(SeqCst) {
        GRACE_FOR_ANSWERS
    } else {
        GRACE
    };
    supervisor.wait_for(Event::ServerEnded, patience);
    let _ = answers.try_send(Some(session.abandon()));
    let _ = answers.try_send(None);
    supervisor.wait_for(Event::AnswersEnded, GRACE_FOR_ANSWERS);
    Ok(supervisor.signal().map_or(code, |signal| 128 + signal))
}

impl Supervisor {
    fn outlive_server(&mut self, session: &Session<Box<dyn Gate>>) -> i32 {
        self.wait(Duration::MAX, |it| {
            !it.seen.is_empty() || it.status().is_some()
        });
        let is_over = |it: &mut Self| it.signal().is_some() || it.status().is_some();
        self.wait(GRACE_FOR_ANSWERS, |it| {
            is_over(it) || !session.is_waiting() || it.seen != [Event::ClientEnded]
        });
        self.wait(GRACE, is_over);
        if let Some(status) = self.status() {
            return code(status);
        }
        self.end_processes();
        i32::from(self.seen.first() != Some(&Event::ClientEnded))
    }

    /// Ends the server and whatever it started, if any of them still runs.
    fn end_processes(&mut self) {
        #[cfg(unix)]
        {
            use nix::sys::signal::{Signal, killpg};
            let group = nix::unistd::Pid::from_raw(self.server.id().cast_signed());
            if killpg(group, Signal::SIGTERM).is_ok() {
                self.wait(GRACE_AFTER_SIGTERM, |it| {
                    it.status().is_some() && killpg(group, None).is_err()
                });
                let _ = killpg(group, Signal::SIGKILL);
            }
        }
        // Both fail only if it is already gone.
        let _ = self.server.kill();
        let _ = self.server.wait();
    }

    fn wait_for(&mut self, event: Event, patience: Duration) {
        self.wait(patience, |it| {
            it.seen.contains(&event) || it.signal().is_some()
        });
        // The launcher may have exited and left its child, which holds the pipe open.
        self.end_processes();
        self.wait(GRACE, |it| it.seen.contains(&event));
    }

    fn wait(&mut self, patience: Duration, is_done: impl Fn(&mut Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) && start.elapsed() < patience {
            // A process's exit sends no event, so it is polled: briskly once the end has begun.
            let pause = Duration::from_millis(if self.seen.is_empty() { 500 } else { 5 });
            self.seen.extend(self.events.recv_timeout(pause));
        }
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.server.try_wait().ok()?
    }

    fn signal(&self) -> Option<i32> {
        self.seen.iter().find_map(|event| match event {
            Event::Signalled(signal) => Some(*signal),
            _ => None,
        })
    }
}

/// Reports `end` when `work` returns or panics.
fn spawn(report: &Sender<Event>, end: Event, work: impl FnOnce() + Send + 'static) {
    let report = report.clone();
    thread::spawn(move || {
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        let _ = report.send(end);
    });
}

/// Must follow the server's start and precede every thread, since all inherit blocked signals.
#[cfg(unix)]
fn report_signals(report: Sender<Event>) {
    use nix::sys::signal::{SigSet, Signal};
    let signals = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
    if signals.thread_block().is_ok() {
        thread::spawn(move || {
            while let Ok(signal) = signals.wait() {
                let _ = report.send(Event::Signalled(signal as i32));
            }
        });
    }
}

/// As a shell reports it.
fn code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}
