//! The issuer's side.

use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use canon_hash::{Digest, Value, json};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair as _};

use crate::{ALGORITHM, Capability, Error, Jwk, MAX_TOKEN_BYTES};

/// The private key that signs mandates.
pub struct SigningKey {
    pair: EcdsaKeyPair,
    public: Jwk,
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
        Ok(Self { pair, public })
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
        let header = json!({"alg": ALGORITHM, "kid": self.public.kid(), "typ": "JWT"});
        let mut token = [header, claims.to_value()]
            .map(|part| BASE64URL.encode(part.to_string()))
            .join(".");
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
    fn to_value(&self) -> Value {
        let grants = self
            .capabilities
            .iter()
            .map(|capability| json!({"id": capability.id()}));
        let mut claims = json!({
            "mandate_id": &self.mandate_id,
            "jti": &self.mandate_id,
            "iss": &self.iss,
            "sub": &self.sub,
            "iat": self.iat,
            "exp": self.exp,
            "capabilities": grants.collect::<Value>(),
            "policy_hash": &self.policy_hash,
            "action_hash": self.action_hash,
            "receipt_id": &self.receipt_id,
        });
        if let (Some(audience), Some(members)) = (&self.aud, claims.as_object_mut()) {
            members.insert("aud".to_owned(), audience.into());
        }
        claims
    }
}
