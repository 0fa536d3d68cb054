use canon_hash::{Value, json};

use crate::{Error, PublicKey};

/// The public keys that a verifier trusts: one or more. As a file, Crux's keyring v1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keyring {
    keys: Vec<PublicKey>,
}

impl Keyring {
    /// A keyring of one key.
    pub fn new(key: PublicKey) -> Self {
        Self { keys: vec![key] }
    }

    /// Reads a keyring file. Members that it does not know are ignored.
    ///
    /// # Errors
    ///
    /// Unless it is version 1 and has keys, each with the id that derives from it.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let file = canon_hash::parse_strict(bytes).map_err(Error::KeyringJson)?;
        match file.get("v").and_then(Value::as_u64) {
            Some(1) => {}
            Some(version) => return Err(Error::UnsupportedKeyringVersion(version)),
            None => return Err(Error::MalformedKeyring("`v` must be the number 1")),
        }
        let entries = file
            .get("keys")
            .and_then(Value::as_array)
            .filter(|entries| !entries.is_empty());
        let entries =
            entries.ok_or(Error::MalformedKeyring("`keys` must list at least one key"))?;
        let mut keyring = Self { keys: Vec::new() };
        for (index, entry) in entries.iter().enumerate() {
            let text = |name| entry.get(name).and_then(Value::as_str);
            let (Some(id), Some(encoded)) = (text("keyId"), text("pubKeyBase64")) else {
                return Err(Error::MalformedKeyring(
                    "each key needs `keyId` and `pubKeyBase64`",
                ));
            };
            let key = PublicKey::from_base64(encoded)?;
            if key.id() != id {
                return Err(Error::KeyIdMismatch(index));
            }
            keyring.add(key);
        }
        Ok(keyring)
    }

    /// Trusts another key. Returns false if it was trusted already.
    pub fn add(&mut self, key: PublicKey) -> bool {
        let is_new = !self.keys.contains(&key);
        if is_new {
            self.keys.push(key);
        }
        is_new
    }

    /// The key with this id.
    pub fn get(&self, key_id: &str) -> Option<&PublicKey> {
        self.keys.iter().find(|key| key.id() == key_id)
    }

    /// The keys, in the order they were added.
    pub fn keys(&self) -> &[PublicKey] {
        &self.keys
    }

    /// The keyring file's content.
    pub fn to_value(&self) -> Value {
        let entry = |key: &PublicKey| json!({"keyId": key.id(), "pubKeyBase64": key.to_base64()});
        json!({"v": 1, "keys": Value::Array(self.keys.iter().map(entry).collect())})
    }
}
