//! The threads that move lines. None waits on a pipe that another must drain.

use std::io::{self, BufReader, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, SyncSender};

use gate::Gate;
use hosts::mcp::{Action, Session, lines};

use crate::output;

/// The gate's own answers wait in a queue, so that a client may write much before it reads.
pub(super) const QUEUED_ANSWERS: usize = 16_384;

/// An answer for the client, or `None` after the last.
pub(super) type Answer = Option<Vec<u8>>;

/// Runs until the client's end or the server's. Returning closes the server's stdin.
pub(super) fn to_server(
    session: &Session<Box<dyn Gate>>,
    mut server: ChildStdin,
    answers: &SyncSender<Answer>,
) {
    for line in lines(io::stdin().lock()) {
        let Action {
            forward, answer, ..
        } = logged(session.client_line(&line));
        let is_delivered = answer.is_none_or(|answer| answers.send(Some(answer)).is_ok())
            && forward.is_none_or(|line| server.write_all(&line).is_ok());
        if !is_delivered {
            return;
        }
    }
}

/// Runs until the server's end, or until the client stops reading. `busy` is set while it holds a line.
pub(super) fn to_client(session: &Session<Box<dyn Gate>>, server: ChildStdout, busy: &AtomicBool) {
    for line in lines(BufReader::with_capacity(1 << 16, server)) {
        busy.store(true, SeqCst);
        let forward = logged(session.server_line(&line)).forward;
        if forward.is_some_and(|line| output::write(&line).is_err()) {
            return;
        }
        busy.store(false, SeqCst);
    }
}

pub(super) fn answers(queue: &Receiver<Answer>) {
    while let Ok(Some(answer)) = queue.recv() {
        if output::write(&answer).is_err() {
            return;
        }
    }
}

fn logged(action: Action) -> Action {
    for note in &action.notes {
        output::note(format!("crux-jev: {note}"));
    }
    action
}
