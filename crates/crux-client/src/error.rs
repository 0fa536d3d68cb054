use std::fmt;

use canon_hash::Value;

pub(crate) const CONTEXT: &str = "GET /v1/context";
pub(crate) const MINT: &str = "POST /v1/mediation/receipts";
const MAX_DETAIL_CHARS: usize = 200;

/// Why a call failed. No variant holds the token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The base URL cannot be used.
    #[error("the daemon URL must be http(s)://host[:port][/path], with no user or query")]
    BadBaseUrl,
    /// The proxy or the root certificates cannot be used.
    #[error(transparent)]
    Network(#[from] http_agent::Error),
    /// The token could not travel in a header.
    #[error("the daemon token must be one line of printable ASCII")]
    BadToken,
    /// The request is past a limit. Nothing was sent.
    #[error("the request cannot be written as JSON: {0}")]
    BadRequest(#[source] canon_hash::Error),
    /// No whole reply came in time and within the size limit. A write may still have happened.
    #[error("{route} on the daemon at {base_url} failed: {source}")]
    Unreachable {
        /// The daemon's address.
        base_url: String,
        /// The method and path, without any value.
        route: &'static str,
        /// The transport's error.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A 2xx reply was not what the route gives.
    #[error("the reply to {route} is not a Crux daemon's: {reason}")]
    BadReply {
        /// The method and path, without any value.
        route: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// The daemon runs without `CORECRUXD_CONTEXT_SURFACE=1`.
    #[error("the daemon serves no context ({0}): CORECRUXD_CONTEXT_SURFACE is off")]
    ContextSurfaceOff(Box<Problem>),
    /// The daemon runs without `CORECRUXD_STREAM_RECEIPTS=1`.
    #[error("the daemon signs no model receipts (HTTP {}): CORECRUXD_STREAM_RECEIPTS is off", .0.status)]
    StreamReceiptsOff(Box<Problem>),
    /// The token is missing or not valid.
    #[error("the daemon did not accept the token ({0})")]
    Unauthenticated(Box<Problem>),
    /// The token lacks a scope.
    #[error("the token lacks the scope {} ({})", .0.missing_scopes, .0)]
    MissingScope(Box<Problem>),
    /// The token's passport is not registered for the entity's category.
    #[error("the token's passport may not do this ({0})")]
    PassportRefused(Box<Problem>),
    /// Another receipt already has this id.
    #[error("the daemon already has a receipt with this id ({0})")]
    ReceiptIdConflict(Box<Problem>),
    /// The daemon's logs hold two bodies for this id.
    #[error("distinct bodies claim this id on the daemon ({0})")]
    ReceiptIdAmbiguous(Box<Problem>),
    /// A receipt kind was sent to the route for plain observations.
    #[error("the daemon reserves this kind for receipts ({0})")]
    ReservedObservationKind(Box<Problem>),
    /// Any other status that is not 2xx.
    #[error("the daemon refused ({0})")]
    Refused(Box<Problem>),
    /// The daemon stored the fact as private, so that no ordinary read will ever show it.
    #[error("the daemon hid the fact as private, because of the entity's prefix")]
    FactHidden,
}

impl Error {
    /// A stable name for the failure.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Network(error) => error.code(),
            Self::BadBaseUrl => "daemon_bad_url",
            Self::BadToken => "daemon_bad_token",
            Self::BadRequest(_) => "daemon_bad_request",
            Self::Unreachable { .. } => "daemon_unreachable",
            Self::BadReply { .. } => "daemon_bad_reply",
            Self::ContextSurfaceOff(_) => "context_surface_off",
            Self::StreamReceiptsOff(_) => "stream_receipts_off",
            Self::Unauthenticated(_) => "daemon_unauthenticated",
            Self::MissingScope(_) => "missing_scope",
            Self::PassportRefused(_) => "passport_refused",
            Self::ReceiptIdConflict(_) => "receipt_id_conflict",
            Self::ReceiptIdAmbiguous(_) => "receipt_id_ambiguous",
            Self::ReservedObservationKind(_) => "reserved_observation_kind",
            Self::Refused(_) => "daemon_refused",
            Self::FactHidden => "fact_hidden",
        }
    }

    /// The daemon's own refusal, if it gave one.
    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::ContextSurfaceOff(problem)
            | Self::StreamReceiptsOff(problem)
            | Self::Unauthenticated(problem)
            | Self::MissingScope(problem)
            | Self::PassportRefused(problem)
            | Self::ReceiptIdConflict(problem)
            | Self::ReceiptIdAmbiguous(problem)
            | Self::ReservedObservationKind(problem)
            | Self::Refused(problem) => Some(problem),
            _ => None,
        }
    }

    pub(crate) fn bad_reply(route: &'static str, reason: impl fmt::Display) -> Self {
        let reason = reason.to_string();
        Self::BadReply { route, reason }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let about_passport = problem.detail.contains("passport");
        let kind = match (problem.status, problem.code.as_deref()) {
            (401, _) => Self::Unauthenticated,
            (403, Some("MISSING_SCOPE")) => Self::MissingScope,
            (403, _) if about_passport => Self::PassportRefused,
            (404, _) if problem.route == CONTEXT => Self::ContextSurfaceOff,
            (409, Some("RECEIPT_ID_CONFLICT")) => Self::ReceiptIdConflict,
            (409, Some("RECEIPT_ID_AMBIGUOUS")) => Self::ReceiptIdAmbiguous,
            (422, Some("RESERVED_OBSERVATION_KIND")) => Self::ReservedObservationKind,
            // With the flag off, the draft is read as another kind of receipt and does not fit.
            (422, None) if problem.route == MINT => Self::StreamReceiptsOff,
            _ => Self::Refused,
        };
        kind(Box::new(problem))
    }
}

/// A refusal, read from problem+json or plain text. Its text is short and has no control character.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The method and path, without any value.
    pub route: &'static str,
    /// The HTTP status.
    pub status: u16,
    /// The daemon's code, such as `MISSING_SCOPE`.
    pub code: Option<String>,
    /// The daemon's explanation; may be empty.
    pub detail: String,
    /// The scopes that the token lacks, joined by "and" or "or"; may be empty.
    pub missing_scopes: String,
}

impl Problem {
    pub(crate) fn parse(
        route: &'static str,
        status: u16,
        body: &[u8],
        token: Option<&str>,
    ) -> Self {
        let json = canon_hash::parse(body).ok();
        let detail = match &json {
            Some(json) => json["detail"].as_str().unwrap_or_default(),
            None => str::from_utf8(body)
                .ok()
                .filter(|text| !text.contains('<'))
                .unwrap_or_default(),
        };
        let detail = token.map_or_else(
            || detail.to_owned(),
            |token| detail.replace(token, "[redacted]"),
        );
        let json = &json.unwrap_or_default();
        let scopes = |member: &str, joiner: &str| {
            let scopes = json[member].as_array()?.iter().filter_map(Value::as_str);
            Some(tidy(&scopes.collect::<Vec<_>>().join(joiner)))
        };
        Self {
            route,
            status,
            code: json["code"].as_str().map(tidy),
            detail: tidy(&detail),
            missing_scopes: scopes("missingScopes", " and ")
                .or_else(|| scopes("missingAnyScope", " or "))
                .unwrap_or_default(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} gave HTTP {}", self.route, self.status)?;
        if let Some(code) = &self.code {
            write!(f, " {code}")?;
        }
        if !self.detail.is_empty() {
            write!(f, ": {}", self.detail)?;
        }
        Ok(())
    }
}

fn tidy(text: &str) -> String {
    let printable = text.trim().chars().filter(|c| !c.is_control());
    printable.take(MAX_DETAIL_CHARS).collect()
}
