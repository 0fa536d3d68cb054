//! The two routes of `crux-jev serve` that a gate calls.

use canon_hash::{MAX_DOCUMENT_BYTES, Value, json};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::{StatusCode, Uri};
use verdict::{Behavior, Decision};

use crate::decide::settings::{secret_file, timeout};
use crate::{Env, Error, proxy};

pub(super) const TOKEN_VARIABLES: [&str; 2] = ["CRUX_JEV_TOKEN_FILE", "CRUX_JEV_TOKEN"];

/// A request is sent in pieces of this size. Each hook zeroes the buffer, and ureq's own is 128 KiB.
const BUFFER_BYTES: usize = 16 << 10;

pub(super) struct Remote {
    agent: ureq::Agent,
    url: String,
    token: SecretString,
}

impl Remote {
    pub(super) fn new(url: &str, env: &Env) -> Result<Self, Error> {
        let url = url.trim().trim_end_matches('/');
        check_url(url)?;
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .output_buffer_size(BUFFER_BYTES)
            .proxy(proxy::for_url(url))
            .timeout_global(Some(timeout(env)?));
        Ok(Self {
            agent: config.build().new_agent(),
            url: url.into(),
            token: token(env)?,
        })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    /// Not retried: a lost reply may already have spent an approval.
    pub(super) fn govern(&self, behavior: &Behavior) -> Result<Decision, Error> {
        self.post("/v1/decisions", &behavior.to_value())
    }

    pub(super) fn visible_tools(
        &self,
        session: &str,
        tools: &[&str],
    ) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Visible {
            tools: Vec<String>,
        }
        let request = json!({"tools": tools.to_vec(), "session_id": session});
        Ok(self.post::<Visible>("/v1/tools/visible", &request)?.tools)
    }

    fn post<T: DeserializeOwned>(&self, route: &str, body: &Value) -> Result<T, Error> {
        let address = format!("{}{route}", self.url);
        let unreachable = |cause: ureq::Error| {
            let message = format!("no answer from {address}: {cause}");
            Error::unavailable("server_unreachable", message)
                .with_fix("check that `crux-jev serve` is running at that address")
                .with_source(cause)
        };
        let bearer = format!("Bearer {}", self.token.expose_secret());
        let request = self.agent.post(&address).header("authorization", bearer);
        let mut response = request
            .content_type("application/json")
            .send(canon_hash::to_vec(body)?)
            .map_err(unreachable)?;
        if response.status() != StatusCode::OK {
            return Err(refused(&address, response.status()));
        }
        let reply = response.body_mut().with_config();
        let reply = reply.limit(MAX_DOCUMENT_BYTES as u64).read_to_vec();
        canon_hash::from_slice(&reply.map_err(unreachable)?).map_err(|error| {
            Error::unavailable("bad_server_reply", error)
                .at(&address)
                .with_fix("check that the URL is that of `crux-jev serve`")
        })
    }
}

/// The body is left out: it may come from a proxy, and the message is shown to a model.
fn refused(address: &str, status: StatusCode) -> Error {
    let fix = match status.as_u16() {
        300..=399 => "redirects are not followed: give the final URL",
        401 | 403 => "use a token from `crux-jev token create --agent NAME` on the server",
        413 => "send less at once",
        _ => "check the URL, and the server's log",
    };
    Error::unavailable("server_refused", format!("{address} answered {status}")).with_fix(fix)
}

fn check_url(url: &str) -> Result<(), Error> {
    let is_web =
        |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some();
    if url.parse().is_ok_and(is_web) && !url.contains(['@', '?', '#']) {
        return Ok(());
    }
    let message = "the server's URL is not http or https, or has a user, query or fragment";
    Err(Error::invalid("bad_server_url", message).with_fix("write it as https://HOST:PORT"))
}

fn token(env: &Env) -> Result<SecretString, Error> {
    let [file, variable] = TOKEN_VARIABLES;
    let token = match env.path(file) {
        Some(path) => Some(secret_file(&path)?.value),
        None => env.text(variable),
    };
    let is_word = |token: &&str| !token.is_empty() && token.bytes().all(|it| it.is_ascii_graphic());
    let token = token.as_deref().map(str::trim).filter(is_word);
    token.map(Into::into).ok_or_else(|| {
        let message = "the server's token is missing, or is not one word";
        Error::invalid("bad_server_token", message)
            .with_fix("pass --token-file, or set CRUX_JEV_TOKEN_FILE or CRUX_JEV_TOKEN")
    })
}
