use audit::Filter;
use canon_hash::json;
use engine::approvals;
use gate::{RequestState, Ruling};
use verdict::Behavior;

use crate::rig::{Rig, call, call_by, policy};

const ASK: &str =
    "[[rule]]\nid = 'ask'\nkind = 'RequireApproval'\ntools = ['refund']\nexpires_in = '10m'\n";

fn refund(amount: i64) -> Behavior {
    call("refund", json!({"amount": amount, "order": 7}))
}

fn ask(rig: &Rig, behavior: &Behavior) -> String {
    let decision = rig.govern(behavior);
    assert_eq!(
        (
            decision.outcome().as_str(),
            decision.mandate(),
            decision.payload()
        ),
        ("escalate", None, None)
    );
    decision.approval().unwrap().request_id.clone()
}

fn rule(rig: &Rig, id: &str, ruling: Ruling) -> Result<RequestState, &'static str> {
    approvals::rule_on(&rig.engine, id, ruling, "reviewer")
        .map(|(request, _)| request.state)
        .map_err(|error| error.code())
}

fn approved(rig: &Rig, behavior: &Behavior) -> String {
    let id = ask(rig, behavior);
    assert_eq!(rule(rig, &id, Ruling::Approve), Ok(RequestState::Approved));
    id
}

#[test]
fn repeats_join_one_request_and_its_grant_is_spent_once() {
    let rig = Rig::new(ASK);
    let id = ask(&rig, &refund(20));
    assert_eq!(approved(&rig, &refund(20)), id);
    assert_eq!(
        approvals::list(&rig.engine, false, None, 9).unwrap().len(),
        1
    );

    let resumed = rig.govern(&call_by(
        "bot",
        "another session",
        "refund",
        json!({"order": 7, "amount": 20}),
    ));
    assert_eq!(resumed.outcome().as_str(), "allow");
    assert_eq!(
        resumed.approval().unwrap().decided_by.as_deref(),
        Some("reviewer")
    );
    assert_eq!(
        approvals::find(&rig.engine, &id).unwrap().state,
        RequestState::Spent
    );
    assert_ne!(ask(&rig, &refund(20)), id);
}

#[test]
fn a_grant_covers_only_its_own_action_agent_and_policy() {
    let rig = Rig::new(ASK);
    let id = approved(&rig, &refund(20));
    let args = json!({"amount": 20, "order": 7});
    for other in [
        refund(2000),
        call("refund", json!({"amount": "20", "order": 7})),
        call_by("other", "s1", "refund", args),
    ] {
        assert_ne!(ask(&rig, &other), id);
    }
    let edited = policy(&ASK.replace("10m", "11m"));
    assert_eq!(
        rig.engine
            .govern(&edited, &refund(20))
            .unwrap()
            .outcome()
            .as_str(),
        "escalate"
    );
    assert_eq!(rig.outcome(&refund(20)), "allow");
}

#[test]
fn null_arguments_are_not_absent_ones() {
    let rig = Rig::new(ASK);
    let id = approved(&rig, &call("refund", json!(null)));
    assert_ne!(
        ask(
            &rig,
            &refund(0).with_payload(json!({"tool": "refund"})).unwrap()
        ),
        id
    );
}

#[test]
fn a_grant_survives_a_block_by_another_rule() {
    let rig = Rig::new(&format!(
        "{ASK}[[rule]]\nid = 'limit'\nkind = 'RateLimit'\nmax = 1\nwindow = '1m'"
    ));
    approved(&rig, &refund(20));
    assert_eq!(
        [call("t", json!({})), refund(20)].map(|action| rig.outcome(&action)),
        ["allow", "block"]
    );
    rig.wait(61);
    assert_eq!(rig.outcome(&refund(20)), "allow");
}

#[test]
fn a_denial_blocks_until_the_request_expires() {
    let rig = Rig::new(ASK);
    let id = ask(&rig, &refund(20));
    assert_eq!(rule(&rig, &id, Ruling::Deny), Ok(RequestState::Denied));
    assert_eq!(rig.govern(&refund(20)).reason(), "approval_denied");
    assert_eq!(rule(&rig, &id, Ruling::Approve), Err("approval_settled"));
    rig.wait(600);
    assert_ne!(ask(&rig, &refund(20)), id);
}

#[test]
fn an_expired_grant_stays_expired_when_the_clock_steps_back() {
    let rig = Rig::new(ASK);
    let (granted, pending) = (approved(&rig, &refund(20)), ask(&rig, &refund(30)));
    rig.wait(600);
    assert_eq!(
        rule(&rig, &pending, Ruling::Approve),
        Err("approval_settled")
    );
    assert!(
        approvals::list(&rig.engine, true, None, 9)
            .unwrap()
            .is_empty()
    );
    rig.govern(&call("t", json!({})));
    rig.wait(-500);
    rig.govern(&call("t", json!({})));
    assert_ne!(ask(&rig, &refund(20)), granted);
}

#[test]
fn a_cancelled_grant_allows_nothing() {
    let rig = Rig::new(ASK);
    let id = approved(&rig, &refund(20));
    assert_eq!(rule(&rig, &id, Ruling::Cancel), Ok(RequestState::Cancelled));
    assert_ne!(ask(&rig, &refund(20)), id);
}

#[test]
fn an_agent_cannot_approve_itself() {
    let rig = Rig::new(ASK);
    let id = ask(&rig, &refund(20));
    assert_eq!(
        approvals::rule_on(&rig.engine, &id, Ruling::Approve, "bot")
            .unwrap_err()
            .code(),
        "self_approval"
    );
}

#[test]
fn the_reviewer_sees_what_would_run_even_where_inputs_are_not_kept() {
    let rig = Rig::new(&format!(
        "keep_inputs = false\n{ASK}[[rule]]\nid = 'mask'\nkind = 'RedactPII'"
    ));
    let id = ask(&rig, &call("refund", json!({"note": "SSN 219-09-9999"})));
    assert_eq!(
        approvals::find(&rig.engine, &id).unwrap().action.unwrap()["payload"]["args"]["note"],
        "SSN <SSN>"
    );
    rule(&rig, &id, Ruling::Approve).unwrap();
    assert_eq!(approvals::find(&rig.engine, &id).unwrap().action, None);
}

/// How many records `audit erase` still finds something of.
fn erase_all(rig: &Rig) -> u64 {
    let erased = audit::erase(
        &rig.engine,
        audit::Target::Inputs(&Filter::default()),
        "admin",
        &|_, _| {},
    );
    erased.unwrap().erased
}

#[test]
fn an_expired_action_is_destroyed_where_inputs_are_not_kept() {
    let visits: [fn(&Rig, &str, &str); 4] = [
        |rig, _, _| drop(ask(rig, &refund(50))),
        |rig, _, _| {
            assert_eq!(
                approvals::list(&rig.engine, true, None, 9).unwrap().len(),
                2
            )
        },
        |rig, expired, _| assert_eq!(approvals::find(&rig.engine, expired).unwrap().action, None),
        |rig, _, pending| assert!(rule(rig, pending, Ruling::Deny).is_ok()),
    ];
    for (visit, left) in visits.into_iter().zip([3, 2, 2, 1]) {
        let rig = Rig::new(&format!("keep_inputs = false\n{ASK}"));
        let expired = ask(&rig, &refund(20));
        rig.wait(599);
        let (pending, _) = (ask(&rig, &refund(30)), ask(&rig, &refund(40)));
        rig.wait(1);
        visit(&rig, &expired, &pending);
        assert_eq!(erase_all(&rig), left);
    }
}

#[test]
fn an_expired_action_stays_beside_its_kept_input_and_counts_once() {
    let rig = Rig::new(ASK);
    let id = ask(&rig, &refund(20));
    rig.wait(600);
    assert!(approvals::find(&rig.engine, &id).unwrap().action.is_some());
    assert_eq!([erase_all(&rig), erase_all(&rig)], [1, 0]);
}

#[test]
fn nobody_approves_an_erased_action() {
    let rig = Rig::new(ASK);
    let id = ask(&rig, &refund(20));
    audit::erase(
        &rig.engine,
        audit::Target::Inputs(&Filter::default()),
        "admin",
        &|_, _| {},
    )
    .unwrap();
    assert_eq!(rule(&rig, &id, Ruling::Approve), Err("action_erased"));
    assert_ne!(ask(&rig, &refund(20)), id);
}

#[test]
fn a_listing_leaves_out_a_large_action_that_its_own_page_shows() {
    let rig = Rig::new(ASK);
    let id = ask(&rig, &call("refund", json!({"memo": " ".repeat(70_000)})));
    let listed = approvals::list(&rig.engine, true, None, 9)
        .unwrap()
        .remove(0);
    assert!(listed.action.is_none() && listed.action_bytes > Some(70_000));
    assert!(approvals::find(&rig.engine, &id).unwrap().action.is_some());
}
