//! The issuer's side.

use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use canon_hash::{Digest, json};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair as _};
use serde::{Deserialize, Serialize};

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
        let mandate_id = &claims.mandate_id;
        // Text and integers always serialise, unless they pass the limit on a document.
        let claims =
            canon_hash::to_vec(&Written { mandate_id, claims }).map_err(|_| Error::TooLarge)?;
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    /// Unique to this mandate.
    #[serde(rename = "jti")]
    pub mandate_id: String,
    /// The issuer.
    pub iss: String,
    /// The agent that may act.
    pub sub: String,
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
    /// The one executor that may accept it. TapPass's verifier refuses any token that has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aud: Option<String>,
}

/// TapPass reads the id as `mandate_id`, and JWT libraries as `jti`, so a token has both.
#[derive(Serialize)]
struct Written<'a> {
    mandate_id: &'a str,
    #[serde(flatten)]
    claims: &'a Claims,
}
