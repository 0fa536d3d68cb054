//! The error that every crux-jev front end shows, and the escaping of untrusted text around it.
//!
//! ```
//! use diagnostic::{Error, ErrorKind};
//!
//! let error = Error::invalid("no_policy", "there is no policy").with_fix("run `crux-jev policy init`");
//! assert_eq!((error.kind(), error.code()), (ErrorKind::Invalid, "no_policy"));
//! ```

use std::path::Path;
use std::sync::Arc;

/// Why an operation gave no result: a stable code, the cause, and what to do about it.
///
/// No message holds a secret or any of the input that was judged.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    code: &'static str,
    message: String,
    is_damage: bool,
    bad_index: Option<u64>,
    fix: Option<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// What went wrong, which picks the exit code, the HTTP status and Python's exception.
/// No kind allows anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// A store, a server or Jev failed before any answer.
    Unavailable,
    /// The program that was reading the output went away.
    ClosedPipe,
    /// The request or the configuration is malformed.
    Invalid,
    /// The request names something that does not exist, or that the caller may not see.
    NotFound,
    /// The caller may not do this.
    Forbidden,
    /// The request conflicts with what is already on record.
    Conflict,
    /// The request is well formed, but asks for something that is never done.
    Unprocessable,
    /// A newer release wrote the ledger.
    TooNew,
    /// There was an answer, but it is not on record.
    NotRecorded,
    /// Evidence does not verify.
    Unverified,
    /// A stored request or answer is not the one that was signed.
    Tampered,
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, code: &'static str, message: impl ToString) -> Self {
        Self {
            kind,
            code,
            is_damage: false,
            bad_index: None,
            message: message.to_string(),
            fix: None,
            source: None,
        }
    }

    /// An error of [`ErrorKind::Unavailable`].
    pub fn unavailable(code: &'static str, message: impl ToString) -> Self {
        Self::new(ErrorKind::Unavailable, code, message)
    }

    /// An error of [`ErrorKind::Invalid`].
    pub fn invalid(code: &'static str, message: impl ToString) -> Self {
        Self::new(ErrorKind::Invalid, code, message)
    }

    /// An error of [`ErrorKind::NotFound`].
    pub fn not_found(code: &'static str, message: impl ToString) -> Self {
        Self::new(ErrorKind::NotFound, code, message)
    }

    /// An error of [`ErrorKind::Forbidden`].
    pub fn forbidden(code: &'static str, message: impl ToString) -> Self {
        Self::new(ErrorKind::Forbidden, code, message)
    }

    /// An error of [`ErrorKind::Unverified`].
    pub fn unverified(code: &'static str, message: impl ToString) -> Self {
        Self::new(ErrorKind::Unverified, code, message)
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

    /// A result could not be written to its reader.
    pub fn cannot_output(source: std::io::Error) -> Self {
        let (kind, code) = match source.kind() {
            std::io::ErrorKind::BrokenPipe => (ErrorKind::ClosedPipe, "closed_pipe"),
            _ => (ErrorKind::Unavailable, "cannot_write"),
        };
        Self::new(kind, code, format!("cannot write the output: {source}")).with_source(source)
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

    /// Moves the error to another kind, where the moment of failure changes what it means.
    #[must_use]
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Marks the cause as a damaged or missing ledger, with the first bad record if that is known.
    #[must_use]
    pub fn with_damage(self, bad_index: Option<u64>) -> Self {
        Self {
            is_damage: true,
            bad_index,
            ..self
        }
    }

    /// The error as an audit reports it. A damaged ledger is then failed evidence, not an outage.
    #[must_use]
    pub fn in_audit(self) -> Self {
        match self.is_damage {
            true => self.with_kind(ErrorKind::Unverified),
            false => self,
        }
    }

    /// The position in the log of the first bad record, if that is the cause.
    pub fn bad_index(&self) -> Option<u64> {
        self.bad_index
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
    pub fn kind(&self) -> ErrorKind {
        self.kind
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

impl From<canon_hash::Error> for Error {
    fn from(error: canon_hash::Error) -> Self {
        Self::invalid(error.code(), &error).with_source(error)
    }
}

/// `text` with each character that could steer a terminal, or hide or reorder what a person reads,
/// written as an escape such as `\u001b`. Valid JSON stays valid and means the same.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_invisible(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                shown += &format!("\\u{unit:04x}");
            }
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Whether a person could not tell from looking that `character` is there, or which it is.
pub fn is_invisible(character: char) -> bool {
    character.is_control()
        || character.is_whitespace() && character != ' '
        || matches!(u32::from(character), 0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5
            | 0x180b..=0x180f | 0x200b..=0x200f | 0x202a..=0x202e | 0x2060..=0x206f | 0x2800 | 0x3164
            | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffc | 0x1bca0..=0x1bca3
            | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_escapes_and_direction_marks_are_shown() {
        assert_eq!(
            printable("é\x1b[2J\n\u{202e}\u{e0041}"),
            r"é\u001b[2J\u000a\u202e\udb40\udc41"
        );
    }
}
