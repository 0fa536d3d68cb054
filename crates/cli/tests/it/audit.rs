use std::fs;

use ledger::Slot;

use crate::govern::{REFUND, SEARCH, starter, text};
use crate::sandbox::Sandbox;

const WITH_SSN: &str = r#"{"type":"TOOL_CALL","agent_id":"=cmd|' /c calc'!A0","behavior_id":"b1","payload":{"tool":"mail","args":{"body":"SSN 219-09-9999"}}}"#;

/// A log of five Decisions, and their ids.
fn logged() -> (Sandbox, Vec<String>) {
    let sandbox = starter();
    let ran = sandbox
        .pipe(
            [SEARCH, REFUND, WITH_SSN, SEARCH, REFUND].join("\n"),
            &["govern", "--lines"],
        )
        .exits(0);
    let ids = ran
        .stdout
        .lines()
        .map(|line| text(&canon_hash::parse(line.as_bytes()).unwrap()["receipt_id"]).into());
    (sandbox, ids.collect())
}

/// Another machine, which has only the log's public keys.
fn auditor_of(owner: &Sandbox) -> Sandbox {
    let mut auditor = Sandbox::new();
    let keyring = auditor.save(
        "keyring.json",
        owner.run(&["key", "show", "--keyring"]).exits(0).stdout,
    );
    auditor.set("CRUX_RECEIPT_KEYRING", keyring.display());
    auditor
}

fn sql(sandbox: &Sandbox, statements: &str) {
    rusqlite::Connection::open(sandbox.home().join("ledger.db"))
        .unwrap()
        .execute_batch(statements)
        .unwrap();
}

#[test]
fn the_trail_is_searched_by_each_filter() {
    let (sandbox, _) = logged();
    let found = |filter: &[&str]| -> Vec<u64> {
        let listing = sandbox.run(&[&["audit", "list"], filter].concat()).json(0);
        listing["records"]
            .as_array()
            .unwrap()
            .iter()
            .map(|record| record["index"].as_u64().unwrap())
            .collect()
    };
    assert_eq!(found(&["--since", "1h"]), [4, 3, 2, 1, 0]);
    assert_eq!(found(&["--outcome", "escalate", "--limit", "1"]), [4]);
    assert_eq!(found(&["--behavior", "b1"]), [2]);
    assert_eq!(found(&["--agent", "bot", "--tool", "search"]), [3, 0]);
    assert_eq!(found(&["--until", "2020-01-01"]), [0; 0]);
    sandbox
        .run(&["audit", "list", "--since", "2020-01-01T09:00"])
        .exits(2);
}

#[test]
fn a_home_that_lost_its_private_keys_is_audited_and_gets_no_new_ones() {
    let (sandbox, ids) = logged();
    let audit = |args: &[&str]| sandbox.run(&[&["audit"], args].concat());
    let readers: [&[&str]; 6] = [
        &["list", "--agent", "bot"],
        &["show", &ids[0]],
        &["checkpoint"],
        &["prove", &ids[0]],
        &["export"],
        &["export", "--format", "csv"],
    ];
    // The summaries in a list come from the kept inputs, which need the keys.
    audit(&["erase", "--agent", "bot"]).exits(0);
    let outputs = || readers.map(|args| audit(args).exits(0).stdout);
    let (before, whole) = (outputs(), audit(&["verify"]).json(0));
    fs::remove_file(sandbox.home().join("keys.json")).unwrap();

    assert_eq!(outputs(), before);
    let partial = audit(&["verify", "--signatures"]).json(0);
    assert_eq!(partial["root"], whole["root"]);
    assert!(whole["facts"] == true && partial["facts"] == false);
    for args in [
        &["prove", &ids[0], "--cose"][..],
        &["reproduce"],
        &["erase", "--all"],
    ] {
        let refused = audit(args).exits(2);
        assert!(refused.stderr.contains("keys_missing"), "{refused:?}");
    }
    sql(
        &sandbox,
        "UPDATE records SET outcome = 'block' WHERE seq = 3",
    );
    assert_eq!(audit(&["verify"]).json(4)["code"], "index_edited");
    assert!(
        ["keys.json", "keys.new"]
            .iter()
            .all(|it| !sandbox.home().join(it).exists())
    );
}

#[test]
fn plain_sql_gives_exit_4_and_names_the_fault() {
    let cases = [
        ("DELETE FROM policies", "policy_deleted"),
        (
            "UPDATE records SET outcome = 'block' WHERE seq = 3",
            "index_edited",
        ),
        (
            "UPDATE records SET body = CAST(replace(body, 'allow', 'block') AS BLOB) WHERE seq = 3",
            "record_edited",
        ),
        ("DELETE FROM records WHERE seq = 4", "record_deleted"),
        (
            "UPDATE records SET seq = seq + 9 WHERE seq < 2; UPDATE records SET seq = 10 - seq WHERE seq > 8",
            "record_reordered",
        ),
        (
            "INSERT INTO records (seq, hashes, id, kind, at, actor, stamp, body) VALUES (5, x'', 'r', '', 0, '', '', x'')",
            "record_inserted",
        ),
        (
            "UPDATE policies SET source = 'default = \"allow\"'",
            "policy_edited",
        ),
    ];
    for (statements, code) in cases {
        let (sandbox, _) = logged();
        sql(&sandbox, statements);
        let failure = sandbox.run(&["audit", "verify"]).json(4);
        assert_eq!(
            (text(&failure["code"]), failure["verified"].as_bool()),
            (code, Some(false)),
            "{statements}"
        );
    }
}

#[test]
fn a_grant_forged_in_sql_allows_nothing() {
    let (sandbox, _) = logged();
    let other = sandbox
        .pipe(REFUND.replace("900", "901"), &["govern"])
        .json(6);
    sandbox
        .run(&[
            "approvals",
            "approve",
            text(&other["approval"]["request_id"]),
        ])
        .exits(0);
    sql(
        &sandbox,
        "UPDATE records SET approval = (SELECT approval FROM records WHERE seq = 1) WHERE kind = 'approval_grant'",
    );
    assert_eq!(
        sandbox.pipe(REFUND, &["govern"]).json(4)["code"],
        "approval_inconsistent"
    );
}

#[test]
fn a_restored_backup_verifies_but_not_against_a_later_checkpoint() {
    let (sandbox, _) = logged();
    sandbox.save(
        "early.txt",
        sandbox
            .run(&["audit", "checkpoint"])
            .exits(0)
            .stdout
            .replace('\n', "\r\n"),
    );
    sandbox.run(&["audit", "backup", "copy.db"]).exits(0);
    sandbox.run(&["audit", "backup", "copy.db"]).exits(2);
    sandbox.pipe(SEARCH, &["govern"]).exits(0);
    sandbox.save(
        "late.txt",
        sandbox.run(&["audit", "checkpoint"]).exits(0).stdout,
    );
    assert_eq!(
        sandbox
            .run(&["audit", "verify", "--checkpoint", "early.txt"])
            .json(0)["extends"],
        5
    );

    fs::copy(sandbox.path("copy.db"), sandbox.home().join("ledger.db")).unwrap();
    sandbox.run(&["audit", "verify"]).exits(0);
    assert_eq!(
        sandbox
            .run(&["audit", "verify", "--checkpoint", "late.txt"])
            .json(4)["code"],
        "truncated"
    );
    sandbox.pipe(SEARCH, &["govern"]).exits(0);
    assert_eq!(
        sandbox
            .run(&["audit", "verify", "--checkpoint", "late.txt"])
            .json(4)["code"],
        "inconsistent"
    );
}

#[test]
fn a_bundle_verifies_elsewhere_and_says_whether_it_is_complete() {
    let (owner, _) = logged();
    let auditor = auditor_of(&owner);
    for (filter, records, complete) in [(&[][..], 5, true), (&["--outcome", "escalate"], 2, false)]
    {
        let bundle = owner
            .run(&[&["audit", "export"], filter].concat())
            .exits(0)
            .stdout;
        let verified = auditor
            .pipe(
                format!("\u{feff}{}", bundle.replace('\n', "\r\n")),
                &["audit", "verify", "--bundle", "-"],
            )
            .json(0);
        assert_eq!(
            (verified["records"].as_u64(), verified["complete"].as_bool()),
            (Some(records), Some(complete))
        );
        auditor_of(&starter())
            .pipe(&bundle, &["audit", "verify", "--bundle", "-"])
            .exits(4);
        Sandbox::new()
            .pipe(&bundle, &["audit", "verify", "--bundle", "-"])
            .exits(2);
    }
    assert!(!auditor.home().exists());
}

#[test]
fn an_altered_bundle_is_refused() {
    let (owner, _) = logged();
    let auditor = auditor_of(&owner);
    let whole = owner.run(&["audit", "export"]).stdout;
    let selection = owner
        .run(&["audit", "export", "--outcome", "escalate"])
        .stdout;
    let pick = |bundle: &str, lines: &[usize]| {
        lines
            .iter()
            .map(|line| format!("{}\n", bundle.lines().nth(*line).unwrap()))
            .collect::<String>()
    };
    let altered = [
        String::new(),
        pick(&whole, &[0, 1, 2, 3, 4]),
        pick(&whole, &[0, 1, 2, 3, 4]).replace("\"records\":5", "\"records\":4"),
        pick(&whole, &[0, 1, 3, 4, 5]),
        pick(&whole, &[0, 2, 1, 3, 4, 5]),
        whole.replace("\"principal\":\"bot\"", "\"principal\":\"bob\""),
        whole.replace("\"complete\":true", "\"complete\":false"),
        selection.replace("\"complete\":false", "\"complete\":true"),
        pick(&selection, &[0, 1, 1]),
        pick(&selection, &[0, 1]),
    ];
    for bundle in altered {
        auditor
            .pipe(bundle, &["audit", "verify", "--bundle", "-"])
            .exits(4);
    }
}

#[test]
fn keys_from_before_a_rotation_are_named_as_the_cause() {
    let (owner, ids) = logged();
    let files = ["keys.json", "keyring.json", "jwks.json"].map(|name| owner.home().join(name));
    let save = || files.each_ref().map(|file| fs::read(file).unwrap());
    let restore = |saved: [Vec<u8>; 3]| {
        for (file, bytes) in files.iter().zip(saved) {
            fs::write(file, bytes).unwrap();
        }
    };
    let old = save();
    owner.run(&["key", "rotate"]).exits(0);
    // The rotation itself is signed with the old keys, and this record with the new ones.
    owner.run(&["audit", "erase", "--all"]).exits(0);
    let new = save();
    restore(old);
    let commands: [(&[&str], _); 4] = [
        (&["audit", "verify"], 4),
        (&["audit", "prove", &ids[0]], 4),
        (&["audit", "checkpoint"], 4),
        (&["token", "create", "--agent", "bot"], 1),
    ];
    for (words, code) in commands {
        let ran = owner.run(words).exits(code);
        let said = ran.stdout + &ran.stderr;
        assert!(
            said.contains("keys from before a rotation") && !said.contains("damaged"),
            "{said}"
        );
    }
    restore(new);
    owner.run(&["audit", "verify"]).exits(0);
}

#[test]
fn proofs_outlive_erasure_and_rotation() {
    let (owner, ids) = logged();
    let before = owner.run(&["audit", "prove", &ids[2]]).exits(0).stdout;
    owner.run(&["audit", "erase"]).exits(2);
    assert_eq!(owner.run(&["audit", "erase", "--all"]).json(0)["erased"], 5);
    assert_eq!(
        owner.run(&["audit", "reproduce"]).json(0)["indeterminate"],
        5
    );
    owner.run(&["key", "rotate"]).exits(0);
    assert_eq!(
        owner.run(&["audit", "verify", "--signatures"]).json(0)["records"],
        7
    );

    let auditor = auditor_of(&owner);
    assert_eq!(
        auditor
            .pipe(&before, &["audit", "verify", "--proof", "-"])
            .json(0)["behavior_id"],
        "b1"
    );
    auditor
        .pipe(
            before.replace("index 2", "index 3"),
            &["audit", "verify", "--proof", "-"],
        )
        .exits(4);

    owner
        .run(&["audit", "prove", &ids[2], "--cose", "--output", "s.cose"])
        .exits(0);
    let mut statement = fs::read(owner.path("s.cose")).unwrap();
    assert_eq!(
        auditor
            .pipe(&statement, &["audit", "verify", "--cose", "-"])
            .json(0)["index"],
        2
    );
    *statement.last_mut().unwrap() ^= 1;
    auditor
        .pipe(&statement, &["audit", "verify", "--cose", "-"])
        .exits(4);
}

#[test]
fn exports_hold_no_input_and_no_formula() {
    let (sandbox, _) = logged();
    let (bundle, table) = (
        sandbox.run(&["audit", "export"]).stdout,
        sandbox.run(&["audit", "export", "--format", "csv"]).stdout,
    );
    let hex = |text: &str| {
        text.bytes()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    };
    assert!(
        bundle.contains(&hex("pii_redacted"))
            && !bundle.contains(&hex("219-09-9999"))
            && !bundle.contains(&hex("rust"))
    );
    assert_eq!(table.lines().count(), 6);
    assert!(
        table.contains(r#","'=cmd|"#) && !table.contains("219-09-9999"),
        "{table}"
    );
}

#[test]
fn a_home_that_was_never_used_does_not_verify() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run(&["audit", "verify"]).json(2)["code"],
        "no_ledger"
    );
    assert!(!sandbox.home().exists());
}

#[test]
fn an_export_never_replaces_a_file_of_the_home() {
    let (sandbox, _) = logged();
    sandbox
        .run(&["audit", "export", "--output", "home/../home/ledger.db"])
        .exits(2);
    sandbox.run(&["audit", "verify"]).exits(0);
}

/// Records a copy of a Decision, with its input, as another release might have made it.
fn record_copy(sandbox: &Sandbox, id: &str, change: impl FnOnce(&mut receipt::GovernDecision)) {
    let env = home::Env::default().with("CRUX_JEV_HOME", sandbox.home());
    let home = home::OpenHome::from_env(&env).unwrap();
    let copied = home.write(|writer, keychain| {
        let original = writer.record(id)?.unwrap();
        let input = writer.attachment(original.index, Slot::Input)?.unwrap();
        let mut decision = keychain.public.verify(&original)?.decision().unwrap();
        change(&mut decision);
        let content = receipt::Content::GovernDecision(Box::new(decision));
        let id = home::record::append(writer, keychain, "bot", content, home.now())?;
        let copy = writer.record(&id)?.unwrap();
        Ok(writer.attach(copy.index, Slot::Input, &input)?)
    });
    copied.unwrap();
}

#[test]
fn what_only_another_release_can_reproduce_is_neither_a_match_nor_tampering() {
    // `printf 'retired = 1' | sha256sum`
    const OLD_POLICY: &str =
        "sha256:5ee447f6de6c1b33f7af97e94308cee69024d342e134a400b96d63f6a374f091";
    let (sandbox, ids) = logged();
    let (plain, masked) = (&ids[0], &ids[2]);
    let counts = |exit| {
        let report = &sandbox.run(&["audit", "reproduce"]).json(exit);
        ["matched", "other_evaluator", "unsupported", "mismatched"]
            .map(|it| report[it].as_u64().unwrap())
    };
    record_copy(&sandbox, masked, |it| it.evaluator = "0".into());
    assert_eq!(counts(0), [6, 0, 0, 0]);
    record_copy(&sandbox, masked, |it| {
        (it.evaluator, it.reason) = ("0".into(), "older".into())
    });
    assert_eq!(counts(1), [6, 1, 0, 0]);

    sql(
        &sandbox,
        &format!("INSERT INTO policies VALUES ('{OLD_POLICY}', 'retired = 1')"),
    );
    record_copy(&sandbox, masked, |it| it.policy_hash = OLD_POLICY.into());
    record_copy(&sandbox, plain, |it| it.policy_hash = OLD_POLICY.into());
    record_copy(&sandbox, plain, |it| {
        it.observations = canon_hash::json!({"newer": 1})
    });
    record_copy(&sandbox, plain, |_| {});
    assert_eq!(counts(1), [7, 1, 3, 0]);

    // An allow that changed nothing needs no old policy to be compared.
    let policy = crate::sandbox::repository("policies/starter.toml");
    let tried = &sandbox
        .run(&["audit", "what-if", "--policy", &policy])
        .json(0);
    assert_eq!(
        ["same", "changed", "indeterminate"].map(|it| &tried[it]),
        [8, 0, 3]
    );

    record_copy(&sandbox, plain, |it| it.reason = "forged".into());
    assert_eq!(counts(4), [7, 1, 3, 1]);
    sql(
        &sandbox,
        "UPDATE policies SET source = 'retired = 2' WHERE source = 'retired = 1'",
    );
    assert_eq!(
        sandbox.run(&["audit", "reproduce"]).json(4)["code"],
        "policy_edited"
    );
}
