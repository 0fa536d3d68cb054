use std::collections::BTreeSet;

use audit::{Change, Filter, WhatIf};
use canon_hash::json;
use gate::Ruling;
use verdict::{Behavior, Decision};

use crate::rig::{Rig, call, call_by, policy};

const TOKEN: &str = concat!("ghp_", "Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2");

const LENIENT: &str = r#"rule = [
  {id = "mask", kind = "RedactPII", types = ["ssn"]},
  {id = "secrets", kind = "BlockSecrets"},
  {id = "shell", kind = "BlockDangerousCommands"},
  {id = "refunds", kind = "RequireApproval", tools = ["refund"], when = "args.amount > 500"},
  {id = "searches", kind = "RateLimit", tools = ["search"], max = 4, window = "1m"},
]"#;

const STRICT: &str = r#"rule = [
  {id = "mask", kind = "RedactPII"},
  {id = "secrets", kind = "BlockSecrets"},
  {id = "shell", kind = "BlockDangerousCommands"},
  {id = "refunds", kind = "RequireApproval", tools = ["refund"], when = "args.amount > 100"},
  {id = "searches", kind = "RateLimit", tools = ["search"], max = 2, window = "2m"},
  {id = "taint", kind = "BlockAfter", tools = ["mail"], after = ["search"]},
]"#;

fn mixed(n: usize) -> Behavior {
    let (tool, args) = match n * 7 % 11 {
        0 => ("mail", json!({"body": "SSN 219-09-9999"})),
        1 => ("mail", json!({"to": "ops@example.com", "219-09-9999": 1.0})),
        2 => ("post", json!({"text": TOKEN})),
        3 => (
            "bash",
            json!({"command": if n.is_multiple_of(2) { "rm -rf ~" } else { "ls" }}),
        ),
        4 | 5 => ("refund", json!({"amount": n})),
        _ => ("search", json!({"q": n})),
    };
    let agent = if n.is_multiple_of(2) { "ann" } else { "bob" };
    call_by(agent, &format!("s{}", n / 9), tool, args)
}

fn run(text: &str, count: usize) -> (Rig, Vec<Decision>) {
    let rig = Rig::new(text);
    let decisions = (0..count).map(|n| {
        rig.wait(5);
        rig.govern(&mixed(n))
    });
    let decisions = decisions.collect();
    (rig, decisions)
}

fn what_if(rig: &Rig, text: &str, filter: &Filter) -> WhatIf {
    audit::what_if(&rig.engine, &policy(text), filter, &|_, _| {}).unwrap()
}

#[test]
fn a_thousand_decisions_reproduce_and_what_if_matches_a_fresh_run() {
    let ((rig, before), (_, fresh)) = std::thread::scope(|scope| {
        let fresh = scope.spawn(|| run(STRICT, 1000));
        (run(LENIENT, 1000), fresh.join().unwrap())
    });
    let reproduced = audit::reproduce(&rig.engine, &Filter::default(), &|_, _| {}).unwrap();
    assert_eq!(
        (
            reproduced.matched,
            reproduced.mismatched,
            reproduced.indeterminate
        ),
        (1000, 0, 0)
    );

    let differs = |(old, new): &(&Decision, &Decision)| {
        (old.outcome(), old.payload()) != (new.outcome(), new.payload())
    };
    let expected: BTreeSet<&str> = before
        .iter()
        .zip(&fresh)
        .filter(differs)
        .map(|(old, _)| old.receipt_id())
        .collect();
    let report = what_if(&rig, STRICT, &Filter::default());
    assert_eq!(
        report
            .decisions
            .iter()
            .map(|decision| decision.receipt_id.as_str())
            .collect::<BTreeSet<_>>(),
        expected
    );
    assert!(
        report.changed > 100 && report.same > 100 && report.indeterminate == 0,
        "{report:?}"
    );

    assert!(rig.holds("searches"));
    assert!(
        ["219-09-9999", "ops@example.com", TOKEN]
            .iter()
            .all(|text| !rig.holds(text))
    );
}

#[test]
fn a_filtered_report_still_counts_the_calls_outside_it() {
    let (rig, _) = run(LENIENT, 60);
    let whole = what_if(&rig, STRICT, &Filter::default());
    let limited = whole
        .decisions
        .iter()
        .find(|decision| decision.tool.as_deref() == Some("search"))
        .unwrap();
    let one = what_if(
        &rig,
        STRICT,
        &Filter {
            receipt_id: Some(limited.receipt_id.clone()),
            ..Filter::default()
        },
    );
    assert_eq!(
        (one.same, one.changed, &one.decisions[0].after),
        (0, 1, &limited.after)
    );
}

#[test]
fn each_record_alone_fares_as_it_does_in_the_whole_report() {
    let (rig, decisions) = run(LENIENT, 150);
    for text in [STRICT, &STRICT.replace("max = 2,", "max = 9, per = 'all',")] {
        let whole = what_if(&rig, text, &Filter::default());
        for decision in decisions.iter().skip(144) {
            let id = decision.receipt_id();
            let filter = Filter {
                receipt_id: Some(id.into()),
                ..Filter::default()
            };
            let after = |report: &WhatIf| {
                let found = report.decisions.iter().find(|it| it.receipt_id == id);
                found.map(|it| it.after.clone())
            };
            assert_eq!(after(&what_if(&rig, text, &filter)), after(&whole));
        }
    }
}

#[test]
fn one_record_under_a_limit_is_judged_without_the_whole_log() {
    let rig = Rig::new("default = 'allow'");
    let govern = |n: usize| {
        rig.wait(10);
        rig.govern(&call(if n % 6 == 5 { "mail" } else { "search" }, json!({})))
    };
    let last = (0..300).map(govern).last().unwrap();
    let filter = Filter {
        receipt_id: Some(last.receipt_id().into()),
        ..Filter::default()
    };
    // The first holds the whole log in its window. The second is lower than the number of calls in its own.
    for terms in ["max = 1000, window = '1d'", "max = 4, window = '2m'"] {
        let limit = policy(&format!(
            "rule = [{{id = 'l', kind = 'RateLimit', tools = ['mail'], {terms}}}]"
        ));
        let most = std::cell::Cell::new(0);
        let progress = |_, total: u64| most.set(most.get().max(total));
        let report = audit::what_if(&rig.engine, &limit, &filter, &progress).unwrap();
        assert_eq!((report.same, report.before_index, most.get()), (1, 300, 33));
    }
}

#[test]
fn a_report_can_be_run_again_to_the_same_bytes() {
    let (rig, _) = run(LENIENT, 30);
    let first = what_if(&rig, STRICT, &Filter::default());
    assert_eq!(
        first.original_policy_hashes,
        BTreeSet::from([rig.policy.hash().to_owned()])
    );
    rig.govern(&mixed(1));
    let again = what_if(
        &rig,
        STRICT,
        &Filter {
            before_index: Some(first.before_index),
            ..Filter::default()
        },
    );
    assert_eq!(
        canon_hash::to_vec(&again).unwrap(),
        canon_hash::to_vec(&first).unwrap()
    );
}

#[test]
fn what_was_never_observed_is_named() {
    let (rig, _) = run(LENIENT, 1);
    let report = what_if(
        &rig,
        "rule = [{id = 'risky', kind = 'AskJev', question = 'Risky?'}]",
        &Filter::default(),
    );
    assert_eq!(report.decisions[0].result, Change::Indeterminate);
    assert_eq!(
        report.decisions[0].missing.as_deref(),
        Some("Jev's answer for rule risky")
    );
}

#[test]
fn an_erased_input_leaves_open_only_the_limits_that_it_could_tip() {
    let rig = Rig::new("default = 'allow'");
    let first = rig.govern(&call("t", json!({})));
    for _ in 0..3 {
        rig.govern(&call("t", json!({})));
    }
    let erased = Filter {
        receipt_id: Some(first.receipt_id().into()),
        ..Filter::default()
    };
    assert_eq!(
        audit::erase(
            &rig.engine,
            audit::Target::Inputs(&erased),
            "admin",
            &|_, _| {}
        )
        .unwrap()
        .erased,
        1
    );
    let report = what_if(
        &rig,
        "rule = [{id = 'l', kind = 'RateLimit', max = 3, window = '1m'}]",
        &Filter::default(),
    );
    assert_eq!(
        (report.same, report.changed, report.indeterminate),
        (2, 0, 2)
    );
}

#[test]
fn a_past_grant_counts_only_up_to_its_tier() {
    let (rig, refund) = (Rig::new(LENIENT), call("refund", json!({"amount": 900})));
    let request = rig.govern(&refund).approval().unwrap().request_id.clone();
    engine::approvals::rule_on(&rig.engine, &request, Ruling::Approve, "reviewer").unwrap();
    assert_eq!(rig.outcome(&refund), "allow");
    assert_eq!(what_if(&rig, STRICT, &Filter::default()).same, 2);
    let signed = what_if(
        &rig,
        "rule = [{id = 'r', kind = 'RequireApproval', tier = 'signed'}]",
        &Filter::default(),
    );
    assert_eq!((signed.same, signed.changed), (1, 1));
}
