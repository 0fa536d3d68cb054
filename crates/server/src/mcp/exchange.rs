//! One message of a client's, from its judgement to the last line of its answer.
//!
//! Whatever goes wrong on the way, each request gets one answer, and none is sent twice.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::{HeaderMap, Method, Response, StatusCode, header};
use canon_hash::{Value, json};
use diagnostic::Error;
use hosts::mcp::{Action, Judge, Session, Ticket, as_line};
use hyper::body::Incoming;
use tokio::time::timeout;

use super::McpUpstream;
use super::headers::{self, SESSION_ID, VERSION};
use super::reply::{Events, broken_off, read, silent};
use crate::log;

/// How long a server may send nothing while it owes an answer.
const CALL_SILENCE: Duration = Duration::from_secs(600);
/// How long it may take to accept a message that needs no answer.
const RECEIPT_TIME: Duration = Duration::from_secs(30);
/// How long it may take to end a session. A stdio client gives us 2 seconds to exit.
const END_TIME: Duration = Duration::from_millis(1500);
const CHECK_URL: &str = "check that crux-jev was given the server's Streamable HTTP endpoint";

/// A client's session with the upstream.
pub(super) struct Link<J> {
    pub(super) upstream: McpUpstream,
    pub(super) session: Session<J>,
    /// The upstream's session id and the version of MCP, once a handshake has settled them.
    agreed: Mutex<HeaderMap>,
}

/// Dropping it closes the upstream's stream, and gives up on what that still owes.
pub(super) struct Exchange<J: Judge> {
    link: Arc<Link<J>>,
    /// `None` for the stream of what the server says unasked.
    ticket: Option<Ticket>,
    /// The method of the message that is sent, unless it is a batch or a response.
    pub(super) method: String,
    /// Its id, or null.
    pub(super) id: Value,
    /// The id of the request that it cancels, or null.
    pub(super) cancels: Value,
    /// The upstream has ended the session.
    pub(super) is_session_lost: bool,
    unsent: Option<(Method, HeaderMap, Vec<u8>)>,
    status: StatusCode,
    events: Option<Events>,
    ready: VecDeque<Vec<u8>>,
}

/// What [`Exchange::next`] has for the client.
pub(super) enum Item {
    Line(Vec<u8>),
    Heartbeat,
}

impl<J: Judge + Send + Sync + 'static> Link<J> {
    pub(super) fn new(upstream: McpUpstream, session: Session<J>) -> Arc<Self> {
        Arc::new(Self {
            upstream,
            session,
            agreed: Mutex::default(),
        })
    }

    /// Judges a client's line, and waits for its Decision. `clients` are the headers that it came with.
    pub(super) fn judge(self: Arc<Self>, line: &[u8], clients: &HeaderMap) -> Exchange<J> {
        let Action {
            forward,
            answer,
            notes,
            ticket,
        } = self.session.client_line(line);
        let mut exchange = Exchange::new(Arc::clone(&self), Some(ticket));
        exchange.ready.extend(answer);
        report(&notes);
        if !notes.is_empty() {
            exchange.status = StatusCode::BAD_REQUEST;
        }
        let Some(body) = forward else {
            return exchange;
        };
        let message = &canon_hash::parse(&body).unwrap_or_default();
        exchange.method = message["method"].as_str().unwrap_or_default().into();
        exchange.id = message["id"].clone();
        if exchange.method == "notifications/cancelled" {
            let params = &message["params"];
            exchange.cancels = params["requestId"].clone();
        }
        let mut headers = HeaderMap::new();
        headers.extend(clients.get(VERSION).map(|it| (VERSION, it.clone())));
        headers.extend(self.agreed().clone());
        headers.extend(self.upstream.mirrors().headers(message, clients));
        exchange.unsent = Some((Method::POST, headers, body));
        exchange
    }

    /// The stream of what the server says unasked.
    pub(super) fn listen(self: Arc<Self>) -> Exchange<J> {
        let headers = self.agreed().clone();
        let mut exchange = Exchange::new(self, None);
        exchange.unsent = Some((Method::GET, headers, Vec::new()));
        exchange
    }

    /// Tells the upstream that its session is over. If that fails, the session expires there.
    pub(super) async fn end(self: Arc<Self>) {
        let headers = self.agreed().clone();
        if headers.contains_key(SESSION_ID) {
            let ended = self.upstream.send(Method::DELETE, headers, Vec::new());
            timeout(END_TIME, ended).await.ok();
        }
    }

    pub(super) fn has_handshake(&self) -> bool {
        !self.agreed().is_empty()
    }

    /// Judges one of the server's messages, and learns from it what later headers must say.
    fn relay(&self, method: &str, message: &[u8]) -> Option<Vec<u8>> {
        let line = as_line(&self.upstream.without_credential(message));
        let action = self.session.server_line(&line);
        report(&action.notes);
        let line = action.forward?;
        if matches!(method, "tools/list" | "initialize") {
            let reply = &canon_hash::parse(&line).unwrap_or_default();
            let result = &reply["result"];
            self.upstream.mirrors().learn(result);
            let version = headers::encode(&result["protocolVersion"]);
            self.agreed().extend(version.map(|it| (VERSION, it)));
        }
        Some(line)
    }

    fn agreed(&self) -> MutexGuard<'_, HeaderMap> {
        self.agreed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<J: Judge + Send + Sync + 'static> Exchange<J> {
    fn new(link: Arc<Link<J>>, ticket: Option<Ticket>) -> Self {
        Self {
            link,
            ticket,
            method: String::new(),
            id: Value::Null,
            cancels: Value::Null,
            is_session_lost: false,
            unsent: None,
            status: StatusCode::OK,
            events: None,
            ready: VecDeque::new(),
        }
    }

    /// Whether the server has been asked something that it has not answered.
    pub(super) fn is_owed(&self) -> bool {
        self.ticket.is_some_and(|it| self.link.session.is_owed(it))
    }

    /// Whether it is meant to stay open, however quiet it is.
    pub(super) fn is_subscription(&self) -> bool {
        self.ticket.is_none() || self.method == "subscriptions/listen"
    }

    /// Whether there can be more than one line to come.
    pub(super) fn is_stream(&self) -> bool {
        self.events.is_some() || self.ready.len() > 1
    }

    /// Sends what was allowed, if anything, and gives the status for an HTTP client.
    pub(super) async fn send(&mut self) -> StatusCode {
        let Some((method, headers, body)) = self.unsent.take() else {
            return self.status;
        };
        // A request fails by a message like any other. Anything else can fail only by a status.
        let limit;
        (limit, self.status) = match self.is_owed() {
            true => (CALL_SILENCE, StatusCode::OK),
            false => (RECEIPT_TIME, StatusCode::BAD_GATEWAY),
        };
        let received = timeout(limit, async {
            let has_session = headers.contains_key(SESSION_ID);
            let response = self.link.upstream.send(method, headers, body).await?;
            self.is_session_lost = has_session && response.status() == StatusCode::NOT_FOUND;
            self.receive(response).await
        });
        if let Err(error) = received.await.unwrap_or_else(|_| Err(silent(limit))) {
            self.fail(&error);
        }
        self.status
    }

    /// The next line that the client may see.
    pub(super) async fn next(&mut self) -> Option<Item> {
        loop {
            if let Some(line) = self.ready.pop_front() {
                return Some(Item::Line(line));
            }
            if self.ticket.is_some() && !self.is_owed() {
                self.events.take()?.finish();
                return None;
            }
            match self.events.as_mut()?.next().await {
                Ok(messages) if messages.is_empty() => return Some(Item::Heartbeat),
                Ok(messages) => self.relay(messages).await,
                // Nothing is lost: the request was cancelled meanwhile, or there was none.
                Err(_) if !self.is_owed() => return None,
                Err(error) => self.fail(&error),
            }
        }
    }

    async fn receive(&mut self, response: Response<Incoming>) -> Result<(), Error> {
        let (head, body) = response.into_parts();
        if !head.status.is_success() {
            return self.refused(head.status, body).await;
        }
        self.status = StatusCode::OK;
        if self.method == "initialize" {
            let id = head.headers.get(SESSION_ID).cloned();
            self.link.agreed().extend(id.map(|id| (SESSION_ID, id)));
        }
        let kind = head.headers.get(header::CONTENT_TYPE);
        let kind = kind.and_then(|it| it.to_str().ok()).unwrap_or_default();
        if kind.to_ascii_lowercase().starts_with("text/event-stream") {
            let max_silence = match self.is_subscription() {
                true => Duration::MAX,
                false => CALL_SILENCE,
            };
            self.events = Some(Events::new(body, max_silence));
        } else if self.is_owed() {
            self.relay(vec![read(body).await?]).await;
            if self.is_owed() {
                let cause = "the MCP server's reply does not answer the request";
                return Err(Error::unavailable("upstream_bad_reply", cause).with_fix(CHECK_URL));
            }
        }
        Ok(())
    }

    async fn refused(&mut self, status: StatusCode, body: Incoming) -> Result<(), Error> {
        // By these a client finds the version of MCP, and learns that it must start a new session.
        if matches!(status.as_u16(), 400 | 404 | 405) {
            self.status = status;
        }
        let fix = match status.as_u16() {
            405 if self.ticket.is_none() => return Ok(()),
            300..=399 => "redirects are not followed, so give crux-jev the final URL",
            401 | 403 => "check the token that crux-jev has for this server",
            404 if self.is_session_lost => "the session has ended, so connect again",
            404 | 405 => CHECK_URL,
            _ => "try again later, or read the MCP server's log",
        };
        let reply = &canon_hash::parse(&read(body).await?).unwrap_or_default();
        let error = &reply["error"];
        let is_ours = matches!(status.as_u16(), 401 | 403);
        if error["code"].as_i64().is_some() && !is_ours && !self.id.is_null() && self.is_owed() {
            // A server that refuses a request unread cannot give its id.
            let reply = json!({"jsonrpc": "2.0", "id": &self.id, "error": error});
            self.relay(vec![reply.to_string().into()]).await;
            if !self.is_owed() {
                return Ok(());
            }
        }
        let cause = format!("the MCP server answered HTTP {}", status.as_u16());
        Err(Error::unavailable("upstream_refused", cause).with_fix(fix))
    }

    /// A result is judged and recorded even if the client leaves meanwhile.
    async fn relay(&mut self, messages: Vec<Vec<u8>>) {
        let (link, method) = (Arc::clone(&self.link), self.method.clone());
        let judged = tokio::task::spawn_blocking(move || {
            let lines = messages.iter().filter_map(|it| link.relay(&method, it));
            lines.collect::<Vec<_>>()
        });
        self.ready.extend(judged.await.unwrap_or_default());
    }

    /// Ends it, with `error` as the answer to each request that has none.
    fn fail(&mut self, error: &Error) {
        log::seldom(error);
        (self.unsent, self.events) = (None, None);
        let lines = self.ticket.map(|it| self.link.session.give_up(it, error));
        self.ready.extend(lines.into_iter().flatten());
    }
}

impl<J: Judge> Drop for Exchange<J> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.link.session.give_up(ticket, &broken_off());
        }
    }
}

fn report(notes: &[String]) {
    for note in notes {
        log::seldom(&Error::invalid("bad_message", note));
    }
}
