//! Redaction of text that arrives in pieces.

use crate::{Kinds, redact};

/// Redacts text that arrives in pieces, a line at a time.
pub struct StreamRedactor {
    kinds: Kinds,
    pending: String,
}

impl StreamRedactor {
    /// A redactor of the given kinds.
    pub fn new(kinds: Kinds) -> Self {
        Self {
            kinds,
            pending: String::new(),
        }
    }

    /// Takes the next piece and returns what is now safe to show.
    pub fn push(&mut self, chunk: &str) -> String {
        self.pending.push_str(chunk);
        let end = self.pending.rfind('\n').map_or(0, |at| at + 1);
        redact(self.pending.drain(..end).as_str(), self.kinds).into_owned()
    }

    /// Ends the text and returns the rest.
    pub fn finish(self) -> String {
        redact(&self.pending, self.kinds).into_owned()
    }
}
