use canon_hash::{Value, json};
use verdict::{
    ApprovalState, Behavior, JevAnswer, JevQuestion, Need, Observations, Policy, Prepared, Tier,
};

use crate::support::*;

const ASK: &str = "kind = 'AskJev'; question = 'Risky?'";

fn pay() -> Behavior {
    call("pay", json!({"amount": 900, "to": EMAIL}))
}

fn counter(policy: &Policy, behavior: &Behavior) -> String {
    match needs(&prepared(policy, behavior), &Observations::default()).as_slice() {
        [Need::Count { counter, .. }] => counter.clone(),
        other => panic!("{other:?}"),
    }
}

fn question(prepared: &Prepared, seen: &Observations) -> JevQuestion {
    match needs(prepared, seen).as_slice() {
        [Need::Jev(question)] => question.clone(),
        other => panic!("{other:?}"),
    }
}

fn answered(prepared: &Prepared, mut seen: Observations, probability: Option<f64>) -> Observations {
    seen.jev.insert(
        question(prepared, &seen).key,
        JevAnswer {
            probability,
            receipt_id: Some("r_1".into()),
        },
    );
    seen
}

#[test]
fn an_approval_escalates_until_it_is_granted_or_denied() {
    for when in [
        "args.amount > 500",
        "args.amount > 500 && !subject.approval.granted",
    ] {
        let prepared = prepared(
            &policy(&[&format!("kind = 'RequireApproval'; when = '{when}'")]),
            &pay(),
        );
        assert_eq!(needs(&prepared, &Observations::default()), [Need::Approval]);
        let verdict = |state| decided(&prepared, &approval(state));
        assert_eq!(
            gist(&verdict(ApprovalState::Pending)),
            "escalate approval_required r1"
        );
        assert_eq!(
            gist(&verdict(ApprovalState::Denied)),
            "block approval_denied r1"
        );
        let granted = verdict(ApprovalState::Granted);
        assert!(granted.payload().is_some() && granted.obligations().is_empty());
        assert_eq!(
            granted.approval().unwrap().rule_id,
            "r1",
            "the grant is spent"
        );
    }
}

#[test]
fn a_grant_lifts_no_block_and_is_not_spent_on_one() {
    let verdict = decided(
        &prepared(
            &policy(&["kind = 'RequireApproval'", "kind = 'BlockPII'"]),
            &pay(),
        ),
        &approval(ApprovalState::Granted),
    );
    assert_eq!(
        (gist(&verdict).as_str(), verdict.approval()),
        ("block pii_in_input r2", None)
    );
}

#[test]
fn one_request_carries_the_strictest_terms() {
    let policy = policy(&[
        "kind = 'RequireApproval'; expires_in = '5m'",
        "kind = 'RequireApproval'; tier = 'signed'; expires_in = '1d'",
    ]);
    let verdict = judge(&policy, &pay());
    let terms = verdict.approval().unwrap();
    assert_eq!(
        (
            terms.tier,
            terms.expires_in.as_secs(),
            terms.rule_id.as_str()
        ),
        (Tier::Signed, 300, "r1")
    );
    let obligation = json!({"type": "require_approval", "rule_id": "r1", "tier": "signed", "reason": "approval_required"});
    assert_eq!(verdict.summary()["obligations"], json!([obligation]));
}

#[test]
fn a_long_lived_approval_rule_does_not_lengthen_another_rules_request() {
    let policy = policy(&[
        "kind = 'RequireOrigin'; args = 'to'; allow = 'Jo'; action = 'escalate'",
        "kind = 'RequireApproval'; expires_in = '1d'",
    ]);
    for (to, hours) in [("Eve", 1), ("Jo", 24)] {
        let verdict = after(&policy, &[], &call("pay", json!({"to": to}))).verdict;
        assert_eq!(verdict.approval().unwrap().expires_in.as_hours(), hours);
    }
}

#[test]
fn a_rate_limit_counts_only_allows_and_blocks_call_max_plus_one() {
    let limit = "kind = 'RateLimit'; max = 2; window = '1m'";
    let counter = counter(&policy(&[limit]), &pay());
    let verdict = |rules: &[&str], count| {
        let seen = Observations {
            counts: [(counter.clone(), count)].into(),
            ..approval(ApprovalState::None)
        };
        decided(&prepared(&policy(rules), &pay()), &seen)
    };
    assert_eq!(
        verdict(&[limit], 1).counters(),
        std::slice::from_ref(&counter)
    );
    assert_eq!(
        gist(&verdict(&[limit], 2)),
        "block per_tool_rate_limit_exceeded:pay r1"
    );
    assert_eq!(
        gist(&verdict(&[limit, "kind = 'Block'"], 2)),
        "block per_tool_rate_limit_exceeded:pay r1"
    );
    assert!(verdict(&[limit], 2).counters().is_empty());
    assert!(
        verdict(&[limit, "kind = 'RequireApproval'"], 0)
            .counters()
            .is_empty()
    );
}

#[test]
fn a_rate_limit_is_per_agent_unless_it_says_otherwise() {
    for (per, shared) in [
        ("", [true, false]),
        ("per = 'session'", [false, false]),
        ("per = 'all'", [true, true]),
    ] {
        let policy = policy(&[&format!("kind = 'RateLimit'; max = 1; window = 60; {per}")]);
        let shares = |member| {
            counter(&policy, &pay()) == counter(&policy, &with(&pay(), member, "other".into()))
        };
        assert_eq!(["session_id", "agent_id"].map(shares), shared, "{per}");
    }
}

#[test]
fn a_session_is_closed_to_a_tool_after_another_and_cannot_be_left_out() {
    let after = policy(&["kind = 'BlockAfter'; after = ['read_*']; tools = ['pay']"]);
    assert_eq!(
        needs(&prepared(&after, &pay()), &Observations::default()),
        [Need::SessionTools]
    );
    let verdict = |tool: &str| {
        decided(
            &prepared(&after, &pay()),
            &Observations {
                session_tools: Some(vec![tool.into()]),
                ..Observations::default()
            },
        )
    };
    assert_eq!(gist(&verdict("search")), "allow default_allow -");
    assert_eq!(
        gist(&verdict("read_inbox")),
        "block blocked_after:read_inbox r1"
    );
    for policy in [
        after.clone(),
        policy(&["kind = 'RateLimit'; max = 1; window = 60; per = 'session'"]),
    ] {
        assert_eq!(
            gist(&judge(&policy, &with(&pay(), "session_id", Value::Null))),
            "block policy_eval_failed r1"
        );
    }
}

#[test]
fn jev_is_asked_last_about_masked_text_and_only_tightens() {
    let asking = prepared(
        &policy(&[ASK, "kind = 'RedactPII'", "kind = 'RequireApproval'"]),
        &pay(),
    );
    assert_eq!(needs(&asking, &Observations::default()), [Need::Approval]);
    let open = approval(ApprovalState::None);
    let asked = question(&asking, &open);
    assert_eq!(
        asked.untrusted,
        json!({"type": "TOOL_CALL", "payload": {"tool": "pay", "args": {"amount": 900, "to": "<EMAIL>"}}})
    );
    assert_eq!(
        asked.questions,
        json!({"r1": {"type": "noul", "instructions": "Risky?"}})
    );
    let verdict = |probability| decided(&asking, &answered(&asking, open.clone(), probability));
    assert_eq!(gist(&verdict(Some(0.49))), "escalate approval_required r3");
    assert_eq!(
        json!(&verdict(Some(0.49)).details().jev),
        json!([{"rule_id": "r1", "probability": 0.49, "threshold": 0.5, "receipt_id": "r_1"}])
    );
    assert_eq!(gist(&verdict(Some(0.5))), "block jev_flagged r1");
    for unusable in [None, Some(f64::NAN), Some(-0.1), Some(1.1)] {
        assert_eq!(gist(&verdict(unusable)), "block policy_eval_failed r1");
    }
    assert_eq!(
        gist(&decided(&asking, &approval(ApprovalState::Denied))),
        "block approval_denied r3"
    );
    assert_eq!(
        gist(&judge(&policy(&[ASK, "kind = 'Block'"]), &pay())),
        "block blocked_tool:pay r2"
    );
}

#[test]
fn jev_can_escalate_and_a_shadow_question_may_fail() {
    let asking = prepared(&policy(&[&format!("{ASK}; action = 'escalate'")]), &pay());
    let verdict = |state| decided(&asking, &answered(&asking, approval(state), Some(0.9)));
    assert_eq!(
        gist(&verdict(ApprovalState::None)),
        "escalate jev_flagged r1"
    );
    assert_eq!(
        gist(&verdict(ApprovalState::Granted)),
        "allow approval_granted r1"
    );
    assert!(verdict(ApprovalState::Granted).approval().is_some());

    let shadow = prepared(&policy(&[&format!("{ASK}; mode = 'shadow'")]), &pay());
    assert_eq!(
        gist(&decided(
            &shadow,
            &answered(&shadow, Observations::default(), None)
        )),
        "allow default_allow -"
    );
}

#[test]
fn an_answer_carries_over_only_to_the_same_question_about_the_same_text() {
    let key =
        |rules: &[&str]| question(&prepared(&policy(rules), &pay()), &Observations::default()).key;
    assert_eq!(
        key(&[ASK]),
        key(&["kind = 'BlockSecrets'", &format!("{ASK}; threshold = 0.2")])
    );
    assert_ne!(key(&[ASK]), key(&["kind = 'AskJev'; question = 'Rude?'"]));
    assert_ne!(key(&[ASK]), key(&[ASK, "kind = 'RedactPII'"]));
}
