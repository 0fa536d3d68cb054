//! Minting a receipt, the daemon's opinion of one, and the key that signs them.

use base64::prelude::{BASE64_STANDARD, Engine};
use canon_hash::Value;
use serde::{Deserialize, Serialize};
use ureq::http::Method;

use crate::client::encode;
use crate::{Client, Error, error};

/// A model call for the daemon to sign. It checks none of these claims.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[serde(tag = "kind", rename = "model_invocation")]
pub struct Draft<'a> {
    /// The caller's id for the call.
    pub invocation_id: &'a str,
    /// Who ran the model.
    pub provider: &'a str,
    /// The model that was asked for.
    pub model_id: &'a str,
    /// The model that answered.
    pub model_version: Option<&'a str>,
    /// The provider's id for the call.
    pub provider_request_id: Option<&'a str>,
    /// The digest of state and questions.
    pub prompt_hash: &'a str,
    /// The digest of the evidence, if Crux supplied it.
    pub retrieval_set_hash: Option<&'a str>,
    /// The digest of model and answers.
    pub output_hash: Option<&'a str>,
    /// When the call began.
    pub started_at: &'a str,
    /// When it ended.
    pub completed_at: Option<&'a str>,
}

/// The daemon's opinion of one of its own receipts.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verification {
    /// Whether the signature is valid, the code is `OK` and the body is not bound to another id or
    /// tenant.
    pub valid: bool,
    /// `OK`, or the first check that failed.
    pub error_code: String,
    /// BLAKE3 of the body that it checked, in hex.
    pub payload_hash: String,
}

#[derive(Deserialize)]
struct Minted {
    receipt_id: String,
}

impl Client {
    /// Has the daemon sign `draft`, and returns the receipt's id.
    ///
    /// # Errors
    /// [`Error::StreamReceiptsOff`], [`Error::BadReply`] if the reply has no usable id, or any
    /// failure of the call.
    pub fn mint(&self, draft: &Draft<'_>) -> Result<String, Error> {
        let minted: Minted =
            self.send(error::MINT, Method::POST, "/v1/mediation/receipts", draft)?;
        if minted.receipt_id.trim().is_empty() {
            return Err(Error::bad_reply(error::MINT, "its receipt_id is blank"));
        }
        Ok(minted.receipt_id)
    }

    /// Asks the daemon to check a receipt of any age. `None` if it knows no such receipt.
    ///
    /// # Errors
    /// [`Error::ReceiptIdAmbiguous`], or any failure of the call.
    pub fn verification(
        &self,
        receipt_id: &str,
        tenant: &str,
    ) -> Result<Option<Verification>, Error> {
        let target = format!(
            "/v1/receipts/{}/verification?tenant_id={}",
            encode(receipt_id),
            encode(tenant)
        );
        let report = &match self.get::<Value>("GET /v1/receipts/{id}/verification", &target) {
            Err(Error::Refused(problem)) if problem.status == 404 => return Ok(None),
            other => other?,
        };
        let text = |member: &str| report[member].as_str().unwrap_or_default().to_owned();
        // Older daemons have no `binding`.
        let binding = &report["binding"];
        let bound = |member: &str| binding[member].as_bool() != Some(false);
        Ok(Some(Verification {
            valid: report["signature_valid"].as_bool() == Some(true)
                && text("error_code") == "OK"
                && bound("receipt_id_bound")
                && bound("tenant_bound"),
            error_code: text("error_code"),
            payload_hash: text("payload_hash"),
        }))
    }

    /// The Ed25519 key that the daemon says it signs with. That is discovery, not trust.
    ///
    /// Older daemons give it only at `/v1/admin/version`, which needs `admin:read`.
    ///
    /// # Errors
    /// The second route's failure, if neither gives a key.
    pub fn signing_key(&self) -> Result<[u8; 32], Error> {
        match self.get::<Value>("GET /v1/receipts/signing-keys", "/v1/receipts/signing-keys") {
            Err(error @ Error::Unreachable { .. }) => return Err(error),
            Ok(reply) if let Some(key) = first_key(&reply) => return Ok(key),
            _ => {}
        }
        let route = "GET /v1/admin/version";
        let reply = &self.get::<Value>(route, "/v1/admin/version")?;
        public_key(&reply["passport"])
            .ok_or(Error::bad_reply(route, "it has no 32-byte public key"))
    }
}

fn first_key(reply: &Value) -> Option<[u8; 32]> {
    public_key(reply["keys"].as_array()?.first()?)
}

fn public_key(entry: &Value) -> Option<[u8; 32]> {
    let bytes = match entry["publicKeyHex"]
        .as_str()
        .or(entry["public_key_hex"].as_str())
    {
        Some(hex) => const_hex::decode(hex).ok()?,
        None => BASE64_STANDARD
            .decode(entry["pubKeyBase64"].as_str()?)
            .ok()?,
    };
    bytes.try_into().ok()
}
