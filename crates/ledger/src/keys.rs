use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};

use crate::Error;

/// The keys that a ledger is written with.
pub struct Keys {
    /// Signs each record.
    pub receipt: receipt::SigningKey,
    /// Signs each checkpoint.
    pub log: tlog::Signer,
    /// Every key that has signed this log's checkpoints, the current one included.
    pub trusted_logs: Vec<tlog::Verifier>,
    /// Encrypts inputs and authenticates facts.
    pub sealing: SealingKey,
}

/// The keys that a ledger is read with.
#[derive(Clone, Copy)]
pub struct ReadKeys<'a> {
    /// Every key that has signed this log's checkpoints.
    pub trusted_logs: &'a [tlog::Verifier],
    /// Without it, the records can be read and audited, but nothing encrypted can be opened and the
    /// facts go unchecked.
    pub sealing: Option<&'a SealingKey>,
}

impl<'a> ReadKeys<'a> {
    pub(crate) fn sealing(self) -> Result<&'a SealingKey, Error> {
        self.sealing.ok_or(Error::Invalid {
            field: "the sealing key",
            problem: "is needed to read this",
        })
    }
}

impl<'a> From<&'a Keys> for ReadKeys<'a> {
    fn from(keys: &'a Keys) -> Self {
        Self {
            trusted_logs: &keys.trusted_logs,
            sealing: Some(&keys.sealing),
        }
    }
}

/// A secret for encryption and for keyed hashes, with a separate derived key for each purpose.
pub struct SealingKey {
    cipher: XChaCha20Poly1305,
    mac: [u8; 32],
}

const CIPHERTEXT_VERSION: u8 = 1;
const NONCE_BYTES: usize = 24;

impl SealingKey {
    /// Derives the working keys from 32 random bytes.
    pub fn new(seed: &[u8; 32]) -> Self {
        let cipher = blake3::derive_key("crux-jev v1 input encryption", seed);
        Self {
            cipher: XChaCha20Poly1305::new(&cipher.into()),
            mac: blake3::derive_key("crux-jev v1 keyed hashes", seed),
        }
    }

    /// A keyed hash of `parts`. Without the key, a guess at the parts cannot be tested.
    pub fn mac(&self, purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new_keyed(&self.mac);
        for part in [purpose.as_bytes()].iter().chain(parts) {
            hasher
                .update(&(part.len() as u64).to_be_bytes())
                .update(part);
        }
        hasher.finalize().into()
    }

    /// Encrypts `plain` so that it opens only at `place`.
    ///
    /// # Errors
    /// The system gives no random bytes, or `plain` is too long.
    pub fn seal(&self, place: &str, plain: &[u8]) -> Result<Vec<u8>, Error> {
        let mut nonce = [0; NONCE_BYTES];
        getrandom::fill(&mut nonce).map_err(Error::unavailable)?;
        let sealed = self
            .cipher
            .encrypt(
                &XNonce::from(nonce),
                Payload {
                    msg: plain,
                    aad: place.as_bytes(),
                },
            )
            .map_err(|_| Error::Invalid {
                field: "the input",
                problem: "is too long to encrypt",
            })?;
        Ok([&[CIPHERTEXT_VERSION][..], &nonce, &sealed].concat())
    }

    /// Decrypts what [`Self::seal`] made for `place`, unless it was altered.
    pub fn open(&self, place: &str, ciphertext: &[u8]) -> Option<Vec<u8>> {
        let rest = ciphertext.strip_prefix(&[CIPHERTEXT_VERSION])?;
        let (nonce, msg) = rest.split_first_chunk::<NONCE_BYTES>()?;
        self.cipher
            .decrypt(
                &XNonce::from(*nonce),
                Payload {
                    msg,
                    aad: place.as_bytes(),
                },
            )
            .ok()
    }
}

impl std::fmt::Debug for SealingKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("[redacted]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ciphertext_opens_only_with_its_key_at_its_place() {
        let key = SealingKey::new(&[1; 32]);
        let sealed = key.seal("input/7", b"hello").unwrap();
        assert_eq!(key.open("input/7", &sealed).unwrap(), b"hello");
        assert_eq!(key.open("input/8", &sealed), None);
        assert_eq!(SealingKey::new(&[2; 32]).open("input/7", &sealed), None);
    }

    #[test]
    fn moving_a_boundary_changes_the_mac() {
        let key = SealingKey::new(&[1; 32]);
        assert_ne!(key.mac("p", &[b"ab", b"c"]), key.mac("p", &[b"a", b"bc"]));
    }
}
