//! One receiver, and posts to it that are signed as Standard Webhooks says.

use std::fmt;
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use diagnostic::Error;
use home::{Env, text};
use jiff::Timestamp;
use ring::hmac;
use ureq::http::Uri;

const URL: &str = "CRUX_JEV_NOTIFY_URL";
const SECRET: &str = "CRUX_JEV_NOTIFY_SECRET";
const TIMEOUT: Duration = Duration::from_secs(15);

/// A receiver's address and signing secret. Only its host is ever shown, since for Slack the rest
/// of the address is a secret too.
#[derive(Clone)]
pub struct Webhook {
    url: String,
    host: String,
    key: hmac::Key,
    agent: ureq::Agent,
}

impl Webhook {
    /// The receiver at `url`, else at `CRUX_JEV_NOTIFY_URL`, with `CRUX_JEV_NOTIFY_SECRET`. Each
    /// variable also has a `_FILE` form. `None` if no address is given.
    ///
    /// # Errors
    /// The address or the secret is unusable, or the secret is missing.
    pub fn from_env(env: &Env, url: Option<String>) -> Result<Option<Self>, Error> {
        let Some(url) = url.map_or_else(|| setting(env, URL), |url| Ok(Some(url)))? else {
            return Ok(None);
        };
        let uri: Uri = url.parse().unwrap_or_default();
        let is_web = matches!(uri.scheme_str(), Some("http" | "https"));
        let host = uri.host().filter(|host| is_web && !host.is_empty());
        let host = host.ok_or_else(|| {
            Error::invalid("bad_notify_url", "the address to notify is not an HTTP URL")
                .with_fix("write it as https://HOST/PATH")
        })?;
        let secret = setting(env, SECRET)?.unwrap_or_default();
        let key = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_"));
        let key = key.ok().filter(|key| (24..=64).contains(&key.len()));
        let key = key.ok_or_else(|| {
            let message = format!("{SECRET} must hold 24 to 64 random bytes in base64");
            Error::invalid("bad_notify_secret", message)
                .with_fix(format!("export {SECRET}=whsec_$(openssl rand -base64 32)"))
        })?;
        let config = http_agent::config(&url)?.timeout_global(Some(TIMEOUT));
        Ok(Some(Self {
            host: host.into(),
            key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            agent: config.build().new_agent(),
            url,
        }))
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    /// Succeeds only on a 2xx.
    pub(super) fn post(&self, id: &str, now: Timestamp, body: &str) -> Result<(), Error> {
        let seconds = now.as_second();
        let signature = hmac::sign(&self.key, format!("{id}.{seconds}.{body}").as_bytes());
        let sent = (self.agent.post(&self.url))
            .content_type("application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .header(
                "webhook-signature",
                format!("v1,{}", BASE64_STANDARD.encode(signature)),
            )
            .send(body);
        let cause = match sent {
            Ok(reply) if reply.status().is_success() => return Ok(()),
            Ok(reply) => format!("it answered {}", reply.status()),
            Err(error) => error.to_string(),
        };
        let message = format!("{} was not told of an approval request: {cause}", self.host);
        Err(Error::unavailable("notify_failed", message).with_fix(
            "check the receiver; it is tried again for as long as the request is pending",
        ))
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Webhook({})", self.host)
    }
}

/// The variable `name`, else the text of the file in `name_FILE`.
fn setting(env: &Env, name: &str) -> Result<Option<String>, Error> {
    if let Some(value) = env.text(name) {
        return Ok(Some(value.trim().into()));
    }
    let variable = format!("{name}_FILE");
    // A secret that was put here by mistake would be printed as a missing file's name.
    let unreadable = |error: Error| {
        Error::invalid(
            error.code(),
            format!("cannot read a secret from the file in {variable}"),
        )
        .with_fix("check the path and its permissions, and that the file is not empty")
    };
    let read = env.path(&variable).map(|path| text::read_secret(&path));
    read.transpose().map_err(unreadable)
}
