//! The HTTP call.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use secrecy::{ExposeSecret, SecretString};
use ureq::Body;
use ureq::http::Response;

use crate::{Error, Reply, Request, refusal, retry};

/// TypeSafe's own service.
pub const DEFAULT_BASE_URL: &str = "https://api.typesafe.ai";
/// How long one attempt may take, from connecting to the last byte.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

const MAX_REPLY_BYTES: u64 = canon_hash::MAX_DOCUMENT_BYTES as u64;
const MAX_REFUSAL_BYTES: u64 = 1 << 20;

/// A Jev endpoint. Clones share their open connections.
#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    url: String,
    key: Option<ApiKey>,
    clock: Arc<dyn Clock>,
    timeout: Duration,
}

impl Client {
    /// A client for `base_url`, which may have a path of its own. Nothing is sent yet.
    ///
    /// A loopback server needs no key. Proxies and TLS are as [`http_agent::config`] says.
    ///
    /// # Errors
    /// [`Error::BadBaseUrl`], [`Error::Network`], or [`Error::MissingKey`] for a remote host
    /// without a key.
    pub fn new(
        base_url: &str,
        key: Option<ApiKey>,
        clock: impl Clock + 'static,
    ) -> Result<Self, Error> {
        let base_url = http_agent::base_url(base_url).ok_or(Error::BadBaseUrl)?;
        if key.is_none() && !http_agent::is_loopback(base_url) {
            return Err(Error::MissingKey);
        }
        let agent = http_agent::config(base_url)?
            .user_agent(concat!("crux-jev/", env!("CARGO_PKG_VERSION")))
            .accept("application/json")
            .build()
            .new_agent();
        Ok(Self {
            agent,
            url: format!("{base_url}/v1/systemone"),
            key,
            clock: Arc::new(clock),
            timeout: DEFAULT_TIMEOUT,
        })
    }

    /// Replaces [`DEFAULT_TIMEOUT`].
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Where requests go.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Asks once, or up to three times while Jev says that it did not process the request.
    ///
    /// # Errors
    /// Any failure to get a JSON reply with a 2xx status.
    pub fn send(&self, request: &Request) -> Result<Reply, Error> {
        let body = canon_hash::to_vec(&request.to_value()).map_err(Error::BadRequest)?;
        let mut attempt = 1;
        loop {
            let mut response = self.post(&body)?;
            let request_id = header(&response, "x-typesafe-request-id")
                .filter(|id| !id.is_empty())
                .map(str::to_owned);
            if response.status().is_success() {
                let bytes = self.read(&mut response, MAX_REPLY_BYTES)?;
                let body = canon_hash::parse_non_finite(&bytes).map_err(Error::NotJson)?;
                return Ok(Reply { body, request_id });
            }
            // Read even when retrying, which frees the connection for the next attempt.
            let explanation = self
                .read(&mut response, MAX_REFUSAL_BYTES)
                .unwrap_or_default();
            let status = response.status().as_u16();
            let refused = retry::Refused {
                status,
                retry_after_ms: header(&response, "retry-after-ms"),
                retry_after: header(&response, "retry-after"),
            };
            let Some(wait) = retry::wait(&refused, attempt, self.clock.now()) else {
                let key = self.key.as_ref().map_or("", |key| key.0.expose_secret());
                let state = request.state.to_string();
                return Err(Error::Status {
                    status,
                    detail: refusal::explain(status, &explanation, &[key, &state]),
                    request_id,
                    retry_after: refused.retry_after.map(Into::into),
                });
            };
            self.clock.sleep(wait);
            attempt += 1;
        }
    }

    /// Sends at most once: ureq probes a pooled connection before use and never resends on it.
    fn post(&self, body: &[u8]) -> Result<Response<Body>, Error> {
        let mut post = self.agent.post(&self.url).content_type("application/json");
        if let Some(ApiKey(key)) = &self.key {
            post = post.header("authorization", format!("Bearer {}", key.expose_secret()));
        }
        let post = post.config().timeout_global(Some(self.timeout)).build();
        post.send(body).map_err(|error| self.failure(error))
    }

    fn read(&self, response: &mut Response<Body>, limit: u64) -> Result<Vec<u8>, Error> {
        let reader = response.body_mut().with_config().limit(limit);
        reader.read_to_vec().map_err(|error| self.failure(error))
    }

    fn failure(&self, error: ureq::Error) -> Error {
        match error {
            ureq::Error::Timeout(_) => Error::Timeout(self.timeout),
            other => Error::Transport(other.into()),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("url", &self.url)
            .finish_non_exhaustive()
    }
}

/// A bearer key, which prints as redacted.
#[derive(Debug, Clone)]
pub struct ApiKey(SecretString);

impl ApiKey {
    /// Takes `key` without the white space around it.
    ///
    /// # Errors
    /// [`Error::BadKey`] if it is blank or could not travel in a header.
    pub fn new(key: &str) -> Result<Self, Error> {
        let key = key.trim();
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::BadKey);
        }
        Ok(Self(key.into()))
    }
}

/// The time, for a `Retry-After` date, and a way to wait. Any `Fn() -> SystemTime` is one.
pub trait Clock: Send + Sync {
    /// The current time.
    fn now(&self) -> SystemTime;

    /// Waits between two attempts.
    fn sleep(&self, wait: Duration) {
        std::thread::sleep(wait);
    }
}

impl<F: Fn() -> SystemTime + Send + Sync> Clock for F {
    fn now(&self) -> SystemTime {
        self()
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}
