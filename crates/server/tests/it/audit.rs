use canon_hash::json;

use crate::rig::{Client, Rig, SSN, each, text};

fn tools(client: &Client, query: &str) -> canon_hash::Value {
    each(
        &client.get(&format!("/v1/audit{query}")).json(200)["records"],
        "tool",
    )
}

#[test]
fn an_agent_reads_only_its_own_records() {
    let rig = Rig::new();
    // The log masks a name like this one, and ownership must survive that.
    let (bot, other) = (
        rig.agent("a.reader@starter.example.net", "receipts:read"),
        rig.agent("other", "receipts:read"),
    );
    let id = text(&bot.judge("mine")["receipt_id"]).to_owned();
    other.judge("theirs");

    assert_eq!(tools(&bot, ""), json!(["mine"]));
    bot.get("/v1/audit?agent_id=other")
        .refused(403, "not_yours");
    for reader in [rig.operator(), rig.agent("auditor", "admin:read")] {
        assert_eq!(
            tools(&reader, "?kind=govern_decision"),
            json!(["theirs", "mine"])
        );
        assert_eq!(tools(&reader, "?agent_id=other"), json!(["theirs"]));
    }
    for path in [
        "/v1/audit/ID",
        "/v1/audit/ID/proof",
        "/v1/receipts/ID",
        "/v1/receipts/ID/verification",
    ] {
        assert_eq!(bot.get(&path.replace("ID", &id)).status, 200, "{path}");
        assert_eq!(
            other.get(&path.replace("ID", &id)).json(404),
            other.get(path).json(404)
        );
    }
}

#[test]
fn listings_filter_and_page() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    let _ = ["a", "delete", "b"].map(|tool| bot.judge(tool));
    assert_eq!(
        tools(&bot, "?outcome=allow&kind=govern_decision"),
        json!(["b", "a"])
    );
    assert_eq!(tools(&bot, "?until=2001-01-01T00:00:00Z"), json!([]));

    let next = &bot.get("/v1/audit?limit=2").json(200)["next_before_index"];
    let last = bot
        .get(&format!("/v1/audit?limit=2&before_index={next}"))
        .json(200);
    assert_eq!(
        json!([each(&last["records"], "tool"), &last["next_before_index"]]),
        json!([["a"], null])
    );

    for name in ["outcome", "limit", "kind", "since", "agent"] {
        let reply = bot.get(&format!("/v1/audit?{name}={SSN}"));
        reply.refused(400, "bad_query");
        assert!(
            reply.text.contains(name) && !reply.text.contains(SSN),
            "{reply:?}"
        );
    }
}

#[test]
fn proofs_and_checkpoints_are_the_ledgers_and_a_foreign_checkpoint_is_a_conflict() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    bot.judge("a");
    let earlier = bot.get("/v1/checkpoint").text;
    let decision = bot.judge("b");
    let id = text(&decision["receipt_id"]);
    assert_eq!(
        bot.get(&format!("/v1/audit/{id}/proof")).text,
        audit::prove(&rig.engine, id).unwrap()
    );

    let growth = bot.post("/v1/checkpoint/consistency", earlier).json(200);
    // The first record is the token's.
    assert_eq!(
        json!([&growth["old_size"], &growth["new_size"]]),
        json!([2, 3])
    );
    let foreign = audit::checkpoint(&Rig::new().engine).unwrap();
    assert_eq!(bot.post("/v1/checkpoint/consistency", foreign).status, 409);
}
