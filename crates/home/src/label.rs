//! How the log spells an id. It can never be erased, so what the detectors find in one is masked.

use detect::{Kind, Kinds, redact};
use diagnostic::Error;

use crate::OpenHome;
use crate::keys::Keychain;

/// What is masked in the ids of a ledger of the first format. They keep their IP addresses.
const FIRST_FORMAT: Kinds = Kinds::PII.union(Kinds::SECRETS);

impl OpenHome {
    /// [`Keychain::label`]. An id with nothing to mask needs no private key.
    ///
    /// # Errors
    /// The home's keys cannot be read.
    pub fn label(&self, id: &str) -> Result<String, Error> {
        match redact(id, Kinds::ALL) == id {
            true => Ok(id.into()),
            false => Ok(self.keychain()?.label(id)),
        }
    }
}

impl Keychain {
    /// An id as the log may hold it. One with PII, an IP address or a secret in it is masked, and a
    /// keyed hash is added so that it still tells agents apart and can still be searched for.
    pub fn label(&self, id: &str) -> String {
        self.masking(id, Kinds::ALL)
    }

    /// Its [`Self::label`], and the id as records of the ledger's first format spell it. Whatever looks
    /// for past records must look under both. For most ids they are the same.
    pub fn labels(&self, id: &str) -> [String; 2] {
        match self.label(id) {
            plain if plain == id => [plain.clone(), plain],
            masked => [masked, self.masking(id, FIRST_FORMAT)],
        }
    }

    /// An operator's name as the log holds it. The log is there to say who acted, so an email
    /// address stays readable. Anything else is masked as by [`Self::label`].
    pub fn operator_label(&self, name: &str) -> String {
        match redact(name, Kinds::ALL) == Kind::Email.mask() {
            true => name.into(),
            false => self.label(name),
        }
    }

    /// A hash, in hex, that only this home can compute.
    pub fn keyed_hash(&self, purpose: &str, parts: &[&[u8]]) -> String {
        const_hex::encode(self.ledger.sealing.mac(purpose, parts))
    }

    fn masking(&self, id: &str, kinds: Kinds) -> String {
        match redact(id, kinds) {
            masked if masked == id => id.into(),
            masked => {
                let hash = self.keyed_hash("label", &[id.as_bytes()]);
                format!("{masked}#{hash:.24}")
            }
        }
    }
}
