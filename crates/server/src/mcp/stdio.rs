//! The gate as a stdio server, for a client that cannot speak HTTP or must not hold the credential.

use std::collections::HashMap;
use std::io::BufRead;
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use diagnostic::Error;
use hosts::mcp::{Judge, Session, lines};
use tokio::runtime;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use super::McpUpstream;
use super::exchange::{Exchange, Item, Link};
use crate::server::STACK_BYTES;

/// Lines wait in a queue, so that a client may write much before it reads.
const QUEUED_LINES: usize = 16_384;
/// How long answers are waited for once the client has closed its end.
const GRACE_FOR_ANSWERS: Duration = Duration::from_secs(30);
/// The pause before the stream of what the server says unasked is opened again.
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// Writes a line to the client.
type Output = fn(&[u8]) -> Result<(), Error>;

impl McpUpstream {
    /// Stands between this server and a stdio client, until `input` ends.
    ///
    /// # Errors
    /// The client stopped reading, or the server ended the session.
    pub fn relay_stdio<J: Judge + Send + Sync + 'static>(
        self,
        session: Session<J>,
        input: impl BufRead + Send + 'static,
        output: fn(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .thread_stack_size(STACK_BYTES)
            .build()
            .map_err(|error| Error::unavailable("cannot_start", error))?;
        let (queue, queued) = mpsc::channel(QUEUED_LINES);
        std::thread::spawn(move || lines(input).try_for_each(|line| queue.blocking_send(line)));
        let link = Link::new(self, session);
        runtime.block_on(async {
            let relayed = relay(&link, queued, output).await;
            Arc::clone(&link).end().await;
            relayed
        })
    }
}

/// Lines are judged in order, and any number of requests then run at the server at once.
async fn relay<J: Judge + Send + Sync + 'static>(
    link: &Arc<Link<J>>,
    mut queued: mpsc::Receiver<Vec<u8>>,
    output: Output,
) -> Result<(), Error> {
    let (mut requests, mut subscriptions) = (JoinSet::new(), JoinSet::new());
    let mut running = HashMap::<String, AbortHandle>::new();
    loop {
        let line = tokio::select! {
            Some(ended) = requests.join_next() => ended.unwrap_or(Ok(())).map(|()| None)?,
            Some(ended) = subscriptions.join_next() => ended.unwrap_or(Ok(())).map(|()| None)?,
            line = queued.recv() => match line {
                Some(line) => Some(line),
                None => break,
            },
        };
        let Some(line) = line else {
            running.retain(|_, task| !task.is_finished());
            continue;
        };
        let judging = Arc::clone(link);
        let judged = tokio::task::spawn_blocking(move || judging.judge(&line, &HeaderMap::new()));
        let exchange = (judged.await).map_err(|error| Error::unavailable("internal", error))?;
        if !exchange.cancels.is_null() {
            let request = running.remove(&exchange.cancels.to_string());
            request.inspect(AbortHandle::abort);
            // Without a handshake, closing the request's stream is the whole of a cancellation.
            if !link.has_handshake() {
                continue;
            }
        }
        if exchange.is_owed() && exchange.method != "initialize" {
            let tasks = match exchange.is_subscription() {
                true => &mut subscriptions,
                false => &mut requests,
            };
            running.insert(
                exchange.id.to_string(),
                tasks.spawn(deliver(exchange, output)),
            );
            continue;
        }
        // The handshake and notifications must arrive before whatever follows them.
        let is_ready = exchange.method == "notifications/initialized";
        deliver(exchange, output).await?;
        if is_ready && subscriptions.is_empty() {
            subscriptions.spawn(listen(Arc::clone(link), output));
        }
    }
    let answered = tokio::time::timeout(GRACE_FOR_ANSWERS, async {
        while requests.join_next().await.is_some() {}
    });
    answered.await.or_else(|_| output(&link.session.abandon()))
}

async fn deliver<J: Judge + Send + Sync + 'static>(
    mut exchange: Exchange<J>,
    output: Output,
) -> Result<(), Error> {
    exchange.send().await;
    write_all(&mut exchange, output).await?;
    if !exchange.is_session_lost {
        return Ok(());
    }
    // A stdio client starts a new session only when its server exits.
    let cause = "the MCP server has ended the session";
    Err(Error::unavailable("session_ended", cause).with_fix("connect again"))
}

/// Passes on what the server says unasked, for as long as it offers a stream of that.
async fn listen<J: Judge + Send + Sync + 'static>(
    link: Arc<Link<J>>,
    output: Output,
) -> Result<(), Error> {
    loop {
        let mut exchange = Arc::clone(&link).listen();
        exchange.send().await;
        if !exchange.is_stream() {
            return Ok(());
        }
        write_all(&mut exchange, output).await?;
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

async fn write_all<J: Judge + Send + Sync + 'static>(
    exchange: &mut Exchange<J>,
    output: Output,
) -> Result<(), Error> {
    while let Some(item) = exchange.next().await {
        if let Item::Line(line) = item {
            output(&line)?;
        }
    }
    Ok(())
}
