use canon_hash::{Value, json};
use diagnostic::Error;
use receipt::{Kind, PublicKey};

use super::{Keychain, PublicKeys, Secrets, read_jwks, write_jwks};
use crate::OpenHome;
use crate::record::Draft;

impl OpenHome {
    /// The key that signs records now.
    ///
    /// # Errors
    /// The home's keys cannot be read.
    pub fn public_key(&self) -> Result<PublicKey, Error> {
        Ok(self.keychain()?.ledger.receipt.public_key())
    }

    /// Every key that has signed this ledger's records and checkpoints.
    ///
    /// # Errors
    /// The home's keys cannot be read.
    pub fn public_keys(&self) -> Result<PublicKeys, Error> {
        Ok(self.keychain()?.public.clone())
    }

    /// Every key that has signed mandates.
    ///
    /// # Errors
    /// The home's JWKS cannot be read.
    pub fn jwks(&self) -> Result<mandate::Jwks, Error> {
        read_jwks(&self.home().jwks())
    }

    /// Names the current keys: `key_id`, `public_key_hex`, `log_key` and `mandate_key_id`.
    ///
    /// # Errors
    /// The home's keys cannot be read.
    pub fn describe_keys(&self) -> Result<Value, Error> {
        Ok(self.keychain()?.describe())
    }

    /// Replaces the record, log and mandate keys, and returns the id of the record that says so.
    ///
    /// The old key signs that record, which names the new ones. Old public keys stay trusted.
    ///
    /// # Errors
    /// The home or the ledger cannot be written. The old keys then stay in use.
    pub fn rotate_keys(&self, operator: &str) -> Result<String, Error> {
        let home = self.home();
        let _lock = home.lock()?;
        let secrets = Secrets::read(&home.keys())?.rotated()?;
        let new = secrets.keychain(None)?;

        // Published before they can sign, so that no crash leaves a record that does not verify.
        let mut public = PublicKeys::read(&home.keyring())?;
        public.receipts.add(new.ledger.receipt.public_key());
        public.logs.push(new.ledger.log.verifier());
        public.write(&home.keyring())?;
        let mut jwks = self.jwks()?;
        jwks.add(new.mandate.jwk());
        write_jwks(home, &jwks)?;

        let draft = Draft::new(Kind::KeyRotation, self.keychain()?.label(operator))
            .with("old", self.describe_keys()?)
            .with("new", new.describe());
        let receipt_id = draft.receipt_id.clone();
        self.write(|writer, _| draft.append(writer, self.now()))?;
        secrets.write(&home.keys())?;
        Ok(receipt_id)
    }
}

impl Keychain {
    fn describe(&self) -> Value {
        let key = self.ledger.receipt.public_key();
        json!({
            "key_id": key.key_id(),
            "public_key_hex": key.to_hex(),
            "log_key": self.ledger.log.verifier().to_string(),
            "mandate_key_id": self.mandate.jwk().kid(),
        })
    }
}
