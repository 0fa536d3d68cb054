//! Checking a mandate for an executor. The command line, the server and Python all come here.
#![expect(
    clippy::indexing_slicing,
    reason = "indexing a JSON value gives null, never a panic"
)]

use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use canon_hash::Value;
use diagnostic::Error;
use home::{Env, Home, keys};
use jiff::Timestamp;
use mandate::{Capability, Expected, Jwks, Mandate, SpentInFolder};
use serde::Deserialize;

/// A mandate, and what an executor demands of it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MandateQuery {
    /// The compact JWS.
    pub token: String,
    /// What it must grant. Without one, the executor must read that from the claims.
    pub capability: Option<String>,
    /// The executor's name, which a mandate that names an audience needs.
    pub audience: Option<String>,
    /// The payload that is about to run.
    pub action: Option<Value>,
}

impl MandateQuery {
    /// Verifies the mandate. With `once`, a folder of spent mandates, also spends it.
    ///
    /// # Errors
    /// The mandate does not hold (`Unverified`), the capability is malformed (`Invalid`), or the
    /// folder cannot be used (`Unavailable`).
    pub fn verify(
        self,
        jwks: &Jwks,
        once: Option<&Path>,
        now: Timestamp,
    ) -> Result<Mandate, Error> {
        let (token, now) = (self.token.trim(), now.as_second());
        let capability = match &self.capability {
            Some(id) => id.parse().map_err(refusal)?,
            // Whatever it claims is demanded, so that every other check still runs.
            None => first_claimed(token).unwrap_or_else(|| Capability::tool_call("none")),
        };
        let expected = Expected {
            capability,
            audience: self.audience,
            action_hash: self.action.as_ref().map(canon_hash::digest).transpose()?,
        };
        let mandate = mandate::verify(token, jwks, &expected, now).map_err(refusal)?;
        if let Some(folder) = once {
            mandate
                .spend(&SpentInFolder::new(folder), now)
                .map_err(refusal)?;
        }
        Ok(mandate)
    }
}

/// The issuer's keys: those in the file `named`, else the home's.
///
/// # Errors
/// The file is not a JWKS, or none is named and the home's keys are missing or not in use.
pub fn issuer_keys(env: &Env, named: Option<&Path>) -> Result<Jwks, Error> {
    match named {
        Some(path) => keys::read_jwks(path),
        None => Home::in_use(env).and_then(|home| keys::read_jwks(&home.jwks())).map_err(|error| {
            error.with_fix("name the issuer's keys with --jwks, or jwks= in Python; a server has them at /.well-known/jwks.json")
        }),
    }
}

fn refusal(error: mandate::Error) -> Error {
    let code = error.code();
    match error {
        mandate::Error::InvalidCapability => Error::invalid(code, error),
        mandate::Error::Store(_) => {
            Error::unavailable(code, error).with_fix("keep spent mandates in a writable folder")
        }
        mandate::Error::AlreadyUsed => {
            Error::unverified(code, error).with_fix("govern the action again")
        }
        _ => Error::unverified(code, error),
    }
}

fn first_claimed(token: &str) -> Option<Capability> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    canon_hash::parse(&claims).ok()?["capabilities"][0]["id"]
        .as_str()?
        .parse()
        .ok()
}
