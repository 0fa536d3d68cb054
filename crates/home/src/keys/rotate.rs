use diagnostic::Error;
use receipt::{Content, KeyRotation, KeySet, PublicKey};

use super::{Keychain, PublicKeys, Secrets, read_jwks, write_jwks};
use crate::OpenHome;
use crate::record;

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

    /// The public halves of the current keys.
    ///
    /// # Errors
    /// The home's keys cannot be read.
    pub fn describe_keys(&self) -> Result<KeySet, Error> {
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

        let rotation = Content::KeyRotation(KeyRotation {
            old: self.describe_keys()?,
            new: new.describe(),
        });
        let receipt_id = self.write(|writer, keychain| {
            record::append(writer, keychain, operator, rotation, self.now())
        })?;
        secrets.write(&home.keys())?;
        Ok(receipt_id)
    }
}

impl Keychain {
    pub(super) fn describe(&self) -> KeySet {
        let key = self.ledger.receipt.public_key();
        KeySet {
            key_id: key.key_id(),
            public_key_hex: key.to_hex(),
            log_key: self.ledger.log.verifier().to_string(),
            mandate_key_id: self.mandate.jwk().kid().into(),
        }
    }
}
