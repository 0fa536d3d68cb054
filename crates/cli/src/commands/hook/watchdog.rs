//! Hosts let a call run when its hook crashes or is slow. This makes both a refusal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use diagnostic::Error;

use super::REFUSED;
use crate::exit::Exit;
use crate::output;

/// How long a reply that was ready in time may take to write.
const WRITING_TIME: Duration = Duration::from_secs(2);

/// Set by the thread that answers the host, so that no other does.
static CLAIMED: AtomicBool = AtomicBool::new(false);

pub(super) struct Watchdog(());

/// From now on a panic in any thread, or the end of `limit`, ends the process. `refuse` tells the
/// host why, unless an answer is already being written.
pub(super) fn start(
    limit: Duration,
    refuse: impl Fn(&Error) -> Exit + Copy + Send + Sync + 'static,
) -> Result<Watchdog, Error> {
    let end = move |error: Error| {
        if !CLAIMED.swap(true, Ordering::SeqCst) {
            std::process::exit(refuse(&error) as i32);
        }
        thread::sleep(WRITING_TIME);
        output::note(hosts::failure(&error));
        std::process::exit(REFUSED as i32)
    };
    std::panic::set_hook(Box::new(move |panic| {
        // The panic's own message may quote the input.
        let place = panic.location().map(|place| format!(" at {place}"));
        let message = format!("it crashed{}", place.unwrap_or_default());
        end(Error::unavailable("panic", message).with_fix("report this as a bug"))
    }));
    let watch = move || {
        thread::sleep(limit);
        let message = format!("there was no answer within {} s", limit.as_secs());
        let fix = "run `crux-jev doctor`, or give the hook a longer --timeout";
        end(Error::unavailable("timed_out", message).with_fix(fix))
    };
    match thread::Builder::new().spawn(watch) {
        Ok(_) => Ok(Watchdog(())),
        Err(error) => Err(Error::unavailable("no_watchdog", error).at("cannot start a thread")),
    }
}

impl Watchdog {
    /// Takes the right to answer. If a refusal is already under way, this never returns.
    pub(super) fn claim(self) {
        if CLAIMED.swap(true, Ordering::SeqCst) {
            loop {
                thread::park();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IN_CHILD: &str = "WATCHDOG_TEST_CHILD";

    /// It ends its process, so the test runs itself again in another.
    #[test]
    fn a_panic_in_any_thread_is_a_refusal_that_quotes_nothing() {
        if std::env::var_os(IN_CHILD).is_some() {
            let refuse = |error: &Error| {
                output::note(hosts::failure(error));
                REFUSED
            };
            let watchdog = start(Duration::from_secs(60), refuse).unwrap();
            let _ = thread::spawn(|| panic!("219-09-9999")).join();
            watchdog.claim();
            return;
        }
        let child = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["a_panic_in_any_thread", "--nocapture"])
            .env(IN_CHILD, "1")
            .output()
            .unwrap();
        let stderr = String::from_utf8(child.stderr).unwrap();
        assert_eq!(child.status.code(), Some(2));
        assert!(stderr.contains("error[panic]") && !stderr.contains("9999"));
    }
}
