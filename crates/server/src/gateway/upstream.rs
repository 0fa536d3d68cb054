//! The providers that the gateway may call, and the headers that pass to and from them.

use std::borrow::Cow;

use axum::body::Bytes;
use axum::http::{self, HeaderMap, HeaderValue, Method, header};
use diagnostic::Error;
use globset::{Glob, GlobMatcher};
use home::{Env, text};
use http_body_util::Full;
use llm_wire::Api;
use secrecy::{ExposeSecret, SecretString};

use crate::problem::Problem;

/// The names of the client's headers that are sent on, or how they start. It is a list of what may
/// pass because other gateways, which may stand behind this one, take an address or a key from a header.
const REQUEST_HEADERS: [&str; 14] = [
    "anthropic-beta",
    "anthropic-version",
    "idempotency-key",
    "openai-beta",
    "originator",
    "session-id",
    "thread-id",
    "traceparent",
    "user-agent",
    "x-app",
    "x-claude-code-",
    "x-codex-",
    "x-openai-",
    "x-stainless-",
];
/// The same for the provider's headers.
const REPLY_HEADERS: [&str; 10] = [
    "anthropic-ratelimit-",
    "openai-model",
    "openai-processing-ms",
    "request-id",
    "retry-after",
    "x-codex-",
    "x-ratelimit-",
    "x-reasoning-included",
    "x-request-id",
    "x-should-retry",
];
/// A shorter key is a local server's stand-in, such as `ollama`, and may be a word of a reply.
const MIN_SECRET_KEY: usize = 16;

/// A provider's address and key.
#[derive(Debug, Clone)]
pub struct Upstream {
    pub(super) provider: Provider,
    /// The models that it serves, if not all.
    pub(super) models: Option<GlobMatcher>,
    pub(super) url: String,
    key: Option<SecretString>,
}

/// Whose APIs an upstream speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Provider {
    OpenAi,
    Anthropic,
}

impl Provider {
    pub(super) fn of(api: Api) -> Self {
        match api {
            Api::Chat | Api::Responses => Self::OpenAi,
            Api::Messages => Self::Anthropic,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
        }
    }
}

impl Upstream {
    /// Reads `API[:MODELS]=URL[,key=VARIABLE]`, as `serve --upstream` takes it.
    ///
    /// The key is in `VARIABLE`, or in the file that `VARIABLE_FILE` names. An upstream for all
    /// models takes `OPENAI_API_KEY` or `ANTHROPIC_API_KEY` by default, and one for some takes none.
    ///
    /// # Errors
    /// It is malformed, or the key that it needs is missing.
    pub fn parse(setting: &str, env: &Env) -> Result<Self, Error> {
        let invalid = |what: &str| {
            Error::invalid("bad_upstream", format!("--upstream {what}")).with_fix(
                "write it as openai=https://api.openai.com/v1, \
                 anthropic=https://api.anthropic.com or 'openai:llama*=http://localhost:11434/v1'",
            )
        };
        let (name, rest) = setting
            .split_once('=')
            .ok_or_else(|| invalid("has no `=`"))?;
        let (name, models) = name
            .split_once(':')
            .map_or((name, None), |it| (it.0, Some(it.1)));
        let (url, variable) = rest
            .split_once(",key=")
            .map_or((rest, None), |it| (it.0, Some(it.1)));
        let url = http_agent::base_url(url)
            .ok_or_else(|| invalid("needs an http or https URL with no password and no query"))?;
        let (provider, url, usual) = match name {
            "openai" => (Provider::OpenAi, url.to_owned(), "OPENAI_API_KEY"),
            "anthropic" => {
                let url = format!("{}/v1", url.trim_end_matches("/v1"));
                (Provider::Anthropic, url, "ANTHROPIC_API_KEY")
            }
            _ => return Err(invalid("names an API other than `openai` or `anthropic`")),
        };
        let is_name = |it: &str| {
            it.bytes()
                .all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        };
        if !variable.is_none_or(is_name) {
            return Err(invalid(
                "takes the name of a variable after `key=`, never the key",
            ));
        }
        let is_needed = variable.is_some() || url.starts_with("https:");
        let variable = variable.or(models.is_none().then_some(usual));
        let models = models.map(Glob::new).transpose();
        Ok(Self {
            provider,
            models: (models.map_err(|_| invalid("has a malformed glob of models"))?)
                .map(|glob| glob.compile_matcher()),
            key: variable.map_or(Ok(None), |name| key(name, is_needed, env))?,
            url,
        })
    }

    /// A request to `target`, which is a path below `/v1` with its query.
    pub(super) fn request(
        &self,
        method: Method,
        target: &str,
        from_client: &HeaderMap,
        body: Bytes,
    ) -> Result<http::Request<Full<Bytes>>, Problem> {
        let mut request = http::Request::builder()
            .method(method)
            .uri(format!("{}{target}", self.url))
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::ACCEPT_ENCODING, "identity");
        for (name, value) in listed(from_client, &REQUEST_HEADERS) {
            request = request.header(name, value);
        }
        request = match (
            self.key.as_ref().map(|it| it.expose_secret()),
            self.provider,
        ) {
            (None, _) => request,
            (Some(key), Provider::Anthropic) => request.header("x-api-key", key),
            (Some(key), Provider::OpenAi) => {
                request.header("authorization", format!("Bearer {key}"))
            }
        };
        request.body(body.into()).map_err(|_| Problem::internal())
    }

    /// Those of the provider's headers that the client gets.
    pub(super) fn reply_headers(&self, headers: &HeaderMap) -> HeaderMap {
        let is_clean = |value: &HeaderValue| value.to_str().is_ok_and(|it| self.hide_key(it) == it);
        let headers = listed(headers, &REPLY_HEADERS).filter(|(_, value)| is_clean(value));
        headers
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect()
    }

    /// Text from the provider, without the key if it repeats it.
    pub(super) fn hide_key<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let key = self.key.as_ref().map(|it| it.expose_secret());
        match key.filter(|key| key.len() >= MIN_SECRET_KEY && text.contains(key)) {
            Some(key) => text.replace(key, detect::Kind::Secret.mask()).into(),
            None => text.into(),
        }
    }
}

fn listed<'a>(
    headers: &'a HeaderMap,
    starts: &'a [&str],
) -> impl Iterator<Item = (&'a http::HeaderName, &'a HeaderValue)> {
    let is_listed = |name: &str| starts.iter().any(|start| name.starts_with(start));
    headers
        .iter()
        .filter(move |(name, _)| is_listed(name.as_str()))
}

fn key(variable: &str, is_needed: bool, env: &Env) -> Result<Option<SecretString>, Error> {
    let key = match env.path(&format!("{variable}_FILE")) {
        Some(file) => Some(text::read_secret(&file)?),
        None => env.text(variable),
    };
    let problem = match key.as_deref().map(str::trim) {
        None if !is_needed => return Ok(None),
        None => "is not set",
        Some(key) if key.starts_with("cjt_") => "holds a crux-jev token, which is for clients",
        Some(key) if key.bytes().all(|it| it.is_ascii_graphic()) => return Ok(Some(key.into())),
        Some(_) => "holds a space or a character that is not ASCII",
    };
    Err(
        Error::invalid("bad_upstream_key", format!("{variable} {problem}")).with_fix(format!(
            "give `serve` the provider's key in {variable}, or in a file that {variable}_FILE names"
        )),
    )
}
