//! `RateLimit` with `sum`, in sessions that run dry.

use canon_hash::{Value, json};
use verdict::{Behavior, Policy};

use crate::support::*;

const BUDGET: &str =
    "kind = 'RateLimit'; tools = 'refund'; sum = 'args.amount'; max = 0.3; window = '1d'";

fn refund(amount: Value) -> Behavior {
    call("refund", json!({"amount": amount}))
}

#[test]
fn sums_are_exact_decimals() {
    let policy = policy(&[BUDGET]);
    let gist_after = |earlier: &[f64], amount: f64| {
        let earlier: Vec<_> = earlier.iter().map(|it| refund(json!(*it))).collect();
        gist(&after(&policy, &earlier, &refund(json!(amount))).verdict)
    };
    // In floats, 0.1 + 0.2 is more than 0.3.
    assert_eq!(gist_after(&[0.1], 0.2), "allow default_allow -");
    assert_eq!(gist_after(&[0.1, 0.2], 1e-300), "block budget_exceeded r1");
    assert_eq!(gist_after(&[0.1, 0.2], -0.0), "allow default_allow -");
    assert_eq!(gist_after(&[0.1, 5.0], 0.2), "allow default_allow -");
    let verdict = after(&policy, &[refund(json!(0.25))], &refund(json!(1))).verdict;
    assert_eq!(
        verdict.details().evidence,
        json!({"max": "0.3", "left": "0.05", "window_seconds": 86400})
    );
}

#[test]
fn an_amount_that_cannot_be_counted_blocks() {
    let policy = policy(&[&format!("{BUDGET}; action = 'escalate'")]);
    let odd = [
        json!(-1),
        json!(-0.01),
        json!("0.1"),
        json!([0.1]),
        json!(true),
        json!(1e19),
        json!(1e300),
        Value::Null,
    ];
    for behavior in odd
        .map(refund)
        .into_iter()
        .chain([call("refund", json!({}))])
    {
        assert_eq!(
            gist(&after(&policy, &[], &behavior).verdict),
            "block policy_eval_failed r1",
            "{}",
            behavior.payload()
        );
    }
}

#[test]
fn tokens_are_counted_after_a_call_even_if_its_reply_is_blocked() {
    let policy = policy(&[
        "kind = 'RateLimit'; sum = 'usage.total_tokens'; max = 100; window = '1h'",
        "kind = 'BlockPII'",
    ]);
    let reply = |text: &str, tokens: u64| {
        behavior(
            "LLM_CALL",
            json!({"model": "m", "response": text, "usage": {"total_tokens": tokens}}),
        )
    };
    let request = behavior("LLM_CALL", json!({"model": "m"}));
    let outcome =
        |earlier: &[Behavior], next: &Behavior| gist(&after(&policy, earlier, next).verdict);
    assert_eq!(
        outcome(&[reply("hi", 99)], &request),
        "allow default_allow -"
    );
    assert_eq!(
        outcome(&[reply("hi", 99)], &reply("hi", 500)),
        "allow default_allow -"
    );
    assert_eq!(
        outcome(&[reply("hi", 99), reply(SSN, 1)], &request),
        "block budget_exceeded r1"
    );
    assert_eq!(
        outcome(&[reply("hi", 500)], &result(json!("a tool's"))),
        "allow default_allow -"
    );
}

#[test]
fn a_budget_that_cannot_work_is_refused() {
    for (keys, message) in [
        ("sum = 'amount'; max = 1", "unknown variable"),
        ("sum = '-1'; max = 1", "not negative"),
        ("sum = 'args.amount +'; max = 1", "`sum`"),
        ("sum = 'args.amount'; max = -1", "`max` must be"),
        (
            "sum = 'usage.total_tokens'; max = 1; phase = 'pre'",
            "after each call",
        ),
        ("max = 1.5", "whole number"),
    ] {
        let error = Policy::parse(&source(
            "",
            &[&format!("kind = 'RateLimit'; window = '1d'; {keys}")],
        ))
        .unwrap_err();
        assert!(error.message().contains(message), "{keys}: {error}");
    }
}
