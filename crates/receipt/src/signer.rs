//! Who does Ed25519's arithmetic for signing. A signature depends on the key and message alone, so
//! both give the same bytes. Verifying is always `ed25519-dalek`'s `verify_strict`.

#[cfg(feature = "aws-lc")]
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair as _};
use ed25519_dalek::VerifyingKey;

#[cfg(not(feature = "aws-lc"))]
pub(crate) struct Signer(ed25519_dalek::SigningKey);

#[cfg(not(feature = "aws-lc"))]
impl Signer {
    pub(crate) fn new(seed: &[u8; 32]) -> (Self, VerifyingKey) {
        let key = ed25519_dalek::SigningKey::from_bytes(seed);
        let public = key.verifying_key();
        (Self(key), public)
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        ed25519_dalek::Signer::sign(&self.0, message).to_bytes()
    }
}

#[cfg(feature = "aws-lc")]
pub(crate) struct Signer(Ed25519KeyPair);

#[cfg(feature = "aws-lc")]
#[expect(
    clippy::expect_used,
    reason = "any 32 bytes are a key, and every signature has 64"
)]
impl Signer {
    pub(crate) fn new(seed: &[u8; 32]) -> (Self, VerifyingKey) {
        let key = Ed25519KeyPair::from_seed_unchecked(seed).expect("a seed of 32 bytes");
        let public = key.public_key().as_ref().try_into();
        (Self(key), public.expect("a point of the curve"))
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        let signature = self.0.sign(message);
        signature.as_ref().try_into().expect("64 bytes")
    }
}
