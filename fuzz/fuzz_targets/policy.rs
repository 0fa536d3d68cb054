//! A policy's canonical text judges as the policy does, and masking leaves nothing to mask.
//! Each input is tried as a Behavior, then as a policy, and else as plain text.
#![no_main]

use std::sync::LazyLock;

use cruxjev_fuzz::{STARTER, judge};
use detect::Kinds;
use verdict::{Behavior, Handlers, Policy};

static REFUND: LazyLock<Behavior> =
    LazyLock::new(|| Behavior::parse(include_bytes!("../../examples/big-refund.json")).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(parsed) = Behavior::parse(text.as_bytes()) {
        behavior(&parsed);
    } else if let Ok(parsed) = Policy::parse(text) {
        policy(&parsed);
    } else {
        detectors(text);
    }
});

fn behavior(behavior: &Behavior) {
    let verdict = judge(&STARTER, behavior, &Handlers::builtin());
    let kept = Behavior::parse(behavior.to_value().to_string().as_bytes()).unwrap();
    let replayed = judge(&STARTER, &kept, &Handlers::builtin());
    assert_eq!(replayed.summary(), verdict.summary());
    if let Some(payload) = verdict.payload() {
        let masked = behavior.with_payload(payload.clone()).unwrap();
        let again = judge(&STARTER, &masked, &Handlers::empty());
        assert_eq!(again.payload(), Some(payload));
    }
}

fn policy(policy: &Policy) {
    let kept = Policy::parse(policy.canonical()).unwrap();
    assert_eq!(kept.hash(), policy.hash());
    let [first, second] = [policy, &kept].map(|it| judge(it, &REFUND, &Handlers::builtin()));
    assert_eq!(first.summary(), second.summary());
    assert_eq!(policy.run_tests().len(), policy.test_count());
    policy.warnings();
}

fn detectors(text: &str) {
    let mut end = 0;
    for span in detect::find(text, Kinds::ALL) {
        assert!(end <= span.start && span.start < span.end);
        assert!(text.get(span.start..span.end).is_some());
        end = span.end;
    }
    let masked = detect::redact(text, Kinds::ALL);
    assert_eq!(detect::find(&masked, Kinds::ALL), []);
}
