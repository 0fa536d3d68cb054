use canon_hash::{Value, json};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use receipt::unverified::{self, Member};
use receipt::{Kind, ModelInvocation, OwnBody, Placement};

use crate::{decision, key, reference, text};

#[test]
fn crux_bodies_and_their_signatures_reproduce() {
    let reference = reference();
    let cases = reference["bodies"].as_array().unwrap();
    assert_eq!(
        (cases.len(), text(&cases[0]["body_cbor_hex"]).len()),
        (3, 2 * 665)
    );
    for case in cases {
        let fields = case["fields"].as_object().unwrap();
        let body = ModelInvocation::from_body(fields).unwrap().encode();
        assert_eq!(unverified::decode(&body).unwrap(), *fields);
        let at = Placement {
            ts: "2026-09-22T20:42:51Z".into(),
            ..Placement::default()
        };
        let record = key().seal(body, &at).unwrap().record().unwrap();
        assert_eq!(record["payload"]["body_cbor_hex"], case["body_cbor_hex"]);
        assert_eq!(record["payload"]["body_hash"], case["body_hash"]);
        assert_eq!(
            record["payload"]["sig"]["signature_hex"],
            case["signature_hex"]
        );
    }
}

#[test]
fn numbers_take_the_width_that_the_daemon_gives_them() {
    let reference = reference();
    let cases = reference["numbers"].as_array().unwrap();
    assert_eq!(cases.len(), 12);
    for case in cases {
        let body = decision(json!({"n": &case["value"]})).encode().unwrap();
        let item = const_hex::decode(text(&case["hex"])).unwrap();
        assert_eq!(
            unverified::members(&body).last(),
            Some(Ok(("n", Member::Other(&item))))
        );
        assert_eq!(
            unverified::decode_item(&item).unwrap().to_string(),
            case["value"].to_string()
        );
    }
}

#[test]
fn a_body_that_a_verifier_would_refuse_is_not_written() {
    let nested = |levels| (0..levels).fold(Value::Null, |inner, _| json!([inner]));
    let deepest = decision(json!({"a": nested(15)})).encode().unwrap();
    assert_eq!(unverified::decode(&deepest).unwrap()["a"], nested(15));
    let huge = canon_hash::parse(b"18446744073709551616").unwrap();
    for fields in [
        json!({"a": nested(16)}),
        json!({"a": huge}),
        json!({"a": f64::NAN}),
        json!({"kind": "erasure"}),
    ] {
        assert_eq!(
            decision(fields).encode().unwrap_err().code(),
            "malformed_body"
        );
    }
    let model = OwnBody {
        kind: Kind::ModelInvocation,
        ..decision(json!({}))
    };
    assert_eq!(model.encode().unwrap_err().code(), "invalid_field");
}

#[test]
fn walking_a_body_reports_a_cut_or_padded_end_once() {
    let body = decision(json!({"list": [1, 2]})).encode().unwrap();
    let errors = |bytes: &[u8]| unverified::members(bytes).filter(Result::is_err).count();
    assert_eq!(errors(&body), 0);
    assert_eq!(errors(&[body.as_slice(), &[0]].concat()), 1);
    for len in 0..body.len() {
        assert_eq!(errors(&body[..len]), 1);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn fields_decode_to_what_was_encoded(double: f64, single: f32, signed: i64, unsigned: u64, words: String) {
        prop_assume!(double.is_finite() && single.is_finite());
        let value = json!([double, f64::from(single), signed, unsigned, {"words": words}]);
        let body = decision(json!({"value": &value})).encode().unwrap();
        prop_assert_eq!(&unverified::decode(&body).unwrap()["value"], &value);
    }
}
