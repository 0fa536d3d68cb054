//! What the server says on stderr. There is no line for each request, and none holds a caller's text.

use std::fmt::Display;
use std::io::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use diagnostic::{Error, printable};

pub(crate) fn line(line: impl Display) {
    writeln!(std::io::stderr(), "{}", printable(&line.to_string())).ok();
}

pub(crate) fn error(error: &Error) {
    line(format!("error[{}]: {error}", error.code()));
    if let Some(fix) = error.fix() {
        line(format!("  fix: {fix}"));
    }
}

/// At most one error a second, so that an outage under load does not flood the log.
pub(crate) fn seldom(trouble: &Error) {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    if let Ok(mut last) = LAST.try_lock()
        && last.is_none_or(|last| last.elapsed() > Duration::from_secs(1))
    {
        *last = Some(Instant::now());
        error(trouble);
    }
}

/// Reports an error unless it is the caller's own.
pub(crate) fn fault(error: &Error) {
    if crate::problem::status_of(error).is_server_error() {
        seldom(error);
    }
}
