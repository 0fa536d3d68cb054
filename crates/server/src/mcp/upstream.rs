//! A Streamable HTTP server, and the credential that only we hold.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, Uri, header};
use detect::Kinds;
use diagnostic::Error;
use home::{Env, text};
use http_body_util::Full;
use hyper::body::Incoming;

use super::headers::Mirrors;
use crate::client::{Client, Failure};

/// How the names of the variables that hold upstreams' credentials begin.
pub const MCP_VARIABLE_PREFIX: &str = "CRUX_JEV_MCP_";
/// A shorter credential could be any word, and masking it would garble replies.
const MIN_MASKED_BYTES: usize = 8;

/// An MCP server that speaks Streamable HTTP. Cloning is cheap.
#[derive(Clone)]
pub struct McpUpstream(Arc<Settings>);

struct Settings {
    url: Uri,
    client: Client,
    credential: Option<(HeaderName, HeaderValue)>,
    /// The credential's token, as JSON may spell it.
    spellings: Vec<String>,
    mirrors: Mirrors,
}

impl McpUpstream {
    /// The server at `url`. Nothing is sent yet.
    ///
    /// Its token is in `CRUX_JEV_MCP_TOKEN` or the file that `CRUX_JEV_MCP_TOKEN_FILE` names. With
    /// the name `crm`, those are `CRUX_JEV_MCP_CRM_TOKEN` and so on. The token is sent as a bearer
    /// token, or as it is in the header that `CRUX_JEV_MCP_HEADER` names.
    ///
    /// # Errors
    /// The URL is malformed or holds a credential, or the name, token or header is unusable.
    pub fn new(name: Option<&str>, url: &str, env: &Env) -> Result<Self, Error> {
        name.map(gate::check_server_name).transpose()?;
        let infix = name.map(|name| name.to_uppercase().replace('-', "_") + "_");
        let prefix = format!("{MCP_VARIABLE_PREFIX}{}", infix.unwrap_or_default());
        let url = check_url(url.trim(), &prefix)?;
        let token = match env.path(&format!("{prefix}TOKEN_FILE")) {
            Some(path) => Some(text::read_secret(&path)?),
            None => (env.text(&format!("{prefix}TOKEN"))).map(|token| token.trim().to_owned()),
        };
        let credential = (token.as_deref()).map(|token| credential(token, &prefix, env));
        let token = token.iter().filter(|it| it.len() >= MIN_MASKED_BYTES);
        Ok(Self(Arc::new(Settings {
            credential: credential.transpose()?,
            spellings: token.flat_map(|it| spellings(it)).collect(),
            client: Client::new(&url.to_string())?,
            url,
            mirrors: Mirrors::default(),
        })))
    }

    pub(super) fn mirrors(&self) -> &Mirrors {
        &self.0.mirrors
    }

    /// Sends one request, once.
    pub(super) async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response<Incoming>, Error> {
        let accept = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert(header::ACCEPT, accept);
        let agent = concat!("crux-jev/", env!("CARGO_PKG_VERSION"));
        headers.insert(header::USER_AGENT, HeaderValue::from_static(agent));
        if method == Method::POST {
            let json = HeaderValue::from_static("application/json");
            headers.insert(header::CONTENT_TYPE, json);
        }
        headers.extend(self.0.credential.clone());
        let mut request = Request::new(Full::new(Bytes::from(body)));
        *request.method_mut() = method;
        *request.uri_mut() = self.0.url.clone();
        *request.headers_mut() = headers;
        self.0.client.send(request).await.map_err(|failure| {
            let Failure::Unreachable = failure else {
                return super::reply::broken_off();
            };
            Error::unavailable("upstream_unreachable", "the MCP server cannot be reached")
                .with_fix("check its URL, its certificate and that it is running")
        })
    }

    /// A message of the server's without our credential, which an error often repeats.
    pub(super) fn without_credential<'a>(&self, message: &'a [u8]) -> Cow<'a, [u8]> {
        let Ok(text) = str::from_utf8(message) else {
            // The session refuses it.
            return message.into();
        };
        let mut text = Cow::Borrowed(text);
        for spelling in &self.0.spellings {
            if text.contains(spelling) {
                text = text.replace(spelling, "<SECRET>").into();
            }
        }
        match text {
            Cow::Borrowed(_) => message.into(),
            Cow::Owned(masked) => masked.into_bytes().into(),
        }
    }
}

impl fmt::Debug for McpUpstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("McpUpstream");
        shown.field("host", &self.0.url.host());
        shown.finish_non_exhaustive()
    }
}

/// No error repeats the URL, which may be refused for the secret in it.
fn check_url(url: &str, prefix: &str) -> Result<Uri, Error> {
    let malformed = || {
        Error::invalid("bad_upstream", "the MCP server's URL is not http or https")
            .with_fix("write it as https://HOST/PATH")
    };
    let uri: Uri = url.parse().map_err(|_| malformed())?;
    let authority = uri.authority().filter(|it| !it.host().is_empty());
    let is_web = matches!(uri.scheme_str(), Some("http" | "https"));
    let authority = authority.filter(|_| is_web).ok_or_else(malformed)?;
    if authority.as_str().contains('@') || !detect::find(url, Kinds::SECRETS).is_empty() {
        let cause = "the MCP server's URL holds a credential, which other users could read in the \
                     list of processes";
        return Err(Error::invalid("bad_upstream", cause).with_fix(format!(
            "put it in {prefix}TOKEN, or in the file that {prefix}TOKEN_FILE names"
        )));
    }
    Ok(uri)
}

fn credential(token: &str, prefix: &str, env: &Env) -> Result<(HeaderName, HeaderValue), Error> {
    let (name, value) = match env.text(&format!("{prefix}HEADER")) {
        Some(name) => (name.trim().parse().ok(), token.into()),
        None => (Some(header::AUTHORIZATION), format!("Bearer {token}")),
    };
    let name = name.ok_or_else(|| {
        Error::invalid("bad_upstream", format!("{prefix}HEADER is not a name"))
            .with_fix("give only the header's name, such as X-API-Key")
    })?;
    let is_plain = |byte: u8| byte.is_ascii_graphic() || byte == b' ';
    let value = HeaderValue::try_from(value).ok();
    let value = value.filter(|_| !token.is_empty() && token.bytes().all(is_plain));
    let mut value = value.ok_or_else(|| {
        let cause = "the MCP server's token is not one line of printable ASCII";
        Error::invalid("bad_upstream", cause)
            .with_fix(format!("check {prefix}TOKEN or {prefix}TOKEN_FILE"))
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// The token's last word, which leaves out a scheme such as `Basic`, and the same with the escapes
/// that PHP, .NET and Gson write.
fn spellings(token: &str) -> Vec<String> {
    let word = token
        .rsplit(' ')
        .next()
        .filter(|it| it.len() >= MIN_MASKED_BYTES);
    let plain = (word.unwrap_or(token).replace('\\', r"\\")).replace('"', "\\\"");
    let escapes = [("/", r"\/"), ("+", r"\u002B"), ("=", r"\u003d")];
    let mut all = Vec::from(escapes.map(|(from, to)| plain.replace(from, to)));
    all.push(plain);
    all.sort();
    all.dedup();
    all
}
