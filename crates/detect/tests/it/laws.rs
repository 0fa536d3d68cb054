use detect::{Kinds, find, redact};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::stream::streamed;
use crate::{clean, personal, secrets, tables, unmarked};

pub(crate) fn examples() -> Vec<String> {
    use personal::{ADDRESSES, CARDS, EMAILS, IBANS, PHONES, SSNS};
    let lists = [
        SSNS,
        EMAILS,
        CARDS,
        IBANS,
        PHONES,
        ADDRESSES,
        secrets::KEYS,
        secrets::PRIVATE_KEYS,
        secrets::LABELLED,
        secrets::COOKIES,
        secrets::BELOW_THEIR_NAME,
        secrets::KUBERNETES,
        secrets::IN_CODE_AND_FILES,
        secrets::NEAR_A_PROVIDER,
        secrets::BEFORE_THEIR_NAME,
        tables::INSERTS,
        tables::SSNS,
        tables::SECRETS,
        tables::NO_TABLES,
        clean::DATA,
        clean::CODE,
    ];
    lists.concat().into_iter().map(unmarked).collect()
}

/// Pieces of the examples, glued together in ways that nobody intended.
fn jumble() -> impl Strategy<Value = String> {
    let piece = (
        select(examples()),
        0..30usize,
        1..120usize,
        select(&["", " ", "\n", "-", "\\", "\"", "é", "\u{200b}"][..]),
    )
        .prop_map(|(text, skip, take, glue)| {
            text.chars()
                .skip(skip)
                .take(take)
                .chain(glue.chars())
                .collect::<String>()
        });
    prop::collection::vec(piece, 1..6).prop_map(|pieces| pieces.concat())
}

#[test]
fn a_quote_in_one_json_string_is_not_closed_in_the_next() {
    let text = r#""[\"password='t\",\"x '\"]""#;
    assert_eq!(redact(text, Kinds::ALL), text);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn spans_are_sorted_apart_and_on_characters(text in jumble()) {
        let mut end = 0;
        for span in find(&text, Kinds::ALL) {
            prop_assert!(end <= span.start && span.start < span.end && text.get(span.start..span.end).is_some());
            end = span.end;
        }
    }

    #[test]
    fn a_redacted_text_holds_no_finding(text in jumble(), kinds in select(vec![Kinds::ALL, Kinds::PII, Kinds::SECRETS, Kinds::ALL.union(Kinds::BY_FIELD)])) {
        prop_assert_eq!(find(&redact(&text, kinds), kinds), []);
    }

    #[test]
    fn a_stream_gives_what_redact_does_wherever_it_is_cut(text in jumble(), size in 1..40usize) {
        prop_assert_eq!(streamed(&text, size), redact(&text, Kinds::ALL));
    }

    #[test]
    fn masked_json_stays_valid_at_each_depth(first in jumble(), second in jumble()) {
        let inner = serde_json::json!({"a": first, "b": [second]}).to_string();
        prop_assert!(serde_json::from_str::<serde_json::Value>(&redact(&inner, Kinds::ALL)).is_ok(), "{inner}");
        let outer = serde_json::to_string(&inner).unwrap();
        let unwrapped: String = serde_json::from_str(&redact(&outer, Kinds::ALL)).unwrap();
        prop_assert!(serde_json::from_str::<serde_json::Value>(&unwrapped).is_ok(), "{outer}");
    }
}
