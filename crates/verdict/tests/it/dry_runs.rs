use canon_hash::json;
use verdict::{Assumptions, Part, Policy, explain};

use crate::support::*;

#[test]
fn an_explanation_accounts_for_every_rule() {
    let policy = policy(&[
        "kind = 'Block'; tools = ['drop']",
        "kind = 'Block'; when = 'args.amount > 5000'",
        "kind = 'BlockSecrets'",
        "kind = 'RedactPII'",
        "kind = 'Block'; mode = 'shadow'",
        "kind = 'RequireApproval'",
    ]);
    let explanation = explain(
        &policy,
        &call("pay", json!({"amount": 900, "to": EMAIL})),
        &surroundings(),
        &Assumptions::default(),
    );
    let parts: Vec<_> = explanation
        .rules
        .iter()
        .map(|rule| (rule.line, rule.part, rule.why.as_str()))
        .collect();
    let expected = [
        (2, Part::Skipped, "`tools` does not match"),
        (6, Part::Skipped, "`when` is false"),
        (10, Part::Passed, "nothing to act on"),
        (13, Part::Fired, "pii_redacted"),
        (16, Part::Shadow, "blocked_tool:pay"),
        (20, Part::Decided, "approval_required"),
    ];
    assert_eq!(parts, expected);
    assert_eq!(explanation.assumed, ["no approval has been given"]);
}

#[test]
fn a_case_fails_on_each_kind_of_difference() {
    let rules = source(
        "",
        &[
            "kind = 'RedactPII'",
            "kind = 'RateLimit'; max = 3; window = 60",
        ],
    );
    for (expectation, failure) in [
        (
            "expect = 'allow'; reason = 'pii_redacted'; rule = 'r1'; payload = { args = { to = '<EMAIL>' }, tool = 't' }",
            None,
        ),
        ("count = 3; expect = 'block'", None),
        (
            "expect = 'block'",
            Some("expected block, got allow (pii_redacted) from rule `r1`"),
        ),
        (
            "expect = 'allow'; reason = 'x'",
            Some("expected the reason x, got allow (pii_redacted) from rule `r1`"),
        ),
        (
            "expect = 'allow'; rule = 'r2'",
            Some("expected rule `r2` to decide, got allow (pii_redacted) from rule `r1`"),
        ),
        (
            "expect = 'allow'; payload = {}",
            Some(r#"expected another payload, got {"args":{"to":"<EMAIL>"},"tool":"t"}"#),
        ),
    ] {
        let case = format!("[[test]]; name = 'n'; tool = 't'; args.to = '{EMAIL}'; {expectation}")
            .replace("; ", "\n");
        let results = Policy::parse(&format!("{rules}{case}"))
            .unwrap()
            .run_tests();
        assert_eq!(
            results
                .iter()
                .map(|case| case.failure.as_deref())
                .collect::<Vec<_>>(),
            [failure]
        );
    }
}
