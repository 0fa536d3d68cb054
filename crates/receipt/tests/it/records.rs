use canon_hash::{Value, json};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use receipt::{Error, Expected, Keyring, Placement, Sealed, SigningKey, UnverifiedReceipt};

use crate::{key, reference, sealed_decision, text, verify};

fn chain_record(index: usize) -> Value {
    canon_hash::parse(text(&reference()["chain"][index]).as_bytes()).unwrap()
}

fn verify_value(json: &Value) -> Result<receipt::Receipt, receipt::Rejection> {
    verify(json.to_string().as_bytes())
}

/// Each copy of `value` that has one member, at any depth, replaced, with that member's name.
fn each_member_replaced(value: &Value, replace: fn(&Value) -> Value) -> Vec<(String, Value)> {
    let mut copies = Vec::new();
    for (name, member) in value.as_object().into_iter().flatten() {
        let inner = each_member_replaced(member, replace).into_iter();
        for (changed, replacement) in inner.chain([(name.clone(), replace(member))]) {
            let mut copy = value.clone();
            *copy.get_mut(name).unwrap() = replacement;
            copies.push((changed, copy));
        }
    }
    copies
}

const REPLACEMENTS: [fn(&Value) -> Value; 2] = [
    |old| format!("{}00", old.as_str().unwrap_or_default()).into(),
    |_| json!([]),
];

#[test]
fn the_reference_chain_reproduces_byte_for_byte() {
    let mut prev_hash = None;
    for seq in 0..2 {
        let record = chain_record(seq);
        let at = Placement {
            observation_id: text(&record["observation_id"]).into(),
            log: "mediation::jev-decisions".into(),
            session_id: Some("jev-decisions".into()),
            ts: text(&record["ts"]).into(),
            seq: seq as u64,
            prev_hash,
        };
        let body = const_hex::decode(text(&record["payload"]["body_cbor_hex"])).unwrap();
        let sealed = key().seal(body, &at).unwrap();
        assert_eq!(
            sealed.record().unwrap().to_string(),
            text(&reference()["chain"][seq])
        );
        assert_eq!(Sealed::from_record(&record).unwrap(), sealed);
        assert_eq!(
            verify_value(&record).unwrap().recorded_at(),
            Some(at.ts.as_str())
        );
        prev_hash = Some(sealed.record_hash().unwrap());
    }
}

#[test]
fn checks_keep_the_names_and_order_that_scripts_read() {
    let expected = Expected {
        actor: Some("jev-agent".into()),
        ..Expected::default()
    };
    let claim = UnverifiedReceipt::from_value(&chain_record(0)).unwrap();
    let receipt = claim
        .verify(&Keyring::new(key().public_key()), &expected)
        .unwrap();
    assert_eq!(
        receipt
            .checks()
            .iter()
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(" "),
        "single_signed_body key_pinned alg_ed25519 signature_valid body_binds_receipt_id \
         body_kind_model_invocation body_schema body_binds_tenant body_actor_matches \
         echoes_match_body record_signature_valid"
    );
    let decision = verify_value(&sealed_decision().record().unwrap()).unwrap();
    assert!(
        decision
            .checks()
            .contains(&("body_kind_govern_decision", true))
    );
    assert_eq!(
        (
            decision.decision().unwrap().outcome,
            decision.model_invocation()
        ),
        (receipt::Outcome::Allow, None)
    );
}

#[test]
fn changing_any_member_of_a_record_fails() {
    for record in [
        chain_record(0),
        chain_record(1),
        sealed_decision().record().unwrap(),
    ] {
        for (name, copy) in REPLACEMENTS
            .iter()
            .flat_map(|replace| each_member_replaced(&record, *replace))
        {
            assert!(verify_value(&copy).is_err(), "{name}");
        }
    }
}

#[test]
fn changing_any_member_of_a_bare_payload_that_the_body_determines_fails() {
    let payload = &chain_record(0)["payload"];
    assert_eq!(verify_value(payload).unwrap().recorded_at(), None);
    // No signature in a bare payload covers these, so a `Receipt` does not offer them.
    let uncovered = [
        "signed_at",
        "session_id",
        "stable_hash",
        "injected_stable_hash",
    ];
    for (name, copy) in REPLACEMENTS
        .iter()
        .flat_map(|replace| each_member_replaced(payload, *replace))
    {
        assert!(
            verify_value(&copy).is_err() || uncovered.contains(&name.as_str()),
            "{name}"
        );
    }
}

#[test]
fn signing_in_two_steps_gives_the_same_record_whoever_took_the_first() {
    let at = Placement {
        ts: "2026-09-22T20:42:51.770Z".into(),
        ..Placement::default()
    };
    for first in [key(), SigningKey::from_seed(&[8; 32])] {
        let body =
            first.sign_own(&receipt::Body::from_members(&crate::decision(json!({}))).unwrap());
        assert_eq!(key().place(&body.unwrap(), &at), Ok(sealed_decision()));
    }
}

#[test]
fn a_key_that_travels_with_the_record_is_not_trusted() {
    let forger = SigningKey::from_seed(&[8; 32]);
    let at = Placement {
        ts: "2026-09-22T20:42:51Z".into(),
        ..Placement::default()
    };
    let mut payload = forger
        .seal(sealed_decision().body, &at)
        .unwrap()
        .record()
        .unwrap()["payload"]
        .clone();
    payload.as_object_mut().unwrap().insert(
        "keyring".into(),
        Keyring::new(forger.public_key()).to_value(),
    );
    assert_eq!(verify_value(&payload).unwrap_err().code(), "key_not_pinned");
}

#[test]
fn two_bodies_for_one_id_fail_and_two_copies_of_one_do_not() {
    let single = |indexes: &[usize]| {
        UnverifiedReceipt::single(
            indexes
                .iter()
                .map(|index| chain_record(*index).try_into().unwrap()),
        )
    };
    assert!(single(&[0, 0]).is_ok());
    assert_eq!(single(&[]).unwrap_err().error(), &Error::NotFound);
    let rejection = single(&[0, 1, 0]).unwrap_err();
    assert_eq!(rejection.to_string(), "2 distinct bodies claim this id");
    assert_eq!(**rejection.checks(), [("single_signed_body", false)]);
}

#[test]
fn a_stamp_of_another_version_is_refused() {
    let Sealed { body, stamp } = sealed_decision();
    let newer = Sealed {
        body,
        stamp: stamp.replacen("[1,", "[2,", 1),
    };
    assert_eq!(newer.record().unwrap_err().code(), "malformed_record");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_flipped_bit_fails(line in 0..2_usize, byte: prop::sample::Index, bit in 0..8) {
        static REFERENCE: std::sync::LazyLock<Value> = std::sync::LazyLock::new(reference);
        let mut json = text(&REFERENCE["chain"][line]).as_bytes().to_vec();
        *byte.get_mut(&mut json) ^= 1_u8 << bit;
        prop_assert!(verify(&json).is_err());
    }
}
