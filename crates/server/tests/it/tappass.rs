use std::time::Duration;

use canon_hash::{Value, json};
use decide::JevRequest;
use server::Limits;

use crate::rig::{Client, Gate, POLICY, Rig, SSN, call, call_with, limits, text};

fn govern(client: &Client, tool: &str) -> Value {
    client.post("/v1/govern", call(tool)).json(200)
}

#[track_caller]
fn assert_fails_closed(reply: &Value, reason: &str) {
    let seen = json!([&reply["outcome"], &reply["reason"], &reply["mandate"]]);
    assert_eq!(seen, json!(["block", reason, null]));
}

#[test]
fn outcomes_are_the_three_that_its_clients_know() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    assert_eq!(govern(&bot, "search")["outcome"], "allow");
    let blocked = govern(&bot, "delete");
    assert_eq!(blocked["outcome"], "block");
    assert_eq!(blocked["details"]["blocking_step"], "no-deletes");
    assert!(blocked["details"]["fix"].is_null());
    let held = govern(&bot, "pay");
    assert_eq!(held["outcome"], "needs_approval");
    assert!(text(&held["approval"]["request_id"]).starts_with("apr_"));
    assert_eq!(
        bot.get("/v1/mandates/revoked").json(200),
        json!({"revoked": []})
    );
}

#[test]
fn the_claude_code_hook_gets_a_block_that_names_the_approval() {
    let rig = Rig::new();
    let from_hook = json!({"agent_id": "bot", "type": "TOOL_CALL", "payload": {"tool": "pay"}});
    let held = rig.agent("bot", "").post("/v1/govern", from_hook).json(200);
    assert_eq!(held["outcome"], "block");
    assert!(text(&held["reason"]).contains(text(&held["approval"]["request_id"])));
}

#[test]
fn a_call_that_needs_masking_is_a_recorded_block_even_under_a_used_idempotency_key() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "").with_header("idempotency-key", "k");
    let mail = call_with("mail", json!({"body": SSN}));
    assert_eq!(
        bot.post("/v1/decisions", &mail).json(200)["outcome"],
        "allow"
    );
    let reply = bot.post("/v1/govern", &mail).json(200);
    assert_eq!(reply["outcome"], "block");
    assert!(text(&reply["details"]["fix"]).contains("/v1/decisions"));
    let entry = audit::entry(&rig.engine, text(&reply["receipt_id"])).unwrap();
    assert_eq!(entry.fields["outcome"].as_str().unwrap(), "block");
}

#[test]
fn a_locked_ledger_is_a_block_here_and_an_outage_elsewhere() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    let other_writer = rusqlite::Connection::open(rig.engine.home().ledger()).unwrap();
    other_writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            bot.post("/v1/decisions", call("search"))
                .refused(503, "ledger_locked")
        });
        assert_fails_closed(&govern(&bot, "search"), "ledger_locked");
    });
}

#[test]
fn a_token_that_cannot_be_looked_up_is_a_block() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    assert_eq!(bot.get("/readyz").status, 200);
    std::fs::remove_file(rig.engine.home().keys()).unwrap();
    assert_eq!(govern(&bot, "search")["outcome"], "block");
    let outage = bot.post("/v1/decisions", call("search"));
    assert!(
        outage.status == 503 && !outage.text.contains("keys.json"),
        "{outage:?}"
    );
    assert_eq!(bot.get("/readyz").json(503)["ok"], false);
}

#[test]
fn a_panic_is_a_block_and_the_server_goes_on() {
    let rig = Rig::with(Some(POLICY), limits(), |_: &JevRequest| {
        panic!("on purpose")
    });
    let bot = rig.agent("bot", "");
    assert_fails_closed(&govern(&bot, "ask"), "internal");
    assert_eq!(govern(&bot, "search")["outcome"], "allow");
    assert!(
        rig.operator()
            .get("/metrics")
            .text
            .contains("crux_jev_failed_closed_total 1\n")
    );
}

#[test]
fn a_slow_decision_is_a_block_before_the_client_gives_up() {
    assert!(Limits::default().govern_time < Duration::from_secs(4));
    let (gate, jev) = Gate::around_jev();
    let hurried = Limits {
        govern_time: Duration::from_millis(100),
        ..limits()
    };
    let rig = Rig::with(Some(POLICY), hurried, jev);
    assert_fails_closed(&govern(&rig.agent("bot", ""), "ask"), "timed_out");
    drop(gate);
}

#[test]
fn reports_are_acknowledged_and_not_kept() {
    let rig = Rig::new();
    let report = json!([{"event_type": "tool_call", "details": {"result": SSN}}]);
    assert_eq!(
        rig.agent("bot", "").post("/v1/events", report).json(202),
        json!({"stored": false})
    );
    assert_eq!(rig.records(), 0);
    assert!(!rig.home_holds(SSN));
}
