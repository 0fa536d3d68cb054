//! Keys that are made before their ledger, and mounted as a secret.

use std::fs;

use canon_hash::Value;

use crate::sandbox::Sandbox;

fn refusal(sandbox: &Sandbox, args: &[&str]) -> Value {
    let ran = sandbox.run(args);
    assert_ne!(ran.code, 0, "{ran:#?}");
    canon_hash::parse(ran.stdout.as_bytes()).unwrap()["code"].clone()
}

#[test]
fn generated_keys_start_one_log_and_only_when_told_to() {
    let sandbox = Sandbox::new();
    let made = sandbox.run(&["key", "generate", "home"]).json(0);
    assert_eq!(refusal(&sandbox, &["key", "generate"]), "keys_exist");
    assert_eq!(refusal(&sandbox, &["token", "list"]), "ledger_missing");

    let started = sandbox.run(&["audit", "init"]).json(0);
    assert_eq!(started["key_id"], made["key_id"]);
    assert_eq!(refusal(&sandbox, &["audit", "init"]), "ledger_exists");
    sandbox.run(&["key", "rotate"]).exits(0);
    assert_eq!(sandbox.run(&["audit", "verify"]).json(0)["records"], 1);

    fs::remove_file(sandbox.path("home/ledger.db")).unwrap();
    assert_eq!(refusal(&sandbox, &["token", "list"]), "ledger_missing");
    assert_eq!(refusal(&sandbox, &["audit", "init"]), "keys_used");
}

#[cfg(unix)]
#[test]
fn a_group_may_read_the_keys_only_as_a_mounted_secret() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    sandbox.run(&["key", "show"]).exits(0);
    let set = |mode| {
        let mode = fs::Permissions::from_mode(mode);
        fs::set_permissions(sandbox.path("home/keys.json"), mode).unwrap();
    };
    for mode in [0o400, 0o440, 0o600] {
        set(mode);
        sandbox.run(&["key", "show"]).exits(0);
    }
    for mode in [0o444, 0o460, 0o640, 0o604, 0o660] {
        set(mode);
        assert_eq!(refusal(&sandbox, &["key", "show"]), "keys_exposed");
    }
}
