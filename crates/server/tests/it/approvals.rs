use canon_hash::json;
use decide::OfflineStub;
use gate::Ruling;
use server::Limits;

use crate::rig::{Client, POLICY, Rig, call, each, eventually, limits, text};

const APPROVE: &str = r#"{"decision": "approve"}"#;

/// Has `tool` held, and gives the request's path.
fn held(agent: &Client, tool: &str) -> String {
    format!(
        "/v1/me/approvals/{}",
        text(&agent.judge(tool)["approval"]["request_id"])
    )
}

#[test]
fn an_operators_approval_lets_the_action_run_once() {
    let rig = Rig::new();
    let (bot, operator) = (rig.agent("bot", ""), rig.operator());
    let request = held(&bot, "pay");
    assert_eq!(
        bot.get(&request).json(200)["behavior_payload"],
        call("pay")["payload"]
    );

    let row = operator
        .post(&format!("{request}/decide"), APPROVE)
        .json(200);
    assert_eq!(
        json!([&row["state"], &row["decided_by"], &row["spent"]]),
        json!(["approved", "on-call", false])
    );
    operator
        .post(&format!("{request}/decide"), APPROVE)
        .refused(409, "approval_settled");
    assert_eq!(bot.judge("pay")["outcome"], "allow");
    assert_eq!(bot.get(&request).json(200)["spent"], true);
    assert_ne!(held(&bot, "pay"), request);
}

#[test]
fn no_agent_can_rule_whatever_its_scopes() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    let auditor = rig.agent(
        "auditor",
        "admin:read,facts:write,sessions:write,decide:run",
    );
    let request = held(&bot, "pay");
    let by_call = json!({"agent_id": "bot", "tool": "pay", "args": {"n": 1, "to": "billing"}});
    for agent in [&bot, &auditor] {
        agent
            .post(&format!("{request}/decide"), APPROVE)
            .refused(403, "operator_required");
        agent
            .post("/v1/govern/approve", &by_call)
            .refused(403, "operator_required");
    }
    auditor
        .post(&format!("{request}/cancel"), "")
        .refused(403, "operator_required");
    assert_eq!(auditor.get(&request).json(200)["state"], "pending");
}

#[test]
fn standing_grants_passkey_tiers_and_ones_own_requests_are_refused() {
    let rig = Rig::new();
    let (bot, operator) = (rig.agent("bot", ""), rig.operator());
    let rule = |request: String, body| operator.post(&format!("{request}/decide"), body);
    rule(
        held(&bot, "pay"),
        r#"{"decision": "approve", "scope": "always"}"#,
    )
    .refused(422, "standing_grant");
    rule(held(&bot, "wire"), APPROVE).refused(403, "passkey_required");
    rule(held(&operator, "pay"), APPROVE).refused(403, "self_approval");

    let by_call = |tool, scope| {
        let call = json!({"agent_id": "bot", "tool": tool, "args": {"n": 1, "to": "billing"}, "scope": scope});
        operator.post("/v1/govern/approve", call)
    };
    by_call("pay", "always").refused(422, "standing_grant");
    by_call("wire", "once").refused(403, "passkey_required");
    assert_eq!(
        json!([&bot.judge("pay")["outcome"], &bot.judge("wire")["outcome"]]),
        json!(["escalate", "escalate"])
    );
}

#[test]
fn a_call_is_approved_by_its_exact_arguments_in_any_order() {
    let rig = Rig::new();
    let (bot, operator) = (rig.agent("bot", ""), rig.operator());
    let approve = |agent, args| {
        operator.post(
            "/v1/govern/approve",
            json!({"agent_id": agent, "tool": "pay", "args": args}),
        )
    };
    held(&bot, "pay");
    approve("bot", json!({"to": "billing", "n": "1"})).refused(404, "approval_not_found");
    approve("other", json!({"to": "billing", "n": 1})).refused(404, "approval_not_found");
    let rows = [(); 2].map(|()| approve("bot", json!({"to": "billing", "n": 1})).json(200));
    assert_eq!(rows[0], rows[1]);
    assert_eq!(bot.judge("pay")["outcome"], "allow");
    assert_eq!(bot.judge("pay")["outcome"], "escalate");
}

#[test]
fn another_agents_request_looks_like_none_at_all() {
    let rig = Rig::new();
    let (bot, other) = (rig.agent("bot", ""), rig.agent("other", ""));
    let request = held(&bot, "pay");
    held(&other, "pay");
    assert_eq!(
        other.get(&request).json(404),
        other.get("/v1/me/approvals/apr_0").json(404)
    );
    other
        .get(&format!("{request}/wait"))
        .refused(404, "approval_not_found");
    other
        .post(&format!("{request}/cancel"), "")
        .refused(404, "approval_not_found");

    let agents = |client: &Client, query: &str| {
        each(
            &client.get(&format!("/v1/me/approvals{query}")).json(200)["approvals"],
            "agent_id",
        )
    };
    let operator = rig.operator();
    assert_eq!(agents(&bot, "?limit=1"), json!(["bot"]));
    assert_eq!(agents(&operator, "?state=pending"), json!(["other", "bot"]));
    assert_eq!(agents(&operator, "?state=expired"), json!([]));
    let next = &operator.get("/v1/me/approvals?limit=1").json(200)["next_before_index"];
    assert_eq!(
        agents(&operator, &format!("?before_index={next}")),
        json!(["bot"])
    );
}

#[test]
fn an_agents_first_page_holds_its_request_behind_two_thousand_others() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    let own = held(&bot, "pay");
    let policy = engine::LoadedPolicy::read(&rig.policy_path()).unwrap();
    let ask = |n: u32| {
        let payload = json!({"tool": "pay", "args": {"n": n}});
        let call = json!({"type": "TOOL_CALL", "agent_id": "other", "payload": payload});
        let call = verdict::Behavior::from_value(call).unwrap();
        rig.engine.govern(&policy, &call).unwrap();
    };
    std::thread::scope(|scope| {
        for first in 0..50 {
            scope.spawn(move || (first..2001).step_by(50).for_each(ask));
        }
    });
    let page = bot.get("/v1/me/approvals?state=pending").json(200);
    assert_eq!(page["approvals"], json!([bot.get(&own).json(200)]));
    assert!(page["next_before_index"].is_null());
}

#[test]
fn an_agent_can_withdraw_a_request_but_not_a_denial() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    let cancel = |request| bot.post(&format!("{request}/cancel"), "");
    assert_eq!(cancel(held(&bot, "pay")).json(200)["state"], "cancelled");
    let request = held(&bot, "pay");
    rig.operator()
        .post(&format!("{request}/decide"), r#"{"decision": "deny"}"#)
        .json(200);
    cancel(request).refused(409, "approval_settled");
    assert_eq!(bot.judge("pay")["outcome"], "block");
}

#[test]
fn long_polls_hold_no_worker_are_limited_and_see_a_ruling_made_elsewhere() {
    let few = Limits {
        workers: 2,
        connections: 4,
        ..limits()
    };
    let rig = Rig::with(Some(POLICY), few, OfflineStub);
    let bot = rig.agent("bot", "");
    let request = held(&bot, "pay");
    let wait = |client: &Client, seconds: &str| {
        client.get(&format!("{request}/wait?timeout_seconds={seconds}"))
    };
    wait(&bot, "0.05").refused(408, "still_pending");
    wait(&bot, "-1").refused(400, "bad_query");

    std::thread::scope(|scope| {
        let patiently = || {
            let own = rig.client(&bot.token);
            std::iter::repeat_with(|| wait(&own, "50.0"))
                .find(|reply| reply.status != 429)
                .unwrap()
        };
        let waiters = [scope.spawn(patiently), scope.spawn(patiently)];
        eventually(|| wait(&bot, "0").text.contains("too many long polls"));
        // Each poll takes a worker for a moment whenever it looks at the ledger.
        eventually(|| bot.post("/v1/decisions", call("search")).status == 200);
        let id = request.rsplit('/').next().unwrap();
        engine::approvals::rule_on(&rig.engine, id, Ruling::Approve, "at-a-terminal").unwrap();
        for waiter in waiters {
            assert_eq!(waiter.join().unwrap().json(200)["state"], "approved");
        }
    });
}

#[test]
fn a_reload_that_changes_the_asking_rule_voids_its_requests() {
    let rule = "[[rule]]\nid = 'ask'\nkind = 'RequireApproval'\n";
    let rig = Rig::with(Some(rule), limits(), OfflineStub);
    let (bot, operator) = (rig.agent("bot", ""), rig.operator());
    let request = held(&bot, "pay");
    std::fs::write(
        rig.policy_path(),
        format!("{rule}approvers = 'group:managers'"),
    )
    .unwrap();

    let row = bot
        .get(&format!("{request}/wait?timeout_seconds=50"))
        .json(200);
    assert_eq!(
        json!([&row["state"], &row["void"]]),
        json!(["cancelled", true])
    );
    operator
        .post(&format!("{request}/decide"), APPROVE)
        .refused(409, "approval_void");

    let again = held(&bot, "pay");
    let by_call = json!({"agent_id": "bot", "tool": "pay", "args": {"n": 1, "to": "billing"}});
    operator
        .post(&format!("{again}/decide"), APPROVE)
        .refused(403, "not_an_approver");
    operator
        .post("/v1/govern/approve", &by_call)
        .refused(403, "not_an_approver");

    let all = json!({"agent_id": "bot", "reason": "Not today."});
    bot.post("/v1/me/approvals/deny-all", &all)
        .refused(403, "operator_required");
    assert_eq!(
        operator.post("/v1/me/approvals/deny-all", &all).json(200)["denied"],
        2
    );
    assert_eq!(bot.judge("pay")["approval"]["reason"], "Not today.");
}
