use canon_hash::{Value, json};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use receipt::unverified::{self, Searchable, encode};
use receipt::{Body, Content, Placement};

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
        let typed = Body::from_members(fields).unwrap();
        assert_eq!(typed.encode().unwrap_err().code(), "wrong_kind");
        let Content::ModelInvocation(call) = typed.content else {
            panic!("not a model receipt");
        };
        let body = call.encode().unwrap();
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
        let body = encode(&decision(json!({"n": &case["value"]}))).unwrap();
        let item = const_hex::decode(text(&case["hex"])).unwrap();
        assert!(body.ends_with(&[b"\x61n", item.as_slice()].concat()));
        assert_eq!(unverified::decode(&body).unwrap()["n"], case["value"]);
    }
}

#[test]
fn a_body_that_a_verifier_would_refuse_is_not_written() {
    let nested = |levels| (0..levels).fold(Value::Null, |inner, _| json!([inner]));
    let deepest = encode(&decision(json!({"a": nested(15)}))).unwrap();
    assert_eq!(unverified::decode(&deepest).unwrap()["a"], nested(15));
    let huge = canon_hash::parse(b"18446744073709551616").unwrap();
    for fields in [
        json!({"a": nested(16)}),
        json!({"a": huge}),
        json!({"a": f64::NAN}),
    ] {
        assert_eq!(
            encode(&decision(fields)).unwrap_err().code(),
            "malformed_body"
        );
    }
}

#[test]
fn the_types_write_every_body_of_the_first_release_byte_for_byte() {
    let bundle = include_str!("../../../../fixtures/ledger-v1/bundle.jsonl");
    let mut kinds = std::collections::HashSet::new();
    for line in bundle.lines().skip(1) {
        let line = &canon_hash::parse(line.as_bytes()).unwrap();
        let bytes = receipt::Sealed::from_record(&line["record"]).unwrap().body;
        let body = Body::from_members(&unverified::decode(&bytes).unwrap()).unwrap();
        let written = match &body.content {
            Content::ModelInvocation(call) => call.encode(),
            _ => body.encode(),
        };
        assert_eq!(written.unwrap(), bytes);
        kinds.insert(body.content.kind());
    }
    assert_eq!(kinds.len(), 7);
}

#[test]
fn a_missing_or_ill_typed_member_is_named_and_an_unknown_one_is_ignored() {
    let mut missing = decision(json!({}));
    missing.remove("reason");
    for (members, name) in [
        (missing, "reason"),
        (decision(json!({"outcome": "maybe"})), "outcome"),
        (decision(json!({"tool": 7})), "tool"),
        (decision(json!({"tool": null})), "tool"),
    ] {
        let error = receipt::Error::InvalidField(name.into());
        assert_eq!(Body::from_members(&members), Err(error));
    }
    let newer = decision(json!({"newer": null, "details": {"evidence": 1, "newer": 2}}));
    let body = Body::from_members(&newer).unwrap();
    assert_eq!(body.decision().unwrap().details.unknown["newer"], 2);
}

#[test]
fn a_cut_or_padded_body_cannot_be_indexed() {
    let body = encode(&decision(json!({"newer": [0.5, {}]}))).unwrap();
    assert_eq!(Searchable::read(&body).unwrap().tool, Some("send_email"));
    assert!(Searchable::read(&[body.as_slice(), &[0]].concat()).is_err());
    assert!((0..body.len()).all(|len| Searchable::read(&body[..len]).is_err()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn fields_decode_to_what_was_encoded(double: f64, single: f32, signed: i64, unsigned: u64, words: String) {
        prop_assume!(double.is_finite() && single.is_finite());
        let value = json!([double, f64::from(single), signed, unsigned, {"words": words}]);
        let body = encode(&decision(json!({"value": &value}))).unwrap();
        prop_assert_eq!(&unverified::decode(&body).unwrap()["value"], &value);
    }
}
