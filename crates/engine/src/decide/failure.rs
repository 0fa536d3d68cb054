//! The class of each client's failure, and the fix for it.

use crate::{Class, Error};

/// The scopes that a daemon token needs, which under `dev_scopes` are the token itself.
pub(crate) const SCOPES: &str = "query:read,facts:write,sessions:write,receipts:read";

impl From<jev_client::Error> for Error {
    fn from(error: jev_client::Error) -> Self {
        use jev_client::Error as Jev;
        let class = match error {
            Jev::BadBaseUrl | Jev::BadKey | Jev::MissingKey | Jev::BadRequest(_) => Class::Invalid,
            _ => Class::Unavailable,
        };
        let fix = match error {
            Jev::MissingKey => {
                "set TYPESAFE_API_KEY or save the key in ~/.config/typesafe/api_key; \
                 to try without Jev, pass --offline-stub to `decide`"
            }
            Jev::BadKey
            | Jev::Status {
                status: 401 | 403, ..
            } => "check the key; `crux-jev doctor` shows where it is read from",
            Jev::BadRequest(_)
            | Jev::Status {
                status: 400 | 413 | 422,
                ..
            } => "correct the request's questions or model, or send less state",
            Jev::BadBaseUrl
            | Jev::NotJson(_)
            | Jev::Status {
                status: 300..=399 | 404,
                ..
            } => "set TYPESAFE_BASE_URL to the part of the address before /v1/systemone",
            Jev::BadAnswer { .. } => "check that the model supports this type of question",
            _ => "check the network and TYPESAFE_BASE_URL, then try again",
        };
        Self::new(class, error.code(), &error)
            .with_fix(fix)
            .with_source(error)
    }
}

impl From<crux_client::Error> for Error {
    fn from(error: crux_client::Error) -> Self {
        use crux_client::Error as Crux;
        let class = match error {
            Crux::BadBaseUrl | Crux::BadToken | Crux::BadRequest(_) => Class::Invalid,
            Crux::ReceiptIdAmbiguous(_) => Class::Unverified,
            _ => Class::Unavailable,
        };
        let fix = match error {
            Crux::BadBaseUrl | Crux::BadReply { .. } => {
                "set CRUX_BASE_URL to the daemon's own address".into()
            }
            Crux::Unreachable { .. } => "start the daemon, or correct CRUX_BASE_URL".into(),
            Crux::ContextSurfaceOff(_) => turn_on("CORECRUXD_CONTEXT_SURFACE"),
            Crux::StreamReceiptsOff(_) => turn_on("CORECRUXD_STREAM_RECEIPTS"),
            Crux::BadToken | Crux::Unauthenticated(_) | Crux::MissingScope(_) => {
                format!("put a token with the scopes {SCOPES} in the file named by CRUX_TOKEN_FILE")
            }
            Crux::PassportRefused(_) => {
                "register the passport with the entity's category (POST /v1/passports)".into()
            }
            Crux::FactHidden => "use an entity with another prefix".into(),
            _ => "read the daemon's log, and run `crux-jev doctor`".into(),
        };
        Self::new(class, error.code(), &error)
            .with_fix(fix)
            .with_source(error)
    }
}

/// The fix for a daemon flag that is off.
pub(crate) fn turn_on(flag: &str) -> String {
    format!("restart the daemon with {flag}=1 in its environment")
}
