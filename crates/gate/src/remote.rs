//! The two routes of `crux-jev serve` that a gate calls.

use std::time::Duration;

use canon_hash::{MAX_DOCUMENT_BYTES, Value, json};
use diagnostic::Error;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::StatusCode;
use verdict::{Behavior, Decision};

use crate::{Gate, Rewrite};

/// A request is sent in pieces of this size. Each hook zeroes the buffer, and ureq's own is 128 KiB.
const BUFFER_BYTES: usize = 16 << 10;

/// A `crux-jev serve`, reached with one token.
pub struct RemoteGate {
    agent: ureq::Agent,
    url: String,
    token: SecretString,
}

impl RemoteGate {
    /// Nothing is sent yet. `timeout` bounds each request.
    ///
    /// # Errors
    /// The URL, the token or a proxy variable is malformed, or there are no root certificates.
    pub fn new(url: &str, token: &str, timeout: Duration) -> Result<Self, Error> {
        let url = http_agent::base_url(url).ok_or_else(|| {
            let message = "the server's URL is not http or https, or has a user, query or fragment";
            Error::invalid("bad_server_url", message).with_fix("write it as https://HOST:PORT")
        })?;
        let config = http_agent::config(url)?
            .output_buffer_size(BUFFER_BYTES)
            .timeout_global(Some(timeout));
        Ok(Self {
            agent: config.build().new_agent(),
            url: url.into(),
            token: check_token(token)?,
        })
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

impl Gate for RemoteGate {
    fn url(&self) -> Option<&str> {
        Some(&self.url)
    }

    /// Not retried: a lost reply may already have spent an approval.
    fn govern(&self, behavior: &Behavior, _: Rewrite) -> Result<Decision, Error> {
        self.post("/v1/decisions", &behavior.to_value())
    }

    fn visible_tools(&self, _: &str, session: &str, tools: &[&str]) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Visible {
            tools: Vec<String>,
        }
        let request = json!({"tools": tools.to_vec(), "session_id": session});
        Ok(self.post::<Visible>("/v1/tools/visible", &request)?.tools)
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

fn check_token(token: &str) -> Result<SecretString, Error> {
    let is_word = |token: &&str| !token.is_empty() && token.bytes().all(|it| it.is_ascii_graphic());
    let token = Some(token.trim()).filter(is_word);
    token.map(Into::into).ok_or_else(|| {
        let message = "the server's token is missing, or is not one word";
        Error::invalid("bad_server_token", message)
            .with_fix("pass --token-file, or set CRUX_JEV_TOKEN_FILE or CRUX_JEV_TOKEN")
    })
}
