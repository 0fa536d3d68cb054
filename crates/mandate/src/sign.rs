//! The issuer's side.

use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use canon_hash::{Digest, json};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair as _};
use serde::Serialize;

use crate::{ALGORITHM, Capability, Error, Jwk, MAX_TOKEN_BYTES};

/// The private key that signs mandates.
pub struct SigningKey {
    pair: EcdsaKeyPair,
    public: Jwk,
    /// How each of its tokens begins.
    header: String,
}

impl SigningKey {
    /// A new private key in PKCS#8 DER, to store and pass to [`from_pkcs8`](Self::from_pkcs8).
    ///
    /// # Errors
    ///
    /// If the system's random generator fails.
    pub fn generate() -> Result<Vec<u8>, Error> {
        let document = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new());
        Ok(document.map_err(|_| Error::Randomness)?.as_ref().to_vec())
    }

    /// Loads a private key.
    ///
    /// # Errors
    ///
    /// If the bytes are not a P-256 key pair in PKCS#8 DER.
    pub fn from_pkcs8(der: &[u8]) -> Result<Self, Error> {
        let pair = EcdsaKeyPair::from_pkcs8(&ES256, der, &SystemRandom::new())
            .map_err(|_| Error::InvalidKey)?;
        let public = Jwk::from_point(pair.public_key().as_ref());
        let header = json!({"alg": ALGORITHM, "kid": public.kid(), "typ": "JWT"});
        Ok(Self {
            header: BASE64URL.encode(header.to_string()) + ".",
            pair,
            public,
        })
    }

    /// The public half.
    pub fn jwk(&self) -> Jwk {
        self.public.clone()
    }

    /// A compact JWS of the claims. ECDSA is randomised, so each call gives other bytes.
    ///
    /// # Errors
    ///
    /// If the token would pass [`MAX_TOKEN_BYTES`], or the system's random generator fails.
    pub fn sign(&self, claims: &Claims) -> Result<String, Error> {
        // Text and integers always serialise, unless they pass the limit on a document.
        let claims = canon_hash::to_vec(&claims.as_written()).map_err(|_| Error::TooLarge)?;
        let mut token = self.header.clone();
        BASE64URL.encode_string(claims, &mut token);
        let signature = self
            .pair
            .sign(&SystemRandom::new(), token.as_bytes())
            .map_err(|_| Error::Randomness)?;
        token.push('.');
        BASE64URL.encode_string(signature, &mut token);
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Error::TooLarge);
        }
        Ok(token)
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SigningKey({}, [redacted])", self.public.kid())
    }
}

/// What a mandate says. Anyone who holds the token can read it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claims {
    /// Unique to this mandate; also written as `jti`.
    pub mandate_id: String,
    /// The issuer.
    pub iss: String,
    /// The agent that may act.
    pub sub: String,
    /// The one executor that may accept it. TapPass's verifier refuses any token that has this.
    pub aud: Option<String>,
    /// When it was issued, in Unix seconds.
    pub iat: i64,
    /// The first Unix second in which it is no longer valid.
    pub exp: i64,
    /// What it grants.
    pub capabilities: Vec<Capability>,
    /// The policy that allowed the action.
    pub policy_hash: String,
    /// [`canon_hash::digest()`] of the payload that may run, after obligations.
    pub action_hash: Digest,
    /// The signed record of the decision.
    pub receipt_id: String,
}

impl Claims {
    fn as_written(&self) -> Written<'_> {
        let grants = self.capabilities.iter().map(|it| Grant { id: it.id() });
        Written {
            mandate_id: &self.mandate_id,
            jti: &self.mandate_id,
            iss: &self.iss,
            sub: &self.sub,
            iat: self.iat,
            exp: self.exp,
            capabilities: grants.collect(),
            policy_hash: &self.policy_hash,
            action_hash: self.action_hash,
            receipt_id: &self.receipt_id,
            aud: self.aud.as_deref(),
        }
    }
}

#[derive(Serialize)]
struct Written<'a> {
    mandate_id: &'a str,
    jti: &'a str,
    iss: &'a str,
    sub: &'a str,
    iat: i64,
    exp: i64,
    capabilities: Vec<Grant<'a>>,
    policy_hash: &'a str,
    action_hash: Digest,
    receipt_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    aud: Option<&'a str>,
}

#[derive(Serialize)]
struct Grant<'a> {
    id: &'a str,
}
