use std::path::Path;
use std::sync::Arc;

/// Why an operation gave no result: a stable code, the cause, and what to do about it.
///
/// No message holds a secret or any of the input that was judged.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    class: Class,
    code: &'static str,
    message: String,
    fix: Option<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The kinds of failure that a caller must tell apart. None of them allows anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// A store or Jev failed before any answer. Exit 1.
    Unavailable,
    /// The request or the configuration is wrong. Exit 2.
    Invalid,
    /// There was an answer, but it is not on record. Exit 3.
    NotRecorded,
    /// Evidence does not verify. Exit 4.
    Unverified,
}

impl Error {
    /// An error of any class.
    pub fn new(class: Class, code: &'static str, message: impl ToString) -> Self {
        Self {
            class,
            code,
            message: message.to_string(),
            fix: None,
            source: None,
        }
    }

    /// An error of [`Class::Unavailable`].
    pub fn unavailable(code: &'static str, message: impl ToString) -> Self {
        Self::new(Class::Unavailable, code, message)
    }

    /// An error of [`Class::Invalid`].
    pub fn invalid(code: &'static str, message: impl ToString) -> Self {
        Self::new(Class::Invalid, code, message)
    }

    /// An error of [`Class::Unverified`].
    pub fn unverified(code: &'static str, message: impl ToString) -> Self {
        Self::new(Class::Unverified, code, message)
    }

    /// A file or folder could not be written.
    pub fn cannot_write(path: &Path, source: std::io::Error) -> Self {
        Self::unavailable(
            "cannot_write",
            format!("cannot write {}: {source}", path.display()),
        )
        .with_fix("check that the folder exists and is writable, and that the disk has room")
        .with_source(source)
    }

    /// A result could not be handed over. The code is `closed_pipe` if its reader went away.
    pub fn cannot_output(source: std::io::Error) -> Self {
        let closed = source.kind() == std::io::ErrorKind::BrokenPipe;
        let code = if closed {
            "closed_pipe"
        } else {
            "cannot_write"
        };
        Self::unavailable(code, format!("cannot write the output: {source}")).with_source(source)
    }

    /// Adds the next step to take.
    #[must_use]
    pub fn with_fix(self, fix: impl ToString) -> Self {
        Self {
            fix: Some(fix.to_string()),
            ..self
        }
    }

    /// Keeps the underlying error.
    #[must_use]
    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self {
            source: Some(Arc::new(source)),
            ..self
        }
    }

    /// Moves the error to another class, where the moment of failure changes what it means.
    #[must_use]
    pub fn with_class(self, class: Class) -> Self {
        Self { class, ..self }
    }

    /// The error as a check of evidence reports it: a damaged ledger is then a finding, where to
    /// anyone else it is an outage.
    #[must_use]
    pub fn in_audit(self) -> Self {
        let found = matches!(
            self.ledger_error(),
            Some(ledger::Error::Damaged(_) | ledger::Error::Missing)
        );
        if found {
            self.with_class(Class::Unverified)
        } else {
            self
        }
    }

    /// The position in the log of the first bad record, if that is the cause.
    pub fn bad_index(&self) -> Option<u64> {
        match self.ledger_error()? {
            ledger::Error::Damaged(fault) => fault.index(),
            _ => None,
        }
    }

    fn ledger_error(&self) -> Option<&ledger::Error> {
        self.source.as_ref()?.downcast_ref()
    }

    /// Says where the cause lies, such as a file or a line.
    #[must_use]
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self {
            message: format!("{place}: {}", self.message),
            ..self
        }
    }

    /// The kind of failure.
    pub fn class(&self) -> Class {
        self.class
    }

    /// A stable name for the cause, the same in JSON, HTTP and Python.
    pub fn code(&self) -> &'static str {
        self.code
    }

    /// The next step to take.
    pub fn fix(&self) -> Option<&str> {
        self.fix.as_deref()
    }
}

impl From<ledger::Error> for Error {
    fn from(error: ledger::Error) -> Self {
        use ledger::Error as Ledger;
        let (class, fix) = match error {
            Ledger::Locked => (
                Class::Unavailable,
                "try again, or close the program that holds the ledger open",
            ),
            Ledger::Missing => (
                Class::Unavailable,
                "set CRUX_JEV_DATABASE_URL if this home uses PostgreSQL; else restore ledger.db from a backup, or move the home aside to start a new log",
            ),
            Ledger::Moved => (
                Class::Unavailable,
                "set CRUX_JEV_DATABASE_URL to that database, and restart what is running",
            ),
            Ledger::Newer(_) => (Class::Invalid, "upgrade crux-jev"),
            Ledger::Damaged(_) => (
                Class::Unavailable,
                "keep a copy as evidence, run `crux-jev audit verify`, and restore from a backup",
            ),
            Ledger::IdConflict => (Class::Invalid, "use a new id, or leave it out"),
            Ledger::Invalid { .. } => (Class::Invalid, "correct that value"),
            _ => (
                Class::Unavailable,
                "check that the store is reachable and writable, and that the disk has room",
            ),
        };
        Self::new(class, error.code(), &error)
            .with_fix(fix)
            .with_source(error)
    }
}

impl From<canon_hash::Error> for Error {
    fn from(error: canon_hash::Error) -> Self {
        Self::invalid(error.code(), &error).with_source(error)
    }
}
