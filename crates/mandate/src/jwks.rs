//! The public keys that an executor trusts.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use canon_hash::{Value, json};
use ring::digest::{SHA256, digest};
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};

use crate::{ALGORITHM, Error};

const COORDINATE_BYTES: usize = 32;

/// A JSON Web Key Set: one or more P-256 public keys, each under its own `kid`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jwks {
    keys: Vec<Jwk>,
}

impl Jwks {
    /// A set of one key.
    pub fn new(key: Jwk) -> Self {
        Self { keys: vec![key] }
    }

    /// Reads `{"keys": […]}`. Keys of other types or for other uses are left out, as RFC 7517 asks.
    ///
    /// # Errors
    ///
    /// If the set has no ES256 key, a damaged one, a private one, or two keys under one `kid`.
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        let document = &canon_hash::parse_strict(json).map_err(Error::UnreadableJwks)?;
        let entries = document["keys"]
            .as_array()
            .ok_or(Error::InvalidJwks("`keys` must be an array"))?;
        let mut set = Self { keys: Vec::new() };
        for entry in entries.iter().filter(|entry| verifies_es256(entry)) {
            let key = Jwk::from_value(entry)?;
            if set.get(&key.kid).is_some_and(|known| *known != key) {
                return Err(Error::InvalidJwks("two different keys have the same `kid`"));
            }
            set.add(key);
        }
        if set.keys.is_empty() {
            return Err(Error::InvalidJwks(
                "it has no P-256 key for ES256 signatures",
            ));
        }
        Ok(set)
    }

    /// Adds a key, unless its `kid` is taken. Says whether it did.
    pub fn add(&mut self, key: Jwk) -> bool {
        let is_new = self.get(&key.kid).is_none();
        if is_new {
            self.keys.push(key);
        }
        is_new
    }

    /// The document to publish at `/.well-known/jwks.json`.
    pub fn to_value(&self) -> Value {
        json!({"keys": self.keys.iter().map(Jwk::to_value).collect::<Value>()})
    }

    pub(crate) fn get(&self, kid: &str) -> Option<&Jwk> {
        self.keys.iter().find(|key| key.kid == kid)
    }
}

fn verifies_es256(entry: &Value) -> bool {
    let verifies = |operations: &Value| {
        operations
            .as_array()
            .is_some_and(|list| list.contains(&json!("verify")))
    };
    entry["kty"] == "EC"
        && entry["crv"] == "P-256"
        && entry.get("alg").is_none_or(|alg| alg == ALGORITHM)
        && entry.get("use").is_none_or(|purpose| purpose == "sig")
        && entry.get("key_ops").is_none_or(verifies)
}

/// A P-256 public key and its id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jwk {
    kid: String,
    /// SEC 1 uncompressed: the byte 4, then `x`, then `y`.
    point: Vec<u8>,
}

impl Jwk {
    /// Names the key by its RFC 7638 thumbprint.
    pub(crate) fn from_point(point: &[u8]) -> Self {
        let mut key = Self {
            kid: String::new(),
            point: point.to_vec(),
        };
        let (x, y) = key.coordinates();
        let required_members = json!({"crv": "P-256", "kty": "EC", "x": x, "y": y}).to_string();
        key.kid = BASE64URL.encode(digest(&SHA256, required_members.as_bytes()));
        key
    }

    fn from_value(entry: &Value) -> Result<Self, Error> {
        if entry.get("d").is_some() {
            return Err(Error::InvalidJwks(
                "it holds a private key (`d`); replace that key",
            ));
        }
        let kid = entry["kid"]
            .as_str()
            .ok_or(Error::InvalidJwks("a key has no `kid`"))?;
        let mut point = vec![4];
        for name in ["x", "y"] {
            let coordinate = entry[name]
                .as_str()
                .and_then(|text| BASE64URL.decode(text).ok())
                .filter(|bytes| bytes.len() == COORDINATE_BYTES)
                .ok_or(Error::InvalidJwks(
                    "`x` and `y` must be 32 bytes of base64url",
                ))?;
            point.extend(coordinate);
        }
        Ok(Self {
            kid: kid.to_owned(),
            point,
        })
    }

    /// The id that a token's header names. For our own keys it is the RFC 7638 thumbprint.
    pub fn kid(&self) -> &str {
        &self.kid
    }

    pub(crate) fn verify(&self, message: &[u8], signature: &[u8]) -> Result<(), Error> {
        UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, &self.point)
            .verify(message, signature)
            .map_err(|_| Error::BadSignature)
    }

    fn to_value(&self) -> Value {
        let (x, y) = self.coordinates();
        json!({"kty": "EC", "crv": "P-256", "x": x, "y": y, "kid": &self.kid, "use": "sig", "alg": ALGORITHM})
    }

    fn coordinates(&self) -> (String, String) {
        let (x, y) = self.point.split_at(1).1.split_at(COORDINATE_BYTES);
        (BASE64URL.encode(x), BASE64URL.encode(y))
    }
}
