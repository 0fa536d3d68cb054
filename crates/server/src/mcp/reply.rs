//! Reading the messages in an upstream's reply, within limits of size and silence.

use std::time::Duration;

use diagnostic::Error;
use hosts::mcp::MAX_LINE_BYTES;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use llm_wire::sse::{Decoder, Event};
use tokio::time::{Instant, timeout};

/// How often a quiet stream says that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// How long the end of an answered stream is waited for.
const LINGER: Duration = Duration::from_secs(1);

/// A reply that is a stream of events.
pub(super) struct Events {
    body: Incoming,
    decoder: Decoder,
    /// How many bytes have come since the last whole event.
    pending: usize,
    last_heard: Instant,
    max_silence: Duration,
}

impl Events {
    pub(super) fn new(body: Incoming, max_silence: Duration) -> Self {
        Self {
            body,
            decoder: Decoder::default(),
            pending: 0,
            last_heard: Instant::now(),
            max_silence,
        }
    }

    /// The next messages, or none if it is time for a heartbeat. The stream's end is an error too.
    pub(super) async fn next(&mut self) -> Result<Vec<Vec<u8>>, Error> {
        let messages = timeout(HEARTBEAT, self.next_messages()).await;
        if self.last_heard.elapsed() > self.max_silence {
            return Err(silent(self.max_silence));
        }
        messages.unwrap_or(Ok(Vec::new()))
    }

    /// Reads to the end in the background, so that the connection can be used again.
    pub(super) fn finish(self) {
        tokio::spawn(timeout(LINGER, Limited::new(self.body, 1 << 10).collect()));
    }

    async fn next_messages(&mut self) -> Result<Vec<Vec<u8>>, Error> {
        let is_message = |it: &Event| {
            !it.data.is_empty() && matches!(it.name.as_deref(), None | Some("" | "message"))
        };
        while let Some(Ok(frame)) = self.body.frame().await {
            let bytes = frame.into_data().unwrap_or_default();
            let events = self.decoder.push(&bytes);
            let mut events = events.map_err(|it| Error::unavailable("upstream_bad_reply", it))?;
            self.last_heard = Instant::now();
            self.pending = match events.is_empty() {
                true => self.pending + bytes.len(),
                false => 0,
            };
            if self.pending > MAX_LINE_BYTES {
                return Err(too_large());
            }
            events.retain(is_message);
            if !events.is_empty() {
                return Ok(events.into_iter().map(|it| it.data.into()).collect());
            }
        }
        Err(broken_off())
    }
}

/// A reply that is one message.
pub(super) async fn read(body: Incoming) -> Result<Vec<u8>, Error> {
    match Limited::new(body, MAX_LINE_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes().into()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(_) => Err(broken_off()),
    }
}

pub(super) fn broken_off() -> Error {
    let cause = "the MCP server's reply ended before it was whole";
    Error::unavailable("upstream_broke_off", cause)
}

pub(super) fn silent(time: Duration) -> Error {
    let cause = format!("the MCP server gave no answer for {} s", time.as_secs());
    Error::unavailable("upstream_timeout", cause)
}

fn too_large() -> Error {
    let cause = format!("a message is over {} MiB", MAX_LINE_BYTES >> 20);
    Error::invalid("too_large", cause)
}
