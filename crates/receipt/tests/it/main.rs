//! Tests of the public API.
#![cfg(test)]

mod bodies;
#[cfg(feature = "cose")]
mod cose;
#[path = "../../../../fixtures/harness.rs"]
mod harness;
mod keys;
mod records;
mod vectors;

use canon_hash::{Value, json};
use receipt::{
    Expected, Keyring, Kind, OwnBody, Placement, Receipt, Rejection, Sealed, SigningKey,
    UnverifiedReceipt,
};

use self::harness::text;

/// Values that Crux published, or that were computed from its source.
fn reference() -> Value {
    canon_hash::parse(include_bytes!("../../../../fixtures/crux-reference.json")).unwrap()
}

fn key() -> SigningKey {
    SigningKey::from_seed(&[7; 32])
}

fn verify(json: &[u8]) -> Result<Receipt, Rejection> {
    UnverifiedReceipt::parse(json)?.verify(&Keyring::new(key().public_key()), &Expected::default())
}

fn decision(fields: Value) -> OwnBody {
    OwnBody {
        kind: Kind::GovernDecision,
        receipt_id: "r_1".into(),
        tenant_id: "local".into(),
        actor_passport: "zoë".into(),
        created_at: "2026-09-22T20:42:51Z".into(),
        fields: fields.as_object().unwrap().clone(),
    }
}

fn sealed_decision() -> Sealed {
    let at = Placement {
        ts: "2026-09-22T20:42:51.770Z".into(),
        ..Placement::default()
    };
    key()
        .seal(decision(json!({"outcome": "block"})).encode().unwrap(), &at)
        .unwrap()
}
