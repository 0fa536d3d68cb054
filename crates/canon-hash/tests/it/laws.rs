//! Properties that hold for every input. `cargo xtask differential` compares with CPython.

use canon_hash::{
    Value, canonicalize, digest, digest_json, parse, parse_strict, to_string_pretty, to_vec,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn values() -> impl Strategy<Value = Value> {
    let text = || vec(any::<char>(), 0..12).prop_map(String::from_iter);
    let scalar = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i128>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 32, 5, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..5).prop_map(Value::Array),
            vec((text(), inner), 0..5)
                .prop_map(|members| Value::Object(members.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn written_text_reads_back_with_the_same_digest(value in values()) {
        let pretty = to_string_pretty(&value)?;
        prop_assert_eq!(digest_json(pretty.as_bytes())?, digest(&value)?);
        prop_assert_eq!(parse_strict(pretty.as_bytes())?, value);
    }

    #[test]
    fn both_paths_agree_on_damaged_text(value in values(), at: prop::sample::Index, byte in 0..128_u8) {
        let mut text = to_vec(&value)?;
        *at.get_mut(&mut text) = byte;
        prop_assert_eq!(canonicalize(&text), parse(&text).and_then(|value| to_vec(&value)));
    }
}
