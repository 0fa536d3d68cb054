//! Both readers of a body agree, and no record or COSE statement verifies unless it was signed.
#![no_main]

use std::sync::LazyLock;

use cruxjev_fuzz::{AUDITOR, assert_logged, default_of, fixture};
use receipt::unverified::{self, Searchable};
use receipt::{Body, Expected, Keyring, Placement, Sealed, SigningKey, UnverifiedReceipt};

static VECTORS: LazyLock<String> = LazyLock::new(|| fixture("vectors/record.v1.json"));
static KEYRING: LazyLock<Keyring> =
    LazyLock::new(|| Keyring::parse(default_of(&VECTORS, "keyring_json").as_bytes()).unwrap());
static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_seed(&[1; 32]));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    body(bytes);
    record(bytes);
    if let Ok(entry) = AUDITOR.verify_cose(bytes) {
        assert_logged(&entry);
    }
});

fn body(bytes: &[u8]) {
    let searchable = Searchable::read(bytes);
    let Ok(members) = unverified::decode(bytes) else {
        return;
    };
    let again = unverified::encode(&members).unwrap();
    assert_eq!(unverified::decode(&again).unwrap(), members);
    if let (Ok(searchable), Ok(body)) = (searchable, Body::from_members(&members)) {
        assert_eq!(searchable.receipt_id, body.receipt_id);
        if let Some(decision) = body.decision() {
            assert_eq!(searchable.outcome, Some(decision.outcome));
            assert_eq!(searchable.tool, decision.tool.as_deref());
            assert_eq!(searchable.counters, decision.counters);
        }
    }
    signed(bytes);
}

/// Reaches the checks that come after the signature's.
fn signed(body: &[u8]) {
    let at = Placement {
        ts: "2026-09-22T20:42:51Z".into(),
        ..Placement::default()
    };
    let Ok(sealed) = KEY.seal(body.to_vec(), &at) else {
        return;
    };
    let record = sealed.record().unwrap();
    assert_eq!(Sealed::from_record(&record).unwrap(), sealed);
    let claim = UnverifiedReceipt::from_value(&record).unwrap();
    if let Ok(receipt) = claim.verify(&Keyring::new(KEY.public_key()), &Expected::default()) {
        assert_eq!(receipt.body_bytes(), body);
    }
}

fn record(json: &[u8]) {
    let Ok(value) = canon_hash::parse_strict(json) else {
        return;
    };
    if let Ok(sealed) = Sealed::from_record(&value) {
        let again = Sealed::from_record(&sealed.record().unwrap());
        assert_eq!(again.unwrap(), sealed);
    }
    if let Ok(claim) = UnverifiedReceipt::from_value(&value)
        && let Ok(receipt) = claim.verify(&KEYRING, &Expected::default())
    {
        assert!(VECTORS.contains(&const_hex::encode(receipt.body_bytes())));
        assert!(receipt.recorded_at().is_none_or(|at| VECTORS.contains(at)));
    }
}
