//! The task that carries one call to its provider and back.
//!
//! It outlives its client, so that a call that is abandoned still gets its receipt. An open stream
//! holds no thread: a worker is taken only to judge.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{self, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use canon_hash::Value;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Frame, Incoming};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tokio::time::{Instant, Interval, interval_at, sleep, timeout};

use super::errors::{self, bad_gateway};
use super::settle::Exchange;
use super::{Gateway, Purpose, Route, admit};
use crate::client::Failure;
use crate::problem::Problem;

/// The ledger is polled because a ruling may come from the command line or another server.
const APPROVAL_POLL: Duration = Duration::from_millis(400);
/// How long the end of a body is awaited after its last event, so that its connection can be reused.
const LINGER: Duration = Duration::from_secs(1);

/// What the task tells the client's connection.
enum Message {
    /// The whole reply.
    Whole(Response),
    /// The head of a stream.
    Stream(http::HeaderMap),
    /// Whole events.
    Events(String),
}

/// Why a call has no reply to judge.
enum Stop {
    /// The provider answered with this status and error, which is masked.
    Provider(StatusCode, Value),
    /// A count of tokens.
    Counted(String),
    Failed(Problem),
}

struct Relay {
    client: mpsc::Sender<Message>,
    is_streaming: bool,
    /// Whether the provider may have run the request.
    is_billed: bool,
}

/// Starts the task, and returns the reply once its head is known.
pub(super) async fn start(
    gateway: Arc<Gateway>,
    incoming: admit::Incoming,
) -> Result<Response, Problem> {
    let (client, mut messages) = mpsc::channel(2);
    let (api, period, under_way) = (
        incoming.api,
        gateway.config.keep_alive,
        gateway.calls.subscribe(),
    );
    tokio::spawn(async move {
        let state = gateway.state.clone();
        let admitted = state.run(move |_| Ok(gateway.admit(incoming))).await;
        let relay = Relay {
            client,
            is_streaming: false,
            is_billed: false,
        };
        match admitted.flatten() {
            Ok((request, exchange)) => relay.run(request, exchange).await,
            Err(problem) => {
                relay
                    .send(Message::Whole(errors::response(api, &problem)))
                    .await
            }
        }
        drop(under_way);
    });
    match messages.recv().await {
        Some(Message::Whole(response)) => Ok(response),
        Some(Message::Stream(headers)) => {
            let quiet = interval_at(Instant::now() + period, period);
            let events = Events {
                messages,
                quiet,
                keep_alive: api.keep_alive(),
            };
            Ok((headers, Body::new(events)).into_response())
        }
        _ => Err(Problem::internal()),
    }
}

impl Relay {
    async fn run(mut self, request: http::Request<Full<Bytes>>, mut exchange: Box<Exchange>) {
        let (gateway, route) = (
            Arc::clone(&exchange.judge.gateway),
            Arc::clone(&exchange.route),
        );
        let (api, client) = (exchange.api, self.client.clone());
        let received = tokio::select! {
            biased;
            problem = gateway.interruption(&client) => Err(Stop::Failed(problem)),
            received = timeout(gateway.config.reply_time, self.receive(request, &mut exchange)) => {
                received.unwrap_or_else(|_| Err(too_slow("did not end its reply", gateway.config.reply_time).into()))
            }
        };
        let mut headers = exchange.headers.clone();
        let ending = match received {
            Ok(body) => self.settle(exchange, body).await,
            Err(stop) => {
                let status = match &stop {
                    Stop::Provider(..) if self.is_billed => "upstream_error".into(),
                    Stop::Provider(status, _) => format!("http_{}", status.as_u16()),
                    Stop::Counted(_) => "counted".into(),
                    Stop::Failed(problem) => problem.code.clone(),
                };
                let is_billed = self.is_billed;
                let closed = on_worker(exchange, move |it| it.close(&status, is_billed)).await;
                Err(closed.map_or_else(Stop::Failed, |_| stop))
            }
        };
        let (status, text) = match ending {
            Ok(rest) | Err(Stop::Counted(rest)) => (StatusCode::OK, rest),
            Err(Stop::Provider(status, error)) => (status, self.error(api, error)),
            Err(Stop::Failed(problem)) => {
                (problem.status, self.error(api, errors::body(api, &problem)))
            }
        };
        if self.is_billed && !status.is_success() {
            // The SDKs would otherwise send it again.
            headers.insert("x-should-retry", HeaderValue::from_static("false"));
        }
        let text = route.upstream.hide_key(&text).into_owned();
        self.send(match self.is_streaming {
            true => Message::Events(text),
            false => Message::Whole(errors::json(status, headers, text)),
        })
        .await;
    }

    /// Sends the request and reads the reply. One that is not streamed is returned, to be parsed
    /// on a worker.
    async fn receive(
        &mut self,
        request: http::Request<Full<Bytes>>,
        exchange: &mut Exchange,
    ) -> Result<Option<Bytes>, Stop> {
        let (gateway, route) = (
            Arc::clone(&exchange.judge.gateway),
            Arc::clone(&exchange.route),
        );
        self.is_billed = exchange.purpose == Purpose::Reply;
        let sent = gateway.send(&route, request).await;
        self.is_billed &= match &sent {
            Ok(reply) => reply.status().is_success(),
            Err(problem) => problem.code != "upstream_unreachable",
        };
        let (head, body) = sent?.into_parts();
        exchange
            .headers
            .extend(route.upstream.reply_headers(&head.headers));
        let kind = head.headers.get(header::CONTENT_TYPE);
        let kind = kind.filter(|it| it.as_bytes().starts_with(b"text/event-stream"));
        if let Some(kind) = kind.filter(|_| self.is_billed) {
            let mut headers = exchange.headers.clone();
            headers.insert(header::CONTENT_TYPE, kind.clone());
            // Otherwise nginx collects the stream before it passes it on.
            headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
            self.send(Message::Stream(headers)).await;
            self.is_streaming = true;
            return self.stream(body, exchange).await.map(|()| None);
        }
        let body = gateway.collect(body).await?;
        exchange.receipt.output_hash = Some(hash(Sha256::new_with_prefix(&body)));
        if !head.status.is_success() {
            let error = errors::of_provider(exchange.api, &route.upstream, head.status, &body);
            return Err(Stop::Provider(head.status, error));
        }
        match exchange.purpose {
            Purpose::Count => Err(Stop::Counted(String::from_utf8_lossy(&body).into())),
            Purpose::Reply => Ok(Some(body)),
        }
    }

    async fn stream(&self, mut body: Incoming, exchange: &mut Exchange) -> Result<(), Stop> {
        let (config, upstream) = (&exchange.judge.gateway.config, &exchange.route.upstream);
        let (reply, mut digest, mut bytes) = (&mut exchange.reply, Sha256::new(), 0);
        while !reply.has_ended() {
            let frame = timeout(config.silence, body.frame()).await;
            let frame = frame.map_err(|_| too_slow("sent nothing more", config.silence))?;
            let Some(Ok(frame)) = frame else { break };
            let data = frame.into_data().unwrap_or_default();
            bytes += data.len();
            if bytes > config.reply_bytes {
                return Err(too_large(config.reply_bytes).into());
            }
            digest.update(&data);
            let mut events = String::new();
            let read = reply.read_stream(&data, &mut events);
            if !events.is_empty() {
                self.send(Message::Events(upstream.hide_key(&events).into()))
                    .await;
            }
            read.map_err(unreadable)?;
        }
        exchange.receipt.output_hash = Some(hash(digest));
        tokio::spawn(timeout(LINGER, async move {
            while let Some(Ok(_)) = body.frame().await {}
        }));
        check_whole(exchange)
    }

    /// Judges a whole reply, and returns what the client has not had of it.
    async fn settle(&self, exchange: Box<Exchange>, body: Option<Bytes>) -> Result<String, Stop> {
        let gateway = Arc::clone(&exchange.judge.gateway);
        let mut exchange = on_worker(exchange, move |exchange| {
            let read = body.map_or(Ok(()), |body| exchange.reply.read_body(&body));
            let whole = read.map_err(|error| unreadable(error).into());
            match whole.and_then(|()| check_whole(exchange)) {
                Ok(()) => Ok(exchange.settle()?),
                Err(stop) => {
                    let status = match &stop {
                        Stop::Failed(problem) => &problem.code,
                        _ => "upstream_error",
                    };
                    exchange.close(status, true)?;
                    Err(stop)
                }
            }
        })
        .await?;
        if exchange.awaits_approval() {
            let (deadline, mut status) =
                (Instant::now() + gateway.config.approval_wait, "completed");
            while exchange.awaits_approval() && Instant::now() < deadline {
                tokio::select! {
                    biased;
                    () = self.client.closed() => { status = "cancelled"; break }
                    () = gateway.state.stopper.stopped() => break,
                    () = sleep(APPROVAL_POLL) => {}
                }
                // After a failure the call stays refused, and the next look may succeed.
                let review = |it: &mut Exchange| it.review().or(Ok::<_, Problem>(()));
                exchange = on_worker(exchange, review).await?;
            }
            exchange = on_worker(exchange, move |it| it.close(status, false)).await?;
        }
        Ok(exchange.finish())
    }

    fn error(&self, api: llm_wire::Api, error: Value) -> String {
        match self.is_streaming {
            true => api.error_event(error),
            false => error.to_string(),
        }
    }

    /// A client that has gone is noticed by [`Gateway::interruption`].
    async fn send(&self, message: Message) {
        self.client.send(message).await.ok();
    }
}

impl Gateway {
    /// Sends a request once, and returns when the head of its reply has come.
    pub(super) async fn send(
        &self,
        route: &Route,
        request: http::Request<Full<Bytes>>,
    ) -> Result<http::Response<Incoming>, Problem> {
        let sent = timeout(self.config.silence, route.client.send(request)).await;
        match sent.map_err(|_| too_slow("did not answer", self.config.silence))? {
            Ok(reply) if reply.status().is_redirection() => {
                let detail = "the provider answered with a redirect, which is not followed";
                Err(bad_gateway("upstream_redirect", detail).with("fix", "correct --upstream"))
            }
            Ok(reply) => Ok(reply),
            Err(Failure::Unreachable) => {
                let fix = "check --upstream, the network and the provider's certificate";
                Err(
                    bad_gateway("upstream_unreachable", "the provider cannot be reached")
                        .with("fix", fix),
                )
            }
            Err(Failure::Broken) => Err(broke_off()),
        }
    }

    /// Reads a body that is not a stream.
    pub(super) async fn collect(&self, body: Incoming) -> Result<Bytes, Problem> {
        let (limit, silence) = (self.config.reply_bytes, self.config.silence);
        let body = timeout(silence, Limited::new(body, limit).collect()).await;
        match body.map_err(|_| too_slow("did not end its reply", silence))? {
            Ok(body) => Ok(body.to_bytes()),
            Err(error) if error.is::<hyper::Error>() => Err(broke_off()),
            Err(_) => Err(too_large(limit)),
        }
    }

    /// Returns when the client has gone, or when a server that is stopping can wait no longer.
    async fn interruption(&self, client: &mpsc::Sender<Message>) -> Problem {
        let stopping = async {
            self.state.stopper.stopped().await;
            // The rest of that time is for the receipt.
            sleep(self.state.limits.drain * 3 / 4).await;
        };
        let (code, detail) = tokio::select! {
            () = client.closed() => ("cancelled", "the client has gone"),
            () = stopping => ("server_stopped", "the gateway stopped before the reply had ended"),
        };
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, code, detail)
    }
}

/// Runs `work` on a worker. It waits for one, since the call has been paid for.
async fn on_worker<E: From<Problem> + Send + 'static>(
    mut exchange: Box<Exchange>,
    work: impl FnOnce(&mut Exchange) -> Result<(), E> + Send + 'static,
) -> Result<Box<Exchange>, E> {
    let state = exchange.judge.gateway.state.clone();
    state
        .run_in_turn(move |_| Ok(work(&mut exchange).map(|()| exchange)))
        .await?
}

fn check_whole(exchange: &Exchange) -> Result<(), Stop> {
    if let Some(error) = exchange.reply.failure() {
        let error = errors::masked(exchange.api, &exchange.route.upstream, error);
        return Err(Stop::Provider(StatusCode::BAD_GATEWAY, error));
    }
    exchange
        .reply
        .is_whole()
        .then_some(())
        .ok_or_else(|| broke_off().into())
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

fn hash(digest: Sha256) -> String {
    format!("sha256:{}", const_hex::encode(digest.finalize()))
}

fn too_slow(what: &str, limit: Duration) -> Problem {
    let detail = format!("the provider {what} within {limit:?}");
    Problem::new(StatusCode::GATEWAY_TIMEOUT, "upstream_timeout", detail)
}

fn too_large(limit: usize) -> Problem {
    bad_gateway(
        "reply_too_large",
        format!("the provider's reply is larger than {limit} bytes"),
    )
}

fn broke_off() -> Problem {
    bad_gateway(
        "upstream_broke_off",
        "the provider broke off before its reply was whole",
    )
}

fn unreadable(error: llm_wire::Error) -> Problem {
    bad_gateway(
        "upstream_unreadable",
        format!("the provider's reply cannot be judged: {error}"),
    )
}

/// A stream's body. While the task has nothing for it, it sends signs of life.
struct Events {
    messages: mpsc::Receiver<Message>,
    quiet: Interval,
    keep_alive: &'static str,
}

impl hyper::body::Body for Events {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let data = match self.messages.poll_recv(context) {
            Poll::Ready(Some(Message::Events(events))) => events.into(),
            Poll::Ready(_) => return Poll::Ready(None),
            Poll::Pending => {
                ready!(self.quiet.poll_tick(context));
                self.keep_alive.into()
            }
        };
        self.quiet.reset();
        Poll::Ready(Some(Ok(Frame::data(data))))
    }
}
