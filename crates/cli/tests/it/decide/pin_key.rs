use canon_hash::json;
use testkit::daemon::Settings;
use testkit::{Daemon, Response};

use super::{World, as_saved_on_windows, assert_says, text};

const KEYRING: &str = ".config/cuecrux/receipt-keyring.json";

#[test]
fn first_use_pem_and_hex_pin_the_same_key() {
    let daemon = Daemon::start();
    let (mut world, key) = (World::on(&daemon), daemon.public_key());
    world.set("CRUX_AGENT_TOKEN", "");
    let pinned = |changed: bool| json!({"pinned": true, "key_id": key.key_id(), "keyring": world.path(KEYRING).to_str(), "changed": changed});
    assert_eq!(world.run(&["pin-key"]).json(0), pinned(true));
    assert_eq!(
        world.run(&["pin-key", "--from-hex", &key.to_hex()]).json(0),
        pinned(false)
    );
    let keyring = std::fs::read_to_string(world.path(KEYRING)).unwrap();
    for (pem, keyring) in as_saved_on_windows(&key.to_pem().replace('\n', "  \n"))
        .iter()
        .zip(as_saved_on_windows(&keyring))
    {
        world.save("key.pem", pem);
        world.save(KEYRING, keyring);
        assert_eq!(
            world.run(&["pin-key", "--from-pem", "key.pem"]).json(0),
            pinned(false)
        );
    }
    assert!(!world.home().exists());
}

#[test]
fn a_changed_key_is_exit_4_until_it_is_added_or_replaces_the_old() {
    let daemon = Daemon::start();
    let mut world = World::on(&daemon);
    world.set("CRUX_RECEIPT_KEYRING", "~/keys/ring.json");
    assert_says(
        &world.run(&["pin-key"]).json(0)["keyring"],
        "keys/ring.json",
    );
    let (old, _) = world.decided();
    daemon.change(|settings| settings.seed = 9);
    let (new, _) = world.decided();
    let verdicts = || [&old, &new].map(|id| world.verify(id).code);

    let refused = world.run(&["pin-key"]).json(4);
    assert_eq!(
        json!([&refused["pinned"], &refused["code"]]),
        json!([false, "key_changed"])
    );
    assert_eq!(verdicts(), [0, 4]);
    world.run(&["pin-key", "--add"]).exits(0);
    assert_eq!(verdicts(), [0, 0]);
    assert_eq!(
        world.run(&["pin-key", "--replace"]).json(0)["changed"],
        true
    );
    assert_eq!(verdicts(), [4, 0]);
}

#[test]
fn a_key_that_cannot_be_fetched_is_exit_1() {
    let daemon = Daemon::with(Settings {
        old: true,
        ..Settings::default()
    });
    let mut world = World::on(&daemon);
    assert_says(&world.run(&["pin-key"]).json(1)["error"], "admin:read");
    world.set("CRUX_AGENT_TOKEN", "admin:read");
    assert_eq!(
        text(&world.run(&["pin-key"]).json(0)["key_id"]),
        daemon.public_key().key_id()
    );
    daemon.change(|settings| settings.faults = vec![("", Response::close())]);
    world.run(&["pin-key"]).exits(1);
}

#[test]
fn bad_arguments_and_keyrings_are_exit_2_and_change_nothing() {
    let mut world = World::new();
    let key = Daemon::start().public_key();
    world.save("not.pem", "hello");
    for args in [
        &[][..],
        &["--from-hex", "abc"],
        &["--from-pem", "not.pem"],
        &["--from-pem", "none"],
        &["--add", "--replace"],
    ] {
        world.run(&[&["pin-key"], args].concat()).exits(2);
    }
    assert!(!world.path(KEYRING).exists());

    let misnamed = json!({"v": 1, "keys": [{"keyId": "p_other", "pubKeyBase64": key.to_base64()}]});
    world.save(KEYRING, misnamed.to_string());
    let add = ["pin-key", "--add", "--from-hex", &key.to_hex()];
    assert_eq!(world.run(&add).json(2)["code"], "key_id_mismatch");

    world.decided();
    world.set("CRUX_RECEIPT_KEYRING", "home/keyring.json");
    assert_eq!(world.run(&add).json(2)["code"], "ledger_keyring");
}
