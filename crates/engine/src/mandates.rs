//! Checking a mandate for an executor that would rather ask than verify it offline.

#![expect(
    clippy::indexing_slicing,
    reason = "indexing a JSON value gives null, never a panic"
)]

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use canon_hash::{Value, json};
use diagnostic::Error;
use mandate::{Capability, Expected};
use serde::Deserialize;

use crate::Engine;

/// A mandate, and what an executor demands of it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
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

impl Engine {
    /// `{"valid": true, "claims"}` or `{"valid": false, "reason"}`. The mandate is not spent.
    ///
    /// # Errors
    /// The capability is malformed, or the home's JWKS cannot be read.
    pub fn check_mandate(&self, query: MandateQuery) -> Result<Value, Error> {
        let capability = match &query.capability {
            Some(id) => id
                .parse()
                .map_err(|error: mandate::Error| Error::invalid(error.code(), error))?,
            // Whatever it claims is demanded, so that every other check still runs.
            None => first_claimed(&query.token).unwrap_or_else(|| Capability::tool_call("none")),
        };
        let expected = Expected {
            capability,
            audience: query.audience,
            action_hash: query.action.as_ref().map(canon_hash::digest).transpose()?,
        };
        let now = self.now().as_second();
        Ok(
            match mandate::verify(&query.token, &self.jwks()?, &expected, now) {
                Ok(mandate) => json!({"valid": true, "claims": mandate.claims_json()}),
                Err(error) => json!({"valid": false, "reason": error.code()}),
            },
        )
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
