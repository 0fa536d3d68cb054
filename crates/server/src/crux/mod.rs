//! The ledger in a Crux daemon's place: facts, context and model receipts, in Crux's own JSON.

mod facts;
mod mint;
mod records;

use canon_hash::{Value, json};
use diagnostic::Error;
use engine::tokens::Identity;
use home::OpenHome;

pub(crate) use facts::{ContextRequest, FactQuery};
pub(crate) use mint::ReceiptDraft;
pub(crate) use records::{ObservationQuery, Order};

/// The ledger as one caller sees it: what others recorded is not there. Scopes are the front
/// end's to check.
pub(crate) struct CallerView<'a> {
    home: &'a OpenHome,
    caller: &'a Identity,
}

impl<'a> CallerView<'a> {
    pub(crate) fn new(home: &'a OpenHome, caller: &'a Identity) -> Self {
        Self { home, caller }
    }
}

/// The keyring, with the key that signs now first, as Crux's clients expect.
///
/// # Errors
/// The home's keys cannot be read.
pub(crate) fn signing_keys(home: &OpenHome) -> Result<Value, Error> {
    let keychain = home.keychain()?;
    let current = keychain.ledger.receipt.public_key().key_id();
    let mut keys: Vec<_> = keychain.public.receipts.keys().iter().collect();
    keys.sort_by_key(|key| key.key_id() != current);
    let keys = keys.iter().map(|key| {
        json!({"keyId": key.key_id(), "pubKeyBase64": key.to_base64(), "publicKeyHex": key.to_hex()})
    });
    let logs = keychain.public.logs.iter().map(ToString::to_string);
    Ok(json!({"v": 1, "keys": keys.collect::<Value>(), "logKeys": logs.collect::<Value>()}))
}

/// Whether `entity` holds past decisions or stored requests, which belong to whoever wrote them.
pub(crate) fn is_history(entity: &str) -> bool {
    ["jev:", ledger::STORED_REQUEST_PREFIX]
        .iter()
        .any(|prefix| entity.trim_start().starts_with(prefix))
}

/// Whom a record names, unverified. It only hides records: nothing is trusted because of it.
fn actor_of(record: &ledger::Record) -> Option<&str> {
    let body = receipt::unverified::Searchable::read(&record.sealed.body);
    body.ok().map(|body| body.actor_passport)
}
