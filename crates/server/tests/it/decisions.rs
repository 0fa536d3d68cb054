use canon_hash::json;

use crate::rig::{Rig, SSN, call, call_with, each, text};

#[test]
fn the_token_names_the_agent_whatever_the_body_claims() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    for claim in [json!("admin"), json!(null), json!(7)] {
        let behavior =
            json!({"type": "TOOL_CALL", "agent_id": claim, "payload": {"tool": "admin_reset"}});
        let decision = bot.post("/v1/decisions", behavior).json(200);
        assert_eq!(decision["reason"], "blocked_tool:admin_reset");
        let entry = audit::entry(&rig.engine, text(&decision["receipt_id"])).unwrap();
        assert_eq!(entry.fields["agent_id"].as_str().unwrap(), "bot");
    }
}

#[test]
fn a_traceparent_header_is_kept_unless_it_is_malformed() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    let trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    for (header, kept) in [(trace, Some(trace)), (SSN, None)] {
        let traced = bot.with_header("traceparent", header);
        let decision = traced.post("/v1/decisions", call("search")).json(200);
        let entry = audit::entry(&rig.engine, text(&decision["receipt_id"])).unwrap();
        assert_eq!(entry.fields.get("traceparent").map(text), kept);
    }
}

#[test]
fn an_allow_carries_the_masked_payload_with_its_numbers_and_order_intact() {
    let rig = Rig::new();
    let args = r#""z":1.0,"id":18446744073709551617,"rate":2e-05,"a":-0.0"#;
    let behavior = format!(
        "\u{feff}{{\"type\":\"TOOL_CALL\",\"payload\":{{\"tool\":\"mail\",\"args\":{{{args},\"body\":\"SSN {SSN}\"}}}}}}\r\n"
    );
    let reply = rig.agent("bot", "").post("/v1/decisions", behavior);
    assert!(
        reply
            .text
            .contains(&format!(r#"{{{args},"body":"SSN <SSN>"}}"#)),
        "{reply:?}"
    );
    assert!(!rig.home_holds(SSN));
}

#[test]
fn a_bad_behavior_is_refused_and_not_recorded() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    for body in [
        "",
        "[]",
        r#"{"type":"TOOL_CALL"}"#,
        r#"{"type":"TOOL_CALL","payload":{"tool":"search","tool":"delete"}}"#,
        r#"{"type":"TOOL_CALL","payload":{"tool":"pay"},"subject":{"approval":{"granted":true}}}"#,
        &"[".repeat(100_000),
    ] {
        for path in ["/v1/decisions", "/v1/govern"] {
            assert!(bot.post(path, body).json(400)["code"].as_str().is_some());
        }
    }
    assert_eq!(rig.records(), 0);
}

#[test]
fn an_idempotency_key_gives_the_first_decision_again_to_its_own_agent() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    let keyed = bot.with_header("idempotency-key", "k1");
    let first = keyed.judge("limited");
    assert_eq!(first["outcome"], "allow");
    assert_eq!(keyed.judge("limited"), first);
    assert_eq!(bot.judge("limited")["outcome"], "block");
    keyed
        .post("/v1/decisions", call("search"))
        .refused(422, "idempotency_key_reused");

    let other = rig.agent("other", "").with_header("idempotency-key", "k1");
    assert_ne!(other.judge("limited")["receipt_id"], first["receipt_id"]);
    let long = bot.with_header("idempotency-key", &"k".repeat(257));
    long.post("/v1/decisions", call("search"))
        .refused(400, "bad_idempotency_key");
}

#[test]
fn racing_repeats_all_get_the_one_decision_that_is_recorded() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "").with_header("idempotency-key", "k");
    let decisions = std::thread::scope(|scope| {
        let racers = [(); 24].map(|()| scope.spawn(|| bot.judge("search")));
        racers.map(|racer| racer.join().unwrap())
    });
    assert!(decisions[0]["mandate"].as_str().is_some());
    assert!(decisions.iter().all(|it| *it == decisions[0]));
    assert_eq!(rig.records(), 1);
}

#[test]
fn racing_requests_are_all_recorded_and_take_a_limit_once() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    let decisions: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> = (0..24)
            .map(|_| scope.spawn(|| bot.judge("limited")))
            .collect();
        racers
            .into_iter()
            .map(|racer| racer.join().unwrap())
            .collect()
    });
    assert_eq!(
        decisions
            .iter()
            .filter(|it| it["outcome"] == "allow")
            .count(),
        1
    );
    assert_eq!(rig.records(), 24);

    let metrics = rig.operator().get("/metrics").text;
    for sample in [
        "crux_jev_decisions_total{outcome=\"block\"} 23\n",
        "crux_jev_decision_seconds_bucket{le=\"+Inf\"} 24\n",
        "crux_jev_responses_total{status=\"2xx\"} 24\n",
    ] {
        assert!(metrics.contains(sample), "{metrics}");
    }
}

#[test]
fn visible_tools_are_those_that_the_policy_shows_this_agent() {
    let rig = Rig::new();
    let tools = json!({"tools": ["search", "admin_reset", "pay"], "session_id": "s1"});
    let shown = |name| {
        rig.agent(name, "")
            .post("/v1/tools/visible", &tools)
            .json(200)
    };
    assert_eq!(shown("bot"), json!({"tools": ["search", "pay"]}));
    assert_eq!(shown("other")["tools"], tools["tools"]);
}

#[test]
fn a_mandate_holds_only_for_its_capability_and_payload() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    let decision = bot
        .post("/v1/decisions", call_with("mail", json!({"body": SSN})))
        .json(200);
    let token = text(&decision["mandate"]);
    let check = |query| bot.post("/v1/tokens/verify", query).json(200);

    let good = check(
        json!({"token": token, "capability": "tool:call:mail", "action": &decision["payload"]}),
    );
    assert_eq!(
        json!([&good["valid"], &good["claims"]["sub"]]),
        json!([true, "bot"])
    );
    assert_eq!(check(json!({"token": token}))["valid"], true);
    let unmasked = &call_with("mail", json!({"body": SSN}))["payload"];
    let bad = [
        json!({"token": token, "capability": "tool:call:delete"}),
        json!({"token": token, "action": unmasked}),
        json!({"token": Rig::new().agent("bot", "").judge("mail")["mandate"].clone()}),
        json!({"token": "junk"}),
    ];
    assert_eq!(
        each(&bad.map(check).into(), "valid"),
        json!([false, false, false, false])
    );
}

#[test]
fn a_repeat_gets_its_first_decision_while_the_ledger_is_locked() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "").with_header("idempotency-key", "k");
    let first = bot.judge("search");
    let other_writer = rusqlite::Connection::open(rig.engine.home().ledger()).unwrap();
    other_writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(bot.judge("search"), first);
}
