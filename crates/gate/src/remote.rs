//! The routes of `crux-jev serve` that a gate calls.

use std::time::Duration;

use canon_hash::{MAX_DOCUMENT_BYTES, Value, json};
use diagnostic::{Error, ErrorKind};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::StatusCode;
use verdict::{Behavior, Decision};

use crate::{
    ApprovalRequest, ApprovalRow, DeniedAll, Gate, Rewrite, Ruling, ToolQuery, VisibleTools,
};

const APPROVALS: &str = "/v1/me/approvals";

/// The server closes a connection that is idle for 10 seconds, and no request is retried.
const MAX_IDLE: Duration = Duration::from_secs(5);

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
            .max_idle_age(MAX_IDLE)
            .output_buffer_size(BUFFER_BYTES)
            .timeout_global(Some(timeout));
        Ok(Self {
            agent: config.build().new_agent(),
            url: url.into(),
            token: check_token(token)?,
        })
    }

    /// Denies every open request, or those of one agent.
    ///
    /// # Errors
    /// The token is not an operator's, or the server gave no usable answer.
    pub fn deny_all(&self, agent: Option<&str>, reason: Option<&str>) -> Result<DeniedAll, Error> {
        let body = json!({"agent_id": agent, "reason": reason});
        self.call(&format!("{APPROVALS}/deny-all"), Some(body))
    }

    /// Posts `body`, or without one makes a GET request.
    fn call<T: DeserializeOwned>(&self, route: &str, body: Option<Value>) -> Result<T, Error> {
        let address = format!("{}{route}", self.url);
        let unreachable = |cause: ureq::Error| {
            let message = format!("no answer from {address}: {cause}");
            Error::unavailable("server_unreachable", message)
                .with_fix("check that `crux-jev serve` is running at that address")
                .with_source(cause)
        };
        let bearer = format!("Bearer {}", self.token.expose_secret());
        let sent = match body {
            Some(body) => (self.agent.post(&address).header("authorization", bearer))
                .content_type("application/json")
                .send(canon_hash::to_vec(&body)?),
            None => (self.agent.get(&address).header("authorization", bearer)).call(),
        };
        let (head, body) = sent.map_err(unreachable)?.into_parts();
        let body = body.into_with_config().limit(MAX_DOCUMENT_BYTES as u64);
        if head.status != StatusCode::OK {
            let known = route
                .starts_with(APPROVALS)
                .then(|| approval_error(&body.read_to_vec().ok()?));
            return Err(known
                .flatten()
                .unwrap_or_else(|| refused(&address, head.status)));
        }
        canon_hash::from_slice(&body.read_to_vec().map_err(unreachable)?)
            .map_err(|error| bad_reply(error).at(&address))
    }
}

impl Gate for RemoteGate {
    fn url(&self) -> Option<&str> {
        Some(&self.url)
    }

    /// Not retried: a lost reply may already have spent an approval.
    fn govern(&self, behavior: &Behavior, rewrite: Rewrite) -> Result<Decision, Error> {
        let route = match rewrite {
            Rewrite::Possible => "/v1/decisions",
            Rewrite::Impossible => "/v1/decisions?rewrite=false",
        };
        self.call(route, Some(behavior.to_value()))
    }

    fn visible_tools(&self, _: &str, query: &ToolQuery) -> Result<VisibleTools, Error> {
        self.call("/v1/tools/visible", Some(canon_hash::to_value(query)?))
    }

    fn approvals(&self, only_pending: bool, limit: u64) -> Result<Vec<ApprovalRequest>, Error> {
        #[derive(Deserialize)]
        struct Page {
            approvals: Vec<ApprovalRow>,
            next_before_index: Option<u64>,
        }
        let state = if only_pending { "&state=pending" } else { "" };
        let (mut requests, mut before) = (Vec::new(), u64::MAX);
        while let left @ 1.. = limit.saturating_sub(requests.len() as u64) {
            let route = format!("{APPROVALS}?limit={left}&before_index={before}{state}");
            let page: Page = self.call(&route, None)?;
            requests.extend(page.approvals.into_iter().map(Into::into));
            match page.next_before_index {
                Some(next) if next < before => before = next,
                Some(_) => return Err(bad_reply("the listing's pages do not advance")),
                None => break,
            }
        }
        Ok(requests)
    }

    fn approval(&self, request_id: &str) -> Result<ApprovalRequest, Error> {
        Ok(self
            .call::<ApprovalRow>(&route_of(request_id)?, None)?
            .into())
    }

    fn rule_on(
        &self,
        request_id: &str,
        ruling: Ruling,
        _: &str,
        reason: Option<&str>,
    ) -> Result<(ApprovalRequest, String), Error> {
        let (action, body) = match ruling {
            Ruling::Approve => ("decide", json!({"decision": "approve", "reason": reason})),
            Ruling::Deny => ("decide", json!({"decision": "deny", "reason": reason})),
            Ruling::Cancel => ("cancel", json!({"reason": reason})),
        };
        let route = format!("{}/{action}", route_of(request_id)?);
        let mut row: ApprovalRow = self.call(&route, Some(body))?;
        let receipt_id = row.ruling_receipt_id.take();
        Ok((
            row.into(),
            receipt_id.ok_or_else(|| bad_reply("the ruling names no record"))?,
        ))
    }
}

/// An id with any other character could name another route, and names no request.
fn route_of(request_id: &str) -> Result<String, Error> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if request_id.is_empty() || !request_id.bytes().all(is_plain) {
        return Err(ApprovalRequest::not_found());
    }
    Ok(format!("{APPROVALS}/{request_id}"))
}

/// The server's reason for refusing a ruling, as the error that a local ledger would give.
fn approval_error(problem: &[u8]) -> Option<Error> {
    let problem = &canon_hash::parse(problem).ok()?;
    let known = [
        (ErrorKind::NotFound, "approval_not_found"),
        (ErrorKind::Conflict, "approval_settled"),
        (ErrorKind::Conflict, "approval_void"),
        (ErrorKind::Conflict, "action_erased"),
        (ErrorKind::Invalid, "reason_too_long"),
        (ErrorKind::Forbidden, "not_an_approver"),
        (ErrorKind::Forbidden, "operator_required"),
        (ErrorKind::Forbidden, "passkey_required"),
        (ErrorKind::Forbidden, "self_approval"),
    ];
    let (kind, code) = known
        .into_iter()
        .find(|(_, code)| problem["code"] == *code)?;
    let text = |name: &str| Some(format!("{:.400}", problem[name].as_str()?));
    Some(Error::new(kind, code, text("detail")?).with_fix(text("fix")?))
}

fn bad_reply(cause: impl ToString) -> Error {
    Error::unavailable("bad_server_reply", cause)
        .with_fix("check that the URL is that of `crux-jev serve`, and that it is of this release")
}

/// The body is left out: it may come from a proxy, and the message is shown to a model.
fn refused(address: &str, status: StatusCode) -> Error {
    let fix = match status.as_u16() {
        300..=399 => "redirects are not followed: give the final URL",
        401 | 403 => "use a token from `crux-jev token create` on the server",
        413 => "send less at once",
        429 => "the server is busy or this agent is past its quota, so try again later",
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
