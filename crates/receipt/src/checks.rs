use std::ops::Deref;

use serde::{Serialize, Serializer};

use crate::Error;

/// Named checks and whether each held, in order. As JSON, an object of booleans.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    results: Vec<(&'static str, bool)>,
    failure: Option<Error>,
}

impl Checks {
    /// Whether every check held.
    pub fn passed(&self) -> bool {
        self.failure.is_none()
    }

    /// The cause of failure, if any check failed.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// Adds further checks, such as those of [`fact::check`](crate::fact::check).
    pub fn append(&mut self, more: Self) {
        self.results.extend(more.results);
        self.failure = self.failure.take().or(more.failure);
    }

    pub(crate) fn add(&mut self, name: &'static str, result: Result<(), Error>) {
        self.results.push((name, result.is_ok()));
        self.blame(result);
    }

    /// Makes this the cause of failure, unless there is one already.
    pub(crate) fn blame(&mut self, result: Result<(), Error>) {
        self.failure = self.failure.take().or(result.err());
    }

    pub(crate) fn conclude(self) -> Result<Self, Rejection> {
        match self.failure.clone() {
            None => Ok(self),
            Some(cause) => Err(Rejection {
                cause: Box::new(cause),
                checks: self,
            }),
        }
    }
}

impl Deref for Checks {
    type Target = [(&'static str, bool)];

    fn deref(&self) -> &Self::Target {
        &self.results
    }
}

impl Serialize for Checks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().copied())
    }
}

/// A failed verification: its cause, and how each check went.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Rejection {
    cause: Box<Error>,
    checks: Checks,
}

impl Rejection {
    /// A stable name for the cause.
    pub fn code(&self) -> &'static str {
        self.cause.code()
    }

    /// The first thing found wrong.
    pub fn error(&self) -> &Error {
        &self.cause
    }

    /// Every check that was made.
    pub fn checks(&self) -> &Checks {
        &self.checks
    }
}

/// The rejection of a claim that could not be read, and so has no body to check.
impl From<Error> for Rejection {
    fn from(cause: Error) -> Self {
        let mut checks = Checks::default();
        checks.add("single_signed_body", Err(cause.clone()));
        Self {
            cause: Box::new(cause),
            checks,
        }
    }
}
