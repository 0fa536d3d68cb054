//! The cases in `fixtures/verdicts/guards.jsonl`, whose format `fixtures/README.md` describes.

use canon_hash::Value;
use verdict::{Behavior, Outcome, Policy, templates};

use crate::support::*;

/// Joins each `{"$parts": […]}`, which keeps made-up secrets away from scanners.
fn joined(value: &Value) -> Value {
    match value {
        _ if let Some(parts) = value.get("$parts").and_then(Value::as_array) => {
            let parts = parts.iter().map(|part| part.as_str().unwrap());
            parts.collect::<String>().into()
        }
        Value::Array(items) => items.iter().map(joined).collect(),
        Value::Object(members) => {
            let members = members.iter().map(|(key, it)| (key.clone(), joined(it)));
            Value::Object(members.collect())
        }
        scalar => scalar.clone(),
    }
}

pub(crate) fn cases() -> Vec<Value> {
    let lines = include_str!("../../../../fixtures/verdicts/guards.jsonl").lines();
    let read = |line: &str| joined(&canon_hash::parse(line.as_bytes()).unwrap());
    lines.map(read).collect()
}

#[test]
fn every_reported_fault_gets_the_right_result() {
    let cases = cases();
    assert_eq!(cases.len(), 29);
    let is_right = |case: &&Value| {
        let policy = match case["policy"].as_str().unwrap() {
            "starter" => templates::STARTER,
            "coding-agent" => templates::CODING_AGENT,
            text => text,
        };
        let behavior = Behavior::from_value(case["behavior"].clone()).unwrap();
        let verdict = judge(&Policy::parse(policy).unwrap(), &behavior);
        let shown = format!(
            "{} {:?}",
            verdict.summary(),
            verdict.payload().map(Value::to_string)
        );
        let mut expected = case["expect"].as_object().unwrap().iter();
        expected.all(|(name, expected)| match name.as_str() {
            "outcome" => expected == verdict.outcome().as_str(),
            "stopped" => {
                verdict.outcome() != Outcome::Allow && verdict.reason() != "policy_eval_failed"
            }
            "unchanged" => verdict.payload() == Some(behavior.payload()),
            "absent" => (expected.as_array().unwrap().iter())
                .all(|it| !shown.contains(it.as_str().unwrap())),
            other => panic!("unknown expectation {other}"),
        })
    };
    let wrong = cases.iter().filter(|case| !is_right(case));
    let wrong: Vec<_> = wrong.map(|case| case["id"].to_string()).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
