//! `/mcp/NAME`: the gate as a Streamable HTTP server.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use axum::extract::Path;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router, routing};
use diagnostic::Error;
use engine::GovernOptions;
use engine::tokens::{Identity, Role};
use engine::tools::{self, Reporter};
use futures_util::stream;
use gate::{ToolQuery, VisibleTools};
use hosts::Approver;
use hosts::mcp::{Judge, ServerName, Session, as_line};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use verdict::{Behavior, Decision};

use super::McpUpstream;
use super::exchange::{Exchange, Item, Link};
use super::headers::SESSION_ID;
use crate::auth::Caller;
use crate::body::Body;
use crate::log;
use crate::problem::Problem;
use crate::state::State;

/// Past this many with one server, an agent's least recently used session is ended.
const MAX_SESSIONS: usize = 1024;

/// One upstream, and the sessions that agents have with it.
struct Front {
    name: String,
    upstream: McpUpstream,
    dashboard_url: String,
    sessions: Mutex<Sessions>,
    /// Each upstream has its own, so that one which stalls holds up no other.
    calls: Arc<Semaphore>,
    /// Shared by all upstreams.
    subscriptions: Arc<Semaphore>,
}

#[derive(PartialEq)]
enum Key {
    /// The `Mcp-Session-Id` that we gave out.
    Handshake(String),
    /// The session id that rules see, of a client that makes no handshake.
    Stateless(String),
}

/// The server's engine and policy, acting for one caller.
#[derive(Clone)]
struct Judges {
    state: State,
    caller: Arc<Identity>,
}

/// By agent, the most recently used last.
type Sessions = HashMap<String, VecDeque<(Key, Arc<Link<Judges>>)>>;
type Fronts = Arc<HashMap<String, Front>>;

pub(crate) fn router(
    state: &State,
    upstreams: BTreeMap<String, McpUpstream>,
    dashboard_url: &str,
) -> Router {
    let share = || Arc::new(Semaphore::new(state.limits.connections.div_ceil(4)));
    let subscriptions = share();
    let fronts = upstreams.into_iter().map(|(name, upstream)| {
        let front = Front {
            name: name.clone(),
            upstream,
            dashboard_url: dashboard_url.into(),
            sessions: Mutex::default(),
            calls: share(),
            subscriptions: Arc::clone(&subscriptions),
        };
        (name, front)
    });
    let route = routing::post(handle).get(handle).delete(handle);
    Router::new()
        .route("/mcp/{name}", route.clone())
        .route("/mcp/{name}/", route)
        .layer(Extension::<Fronts>(Arc::new(fronts.collect())))
        .with_state(state.clone())
}

async fn handle(
    state: State,
    Caller(caller): Caller,
    Extension(fronts): Extension<Fronts>,
    Path(name): Path<String>,
    method: Method,
    headers: HeaderMap,
    body: Body<()>,
) -> Result<Response, Problem> {
    let front = fronts.get(&name).ok_or_else(|| {
        Error::not_found("mcp_server_not_found", "no MCP server has this name")
            .with_fix("start the server with `--mcp NAME=URL`")
    })?;
    let judges = Judges { state, caller };
    let Some(id) = headers.get(SESSION_ID) else {
        return match method {
            Method::POST => front.post_without_session(judges, headers, body).await,
            _ => Ok((StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response()),
        };
    };
    let key = Key::Handshake(id.to_str().unwrap_or_default().into());
    let agent = &judges.caller.name;
    let link = front.find(agent, &key).ok_or_else(|| {
        Error::not_found("session_not_found", "this MCP session has ended")
            .with_fix("send `initialize` again")
    })?;
    let (response, is_over) = match method {
        Method::POST => {
            let (exchange, permit) = front.judge(link, headers, body).await?;
            front.respond(&judges.state, exchange, permit).await?
        }
        Method::DELETE => {
            link.end().await;
            (StatusCode::OK.into_response(), true)
        }
        _ => front.respond(&judges.state, link.listen(), None).await?,
    };
    if is_over && let Some(sessions) = front.sessions().get_mut(agent) {
        sessions.retain(|(it, _)| *it != key);
    }
    Ok(response)
}

impl Front {
    /// A handshake's first message, or a request that stands alone.
    async fn post_without_session(
        &self,
        judges: Judges,
        headers: HeaderMap,
        body: Body<()>,
    ) -> Result<Response, Problem> {
        let (state, agent) = (judges.state.clone(), judges.caller.name.clone());
        let chosen = crate::auth::session_id(&headers)?;
        if !is_handshake(body.as_ref()) {
            let session = chosen.unwrap_or_else(|| format!("mcp_{}", judges.caller.id));
            let key = Key::Stateless(session.clone());
            let first = self.find(&agent, &key);
            let first = first.unwrap_or_else(|| self.keep(&agent, key, self.link(judges, session)));
            let link = Link::new(self.upstream.clone(), first.session.fork());
            let (exchange, permit) = self.judge(link, headers, body).await?;
            return Ok(self.respond(&state, exchange, permit).await?.0);
        }
        let id = format!("mcp_{}", const_hex::encode(home::keys::random::<16>()?));
        let link = self.link(judges, chosen.unwrap_or_else(|| id.clone()));
        let (exchange, permit) = self.judge(Arc::clone(&link), headers, body).await?;
        let (response, _) = self.respond(&state, exchange, permit).await?;
        if !response.status().is_success() {
            return Ok(response);
        }
        self.keep(&agent, Key::Handshake(id.clone()), link);
        Ok(([(SESSION_ID, id)], response).into_response())
    }

    fn link(&self, judges: Judges, session: String) -> Arc<Link<Judges>> {
        let caller = hosts::mcp::Caller {
            agent: judges.caller.name.clone(),
            session,
            server: ServerName::Given(self.name.clone()),
            cwd: None,
            approver: Approver::Server(self.dashboard_url.clone()),
        };
        Link::new(self.upstream.clone(), Session::new(judges, caller))
    }

    /// Takes its permit first, so that no approval is spent on a call that is then turned away.
    async fn judge(
        &self,
        link: Arc<Link<Judges>>,
        headers: HeaderMap,
        body: Body<()>,
    ) -> Result<(Exchange<Judges>, Option<OwnedSemaphorePermit>), Problem> {
        let permit = Arc::clone(&self.calls).try_acquire_owned();
        let permit = permit.map_err(|_| Problem::overloaded("calls to this MCP server"))?;
        let judged = tokio::task::spawn_blocking(move || {
            // An empty body is no blank line, which a session would pass over.
            let line = Some(as_line(body.as_ref())).filter(|line| !line.is_empty());
            let line = line.unwrap_or_else(|| "null".into());
            (link.judge(&line, &headers), Some(permit))
        });
        judged.await.map_err(|_| Problem::internal())
    }

    /// The answer, in the form that the upstream chose, and whether the upstream's session is over.
    async fn respond(
        &self,
        state: &State,
        mut exchange: Exchange<Judges>,
        mut permit: Option<OwnedSemaphorePermit>,
    ) -> Result<(Response, bool), Problem> {
        if exchange.is_subscription() {
            let room = Arc::clone(&self.subscriptions).try_acquire_owned();
            permit = Some(room.map_err(|_| Problem::overloaded("open MCP streams"))?);
        }
        let status = exchange.send().await;
        let is_over = exchange.is_session_lost;
        let response = if exchange.is_stream() {
            let body = events(exchange, state.clone(), permit);
            (status, [(header::CONTENT_TYPE, "text/event-stream")], body).into_response()
        } else if let Some(Item::Line(line)) = exchange.next().await {
            (status, [(header::CONTENT_TYPE, "application/json")], line).into_response()
        } else if status.is_success() {
            StatusCode::ACCEPTED.into_response()
        } else {
            status.into_response()
        };
        Ok((response, is_over))
    }

    fn find(&self, agent: &str, key: &Key) -> Option<Arc<Link<Judges>>> {
        let mut all = self.sessions();
        let sessions = all.get_mut(agent)?;
        let found = sessions.remove(sessions.iter().rposition(|(it, _)| it == key)?)?;
        let link = Arc::clone(&found.1);
        sessions.push_back(found);
        Some(link)
    }

    fn keep(&self, agent: &str, key: Key, link: Arc<Link<Judges>>) -> Arc<Link<Judges>> {
        let mut all = self.sessions();
        let sessions = all.entry(agent.into()).or_default();
        if sessions.len() >= MAX_SESSIONS
            && let Some((_, oldest)) = sessions.pop_front()
        {
            tokio::spawn(oldest.end());
        }
        sessions.push_back((key, Arc::clone(&link)));
        link
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A handshake is short, so no large body is parsed on the thread that moves bytes.
fn is_handshake(body: &[u8]) -> bool {
    body.len() <= 64 << 10
        && canon_hash::parse(&as_line(body))
            .is_ok_and(|it| it.get("method").is_some_and(|it| it == "initialize"))
}

/// Events have no ids, so a client does not try to resume them.
fn events(
    exchange: Exchange<Judges>,
    state: State,
    permit: Option<OwnedSemaphorePermit>,
) -> axum::body::Body {
    let parts = (exchange, state, permit);
    axum::body::Body::from_stream(stream::unfold(parts, |mut parts| async move {
        let (exchange, state, _) = &mut parts;
        let ends_with_server = exchange.is_subscription();
        let event = tokio::select! {
            item = exchange.next() => match item? {
                Item::Line(line) => [&b"event: message\ndata: "[..], &line, b"\n"].concat(),
                Item::Heartbeat => ":\n\n".into(),
            },
            () = state.stopper.stopped(), if ends_with_server => return None,
        };
        Some((Ok::<_, Infallible>(event), parts))
    }))
}

impl Judge for Judges {
    fn judge(&self, behavior: &Behavior) -> Result<Decision, Error> {
        let (state, arrived) = (&self.state, Instant::now());
        let refusal = |code, it: Problem| Error::unavailable(code, it.detail);
        // The request paid for the call. Its result makes the ledger grow too.
        if let Some(result) = behavior.payload().get("response")
            && self.caller.role == Role::Agent
        {
            let bytes = canon_hash::to_vec(result)?.len();
            let charged = state.quota.charge(&self.caller.name, bytes, arrived);
            charged.map_err(|it| refusal("quota_exceeded", it))?;
        }
        let judged = state.judge(&state.policy(), behavior, GovernOptions::default(), arrived);
        let judged = judged.inspect_err(log::fault)?;
        judged.map_err(|it| refusal("overloaded", it))
    }

    fn visible(&self, _: &hosts::mcp::Caller, query: &ToolQuery) -> Result<VisibleTools, Error> {
        let (state, agent) = (&self.state, &self.caller.name);
        tools::visible(
            &state.engine,
            &state.policy(),
            agent,
            Reporter::Gateway,
            query,
        )
        .inspect_err(log::fault)
    }
}
