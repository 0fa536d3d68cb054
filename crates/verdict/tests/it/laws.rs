use std::sync::LazyLock;

use canon_hash::{Value, json};
use detect::Kinds;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use verdict::{Outcome, Policy};

use crate::support::*;

const PLANTED: [&str; 5] = [SSN, CARD, EMAIL, TOKEN, "5555555555554444"];
const RULES: [&str; 6] = [
    "kind = 'RedactPII'; types = ['ssn']",
    "kind = 'RedactSecrets'",
    "kind = 'RedactPII'",
    "kind = 'BlockPII'; mode = 'shadow'",
    "kind = 'Block'; mode = 'shadow'; when = \"args.map(key, key)[0] == 'a'\"",
    "kind = 'RequireAuditSigning'",
];
static POLICY: LazyLock<Policy> = LazyLock::new(|| policy(&RULES));

fn text() -> impl Strategy<Value = String> {
    let planted = prop::sample::select(&PLANTED[..]).prop_map(str::to_owned);
    prop::collection::vec(prop_oneof![planted, "[a-cé😀\"\\\\\n{}]{0,4}"], 0..3)
        .prop_map(|words| words.join(" ; "))
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        text().prop_map(Value::from),
        Just(json!(5555555555554444_u64)),
        (0..99).prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::Array),
            prop::collection::vec((text(), inner.clone()), 0..4)
                .prop_map(|members| Value::Object(members.into_iter().collect())),
            inner.prop_map(|inner| json!([inner]).to_string().into()),
        ]
    })
}

/// Every key and scalar, with JSON inside strings opened by the real parser.
fn atoms(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(atoms).collect(),
        Value::Object(members) => members
            .iter()
            .flat_map(|(key, value)| [vec![key.clone()], atoms(value)].concat())
            .collect(),
        Value::String(text) if text.starts_with('[') => {
            atoms(&canon_hash::parse_strict(text.as_bytes()).unwrap())
        }
        Value::String(text) => vec![text.clone()],
        scalar => vec![scalar.to_string()],
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_finding_survives_redaction_and_nothing_else_is_lost(value in value()) {
        let original = call("t", json!({"value": value}));
        let verdict = judge(&POLICY, &original);
        let (before, after) = (atoms(original.payload()), atoms(verdict.payload().unwrap()));
        prop_assert_eq!(before.len(), after.len());
        for (before, after) in before.iter().zip(&after) {
            prop_assert_eq!(after.split('#').next().unwrap(), detect::redact(before, Kinds::ALL));
        }
        let shown = format!("{}{}", verdict.summary(), after.concat());
        prop_assert!(PLANTED.iter().all(|planted| !shown.contains(planted)), "{}", shown);
    }

    #[test]
    fn the_same_input_gets_the_same_verdict_from_a_reloaded_policy(a in value(), b in value()) {
        let first = call("t", json!({"b": b, "a": a, "c": 1}));
        let second = verdict::Behavior::parse(first.to_value().to_string().as_bytes()).unwrap();
        static RELOADED: LazyLock<Policy> = LazyLock::new(|| Policy::parse(POLICY.canonical()).unwrap());
        let (first, second) = (judge(&POLICY, &first), judge(&RELOADED, &second));
        prop_assert_eq!((first.summary(), first.payload()), (second.summary(), second.payload()));
    }

    /// `globset`, rule by rule, is the reference for the index and for our own `*` matching.
    #[test]
    fn the_index_finds_the_first_matching_rule(
        globs in prop::collection::vec(r"([abc]{1,2}|\?|\[ab\]|\{a,cb\}){0,2}\*?[abc]{1,2}\*?", 1..16),
        tool in "[abc]{1,5}",
    ) {
        let rules: Vec<_> = globs.iter().map(|glob| format!("kind = 'Block'; tools = ['{glob}']")).collect();
        let verdict = judge(&policy(&rules.iter().map(String::as_str).collect::<Vec<_>>()), &call(&tool, json!({})));
        let first = globs.iter().position(|glob| globset::Glob::new(glob).unwrap().compile_matcher().is_match(&tool));
        prop_assert_eq!(verdict.rule_id().map(str::to_owned), first.map(|index| format!("r{}", index + 1)));
        prop_assert_eq!(verdict.outcome() == Outcome::Block, first.is_some());
    }
}
