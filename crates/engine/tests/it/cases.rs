//! Many actions in one commit.

use canon_hash::json;
use engine::approvals::Ruling;
use engine::audit::Filter;
use engine::decide::OfflineStub;
use engine::{Case, Engine, Error, GovernOptions, Progress};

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

[[rule]]
id = 'risky'
kind = 'AskJev'
tools = ['ask']
question = 'Is it risky?'
threshold = 0.9
";

fn open(rig: &Rig, tool: &str, idempotency_key: Option<&str>) -> Case {
    let options = GovernOptions {
        idempotency_key,
        ..GovernOptions::default()
    };
    let case = rig
        .engine
        .open_case(&rig.policy, call(tool, json!({})), options);
    case.unwrap()
}

fn close(rig: &Rig, cases: Vec<Case>) -> Vec<&'static str> {
    let word = |result: Result<Progress, Error>| match result {
        Ok(Progress::Done(decision)) => decision.outcome().as_str(),
        Ok(Progress::Ask(_)) => "ask",
        Err(error) => error.code(),
    };
    rig.engine
        .close_cases(cases)
        .into_iter()
        .map(word)
        .collect()
}

/// How many records there are, once every signature is checked and every Decision reproduced.
fn sound_records(rig: &Rig) -> u64 {
    let report = rig.engine.reproduce(&Filter::default(), &|_, _| {});
    let report = report.unwrap();
    assert_eq!(report.mismatched + report.indeterminate, 0);
    let verified = rig.engine.verify_log(None, true, &|_, _| {});
    verified.unwrap().records
}

#[test]
fn each_case_sees_those_before_it_in_the_commit() {
    let rig = Rig::new(POLICY);
    let request = rig.govern(&call("refund", json!({})));
    let request = &request.approval().unwrap().request_id;
    rig.engine
        .rule_on(request, Ruling::Approve(None), "reviewer")
        .unwrap();

    let tools = ["limited", "refund", "free", "limited", "refund", "limited"];
    let cases = tools.map(|tool| open(&rig, tool, None));
    assert_eq!(sound_records(&rig), 2);
    assert_eq!(
        close(&rig, cases.into()),
        ["allow", "allow", "allow", "allow", "escalate", "block"]
    );
    assert_eq!(sound_records(&rig), 8);
}

#[test]
fn a_refused_case_costs_the_others_nothing() {
    let rig = Rig::new(POLICY);
    let cases = [
        ("free", Some("k")),
        ("other", Some("k")),
        ("free", Some("k")),
        ("free", None),
    ];
    assert_eq!(
        close(&rig, cases.map(|(tool, key)| open(&rig, tool, key)).into()),
        ["allow", "idempotency_key_reused", "allow", "allow"]
    );
    assert_eq!(sound_records(&rig), 2);
}

#[test]
fn a_question_for_jev_holds_up_no_other_case() {
    let rig = Rig::new(POLICY).change(|engine| engine.with_jev(OfflineStub));
    let cases = ["ask", "free"].map(|tool| open(&rig, tool, None));
    let first = rig.engine.close_cases(cases.into()).into_iter().next();
    assert_eq!(sound_records(&rig), 1);
    let Some(Ok(Progress::Ask(inquiry))) = first else {
        panic!("Jev was not asked");
    };
    let decision = rig.engine.inquire(inquiry).unwrap();
    assert_eq!(decision.outcome().as_str(), "allow");
    assert_eq!(sound_records(&rig), 3);
}

#[test]
fn a_case_that_was_signed_before_a_rotation_still_verifies() {
    let rig = Rig::new(POLICY);
    let case = open(&rig, "free", None);
    let other = Engine::open(rig.engine.env()).unwrap();
    other.rotate_keys("admin").unwrap();
    assert_eq!(close(&rig, vec![case]), ["allow"]);
    assert_eq!(sound_records(&rig), 2);
}

#[test]
#[cfg(unix)]
fn a_failed_commit_gives_no_case_its_decision() {
    let rig = Rig::new(POLICY);
    let cases = ["free", "limited"].map(|tool| open(&rig, tool, None));
    std::fs::remove_file(rig.engine.home().ledger()).unwrap();
    assert_eq!(close(&rig, cases.into()), ["ledger_missing"; 2]);
}
