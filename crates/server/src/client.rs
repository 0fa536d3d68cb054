//! The pooled, asynchronous HTTP client by which the server reaches its upstreams.
//!
//! It follows no redirect, and never sends a request twice.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::{Request, Response, Uri};
use diagnostic::Error;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{self, ResponseFuture};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Shorter than common servers keep an idle connection, since a request that meets one as it
/// closes fails and is not sent again.
const POOL_IDLE: Duration = Duration::from_secs(4);

/// Connections to one server.
pub(crate) struct Client(Box<dyn Fn(Request<Full<Bytes>>) -> ResponseFuture + Send + Sync>);

/// Why a request got no reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Failure {
    /// There was no connection, so nothing was sent.
    Unreachable,
    /// The request may have arrived.
    Broken,
}

impl Client {
    /// A client for `url`, with the proxy and root certificates of [`http_agent::config`].
    pub(crate) fn new(url: &str) -> Result<Self, Error> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIME));
        let tls = HttpsConnectorBuilder::new()
            .with_tls_config(http_agent::rustls_for(url)?)
            .https_or_http()
            .enable_http1();
        let Some(proxy) = http_agent::proxy_for(url)? else {
            return Ok(Self::over(tls.wrap_connector(tcp)));
        };
        let matcher = Matcher::builder()
            .all(proxy.uri().to_string())
            .build_lossy();
        let proxy = matcher.intercept(&url.parse::<Uri>().unwrap_or_default());
        let proxy = proxy.filter(|it| it.uri().scheme_str() == Some("http"));
        let proxy = proxy.ok_or_else(|| {
            Error::invalid(
                "bad_proxy",
                "an upstream is reached only through an http proxy",
            )
            .with_fix("write the proxy as http://HOST:PORT, or add the upstream to NO_PROXY")
        })?;
        let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(Self::over(tls.wrap_connector(tunnel)))
    }

    fn over(connector: impl Connect + Clone + Send + Sync + 'static) -> Self {
        let client = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE)
            .build(connector);
        Self(Box::new(move |request| client.request(request)))
    }

    /// Sends a request. Dropping the future, or the reply's body, closes its connection.
    pub(crate) async fn send(
        &self,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, Failure> {
        (self.0)(request)
            .await
            .map_err(|error| match error.is_connect() {
                true => Failure::Unreachable,
                false => Failure::Broken,
            })
    }
}
