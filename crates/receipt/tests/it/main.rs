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

use canon_hash::{Map, Value, json};
use receipt::{
    Expected, Keyring, Placement, Receipt, Rejection, Sealed, SigningKey, UnverifiedReceipt,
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

/// The members of the Decision in the vectors, which Python wrote, with these put in.
fn decision(changes: Value) -> Map {
    let vectors = include_bytes!("../../../../fixtures/vectors/body.v1.json");
    let vectors = &canon_hash::parse(vectors).unwrap();
    let mut cases = vectors["cases"].as_array().unwrap().iter();
    let case = cases.find(|case| case["id"] == "decision").unwrap();
    let mut members: Map = canon_hash::from_slice(text(&case["fields_json"]).as_bytes()).unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members
}

fn sealed_decision() -> Sealed {
    let at = Placement {
        ts: "2026-09-22T20:42:51.770Z".into(),
        ..Placement::default()
    };
    key()
        .seal(
            receipt::unverified::encode(&decision(json!({}))).unwrap(),
            &at,
        )
        .unwrap()
}
