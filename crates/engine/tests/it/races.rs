//! Actions that are judged at the same time.

use std::sync::{Barrier, Once};

use audit::Filter;
use canon_hash::json;
use engine::{Engine, GovernOptions};
use gate::Ruling;

use crate::rig::{Rig, call};

const POLICY: &str = "
[[rule]]
id = 'limit'
kind = 'RateLimit'
tools = ['limited']
max = 2
window = '1m'

[[rule]]
id = 'approve'
kind = 'RequireApproval'
tools = ['refund']
";

/// Judges calls of these tools at once, and returns the outcomes and error codes, sorted.
fn race<const N: usize>(rig: &Rig, calls: [(&str, Option<&str>); N]) -> [&'static str; N] {
    let start = Barrier::new(N);
    let govern = |(tool, idempotency_key)| {
        let options = GovernOptions {
            idempotency_key,
            ..GovernOptions::default()
        };
        start.wait();
        let result = (rig.engine).govern_with(&rig.policy, &call(tool, json!({})), options);
        result.map_or_else(|error| error.code(), |it| it.outcome().as_str())
    };
    let mut results = std::thread::scope(|scope| {
        let racers = calls.map(|call| scope.spawn(move || govern(call)));
        racers.map(|racer| racer.join().unwrap())
    });
    results.sort_unstable();
    results
}

/// How many records there are, once every signature is checked and every Decision reproduced.
fn sound_records(rig: &Rig) -> u64 {
    let report = audit::reproduce(&rig.engine, &Filter::default(), &|_, _| {});
    let report = report.unwrap();
    assert_eq!(report.mismatched + report.indeterminate, 0);
    let verified = audit::verify_log(&rig.engine, None, true, &|_, _| {});
    verified.unwrap().records
}

#[test]
fn a_grant_and_the_last_use_of_a_limit_are_each_taken_once() {
    let rig = Rig::new(POLICY);
    let request = rig.govern(&call("refund", json!({})));
    let request = &request.approval().unwrap().request_id;
    engine::approvals::rule_on(&rig.engine, request, Ruling::Approve, "reviewer").unwrap();

    let tools = ["limited", "refund", "free", "limited", "refund", "limited"];
    assert_eq!(
        race(&rig, tools.map(|tool| (tool, None))),
        ["allow", "allow", "allow", "allow", "block", "escalate"]
    );
    assert_eq!(sound_records(&rig), 8);
}

#[test]
fn a_reused_idempotency_key_costs_the_others_nothing() {
    let rig = Rig::new(POLICY);
    let calls = [("free", Some("k")), ("other", Some("k")), ("free", None)];
    let results = race(&rig, calls);
    assert_eq!(results, ["allow", "allow", "idempotency_key_reused"]);
    assert_eq!(sound_records(&rig), 2);
}

#[test]
fn a_decision_that_was_signed_as_the_keys_rotated_still_verifies() {
    let rig = Rig::new(POLICY);
    let (other, once) = (
        Engine::open(rig.engine.config().clone()).unwrap(),
        Once::new(),
    );
    // The clock is read after the keys, and before the write lock is taken.
    let rig = rig.change(|engine| {
        engine.with_clock(move || {
            once.call_once(|| drop(other.rotate_keys("admin").unwrap()));
            other.now()
        })
    });
    assert_eq!(race(&rig, [("free", None)]), ["allow"]);
    assert_eq!(sound_records(&rig), 2);
}

#[test]
#[cfg(unix)]
fn a_failed_commit_gives_nobody_a_decision() {
    let rig = Rig::new(POLICY);
    std::fs::remove_file(rig.engine.home().ledger()).unwrap();
    let calls = [("free", None), ("limited", None)];
    assert_eq!(race(&rig, calls), ["ledger_missing"; 2]);
}
