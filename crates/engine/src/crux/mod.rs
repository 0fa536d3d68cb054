//! The ledger in a Crux daemon's place: facts, context and model receipts, in Crux's own JSON.

mod facts;
mod mint;
mod records;

use canon_hash::{Value, json};

pub use facts::{ContextRequest, FactDraft, FactQuery};
pub use mint::ReceiptDraft;
pub use records::{ObservationQuery, Order};

use crate::tokens::Identity;
use crate::{Engine, Error};

/// The ledger as one caller sees it: what others recorded is not there. Scopes are the front
/// end's to check.
pub struct Visit<'a> {
    engine: &'a Engine,
    caller: &'a Identity,
}

impl Engine {
    /// The ledger as `caller` sees it.
    pub fn visit<'a>(&'a self, caller: &'a Identity) -> Visit<'a> {
        Visit {
            engine: self,
            caller,
        }
    }

    /// The keyring, with the key that signs now first, as Crux's clients expect.
    ///
    /// # Errors
    /// The home's keys cannot be read.
    pub fn signing_keys(&self) -> Result<Value, Error> {
        let keychain = self.keychain()?;
        let current = keychain.ledger.receipt.public_key().key_id();
        let mut keys: Vec<_> = keychain.public.receipts.keys().iter().collect();
        keys.sort_by_key(|key| key.key_id() != current);
        let keys = keys.iter().map(|key| {
            json!({"keyId": key.key_id(), "pubKeyBase64": key.to_base64(), "publicKeyHex": key.to_hex()})
        });
        let logs = keychain.public.logs.iter().map(ToString::to_string);
        Ok(json!({"v": 1, "keys": keys.collect::<Value>(), "logKeys": logs.collect::<Value>()}))
    }
}

/// Whether `entity` holds past decisions or stored requests, which belong to whoever wrote them.
pub fn is_history(entity: &str) -> bool {
    ["jev:", ledger::STORED_REQUEST_PREFIX]
        .iter()
        .any(|prefix| entity.trim_start().starts_with(prefix))
}

/// Whom a record names, unverified. It only hides records: nothing is trusted because of it.
fn actor_of(record: &ledger::Record) -> String {
    let body = receipt::unverified::decode(&record.sealed.body).unwrap_or_default();
    body.get("actor_passport")
        .and_then(Value::as_str)
        .unwrap_or_default()
        .into()
}
