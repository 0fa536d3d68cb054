//! Jev's own API. The official SDK meets it in `cargo xtask interop`.

use canon_hash::{Value, json};
use decide::ConfiguredJev;
use home::Env;
use testkit::{Response, Server, jev};

use crate::rig::{POLICY, Rig, SSN, limits};

const PATH: &str = "/v1/systemone";

fn rig(policy: &str, jev: &Server) -> Rig {
    let env = Env::default().with("TYPESAFE_BASE_URL", jev.url());
    let jev = ConfiguredJev::new(&env.with("TYPESAFE_API_KEY", "the-servers-key"));
    Rig::with(Some(policy), limits(), jev)
}

fn question(state: &str) -> Value {
    json!({"state": state, "model": "jev-latest", "questions": {"risky": {"type": "noul"}}})
}

#[test]
fn jev_gets_the_masked_state_and_the_receipt_names_the_decision() {
    let jev = jev::answering(0.25);
    let rig = rig(POLICY, &jev);
    let bot = rig.agent("bot", "decide:run");
    let asking = bot.with_header("x-session-id", "s1");
    let reply = asking.post(PATH, question(&format!("SSN {SSN}"))).json(200);
    assert_eq!(reply["answers"]["risky"]["noul"], json!(0.25));
    let sent = &jev.requests()[0];
    assert_eq!(sent.json()["state"], "SSN <SSN>");
    assert_eq!(sent.header("authorization"), Some("Bearer the-servers-key"));

    let bodies = rig.engine.read(|reader, keys| {
        let records = reader.records(&Default::default(), ledger::Order::OldestFirst, 9)?;
        let bodies = records.iter().map(|it| keys.public.body(it));
        bodies.collect::<Result<Vec<_>, _>>()
    });
    let bodies = bodies.unwrap();
    let [.., decision, call] = &bodies[..] else {
        panic!("{bodies:?}");
    };
    let receipt = canon_hash::to_value(&call.content).unwrap();
    assert_eq!(receipt["decisions"], json!([&decision.receipt_id]));
    assert_eq!(receipt["session_id"], "s1");
    assert_eq!(receipt["model_version"], "jev-1.13.0");
}

#[test]
fn what_is_refused_or_cannot_be_judged_never_reaches_jev() {
    let jev = jev::answering(0.25);
    let rig = rig("rule = [{id = 'no-pii', kind = 'BlockPII'}]", &jev);
    let (bot, asked) = (rig.agent("bot", "decide:run"), question("Hello"));
    bot.post(PATH, question(&format!("SSN {SSN}")))
        .refused(403, "refused");
    let unscoped = rig.agent("other", "").post(PATH, &asked).json(403);
    assert!(
        unscoped["detail"]
            .as_str()
            .unwrap()
            .contains("--scope decide:run")
    );
    let images = json!({"state": "x", "model": "m", "questions": {}, "assets": {}});
    assert_eq!(bot.post(PATH, images).status, 400);
    let encoded = |encoding| {
        bot.with_header("content-encoding", encoding)
            .post(PATH, &asked)
    };
    encoded("zstd").refused(400, "bad_compression");
    encoded("br").refused(415, "unsupported_body");
    assert_eq!(jev.requests().len(), 0);
}

#[test]
fn a_call_that_may_have_been_billed_fails_with_a_status_that_is_not_retried() {
    let jev = Server::scripted([
        Response::close(),
        jev::reply(json!({"model": "jev-1.13.0", "answers": {}})),
        Response::json(401, jev::RECORDED_BAD_KEY),
        Response::json(400, json!({"detail": "unknown model"})),
        Response::text(429, "").header("retry-after", "900"),
    ]);
    let rig = rig(POLICY, &jev);
    let bot = rig.agent("bot", "decide:run");
    let statuses = [(); 5].map(|()| bot.post(PATH, question("Hello")).status);
    assert_eq!(statuses, [424, 424, 424, 400, 429]);
    assert_eq!(jev.requests().len(), 5);
}
