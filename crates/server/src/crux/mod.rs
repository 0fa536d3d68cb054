//! The ledger in a Crux daemon's place: facts, context and model receipts, in Crux's own JSON.

mod facts;
mod mint;
mod records;

use diagnostic::Error;
use engine::tokens::Identity;
use home::OpenHome;
use serde::Serialize;

pub(crate) use facts::{
    ContextBundle, ContextRequest, FactDraft, FactQuery, FactSearch, StoredFact,
};
pub(crate) use mint::{Minted, ReceiptDraft};
pub(crate) use records::{ObservationPage, ObservationQuery, Order, Verification};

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

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct SigningKeys {
    v: u8,
    keys: Vec<ReceiptKey>,
    log_keys: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct ReceiptKey {
    key_id: String,
    pub_key_base64: String,
    public_key_hex: String,
}

/// The keyring, with the key that signs now first, as Crux's clients expect.
///
/// # Errors
/// The home's keys cannot be read.
pub(crate) fn signing_keys(home: &OpenHome) -> Result<SigningKeys, Error> {
    let keychain = home.keychain()?;
    let current = keychain.ledger.receipt.public_key().key_id();
    let mut keys: Vec<_> = keychain.public.receipts.keys().iter().collect();
    keys.sort_by_key(|key| key.key_id() != current);
    let keys = keys.iter().map(|key| ReceiptKey {
        key_id: key.key_id(),
        pub_key_base64: key.to_base64(),
        public_key_hex: key.to_hex(),
    });
    let logs = keychain.public.logs.iter().map(ToString::to_string);
    Ok(SigningKeys {
        v: 1,
        keys: keys.collect(),
        log_keys: logs.collect(),
    })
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
