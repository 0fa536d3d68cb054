//! What Streamable HTTP adds to a session: each message is a body, and its answer can fail alone.

use diagnostic::Error;

use super::message::{self, Fault};
use super::{Expects, Judge, Session, Ticket, Waiting};
use crate::refusal;

/// A body or an event's data as one line. In JSON, a line break can only be white space.
pub fn as_line(body: &[u8]) -> Vec<u8> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let unbroken = |byte: &u8| match byte {
        b'\r' | b'\n' => b' ',
        other => *other,
    };
    body.trim_ascii().iter().map(unbroken).collect()
}

impl<J: Judge> Session<J> {
    /// A session with the same caller and tasks, but request ids of its own. It is for a client
    /// without a handshake, whose every request stands alone.
    #[must_use]
    pub fn fork(&self) -> Self
    where
        J: Clone,
    {
        Self {
            tasks: self.tasks.clone(),
            ..Self::new(self.judge.clone(), self.caller.clone())
        }
    }

    /// Whether the server owes an answer to a request of this line.
    pub fn is_owed(&self, ticket: Ticket) -> bool {
        self.state().waiting.values().any(|it| it.ticket == ticket)
    }

    /// Fails the unanswered requests of one line, and gives the line that says so for each. They
    /// count as cancelled, since the server may yet answer them on another stream.
    pub fn give_up(&self, ticket: Ticket, cause: &Error) -> Vec<Vec<u8>> {
        let state = &mut *self.state();
        let failed = state.waiting.extract_if(.., |_, it| it.ticket == ticket);
        let lines = failed.map(|(key, Waiting { id, expects, .. })| {
            state.cancelled.insert(key);
            message::line(&match expects {
                Expects::Result(call) => call.refusal.reply(id, &refusal::no_result(cause)),
                _ => Fault::internal(refusal::advised(cause)).reply(id),
            })
        });
        lines.collect()
    }
}
