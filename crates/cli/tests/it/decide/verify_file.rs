use canon_hash::{Value, json};
use testkit::Daemon;

use super::{World, as_saved_on_windows, flip_a_bit, set};
use crate::sandbox::{Ran, Sandbox};

/// Someone with a keyring and nothing else, and the records signed under `ids`.
fn auditor(ids: &[&str]) -> (Sandbox, Vec<Value>) {
    let daemon = Daemon::start();
    for (index, id) in ids.iter().enumerate() {
        daemon
            .mint(&json!({"receipt_id": *id, "provider": "p", "invocation_id": index.to_string()}));
    }
    let mut records = Vec::new();
    daemon.edit_records(|all| records.clone_from(all));
    let sandbox = Sandbox::new();
    sandbox.save(
        "ring.json",
        receipt::Keyring::new(daemon.public_key())
            .to_value()
            .to_string(),
    );
    (sandbox, records)
}

fn verify(sandbox: &Sandbox, file: impl AsRef<[u8]>) -> Ran {
    sandbox.save("records", file);
    sandbox.run(&["verify", "--file", "records", "--keyring", "ring.json"])
}

fn lines<'a>(records: impl IntoIterator<Item = &'a Value>) -> String {
    records
        .into_iter()
        .map(|record| format!("{record}\n"))
        .collect()
}

fn column(report: &Value, name: &str) -> Value {
    report["receipts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry[name])
        .collect()
}

#[test]
fn every_form_of_file_verifies_with_no_store() {
    let (sandbox, records) = auditor(&["a", "b"]);
    let pretty = |value: &Value| canon_hash::to_string_pretty(value).unwrap();
    let both = json!(&records);
    for (file, ids) in [
        (pretty(&records[0]), json!(["a"])),
        (pretty(&records[1]["payload"]), json!(["b"])),
        (both.to_string(), json!(["a", "b"])),
        (pretty(&both), json!(["a", "b"])),
        (pretty(&json!({"observations": &both})), json!(["a", "b"])),
        (
            lines([&records[0], &records[1]["payload"], &records[0]]),
            json!(["a", "b", "a"]),
        ),
    ] {
        for saved in as_saved_on_windows(&file) {
            assert_eq!(column(&verify(&sandbox, saved).json(0), "receipt_id"), ids);
        }
    }
    assert!(!sandbox.home().exists());
}

#[test]
fn a_file_without_a_record_never_verifies() {
    let (sandbox, _) = auditor(&[]);
    for file in [
        &b""[..],
        b"\r\n\n",
        b"[]",
        b"[]\n[]",
        b"{}",
        b"null",
        b"{\"observations\":[]}",
        b"{\n",
        b"\xff",
    ] {
        assert_eq!(verify(&sandbox, file).json(4)["verified"], false);
    }
    sandbox
        .run(&["verify", "--file", "missing", "--keyring", "ring.json"])
        .exits(2);
    assert_eq!(
        sandbox.run(&["verify", "--file", "records"]).json(2)["code"],
        "no_keyring"
    );
}

#[test]
fn a_bad_line_is_named_and_the_rest_are_still_checked() {
    let (sandbox, mut records) = auditor(&["a", "b", "c", "d"]);
    flip_a_bit(&mut records[1]);
    set(
        &mut records[2],
        &["payload", "sig", "signature_hex"],
        json!([]),
    );
    let report = verify(
        &sandbox,
        format!("{}\n{{\"cut\n{}", lines(&records[..3]), records[3]),
    )
    .json(4);
    assert_eq!(column(&report, "line"), json!([1, 2, 3, 5, 6]));
    assert_eq!(
        column(&report, "code"),
        json!([
            null,
            "signature_invalid",
            "signature_invalid",
            "invalid_json",
            null
        ])
    );
    assert_eq!(
        json!([&report["records"], &report["failed"]]),
        json!([5, 3])
    );
}

#[test]
fn two_bodies_for_one_id_fail_both_however_far_apart() {
    let (sandbox, records) = auditor(&["a", "b", "a"]);
    let file = lines(&records[..2]) + &"[]\n".repeat(9000) + &lines(&records[2..]);
    let report = verify(&sandbox, file).json(4);
    assert_eq!(
        column(&report, "code"),
        json!(["ambiguous_receipt", null, "ambiguous_receipt"])
    );
    assert_eq!(column(&report, "line"), json!([1, 2, 9003]));
    assert_eq!(report["failed"], 2);
}

#[test]
fn a_named_keyring_is_the_only_one_trusted() {
    let (sandbox, _) = auditor(&[]);
    let world = World::new();
    let record = world.run(&["receipt", "show", &world.decided().0]).stdout;
    let ring = sandbox.path("ring.json");
    let report = world
        .pipe(
            &record,
            &["verify", "--file", "-", "--keyring", ring.to_str().unwrap()],
        )
        .json(4);
    assert_eq!(column(&report, "code"), json!(["key_not_pinned"]));

    sandbox.save("ring.json", world.run(&["key", "show", "--keyring"]).stdout);
    verify(&sandbox, record).exits(0);
}
