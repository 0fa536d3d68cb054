//! Daemons that fail, hide things or hold forgeries.

use canon_hash::json;
use testkit::daemon::Settings;
use testkit::{Daemon, Response};

use super::{World, assert_says, flip_a_bit, set, text};

const MINT: &str = "POST /v1/mediation/receipts";
const PUT: &str = "PUT /v1/facts";

fn fail(daemon: &Daemon, route: &'static str, reply: Response) {
    daemon.change(|settings| settings.faults = vec![(route, reply)]);
}

fn mint_rival(daemon: &Daemon, id: &str) {
    daemon.mint(&json!({"receipt_id": id, "provider": "typesafe", "prompt_hash": "forged"}));
}

#[test]
fn a_failed_write_is_exit_3_with_the_answers_and_one_jev_call() {
    let hidden = Response::json(201, r#"{"fact_id":"f_1","private":true}"#);
    let failures = [
        Response::problem(500, "", "disk"),
        Response::html(200),
        Response::json(201, "{}"),
        Response::close(),
    ];
    let cases = [MINT, PUT]
        .into_iter()
        .flat_map(|route| failures.clone().map(|reply| (route, reply)));
    for (route, reply) in cases.chain([(PUT, hidden)]) {
        let daemon = Daemon::start();
        fail(&daemon, route, reply);
        let world = World::on(&daemon);
        let result = world.decide().json(3);
        assert_eq!(
            json!([
                &result["recorded"],
                &result["fact_id"],
                &result["answers"]["block"]["noul"]
            ]),
            json!([false, null, 0.8])
        );
        assert_eq!(result["receipt_id"].is_null(), route == MINT);
        let writes = daemon
            .requests()
            .iter()
            .filter(|request| request.method != "GET")
            .count();
        assert_eq!(
            (writes, world.jev_calls()),
            (if route == MINT { 1 } else { 2 }, 1)
        );
        assert!(!world.home().exists());
    }
}

#[test]
fn errors_name_the_missing_flag_scope_or_passport() {
    let usual = Settings::default;
    for (settings, token, exit, named) in [
        (
            Settings {
                context_surface: false,
                ..usual()
            },
            "admin:read",
            1,
            "CORECRUXD_CONTEXT_SURFACE",
        ),
        (
            Settings {
                stream_receipts: false,
                ..usual()
            },
            "admin:read,admin:write",
            3,
            "CORECRUXD_STREAM_RECEIPTS",
        ),
        (
            Settings {
                passport: Some(("bot".into(), false)),
                ..usual()
            },
            "admin:read,admin:write",
            3,
            "passport",
        ),
        (usual(), "rcxct_login", 1, "query:read"),
        (usual(), "query:read,facts:write", 3, "sessions:write"),
    ] {
        let daemon = Daemon::with(settings);
        let mut world = World::on(&daemon);
        world.set("CRUX_AGENT_TOKEN", token);
        let result = world.decide().json(exit);
        assert_says(&result["error"], named);
        assert_says(&result["fix"], named);
        assert_eq!(world.jev_calls(), usize::from(exit == 3));
    }
}

#[test]
fn a_daemon_that_is_down_is_exit_1_and_never_a_fall_back() {
    let daemon = Daemon::start();
    let world = World::pinned_to(&daemon);
    let local = world
        .pipe(world.request().to_string(), &["--ledger"])
        .json(0);
    let id = text(&local["receipt_id"]);
    assert_says(
        &world.verify(&id).json(4)["receipts"][0]["error"],
        "--ledger",
    );
    world.run(&["verify", "--ledger", &id]).exits(0);

    fail(&daemon, "", Response::close());
    assert_eq!(world.decide().json(1)["code"], "daemon_unreachable");
    assert_eq!(world.run(&["verify", &id]).json(1)["verified"], false);
    world.run(&["history", "e"]).exits(1);
    assert_eq!(
        World::on(&daemon).run(&["verify", &id]).json(2)["code"],
        "no_keyring"
    );
    assert_eq!(world.jev_calls(), 1);
}

#[test]
fn the_ledgers_own_kinds_verify_beside_a_daemon_without_asking_it() {
    let daemon = Daemon::start();
    let world = World::on(&daemon);
    world.save("policy.toml", "name = \"p\"\ndefault = \"block\"\n");
    let behavior =
        json!({"type": "TOOL_CALL", "agent_id": "bot", "payload": {"tool": "t", "args": {}}});
    let decision = world
        .pipe(behavior.to_string(), &["govern", "--policy", "policy.toml"])
        .json(5);
    let id = text(&decision["receipt_id"]);

    let entry = world.run(&["verify", &id]).json(0)["receipts"][0].clone();
    assert_eq!(
        json!([&entry["kind"], &entry["outcome"], &entry["store"]]),
        json!(["govern_decision", "block", "ledger"])
    );
    world
        .run(&["verify", "--kind", "model_invocation", &id])
        .exits(4);
    world.run(&["receipt", "show", &id]).exits(0);
    assert!(daemon.requests().is_empty());
}

#[test]
fn verify_needs_a_pinned_key_and_no_word_from_the_daemon() {
    let daemon = Daemon::start();
    let mut world = World::on(&daemon);
    let (id, _) = world.decided();
    assert_eq!(world.verify(&id).json(2)["code"], "no_keyring");
    world.run(&["pin-key"]).exits(0);
    world.set("CRUX_AGENT_TOKEN", "query:read");
    world.verify(&id).exits(0);
    assert!(
        !daemon
            .requests()
            .iter()
            .any(|request| request.target.contains("verification"))
    );

    daemon.edit_records(|records| set(&mut records[0], &["ts"], "2020-01-01T00:00:00Z"));
    assert_eq!(
        world.verify(&id).json(4)["receipts"][0]["checks"]["record_signature_valid"],
        false
    );
    daemon.edit_records(|records| flip_a_bit(&mut records[0]));
    assert_eq!(
        world.verify(&id).json(4)["receipts"][0]["checks"]["signature_valid"],
        false
    );
}

#[test]
fn two_bodies_for_one_id_always_fail() {
    for (passport, between) in [(None, 0), (None, 1200), (Some(("bot".into(), true)), 1200)] {
        let daemon = Daemon::with(Settings {
            old: true,
            passport,
            ..Settings::default()
        });
        let world = World::pinned_to(&daemon);
        let (id, key) = world.decided();
        daemon.pad(between);
        mint_rival(&daemon, &id);
        let report = world.run(&["verify", &id]).json(4);
        assert_eq!(report["receipts"][0]["code"], "ambiguous_receipt");
        if between == 0 {
            assert_eq!(
                report["receipts"][0]["error"],
                "2 distinct bodies claim this id"
            );
            world.run(&["receipt", "show", &id]).exits(4);
        }
        world.replay(&[&key]).exits(4);
        assert_eq!(world.jev_calls(), 1);
    }
}

#[test]
fn an_old_receipt_is_reached_or_the_reason_is_given() {
    let daemon = Daemon::start();
    let world = World::pinned_to(&daemon);
    let (id, key) = world.decided();
    daemon.pad(1000);
    world.verify(&id).exits(0);
    world.replay(&[&key]).exits(0);

    daemon.change(|settings| settings.passport = Some(("bot".into(), true)));
    assert_says(
        &world.verify(&id).json(4)["receipts"][0]["error"],
        "only 1000 of the daemon's 1001",
    );
    assert_eq!(
        world.replay(&[&key]).json(1)["code"],
        "receipt_out_of_reach"
    );
    let (recent, _) = world.decided();
    assert_says(
        &world.verify(&recent).json(0)["receipts"][0]["note"],
        "passport",
    );
}

#[test]
fn with_no_pinned_key_replay_takes_only_the_body_that_the_daemon_vouches_for() {
    let daemon = Daemon::start();
    let world = World::on(&daemon);
    let (_, key) = world.decided();
    assert_eq!(
        world.replay(&[&key]).json(0)["signature_checked_by"],
        "daemon"
    );

    let opinion = |valid: bool| json!({"signature_valid": valid, "error_code": "OK", "payload_hash": "0".repeat(64)});
    for (reply, exit) in [
        (Response::json(200, opinion(false)), 4),
        (Response::json(200, opinion(true)), 4),
        (Response::problem(404, "", ""), 4),
        (Response::problem(409, "RECEIPT_ID_AMBIGUOUS", ""), 4),
        (Response::problem(403, "MISSING_SCOPE", ""), 1),
    ] {
        fail(&daemon, "GET /v1/receipts/r_", reply);
        world.replay(&[&key]).exits(exit);
    }
    assert_eq!(world.jev_calls(), 2);
}

#[test]
fn with_a_pinned_key_replay_refuses_what_only_the_daemon_vouches_for() {
    let daemon = Daemon::start();
    let world = World::pinned_to(&daemon);
    daemon.change(|settings| settings.seed = 9);
    let (_, key) = world.decided();
    assert_says(&world.replay(&[&key]).json(4)["error"], "pinned key");
    assert_eq!(world.jev_calls(), 1);
}
