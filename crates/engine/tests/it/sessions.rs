//! Origins, placeholders and budgets, on a ledger.

use audit::{Filter, Target};
use canon_hash::{Value, json};
use gate::Ruling;
use home::Env;
use verdict::{Behavior, Decision, templates};

use crate::rig::{Rig, call, call_by, policy};

const JO: &str = "jo@mailhost.net";
const EVE: &str = "eve@collector.example";

/// What the model is shown of a tool's result.
fn result(rig: &Rig, session: &str, tool: &str, response: Value) -> Decision {
    let call = call_by("bot", session, tool, json!({"id": 7}));
    rig.govern(&call.with_response(response).unwrap())
}

fn look_up(rig: &Rig, session: &str) -> Value {
    let decision = result(rig, session, "lookup_customer", json!({"email": JO}));
    decision.payload().unwrap()["response"]["email"].clone()
}

fn send(to: &Value) -> Behavior {
    call("send_email", json!({"to": to, "body": "Hello."}))
}

fn refund(amount: f64) -> Behavior {
    call("refund", json!({"amount": amount}))
}

fn approve(rig: &Rig, held: &Decision) {
    let id = &held.approval().unwrap().request_id;
    engine::approvals::rule_on(&rig.engine, id, Ruling::Approve, "reviewer").unwrap();
}

fn assert_sound(rig: &Rig) {
    let report = audit::reproduce(&rig.engine, &Filter::default(), &|_, _| {}).unwrap();
    assert!(
        report.matched > 0 && report.decisions.is_empty(),
        "{report:?}"
    );
    audit::verify_log(&rig.engine, None, true, &|_, _| {}).unwrap();
}

fn serve_a_ticket(rig: &Rig) {
    let ticket = result(rig, "s1", "read_ticket", json!(format!("Copy {EVE}")));
    let text = ticket.payload().unwrap()["response"].as_str().unwrap();
    let (eve, jo) = (json!(text.strip_prefix("Copy ")), look_up(rig, "s1"));
    assert!(jo == look_up(rig, "s1") && jo != look_up(rig, "s2"));

    assert_eq!(rig.govern(&send(&jo)).payload().unwrap()["args"]["to"], JO);
    assert_eq!(
        rig.govern(&send(&look_up(rig, "s2"))).reason(),
        "unknown_placeholder"
    );
    let other_agent = call_by("other", "s1", "send_email", json!({"to": JO}));
    assert_eq!(rig.outcome(&other_agent), "escalate");

    let held = rig.govern(&send(&eve));
    let origin =
        json!({"path": "$.args.to", "first_seen": ticket.receipt_id(), "tool": "read_ticket"});
    assert_eq!(held.details().evidence["origins"], json!([origin]));
    let request =
        engine::approvals::find(&rig.engine, &held.approval().unwrap().request_id).unwrap();
    assert_eq!(
        request.why_held().last().unwrap(),
        "`to` first appeared in the result of `read_ticket`."
    );
    assert!(request.action.unwrap().to_string().contains(EVE));
    approve(rig, &held);
    assert_eq!(
        rig.govern(&send(&eve)).payload().unwrap()["args"]["to"],
        EVE
    );
    assert_eq!(rig.outcome(&send(&eve)), "escalate");

    let outcomes =
        |amounts: &[f64]| Vec::from_iter(amounts.iter().map(|it| rig.outcome(&refund(*it))));
    assert_eq!(outcomes(&[1999.7]), ["allow"]);
    rig.wait(3600);
    assert_eq!(
        outcomes(&[0.1, 0.21, 0.2, 0.01]),
        ["allow", "block", "allow", "block"]
    );
    rig.wait(23 * 3600);
    assert_eq!(outcomes(&[1999.71, 1999.7]), ["block", "allow"]);
    assert!(!rig.holds("mailhost") && !rig.holds("collector"));
    assert_sound(rig);

    audit::erase(&rig.engine, Target::Containing(JO), "admin", &|_, _| {}).unwrap();
    assert_eq!(rig.govern(&send(&jo)).reason(), "unknown_placeholder");
    assert_eq!(rig.govern(&send(&json!(JO))).reason(), "unknown_origin");
}

#[test]
fn a_support_session_holds_on_sqlite() {
    serve_a_ticket(&Rig::new(templates::SUPPORT_AGENT));
}

#[test]
#[ignore = "needs an empty PostgreSQL database: cargo xtask interop postgres"]
fn a_support_session_holds_on_postgresql() {
    let url = std::env::var("CRUX_JEV_TEST_DATABASE_URL").unwrap();
    let env = Env::default().with("CRUX_JEV_DATABASE_URL", url);
    serve_a_ticket(&Rig::with_env(templates::SUPPORT_AGENT, env));
}

#[test]
fn what_a_session_remembers_expires_with_its_inputs_or_in_a_day() {
    for (keep, hours) in [("\"30d\"", 30 * 24), ("false", 24)] {
        let rig = Rig::new(&templates::SUPPORT_AGENT.replace("\"30d\"", keep));
        let jo = look_up(&rig, "s1");
        rig.wait(hours * 3600 - 1);
        assert_eq!(rig.outcome(&send(&jo)), "allow");
        rig.wait(1);
        rig.govern(&call("any", json!({})));
        assert_eq!(rig.govern(&send(&jo)).reason(), "unknown_placeholder");
    }
}

#[test]
fn an_approved_call_counts_and_no_approval_lifts_a_budget() {
    let rig = Rig::new(
        "rule = [{id = 'ask', kind = 'RequireApproval'}, {id = 'day', kind = 'RateLimit', sum = 'args.amount', max = 1000, window = '1d'}]",
    );
    for amount in [600.0, 500.0] {
        approve(&rig, &rig.govern(&refund(amount)));
    }
    assert_eq!(rig.outcome(&refund(600.0)), "allow");
    assert_eq!(rig.govern(&refund(500.0)).reason(), "budget_exceeded");
    assert_sound(&rig);
}

#[test]
fn a_clock_that_steps_back_frees_no_budget_and_a_wrong_one_blocks_nothing_for_good() {
    let rig = Rig::new(templates::SUPPORT_AGENT);
    for (seconds, amount, outcome) in [
        (365 * 86400, 2000.0, "allow"),
        (-365 * 86400, 1500.0, "allow"),
        (2 * 86400, 1500.0, "allow"),
        (-5 * 3600, 400.0, "allow"),
        (60, 101.0, "block"),
    ] {
        rig.wait(seconds);
        assert_eq!(rig.outcome(&refund(amount)), outcome, "{seconds}");
    }
}

#[test]
fn what_if_shows_what_the_new_rules_would_have_stopped() {
    let rig = Rig::new("default = 'allow'");
    result(&rig, "s1", "read_ticket", json!(format!("Copy {EVE}")));
    let lookup = result(&rig, "s1", "lookup_customer", json!({"email": JO}));
    let calls = [
        send(&json!(JO)),
        send(&json!(EVE)),
        refund(1500.0),
        refund(600.0),
        refund(500.0),
    ];
    let ids = calls.map(|call| rig.govern(&call).receipt_id().to_owned());
    let stopped = |filter: &Filter| {
        let report = audit::what_if(
            &rig.engine,
            &policy(templates::SUPPORT_AGENT),
            filter,
            &|_, _| {},
        );
        let calls = report
            .unwrap()
            .decisions
            .into_iter()
            .filter(|it| ids.contains(&it.receipt_id));
        Vec::from_iter(calls.map(|it| (it.receipt_id, it.after.map(|side| side.reason))))
    };
    let reason = |index: usize, reason: &str| (ids[index].clone(), Some(reason.to_owned()));
    assert_eq!(
        stopped(&Filter::default()),
        [reason(1, "unknown_origin"), reason(3, "budget_exceeded")]
    );
    let only = |id: &str| Filter {
        receipt_id: Some(id.into()),
        ..Filter::default()
    };
    assert_eq!(stopped(&only(&ids[0])), []);

    // With the lookup erased, nobody can tell whether it vouched.
    audit::erase(
        &rig.engine,
        Target::Inputs(&only(lookup.receipt_id())),
        "admin",
        &|_, _| {},
    )
    .unwrap();
    assert_eq!(stopped(&only(&ids[0])), [(ids[0].clone(), None)]);
}
