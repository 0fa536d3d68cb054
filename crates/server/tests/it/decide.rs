use canon_hash::{Value, json};
use decide::{JevRequest, Reply};
use diagnostic::Error;

use crate::rig::{COOKBOOK, Rig, limits, text};

fn request(entity: &str, query: Option<&str>) -> Value {
    json!({"entity": entity, "crux_query": query, "questions": {"block": {"type": "noul", "instructions": "Block it?"}}})
}

#[test]
fn spending_money_and_reading_context_each_need_a_scope() {
    let rig = Rig::new();
    let own = request("agent:bot", None);
    rig.agent("bot", COOKBOOK)
        .post("/v1/decide", &own)
        .refused(403, "missing_scope");
    let asker = rig.agent("bot", "decide:run");
    for reaching in [
        request("agent:other", None),
        request("agent:bot", Some("password")),
    ] {
        assert_eq!(
            asker.post("/v1/decide", reaching).json(403)["missingScopes"],
            json!(["query:read"])
        );
    }
    let reader = rig.agent("bot", "decide:run,query:read");
    reader
        .post("/v1/decide", request(" jev:agent:other", None))
        .refused(403, "missing_scope");
    assert_eq!(rig.records(), 0);

    let fact = json!({"entity": "agent:bot", "key": "rule", "value": "No pipes."});
    rig.operator().send("PUT", "/v1/facts", fact).json(201);
    let result = asker.post("/v1/decide", own).json(200);
    assert_eq!(
        json!([&result["recorded"], &result["context_items"]]),
        json!([true, 1])
    );
    assert_eq!(
        audit::entry(&rig.engine, text(&result["receipt_id"]))
            .unwrap()
            .fields["actor_passport"]
            .as_str()
            .unwrap(),
        "bot"
    );
    reader
        .post("/v1/decide", request("agent:other", None))
        .json(200);
}

#[test]
fn no_answer_and_an_unrecorded_answer_are_told_apart() {
    let ask = |jev: fn(&JevRequest) -> Result<Reply, Error>| {
        Rig::with(None, limits(), jev)
            .operator()
            .post("/v1/decide", request("e", None))
    };
    ask(|_| Err(Error::unavailable("jev_down", "down"))).refused(503, "jev_down");
    let out_of_range = ask(|_| {
        let body = json!({"model": "m", "answers": {"block": {"type": "noul", "noul": 7}}});
        Ok(Reply {
            body,
            request_id: None,
        })
    });
    let result = &out_of_range.json(502)["result"];
    assert_eq!(
        json!([&result["recorded"], &result["answers"]["block"]["noul"]]),
        json!([false, 7])
    );
}
