//! The kind of each client's failure, and the fix for it.

use diagnostic::{Error, ErrorKind};

/// The scopes that a daemon token needs, which under `dev_scopes` are the token itself.
pub(crate) const SCOPES: &str = "query:read,facts:write,sessions:write,receipts:read";

/// A failure of Jev, with its fix.
pub fn jev(error: jev_client::Error) -> Error {
    use jev_client::Error as Jev;
    let kind = match error {
        Jev::Network(error) => return error.into(),
        Jev::BadBaseUrl | Jev::BadKey | Jev::MissingKey | Jev::BadRequest(_) => ErrorKind::Invalid,
        _ => ErrorKind::Unavailable,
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
    Error::new(kind, error.code(), &error)
        .with_fix(fix)
        .with_source(error)
}

/// A failure of the daemon, with its fix.
pub fn daemon(error: crux_client::Error) -> Error {
    use crux_client::Error as Crux;
    let kind = match error {
        Crux::Network(error) => return error.into(),
        Crux::BadBaseUrl | Crux::BadToken | Crux::BadRequest(_) => ErrorKind::Invalid,
        Crux::ReceiptIdAmbiguous(_) => ErrorKind::Unverified,
        _ => ErrorKind::Unavailable,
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
    Error::new(kind, error.code(), &error)
        .with_fix(fix)
        .with_source(error)
}

/// The fix for a daemon flag that is off.
pub fn turn_on(flag: &str) -> String {
    format!("restart the daemon with {flag}=1 in its environment")
}
