use std::time::Duration;

/// Why there is no good answer. No variant holds the key or any of the state.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The base URL cannot be used.
    #[error("the Jev base URL must be http(s)://host[:port][/path], with no user or query")]
    BadBaseUrl,
    /// The proxy or the root certificates cannot be used.
    #[error(transparent)]
    Network(#[from] http_agent::Error),
    /// The key cannot be a key.
    #[error("the Jev key must be one word of printable ASCII")]
    BadKey,
    /// Only a loopback server may be called without a key.
    #[error("no Jev key was found")]
    MissingKey,
    /// The request holds NaN or is past a limit. Nothing was sent.
    #[error("the request cannot be written as JSON: {0}")]
    BadRequest(#[source] canon_hash::Error),
    /// The call took too long.
    #[error(
        "Jev did not answer within {0:?}; the call may have been billed, so it was not repeated"
    )]
    Timeout(Duration),
    /// The connection failed, or the reply was too large.
    #[error("the call to Jev failed and was not repeated: {0}")]
    Transport(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// Jev answered with an error or a redirect.
    #[error("Jev answered HTTP {status}{}{}", suffix(": ", .detail), suffix(", request id ", .request_id))]
    Status {
        /// The HTTP status of the last attempt.
        status: u16,
        /// What of the server's explanation is safe to show.
        detail: Option<String>,
        /// The provider's id for the last attempt.
        request_id: Option<String>,
        /// That attempt's `Retry-After`.
        retry_after: Option<String>,
    },
    /// A successful reply was not JSON.
    #[error("Jev's reply is not JSON: {0}")]
    NotJson(#[source] canon_hash::Error),
    /// A question has no good answer.
    #[error("Jev's answer to {question:?} {problem}")]
    BadAnswer {
        /// The caller's id for the question.
        question: String,
        /// What is wrong with the answer.
        problem: &'static str,
    },
}

impl Error {
    /// A stable name for the failure.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Network(error) => error.code(),
            Self::BadBaseUrl => "jev_bad_base_url",
            Self::BadKey => "jev_bad_key",
            Self::MissingKey => "jev_key_missing",
            Self::BadRequest(_) => "jev_bad_request",
            Self::Timeout(_) => "jev_timeout",
            Self::Transport(_) => "jev_unreachable",
            Self::Status { .. } => "jev_refused",
            Self::NotJson(_) => "jev_bad_reply",
            Self::BadAnswer { .. } => "jev_bad_answer",
        }
    }
}

fn suffix(lead: &str, text: &Option<String>) -> String {
    text.as_ref()
        .map_or_else(String::new, |text| format!("{lead}{text}"))
}
