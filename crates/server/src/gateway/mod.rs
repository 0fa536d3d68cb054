//! The gateway to model providers.
//!
//! A call takes four steps. [`conversation`] judges and masks what is new in the request, in one
//! commit. [`relay`] sends it, and passes the reply's text on. [`settle`] judges the whole reply and
//! its tool calls, and writes the receipt, in a second commit. Only then does the client get the rest.
//!
//! The gateway sees only what passes through it. It cannot tell what a client does with a tool
//! call, or whether the results that it sends back are true.

mod admit;
mod conversation;
mod errors;
mod memory;
mod relay;
mod settle;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri, header};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use diagnostic::Error;
use engine::tokens::Identity;
use hosts::Approver;
use llm_wire::Api;
use tokio::sync::watch;

use self::memory::Memory;
use self::upstream::Provider;
pub use self::upstream::Upstream;
use crate::body::Body;
use crate::client::Client;
use crate::problem::Problem;
use crate::state::State;

const RECEIPT_HEADER: HeaderName = HeaderName::from_static("x-crux-receipt-id");

/// Where model calls go, and how long they may take.
#[derive(Debug, Clone)]
pub struct GatewayConfig {
    /// With none, nothing is forwarded.
    pub upstreams: Vec<Upstream>,
    /// How long a provider may send nothing. The SDKs give up after ten minutes.
    pub silence: Duration,
    /// How long a whole reply may take.
    pub reply_time: Duration,
    /// How large a reply may be.
    pub reply_bytes: usize,
    /// How long a reply waits for a tool call to be approved.
    pub approval_wait: Duration,
    /// How long a stream to a client stays quiet before it gets a sign of life.
    pub keep_alive: Duration,
}

impl Default for GatewayConfig {
    fn default() -> Self {
        Self {
            upstreams: Vec::new(),
            silence: Duration::from_secs(540),
            reply_time: Duration::from_secs(3600),
            reply_bytes: 64 << 20,
            approval_wait: Duration::from_secs(120),
            keep_alive: Duration::from_secs(10),
        }
    }
}

pub(crate) struct Gateway {
    state: State,
    config: GatewayConfig,
    /// Those for some models come first.
    routes: Vec<Arc<Route>>,
    approver: Approver,
    memory: Memory,
    /// Each call holds a receiver until its receipt is written.
    calls: watch::Sender<()>,
}

struct Route {
    upstream: Upstream,
    client: Client,
}

/// What a request is for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Reply,
    /// It gets only a count of tokens, but the provider sees its messages all the same.
    Count,
}

impl Gateway {
    /// `dashboard` is where an operator approves a held call.
    pub(crate) fn new(
        state: State,
        config: GatewayConfig,
        dashboard: &str,
    ) -> Result<Arc<Self>, Error> {
        let mut routes: Vec<Arc<Route>> = Vec::new();
        for upstream in config.upstreams.iter().cloned() {
            let scope =
                |it: &Upstream| (it.provider, it.models.as_ref().map(|it| it.glob().clone()));
            if routes
                .iter()
                .any(|it| scope(&it.upstream) == scope(&upstream))
            {
                let message = "two upstreams serve the same API and models";
                return Err(Error::invalid("bad_upstream", message)
                    .with_fix("give one of them its models, as in 'openai:llama*=URL'"));
            }
            let client = Client::new(&upstream.url)?;
            routes.push(Arc::new(Route { upstream, client }));
        }
        routes.sort_by_key(|route| route.upstream.models.is_none());
        Ok(Arc::new(Self {
            state,
            config,
            routes,
            approver: Approver::Server(dashboard.into()),
            memory: Memory::default(),
            calls: watch::Sender::new(()),
        }))
    }

    pub(crate) fn router(self: &Arc<Self>) -> Router {
        let call = |api, purpose| -> MethodRouter {
            let gateway = Arc::clone(self);
            post(async move |request: Request| {
                let reply = gateway.call(api, purpose, request).await;
                reply.unwrap_or_else(|problem| errors::response(api, &problem))
            })
        };
        let gateway = Arc::clone(self);
        let models = get(async move |uri: Uri, headers: HeaderMap| {
            let api = match headers.contains_key("anthropic-version") {
                true => Api::Messages,
                false => Api::Chat,
            };
            let reply = gateway.models(api, &uri, &headers).await;
            reply.unwrap_or_else(|problem| errors::response(api, &problem))
        });
        // Codex tries a WebSocket first, and turns to HTTP when it gets this status.
        let no_socket = async || {
            let detail = "the gateway takes no WebSocket";
            let problem = Problem::new(StatusCode::UPGRADE_REQUIRED, "no_websocket", detail);
            errors::response(Api::Responses, &problem.with("fix", "send a POST"))
        };
        Router::new()
            .route("/v1/chat/completions", call(Api::Chat, Purpose::Reply))
            .route(
                "/v1/responses",
                call(Api::Responses, Purpose::Reply).get(no_socket),
            )
            .route("/v1/messages", call(Api::Messages, Purpose::Reply))
            .route(
                "/v1/messages/count_tokens",
                call(Api::Messages, Purpose::Count),
            )
            .route("/v1/models", models.clone())
            .route("/v1/models/{model}", models)
    }

    /// Returns once every call has its receipt, including those whose client has gone.
    pub(crate) async fn drained(&self) {
        self.calls.closed().await;
    }

    async fn call(
        self: Arc<Self>,
        api: Api,
        purpose: Purpose,
        mut request: Request,
    ) -> Result<Response, Problem> {
        let caller = self.caller(request.headers()).await?;
        self.route(api, None)?;
        let (uri, headers) = (request.uri().clone(), request.headers().clone());
        if headers
            .get(header::CONTENT_ENCODING)
            .is_some_and(|it| it != "identity")
        {
            let detail = "the gateway does not read a compressed request";
            return Err(Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "compressed",
                detail,
            ));
        }
        request.extensions_mut().insert(Arc::clone(&caller));
        let body: Body<()> = Body::from_request(request, &self.state).await?;
        let incoming = admit::Incoming {
            api,
            purpose,
            agent: caller.name.clone(),
            target: target(&uri).into(),
            headers,
            body,
        };
        relay::start(self, incoming).await
    }

    /// The provider's list of models, or one of them. It holds nothing of the client's.
    async fn models(&self, api: Api, uri: &Uri, headers: &HeaderMap) -> Result<Response, Problem> {
        self.caller(headers).await?;
        let model = uri.path().strip_prefix("/v1/models/");
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.:@".contains(it);
        if model.is_some_and(|it| it.starts_with('.') || !it.chars().all(is_plain)) {
            return Err(Error::not_found("model_not_found", "no model has such a name").into());
        }
        let route = self.route(api, model)?;
        let request = (route.upstream).request(Method::GET, target(uri), headers, Bytes::new())?;
        let (head, body) = self.send(&route, request).await?.into_parts();
        let body = self.collect(body).await?;
        let body = match head.status.is_success() {
            true => route
                .upstream
                .hide_key(&String::from_utf8_lossy(&body))
                .into_owned(),
            false => errors::of_provider(api, &route.upstream, head.status, &body).to_string(),
        };
        Ok(errors::json(
            head.status,
            route.upstream.reply_headers(&head.headers),
            body,
        ))
    }

    /// The holder of the token that the client sends as its API key.
    async fn caller(&self, headers: &HeaderMap) -> Result<Arc<Identity>, Problem> {
        let text = |name| headers.get(name)?.to_str().ok();
        let bearer = text("authorization").and_then(|value| value.split_once(' '));
        let token = bearer
            .map(|it| it.1)
            .or(text("x-api-key"))
            .unwrap_or_default();
        let caller = self.state.authenticate(token.trim()).await;
        caller.map_err(|problem| match problem.status {
            StatusCode::UNAUTHORIZED => Problem::new(
                problem.status,
                &problem.code,
                "the API key is no token of this gateway",
            )
            .with(
                "fix",
                "use a token from `crux-jev token create --agent NAME`",
            ),
            _ => problem,
        })
    }

    /// The upstream of `model`. With none, the one that serves the most.
    fn route(&self, api: Api, model: Option<&str>) -> Result<Arc<Route>, Problem> {
        let provider = Provider::of(api);
        let mut routes = self
            .routes
            .iter()
            .filter(|it| it.upstream.provider == provider);
        let route = match model {
            Some(model) => routes.find(|it| it.upstream.models.iter().all(|it| it.is_match(model))),
            None => routes.next_back(),
        };
        route.cloned().ok_or_else(|| {
            let fix = format!("start `serve` with --upstream {}=URL", provider.name());
            let error = Error::not_found("no_upstream", "no upstream serves this API and model");
            error.with_fix(fix).into()
        })
    }
}

/// The path below `/v1`, with its query.
fn target(uri: &Uri) -> &str {
    let target = uri.path_and_query().map(|it| it.as_str());
    target
        .and_then(|it| it.strip_prefix("/v1"))
        .unwrap_or_default()
}
