use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

use crate::{Error, Hash, note};

/// The signed-note algorithm byte for Ed25519.
const ED25519: u8 = 1;

/// A log's private key. It signs tree heads, never bytes of the caller's choosing.
#[derive(Clone)]
pub struct Signer {
    key: SigningKey,
    verifier: Verifier,
}

impl Signer {
    /// A key for the log called `name`, which is also its checkpoints' origin.
    ///
    /// # Errors
    ///
    /// If the name is empty, or holds a space, a control character or `+`.
    pub fn new(name: &str, seed: &[u8; 32]) -> Result<Self, Error> {
        let key = SigningKey::from_bytes(seed);
        let verifier = Verifier::new(name, key.verifying_key())?;
        Ok(Self { key, verifier })
    }

    /// The public half.
    pub fn verifier(&self) -> Verifier {
        self.verifier.clone()
    }

    /// A signed checkpoint. Publish it only once the tree is durable: a log that signs two
    /// different trees of one size has forked.
    pub fn sign_checkpoint(&self, size: u64, root: &Hash) -> String {
        let name = self.verifier.name();
        let text = format!("{name}\n{size}\n{}\n", BASE64_STANDARD.encode(root));
        let signature = [self.verifier.id().as_slice(), &self.sign(text.as_bytes())].concat();
        format!(
            "{text}\n{}{name} {}\n",
            note::SIGNATURE_MARK,
            BASE64_STANDARD.encode(signature)
        )
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.key.sign(message).to_bytes()
    }
}

impl fmt::Debug for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Signer({}, [redacted])", self.verifier)
    }
}

/// A log's name and public key. As text, a C2SP verifier key: `<name>+<id>+<key>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verifier {
    name: String,
    id: [u8; 4],
    key: VerifyingKey,
}

impl Verifier {
    fn new(name: &str, key: VerifyingKey) -> Result<Self, Error> {
        if !note::is_valid_name(name) {
            return Err(Error::InvalidKey(
                "its name is empty, or holds a space or `+`",
            ));
        }
        let hasher = Sha256::new()
            .chain_update(name)
            .chain_update([b'\n', ED25519]);
        let [a, b, c, d, ..]: Hash = hasher.chain_update(key).finalize().into();
        Ok(Self {
            name: name.to_owned(),
            id: [a, b, c, d],
            key,
        })
    }

    /// The log's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The four bytes that tell keys of one name apart.
    pub fn id(&self) -> [u8; 4] {
        self.id
    }

    pub(crate) fn verify(&self, message: &[u8], signature: &[u8]) -> Result<(), Error> {
        Signature::from_slice(signature)
            .and_then(|signature| self.key.verify_strict(message, &signature))
            .map_err(|_| Error::InvalidSignature)
    }
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = BASE64_STANDARD.encode([[ED25519].as_slice(), self.key.as_bytes()].concat());
        write!(f, "{}+{}+{key}", self.name, const_hex::encode(self.id))
    }
}

impl FromStr for Verifier {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = text.trim_start_matches('\u{feff}').trim().splitn(3, '+');
        let (Some(name), Some(id), Some(key)) = (parts.next(), parts.next(), parts.next()) else {
            return Err(Error::InvalidKey("it is not of the form name+id+key"));
        };
        let key = BASE64_STANDARD
            .decode(key)
            .ok()
            .and_then(|bytes| VerifyingKey::try_from(bytes.strip_prefix(&[ED25519])?).ok())
            .filter(|key| !key.is_weak())
            .ok_or(Error::InvalidKey("it does not hold an Ed25519 public key"))?;
        let verifier = Self::new(name, key)?;
        if id != const_hex::encode(verifier.id) {
            return Err(Error::InvalidKey(
                "its id does not derive from its name and key",
            ));
        }
        Ok(verifier)
    }
}
