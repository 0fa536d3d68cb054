use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePublicKey, EncodePublicKey};
use ed25519_dalek::{Signature, Signer, VerifyingKey};

use crate::Error;

/// An Ed25519 public key, decompressed once.
#[derive(Clone, PartialEq, Eq)]
pub struct PublicKey {
    key: VerifyingKey,
    id: String,
}

impl PublicKey {
    fn new(key: VerifyingKey) -> Self {
        let digest = blake3::hash(key.as_bytes()).to_hex();
        Self {
            key,
            id: format!("p_{digest:.32}"),
        }
    }

    /// Reads the 32 raw bytes.
    ///
    /// # Errors
    ///
    /// Unless they are a point of the curve, and not one of the weak few that accept any message.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let key = VerifyingKey::try_from(bytes)
            .ok()
            .filter(|key| !key.is_weak());
        key.map(Self::new)
            .ok_or(Error::InvalidKey("a usable Ed25519 key of 32 bytes"))
    }

    /// Reads 64 hex digits.
    ///
    /// # Errors
    ///
    /// If the text is not hex, and as [`from_bytes`](Self::from_bytes).
    pub fn from_hex(text: &str) -> Result<Self, Error> {
        Self::from_bytes(
            &const_hex::decode(trim(text)).map_err(|_| Error::InvalidKey("64 hex digits"))?,
        )
    }

    /// Reads the standard, padded base64 that a keyring holds.
    ///
    /// # Errors
    ///
    /// If the text is not base64, and as [`from_bytes`](Self::from_bytes).
    pub fn from_base64(text: &str) -> Result<Self, Error> {
        Self::from_bytes(
            &BASE64_STANDARD
                .decode(text)
                .map_err(|_| Error::InvalidKey("standard, padded base64"))?,
        )
    }

    /// Reads a `PUBLIC KEY` PEM, as `openssl pkey -pubout` writes it.
    ///
    /// # Errors
    ///
    /// If the text is any other PEM, and as [`from_bytes`](Self::from_bytes).
    pub fn from_pem(text: &str) -> Result<Self, Error> {
        let key = VerifyingKey::from_public_key_pem(trim(text)).map_err(|_| {
            Error::InvalidKey("an Ed25519 key in a PEM that begins `-----BEGIN PUBLIC KEY-----`")
        })?;
        Self::from_bytes(key.as_bytes())
    }

    /// `p_` and the first 32 hex digits of the key's BLAKE3 hash.
    pub fn key_id(&self) -> String {
        self.id.clone()
    }

    /// The key as 64 hex digits.
    pub fn to_hex(&self) -> String {
        const_hex::encode(self.key)
    }

    /// The key as a keyring holds it.
    pub fn to_base64(&self) -> String {
        BASE64_STANDARD.encode(self.key)
    }

    /// The key as OpenSSL reads it, with a final newline.
    #[expect(
        clippy::expect_used,
        reason = "every key has the same 44-byte encoding"
    )]
    pub fn to_pem(&self) -> String {
        self.key
            .to_public_key_pem(LineEnding::LF)
            .expect("an Ed25519 key encodes")
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature)
            .is_ok_and(|signature| self.key.verify_strict(message, &signature).is_ok())
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({})", self.id)
    }
}

/// The private key that [seals](Self::seal) records.
#[derive(Clone)]
pub struct SigningKey {
    key: Arc<ed25519_dalek::SigningKey>,
    public: PublicKey,
}

impl SigningKey {
    /// The key that 32 secret, random bytes give.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let key = ed25519_dalek::SigningKey::from_bytes(seed);
        Self {
            public: PublicKey::new(key.verifying_key()),
            key: key.into(),
        }
    }

    /// The public half.
    pub fn public_key(&self) -> PublicKey {
        self.public.clone()
    }

    pub(crate) fn id(&self) -> &str {
        self.public.id()
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.key.sign(message).to_bytes()
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SigningKey({}, [redacted])", self.id())
    }
}

/// Drops the byte order mark and blank lines that editors add.
fn trim(saved: &str) -> &str {
    saved.trim_start_matches('\u{feff}').trim()
}
