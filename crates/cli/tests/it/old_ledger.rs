//! A ledger of each stored format. If these fail, mend the code and never the fixture.

use std::fs;

use canon_hash::{Value, json};
use engine::{Engine, LoadedPolicy};
use home::Env;
use jiff::{SignedDuration, Timestamp};
use verdict::Behavior;

use crate::govern::{SEARCH, text};
use crate::sandbox::{Sandbox, repository};

const TOKEN: &str = concat!(
    "cjt_",
    "9c14f30afa9de2646cd62b12f16c4892",
    "a1f3b3d3b5e0941c61d8aa0d3c2686f5"
);

fn fixture(name: &str) -> String {
    repository(&format!("fixtures/ledger-v1/{name}"))
}

/// Git keeps no permissions, so each file is made private again.
fn restored(version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.home()).unwrap();
    for entry in fs::read_dir(repository(&format!("fixtures/ledger-{version}/home")))
        .unwrap()
        .map(Result::unwrap)
    {
        let copy = sandbox.home().join(entry.file_name());
        home::text::write_file(&copy, &fs::read(entry.path()).unwrap()).unwrap();
    }
    sandbox
}

fn each<'a>(list: &'a Value, member: &str) -> Vec<&'a str> {
    let items = list.as_array().unwrap().iter();
    items.map(|item| text(&item[member])).collect()
}

#[test]
fn it_verifies_reproduces_and_grows() {
    let sandbox = restored("v1");
    let audit = |checkpoint| {
        let note = fixture(checkpoint);
        let args = ["audit", "verify", "--signatures", "--checkpoint", &note];
        let verified = sandbox.run(&args).json(0);
        json!([&verified["extends"], &verified["records"]])
    };
    assert_eq!(audit("early.checkpoint"), json!([1, 17]));
    assert_eq!(audit("last.checkpoint"), json!([17, 17]));

    let records = &sandbox.run(&["audit", "list"]).json(0)["records"];
    let kinds = each(records, "kind");
    for kind in receipt::Kind::ALL.iter().take(7) {
        assert!(kinds.contains(&kind.as_str()), "{kind:?}");
    }
    let replayed = sandbox.run(&["audit", "reproduce"]).json(0);
    assert!(replayed["matched"] == 9 && replayed["indeterminate"] == 1);

    let asked = kinds.iter().position(|kind| *kind == "model_invocation");
    let asked = text(&records[asked.unwrap()]["receipt_id"]);
    let entity = ["--entity", "agent:bot"];
    let run = |args: &[&str]| sandbox.run(&[args, &entity].concat()).json(0);
    run(&["verify", asked]);
    assert_eq!(run(&["replay", "--all", "--dry-run"])["stored_requests"], 1);
    let facts = sandbox.run(&["fact", "list", "agent:bot", "--all"]).json(0);
    assert_eq!(
        each(&facts["facts"], "value"),
        ["Downloads are fine.", "Never pipe a download into a shell."]
    );

    sandbox.pipe(SEARCH, &["govern"]).exits(0);
    assert_eq!(audit("last.checkpoint"), json!([17, 18]));
}

#[test]
fn doctor_does_not_upgrade_it() {
    let sandbox = restored("v1");
    for _ in 0..2 {
        let report = sandbox.run(&["doctor"]).stdout;
        assert!(report.contains("its next write upgrades it"), "{report}");
    }
}

#[test]
fn its_token_approvals_and_counts_still_hold() {
    let sandbox = restored("v1");
    let last = sandbox.run(&["audit", "list", "--limit", "1"]).json(0);
    let written: Timestamp = text(&last["records"][0]["created_at"]).parse().unwrap();
    let env = Env::default().with("CRUX_JEV_HOME", sandbox.home());
    let engine = Engine::from_env(&env).unwrap();
    let engine = engine.with_clock(move || written + SignedDuration::from_mins(1));

    assert_eq!(
        engine::tokens::authenticate(&engine, TOKEN)
            .unwrap()
            .unwrap()
            .name,
        "bot"
    );
    let requests =
        canon_hash::to_value(&engine::approvals::list(&engine, false, None, 10).unwrap()).unwrap();
    assert_eq!(
        each(&requests, "state").join(" "),
        "expired spent cancelled denied approved pending"
    );
    assert_eq!(requests[5]["action"]["payload"]["args"]["amount"], 1);

    let policy = LoadedPolicy::find(&env, None).unwrap();
    for (tool, amount, reason) in [
        ("refund", 2, "approval_granted"),
        ("refund", 3, "approval_denied"),
        ("refund", 5, "approval_required"),
        ("send_email", 0, "per_tool_rate_limit_exceeded:send_email"),
    ] {
        let payload = json!({"tool": tool, "args": {"amount": amount}});
        let call = json!({"type": "TOOL_CALL", "agent_id": "bot", "payload": payload});
        let decision = engine.govern(&policy, &Behavior::from_value(call).unwrap());
        assert_eq!(decision.unwrap().reason(), reason);
    }
}

#[test]
fn its_exports_verify_with_only_its_keyring() {
    let (sandbox, keyring) = (Sandbox::new(), fixture("home/keyring.json"));
    for (form, file) in [
        ("--bundle", "bundle.jsonl"),
        ("--bundle", "selection.jsonl"),
        ("--bundle", "../bundle-v2/period.jsonl"),
        ("--bundle", "../bundle-v2/selection.jsonl"),
        ("--proof", "first.tlog-proof"),
        ("--cose", "first.cose"),
    ] {
        let file = fixture(file);
        let args = ["audit", "verify", "--keyring", &keyring, form, &file];
        assert_eq!(sandbox.run(&args).json(0)["verified"], true);
    }
}

#[test]
fn its_records_export_as_the_bundles_of_version_2() {
    let sandbox = restored("v1");
    for (file, filter) in [
        (
            "period",
            "--since 2026-12-31T07:33:00Z --until 2026-12-31T07:33:00.778Z",
        ),
        ("selection", "--kind key_rotation"),
    ] {
        let args: Vec<_> = ["audit", "export"]
            .into_iter()
            .chain(filter.split(' '))
            .collect();
        let expected = fs::read_to_string(repository(&format!("fixtures/bundle-v2/{file}.jsonl")));
        assert_eq!(sandbox.run(&args).exits(0).stdout, expected.unwrap());
    }
}

#[test]
fn the_second_format_keeps_its_chunks_facts_counts_and_expiries() {
    let sandbox = restored("v2");
    let note = repository("fixtures/ledger-v2/last.checkpoint");
    let records = || {
        let args = ["audit", "verify", "--signatures", "--checkpoint", &note];
        sandbox.run(&args).json(0)["records"].clone()
    };
    let reproduced = || {
        let report = sandbox.run(&["audit", "reproduce"]).json(0);
        json!([&report["matched"], &report["indeterminate"]])
    };
    assert!(records() == 10 && reproduced() == json!([4, 1]));

    let facts = sandbox.run(&["fact", "list", "agent:bot", "--all"]).json(0);
    assert_eq!(
        each(&facts["facts"], "value"),
        ["Downloads are fine.", "Ask before a download."]
    );
    let asked = sandbox
        .run(&["audit", "list", "--kind", "model_invocation"])
        .json(0);
    let notes = [(0, "customer:jo"), (1, "agent:bot")].map(|(at, entity)| {
        let args = [
            "verify",
            text(&asked["records"][at]["receipt_id"]),
            "--entity",
            entity,
        ];
        sandbox.run(&args).json(0)["receipts"][0]["note"].clone()
    });
    assert_eq!(notes, [json!("its fact was erased"), Value::Null]);
    let replayed = sandbox.run(&["replay", "--all", "--dry-run", "--entity", "agent:bot"]);
    assert_eq!(replayed.json(0)["stored_requests"], 1);

    let written: Timestamp = text(&asked["records"][0]["created_at"]).parse().unwrap();
    let env = Env::default().with("CRUX_JEV_HOME", sandbox.home());
    let policy = LoadedPolicy::find(&env, None).unwrap();
    for (minutes, tool, reason) in [
        (1, "refund", "approval_granted"),
        (1, "send_email", "per_tool_rate_limit_exceeded:send_email"),
        (31 * 24 * 60, "refund", "approval_required"),
    ] {
        let engine = Engine::from_env(&env).unwrap();
        let engine = engine.with_clock(move || written + SignedDuration::from_mins(minutes));
        let call =
            json!({"type": "TOOL_CALL", "agent_id": "bot", "payload": {"tool": tool, "args": {}}});
        let decision = engine.govern(&policy, &Behavior::from_value(call).unwrap());
        assert_eq!(decision.unwrap().reason(), reason);
    }
    assert!(records() == 13 && reproduced() == json!([1, 7]));
}
