use canon_hash::Value;
use testkit::daemon::Settings;
use testkit::{Daemon, Response};

use super::{World, text};

/// The names of the checks with `status`. Whatever fails must name a fix and make the exit non-zero.
fn with_status(world: &World, status: &str) -> Vec<String> {
    let ran = world.run(&["doctor"]);
    let report = canon_hash::parse(ran.stdout.as_bytes()).unwrap();
    let checks = report["checks"].as_array().unwrap();
    let failed: Vec<_> = checks
        .iter()
        .filter(|check| check["status"] == "fail")
        .collect();
    assert!(failed.iter().all(|check| check["fix"].as_str().is_some()));
    assert_eq!(
        (ran.code == 0, report["ready"] == true),
        (failed.is_empty(), failed.is_empty())
    );
    assert_eq!(world.jev.connections(), 0);
    let named = |check: &Value| (check["status"] == status).then(|| text(&check["name"]));
    checks.iter().filter_map(named).collect()
}

#[track_caller]
fn assert_fails(world: &World, names: &[&str]) {
    assert_eq!(with_status(world, "fail"), names);
}

#[test]
fn a_ready_daemon_passes_by_reading_alone_and_shows_no_secret() {
    let daemon = Daemon::start();
    let mut world = World::pinned_to(&daemon);
    world
        .set("TYPESAFE_API_KEY", "hunter2")
        .set("CRUX_AGENT_TOKEN", "query:read,receipts:read,hunter2");
    assert_fails(&world, &[]);
    assert!(!world.run(&["doctor"]).stdout.contains("hunter2"));
    assert!(
        daemon
            .requests()
            .iter()
            .all(|request| request.method == "GET")
    );
    assert!(!world.home().exists());
}

#[test]
fn each_fault_of_a_daemon_fails_its_own_check() {
    let usual = Settings::default;
    let daemon = Daemon::start();
    let mut world = World::pinned_to(&daemon);
    for (settings, failed) in [
        (
            Settings {
                stream_receipts: false,
                ..usual()
            },
            &["stream_receipts"][..],
        ),
        (
            Settings {
                context_surface: false,
                ..usual()
            },
            &["context_surface"],
        ),
        (
            Settings {
                context_surface: false,
                old: true,
                ..usual()
            },
            &["context_surface"],
        ),
        (
            Settings {
                old: true,
                ..usual()
            },
            &[],
        ),
        (Settings { seed: 9, ..usual() }, &["keyring"]),
        (
            Settings {
                faults: vec![("", Response::html(200))],
                ..usual()
            },
            &["daemon"],
        ),
    ] {
        daemon.change(|current| *current = settings);
        assert_fails(&world, failed);
    }
    daemon.change(|current| *current = usual());
    world.set("CRUX_AGENT_TOKEN", "rcxct_login");
    assert_fails(&world, &["scope_query_read", "scope_receipts_read"]);
    world.set("CRUX_BASE_URL", "");
    assert_fails(&world, &["daemon_settings"]);

    daemon.change(|current| current.old = true);
    assert_fails(&World::on(&daemon), &["signing_key", "keyring"]);
    assert_eq!(
        with_status(&World::pinned_to(&daemon), "warn"),
        ["stream_receipts", "signing_key"]
    );
}

#[test]
fn using_only_decide_or_only_govern_is_no_failure() {
    let mut world = World::new();
    assert_fails(&world, &[]);
    world.set("TYPESAFE_BASE_URL", "").set(
        "CRUX_JEV_POLICY",
        crate::sandbox::repository("policies/starter.toml"),
    );
    assert_eq!(
        with_status(&world, "skip"),
        ["jev", "daemon_settings", "hooks"]
    );
    assert_fails(&world, &[]);
    assert!(!world.home().exists());
}

#[test]
fn a_policy_must_load_and_one_that_asks_jev_needs_a_key() {
    let mut world = World::new();
    world
        .set("TYPESAFE_BASE_URL", "")
        .set("CRUX_JEV_POLICY", "p.toml");
    assert_fails(&world, &["policy"]);
    let policy = "name = \"p\"\ndefault = \"allow\"\n[[rule]]\nid = \"r\"\nkind = \"AskJev\"\nquestion = \"Bad?\"\n";
    world.save("p.toml", policy.replace("AskJev", "Nonsense"));
    assert_fails(&world, &["policy"]);
    world.save("p.toml", policy);
    assert_fails(&world, &["jev"]);
}

#[test]
fn a_home_that_cannot_be_made_or_opened_fails() {
    let world = World::new();
    world.save("home", "a file");
    assert_fails(&world, &["home"]);

    let world = World::new();
    world.run(&["key", "show"]).exits(0);
    assert_fails(&world, &[]);
    std::fs::remove_file(world.home().join("ledger.db")).unwrap();
    assert_fails(&world, &["home"]);
}

#[cfg(unix)]
#[test]
fn keys_that_others_can_read_are_reported() {
    let open_up = |path| {
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap()
    };
    let world = World::new();
    open_up(world.save(".config/typesafe/api_key", "k"));
    assert_eq!(with_status(&world, "warn"), ["key_permissions"]);
    world.run(&["key", "show"]).exits(0);
    open_up(world.home().join("keys.json"));
    assert!(with_status(&world, "fail").contains(&"key_permissions".into()));
}
