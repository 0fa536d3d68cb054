use canon_hash::json;
use verdict::{Observations, Policy};

use crate::support::*;

#[test]
fn block_beats_escalate_beats_allow_and_the_first_rule_gives_the_reason() {
    let policy = policy(&[
        "kind = 'Allow'",
        "kind = 'RequireApproval'; tools = ['pay', 'drop_*']",
        "kind = 'Block'; tools = 'drop_{users,orders}'",
        "kind = 'Block'; tools = ['drop_*']; reason = 'no drops'; category = 'data'",
    ]);
    let verdict = |tool| judge(&policy, &call(tool, json!({})));
    assert_eq!(gist(&verdict("search")), "allow allowed r1");
    assert_eq!(gist(&verdict("pay")), "escalate approval_required r2");
    assert_eq!(
        gist(&verdict("drop_users")),
        "block blocked_tool:drop_users r3"
    );
    let details = json!({"rule_id": "r4", "rule_kind": "Block", "category": "data", "evidence": {"type": "TOOL_CALL", "tool": "drop_x"}});
    assert_eq!(
        (
            verdict("drop_x").reason(),
            canon_hash::to_value(verdict("drop_x").details()).unwrap()
        ),
        ("no drops", details)
    );
    assert!(verdict("pay").payload().is_none() && verdict("pay").capabilities().is_empty());
}

#[test]
fn only_an_enforced_allow_lifts_the_default_and_it_covers_the_results() {
    let policy = allow_list(&[
        "kind = 'Allow'; tools = ['lookup']; when = 'args.id > 0'",
        "kind = 'Allow'; tools = ['beta']; mode = 'shadow'",
        "kind = 'RequireApproval'; tools = ['pay']",
    ]);
    assert_eq!(
        gist(&judge(&policy, &call("lookup", json!({"id": 1})))),
        "allow allowed r1"
    );
    assert_eq!(
        gist(&judge(&policy, &result(json!("found")))),
        "allow allowed r1"
    );
    for refused in [
        call("lookup", json!({"id": 0})),
        call("beta", json!({})),
        call("pay", json!({})),
    ] {
        assert_eq!(
            gist(&decided(
                &prepared(&policy, &refused),
                &Observations::default()
            )),
            "block default_block -"
        );
    }
}

#[test]
fn no_policy_blocks_and_shows_no_tool() {
    assert_eq!(
        gist(&judge(&Policy::none(), &call("t", json!({})))),
        "block no_policy_compiled -"
    );
    assert!(!Policy::none().shows_tool("bot", None, None, "t", false));
}

#[test]
fn selectors_narrow_a_rule() {
    let policy = policy(&[
        "kind = 'Block'; models = ['gpt-*']",
        "kind = 'Block'; agents = ['intern-?']",
        "kind = 'Block'; behaviors = ['CODE_EXEC']",
        "kind = 'Block'; phase = 'post'; when = \"response == 'bad'\"",
    ]);
    let tool = call("gpt-4o", json!({}));
    for (behavior, expected) in [
        (
            behavior("LLM_CALL", json!({"model": "gpt-4o"})),
            "block blocked_model:gpt-4o r1",
        ),
        (
            behavior("LLM_CALL", json!({"model": "local"})),
            "allow default_allow -",
        ),
        (
            behavior("LLM_CALL", json!({"prompt": "no model"})),
            "block policy_eval_failed r1",
        ),
        (
            with(&tool, "agent_id", "intern-1".into()),
            "block blocked_tool:gpt-4o r2",
        ),
        (tool, "allow default_allow -"),
        (
            behavior("CODE_EXEC", json!({"runtime": "python"})),
            "block blocked r3",
        ),
        (result(json!("bad")), "block blocked_tool:lookup r4"),
    ] {
        assert_eq!(gist(&judge(&policy, &behavior)), expected);
    }
}

#[test]
fn shadow_rules_are_reported_and_change_nothing() {
    let policy = policy(&[
        "kind = 'Block'; mode = 'shadow'",
        "kind = 'Block'; mode = 'shadow'; when = 'args.missing > 1'",
        "kind = 'RedactPII'; mode = 'shadow'",
        "kind = 'RequireApproval'; mode = 'shadow'",
        "kind = 'RequireAuditSigning'; mode = 'shadow'",
    ]);
    let send = call("send", json!({"to": EMAIL}));
    let verdict = decided(&prepared(&policy, &send), &Observations::default());
    assert_eq!(gist(&verdict), "allow default_allow -");
    assert_eq!(
        (verdict.payload(), verdict.obligations(), verdict.approval()),
        (Some(send.payload()), &[][..], None)
    );
    let details = verdict.details();
    let reasons: Vec<_> = details
        .shadow
        .iter()
        .map(|it| it["reason"].as_str().unwrap())
        .collect();
    assert_eq!(
        reasons,
        [
            "blocked_tool:send",
            "policy_eval_failed",
            "pii_redacted",
            "approval_required",
            "audit_signing_required"
        ]
    );
}
