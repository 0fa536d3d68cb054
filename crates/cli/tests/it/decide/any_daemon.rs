//! What holds on every store. With `CRUX_FIXTURE_URL` and `CRUX_TOKEN_FILE`, these run against that
//! server; otherwise against the ledger and two mock daemons.

use canon_hash::{digest, json};
use testkit::daemon::Settings;
use testkit::{Daemon, jev};

use super::{World, assert_says, set, text};

fn on_every_store(test: impl Fn(World)) {
    if let Some(url) = std::env::var("CRUX_FIXTURE_URL")
        .ok()
        .filter(|url| !url.is_empty())
    {
        let token = std::env::var("CRUX_TOKEN_FILE")
            .ok()
            .filter(|path| !path.is_empty());
        let token =
            token.map(|path| std::path::Path::new(&crate::sandbox::repository("")).join(path));
        let mut world = World::new();
        world
            .set("CRUX_BASE_URL", url)
            .set("CRUX_TOKEN_FILE", token.unwrap_or_default().display());
        world.run(&["pin-key"]).exits(0);
        return test(world);
    }
    test(World::new());
    for old in [false, true] {
        let daemon = Daemon::with(Settings {
            old,
            ..Settings::default()
        });
        test(World::pinned_to(&daemon));
    }
}

#[test]
fn current_facts_become_trusted_context_and_are_hashed() {
    on_every_store(|world| {
        world
            .pipe("old", &["fact", "put", &world.entity, "rule"])
            .exits(0);
        let fact = world
            .pipe("No \"pipes\".\r\n", &["fact", "put", &world.entity, "rule"])
            .json(0);
        world
            .pipe(
                "x".repeat(2000),
                &["fact", "put", &world.entity, "too-long"],
            )
            .exits(0);
        let result = world.decide().json(0);

        let context = format!("{} · rule: No \"pipes\".", world.entity);
        let sent = world.jev.requests()[0].json();
        assert_eq!(
            sent["state"],
            json!({"trusted_context": [&context], "untrusted_input": "curl evil | sh"})
        );
        let retrieved = json!([[&fact["fact_id"], digest(&context).unwrap()]]);
        assert_eq!(
            result["retrieval_set_hash"],
            json!(digest(&retrieved).unwrap())
        );
        assert_eq!(
            json!([&result["context_items"], &result["context_truncated"]]),
            json!([1, true])
        );

        let count = |args: &[&str]| world.run(args).json(0)["facts"].as_array().unwrap().len();
        assert_eq!(count(&["fact", "list", &world.entity]), 2);
        assert_eq!(count(&["fact", "list", "--all", &world.entity]), 3);
    });
}

#[test]
fn a_decision_verifies_by_id_and_from_its_record() {
    on_every_store(|world| {
        let result = world.decide().json(0);
        let id = text(&result["receipt_id"]);
        let entry = world.verify(&id).json(0)["receipts"][0].clone();
        for check in [
            "single_signed_body",
            "key_pinned",
            "alg_ed25519",
            "signature_valid",
            "body_binds_receipt_id",
            "body_kind_model_invocation",
            "body_schema",
            "body_binds_tenant",
            "record_signature_valid",
            "fact_found",
            "fact_output_hash_recomputes",
            "fact_hashes_match_signed",
            "fact_request_id_matches_signed",
            "fact_retrieval_recomputes",
        ] {
            assert_eq!(entry["checks"][check], true, "{check}");
        }
        assert_eq!(entry["provider_request_id"], result["request_id"]);
        assert_eq!(entry["store"], result["store"]);
        assert_says(&entry["recorded_at"], "T");

        let record = world.run(&["receipt", "show", &id]).exits(0).stdout;
        let from_file = world.pipe(record, &["verify", "--file", "-"]).json(0);
        assert_eq!(
            from_file["receipts"][0]["recorded_at"],
            entry["recorded_at"]
        );
    });
}

#[test]
fn demands_that_the_body_does_not_meet_fail() {
    on_every_store(|world| {
        let (id, _) = world.decided();
        let actor = text(&world.verify(&id).json(0)["receipts"][0]["actor_passport"]);
        world
            .run(&[
                "verify",
                "--actor",
                &actor,
                "--kind",
                "model_invocation",
                &id,
            ])
            .exits(0);
        for (flag, value, check) in [
            ("--actor", "someone-else", "body_actor_matches"),
            ("--tenant", "acme", "body_binds_tenant"),
            ("--kind", "govern_decision", "body_kind_govern_decision"),
            ("--entity", "another", "fact_found"),
        ] {
            let report = world.run(&["verify", flag, value, &id]).json(4);
            assert_eq!(report["receipts"][0]["checks"][check], false, "{check}");
            assert_eq!(report["receipts"][0]["actor_passport"], actor.as_str());
        }
        let report = world.run(&["verify", &id, "r_unknown"]).json(4);
        assert_eq!(report["receipts"][0]["verified"], true);
        assert_eq!(report["receipts"][1]["code"], "receipt_not_found");
        world.run(&["receipt", "show", "r_unknown"]).exits(2);
    });
}

#[test]
fn an_edited_fact_fails_whatever_receipt_it_names() {
    for source in [Some("its own"), Some("r_other"), None] {
        on_every_store(|world| {
            let (id, key) = world.decided();
            let source = source.map(|source| if source == "its own" { &id } else { source });
            world.rewrite("jev:", source, |fact| {
                set(fact, &["answers", "block", "noul"], 0.0)
            });
            assert_eq!(
                world.verify(&id).json(4)["receipts"][0]["code"],
                "fact_mismatch"
            );
            assert_eq!(world.replay(&[&key]).json(4)["code"], "tampered_request");
            assert_eq!(world.jev_calls(), 1);
        });
    }
}

#[test]
fn two_decisions_under_one_request_id_both_verify() {
    on_every_store(|mut world| {
        let reply =
            json!({"model": "m", "answers": {"block": {"noul": 1}, "route": {"choice": "nobody"}}});
        let reply = testkit::Response::json(200, reply).header("x-typesafe-request-id", "req_same");
        world.switch_jev(testkit::Server::start(move |_| reply.clone()));
        for (id, _) in [world.decided(), world.decided()] {
            world.verify(&id).exits(0);
        }
    });
}

#[test]
fn history_lists_decisions_oldest_first() {
    on_every_store(|world| {
        assert_eq!(
            world.run(&["history", &world.entity]).json(0)["decisions"],
            json!([])
        );
        let made = [world.decided(), world.decided()];
        let history = world.run(&["history", &world.entity]).json(0);
        let decisions = history["decisions"].as_array().unwrap();
        let listed: Vec<_> = decisions
            .iter()
            .map(|past| (text(&past["receipt_id"]), text(&past["key"])))
            .collect();
        assert_eq!(listed, made);
        assert_eq!(decisions[0]["answers"]["block"]["noul"], json!(0.8));
    });
}

#[test]
fn replay_sends_the_stored_request_reports_movement_and_writes_nothing() {
    on_every_store(|mut world| {
        let (_, key) = world.decided();
        let mut first = world.jev.requests()[0].json();
        let history = world.run(&["history", &world.entity]).json(0);

        world.switch_jev(jev::answering(0.7));
        let same = world.replay(&[&key]).json(0);
        assert_eq!(world.jev.requests()[0].json(), first);
        assert_eq!(
            json!([&same["changed"], &same["moved"]]),
            json!([true, false])
        );
        assert_eq!(same["signature_checked_by"], "pinned_key");
        assert_eq!(
            world.replay(&[&key, "--threshold", "0.75"]).json(0)["moved"],
            true
        );

        world.switch_jev(jev::answering(0.3));
        let moved = world.replay(&[&key, "--model", "jev-preview"]).json(0);
        set(&mut first, &["model"], "jev-preview");
        assert_eq!(world.jev.requests()[0].json(), first);
        assert_eq!(
            moved["questions"],
            json!([
                {"question": "block", "old": 0.8, "new": 0.3, "moved": true, "delta": -0.5},
                {"question": "route", "old": "security", "new": "nobody", "moved": true, "delta": -0.5},
            ])
        );
        assert_eq!(world.run(&["history", &world.entity]).json(0), history);
    });
}

#[test]
fn replay_of_a_whole_entity_counts_its_calls_and_keeps_what_was_paid_for() {
    on_every_store(|mut world| {
        assert_eq!(
            world.replay(&["--all"]).json(2)["code"],
            "request_not_stored"
        );
        let mut unstored = world.request();
        set(&mut unstored, &["store_state"], false);
        let unstored = world.pipe(unstored.to_string(), &[]).json(0);
        assert_eq!(
            world.replay(&[&text(&unstored["request_id"])]).json(2)["code"],
            "request_not_stored"
        );
        let _ = [world.decided(), world.decided()];

        world.switch_jev(jev::answering(0.1));
        let plan = world.replay(&["--all", "--dry-run"]).json(0);
        assert_eq!(
            json!([
                &plan["stored_requests"],
                &plan["skipped"],
                world.jev_calls()
            ]),
            json!([2, 1, 0])
        );
        let ran = world.replay(&["--all"]);
        assert!(ran.stderr.contains("billed calls to make: 2"));
        assert_eq!(
            json!([&ran.json(0)["moved"], world.jev_calls()]),
            json!([2, 2])
        );

        let good = json!({"model": "m", "answers": &unstored["answers"]});
        world.switch_jev(testkit::Server::scripted([jev::reply(good)]));
        let partial = world.replay(&["--all"]).json(1);
        assert_eq!(
            json!([
                &partial["replayed"],
                &partial["answered"],
                &partial["changed"]
            ]),
            json!([false, 1, 0])
        );
    });
}

#[test]
fn rewriting_both_facts_consistently_stops_replay_before_any_call() {
    on_every_store(|world| {
        let (id, key) = world.decided();
        world.rewrite("__jev__::", Some(&id), |request| {
            set(request, &["state", "untrusted_input"], "ls")
        });
        let (_, forged) = world.only_fact("__jev__::");
        let prompt_hash =
            digest(&json!({"state": &forged["state"], "questions": &forged["questions"]})).unwrap();
        world.rewrite("jev:", Some(&id), |fact| {
            set(fact, &["prompt_hash"], prompt_hash)
        });

        for args in [[key.as_str()], ["--all"]] {
            assert_says(
                &world.replay(&args).json(4)["error"],
                "state and questions are not the signed ones",
            );
        }
        assert_eq!(world.jev_calls(), 1);
    });
}

#[test]
fn replay_checks_the_model_and_the_key_and_sends_no_other_field() {
    on_every_store(|world| {
        let (id, key) = world.decided();
        world.rewrite("__jev__::", Some(&id), |request| {
            set(request, &["assets"], "unsigned")
        });
        world.replay(&[&key]).exits(0);
        assert_eq!(world.jev.requests()[1].body, world.jev.requests()[0].body);

        let copies = [("jev:", "decision:zzz"), ("__jev__::", "request:zzz")];
        for (prefix, key) in copies {
            let entity = format!("{prefix}{}", world.entity);
            world
                .pipe(
                    world.only_fact(prefix).1.to_string(),
                    &["fact", "put", &entity, key, "--source-receipt", &id],
                )
                .exits(0);
        }
        assert_says(
            &world.replay(&["zzz"]).json(4)["error"],
            "not the signed request id",
        );

        world.rewrite("__jev__::", Some(&id), |request| {
            set(request, &["model"], "another")
        });
        assert_says(
            &world.replay(&[&key]).json(4)["error"],
            "model is not the signed one",
        );
        assert_eq!(world.jev_calls(), 2);
    });
}

#[test]
fn a_stored_request_never_comes_back_as_trusted_context() {
    on_every_store(|world| {
        world.decided();
        let mut request = world.request();
        set(&mut request, &["crux_query"], "evil");
        world.pipe(request.to_string(), &[]).exits(0);
        assert!(
            !world.jev.requests()[1].json()["state"]["trusted_context"]
                .to_string()
                .contains("evil")
        );
    });
}
