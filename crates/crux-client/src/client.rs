//! The connection, and the calls that describe the daemon itself.

use std::time::Duration;

use canon_hash::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{self, Method};

use crate::{Error, Problem};

const TIMEOUT: Duration = Duration::from_secs(30);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// A daemon. Clones share their open connections, and `Debug` hides the token.
#[derive(Debug, Clone)]
pub struct Client {
    agent: ureq::Agent,
    base_url: String,
    token: Option<SecretString>,
    timeout: Duration,
}

/// What `GET /v1/version` reports. A flag is `None` on a daemon too old to report it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Version {
    /// The daemon's release.
    pub version: String,
    /// Whether it signs `model_invocation` drafts.
    pub stream_receipts: Option<bool>,
    /// Whether it serves `GET /v1/context`.
    pub context_surface: Option<bool>,
}

impl Client {
    /// A client for `base_url`. Nothing is sent yet. Proxies and TLS are as
    /// [`http_agent::config`] says.
    ///
    /// # Errors
    /// [`Error::BadBaseUrl`], [`Error::BadToken`] or [`Error::Network`].
    pub fn new(base_url: &str, token: Option<&str>) -> Result<Self, Error> {
        let base_url = http_agent::base_url(base_url).ok_or(Error::BadBaseUrl)?;
        // Under `dev_scopes` a token is a list of scopes, which may hold spaces.
        let token = token.map(str::trim);
        if token
            .is_some_and(|token| token.is_empty() || token.contains(|c| !matches!(c, ' '..='~')))
        {
            return Err(Error::BadToken);
        }
        Ok(Self {
            agent: http_agent::config(base_url)?.build().new_agent(),
            base_url: base_url.into(),
            token: token.map(Into::into),
            timeout: TIMEOUT,
        })
    }

    /// Replaces the 30 seconds that a call may take. Listing observations, for which the daemon
    /// reads every log, gets six times as long.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The daemon's address.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// The daemon's release and flags.
    ///
    /// # Errors
    /// If it cannot be reached or is not a Crux daemon.
    pub fn version(&self) -> Result<Version, Error> {
        let route = "GET /v1/version";
        let reply = &self.get::<Value>(route, "/v1/version")?;
        let version = reply["version"].as_str();
        let enabled = |flag| reply["capabilities"].get(flag)?.get("enabled")?.as_bool();
        Ok(Version {
            version: version
                .ok_or(Error::bad_reply(route, "it has no version"))?
                .to_owned(),
            stream_receipts: enabled("stream_receipts"),
            context_surface: enabled("context_surface"),
        })
    }

    pub(crate) fn patient(&self) -> Self {
        self.clone().with_timeout(self.timeout.saturating_mul(6))
    }

    pub(crate) fn get<T: DeserializeOwned>(
        &self,
        route: &'static str,
        target: &str,
    ) -> Result<T, Error> {
        self.exchange(route, self.head(Method::GET, target).body(()))
    }

    pub(crate) fn send<T: DeserializeOwned>(
        &self,
        route: &'static str,
        method: Method,
        target: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        let body = canon_hash::to_vec(body).map_err(Error::BadRequest)?;
        let head = self
            .head(method, target)
            .header("content-type", "application/json");
        self.exchange(route, head.body(body))
    }

    fn head(&self, method: Method, target: &str) -> http::request::Builder {
        let head = http::Request::builder()
            .method(method)
            .uri(format!("{}{target}", self.base_url))
            .header("accept", "application/json");
        match &self.token {
            Some(token) => {
                head.header("authorization", format!("Bearer {}", token.expose_secret()))
            }
            None => head,
        }
    }

    fn exchange<T: DeserializeOwned>(
        &self,
        route: &'static str,
        request: http::Result<http::Request<impl ureq::AsSendBody>>,
    ) -> Result<T, Error> {
        let failed = |source: ureq::Error| Error::Unreachable {
            base_url: self.base_url.clone(),
            route,
            source: source.into(),
        };
        let request = request.map_err(|error| failed(error.into()))?;
        let request = self
            .agent
            .configure_request(request)
            .timeout_global(Some(self.timeout));
        let mut response = self.agent.run(request.build()).map_err(failed)?;
        let body = response.body_mut().with_config();
        let body = body
            .limit(canon_hash::MAX_DOCUMENT_BYTES as u64)
            .read_to_vec()
            .map_err(failed)?;
        if !response.status().is_success() {
            let token = self.token.as_ref().map(ExposeSecret::expose_secret);
            let problem = Problem::parse(route, response.status().as_u16(), &body, token);
            return Err(Error::from(problem));
        }
        canon_hash::from_slice(&body).map_err(|error| Error::bad_reply(route, error))
    }
}

/// Makes `text` one path segment or query value.
pub(crate) fn encode(text: &str) -> impl std::fmt::Display + '_ {
    utf8_percent_encode(text, RESERVED)
}
