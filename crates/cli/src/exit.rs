use diagnostic::ErrorKind;

/// The process's exit code. Scripts depend on these numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    /// Recorded, allowed or verified.
    Success = 0,
    Unavailable = 1,
    Invalid = 2,
    NotRecorded = 3,
    Unverified = 4,
    Block = 5,
    Escalate = 6,
    /// The reader went away. This is what a shell reports for any tool that meets a closed pipe.
    ClosedPipe = 141,
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        use ErrorKind::*;
        match kind {
            Unavailable => Self::Unavailable,
            ClosedPipe => Self::ClosedPipe,
            Invalid | NotFound | Forbidden | Conflict | Unprocessable | TooNew => Self::Invalid,
            NotRecorded => Self::NotRecorded,
            Unverified | Tampered => Self::Unverified,
        }
    }
}
