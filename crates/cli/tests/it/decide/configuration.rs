//! The order of each setting's sources.

use testkit::daemon::TOKEN;
use testkit::{Daemon, Request, Response, Server};

use super::{World, as_saved_on_windows, assert_says};

fn bearer(request: &Request) -> Option<&str> {
    request.header("authorization")?.strip_prefix("Bearer ")
}

/// Lists facts on a server that has none, and gives the request that it got.
fn listing(world: &World, server: &Server) -> Request {
    assert_eq!(world.run(&["fact", "list", "e"]).json(0)["store"], "daemon");
    server.requests().pop().unwrap()
}

fn empty_daemon() -> Server {
    Server::start(|_| Response::json(200, r#"{"facts":[]}"#))
}

#[test]
fn each_source_of_the_daemon_url_beats_the_one_after_it() {
    let (mut world, server) = (World::new(), empty_daemon());
    assert_eq!(world.run(&["fact", "list", "e"]).json(0)["store"], "ledger");
    let base = |world: &World| {
        listing(world, &server)
            .target
            .replace("/v1/facts/entity/e", "")
    };
    let url = |path: &str| format!("{}{path}", server.url());

    world.save(
        ".config/cuecrux/env",
        format!("CRUX_HTTP_URL={}", url("/usual")),
    );
    assert_eq!(base(&world), "/usual");
    world.save("named", format!("export CRUX_HTTP_URL='{}'", url("/named")));
    world.set("CRUX_ENV_FILE", "~/named");
    assert_eq!(base(&world), "/named");
    world.set("CRUX_HTTP_URL", url("/http"));
    assert_eq!(base(&world), "/http");
    world.set("CRUX_BASE_URL", url("/base/"));
    assert_eq!(base(&world), "/base");
    world.set("CRUX_BASE_URL", "");
    assert_eq!(base(&world), "/http");
}

#[test]
fn each_source_of_the_token_beats_the_one_after_it() {
    let (mut world, server) = (World::new(), empty_daemon());
    world.set("CRUX_BASE_URL", server.url());
    assert_eq!(bearer(&listing(&world, &server)), None);
    world.save(".config/cuecrux/env", "CRUX_AGENT_TOKEN=\"env-file\"");
    assert_eq!(bearer(&listing(&world, &server)), Some("env-file"));
    world.set("CRUX_AGENT_TOKEN", "variable");
    assert_eq!(bearer(&listing(&world, &server)), Some("variable"));
    world.save("token", "token-file\n");
    world.set("CRUX_TOKEN_FILE", "~/token");
    assert_eq!(bearer(&listing(&world, &server)), Some("token-file"));
}

#[test]
fn each_source_of_the_jev_key_beats_the_one_after_it() {
    let mut world = World::new();
    let key = |world: &World| {
        world.decided();
        bearer(&world.jev.requests().pop().unwrap()).map(str::to_owned)
    };
    assert_eq!(key(&world), None);
    world.save(".config/typesafe/api_key", "usual\n");
    assert_eq!(key(&world).unwrap(), "usual");
    world.save("key", " named ");
    world.set("JEV_CREDENTIAL_FILE", "~/key");
    assert_eq!(key(&world).unwrap(), "named");
    world.set("TYPESAFE_API_KEY", "variable");
    assert_eq!(key(&world).unwrap(), "variable");
}

#[test]
fn files_saved_on_windows_give_the_same_settings() {
    let daemon = Daemon::start();
    let env_files =
        as_saved_on_windows(&format!("CRUX_HTTP_URL=\"{}\"\n# a comment", daemon.url()));
    for ((env_file, token), key) in env_files
        .iter()
        .zip(as_saved_on_windows(TOKEN))
        .zip(as_saved_on_windows("k"))
    {
        let mut world = World::new();
        world.save(".config/cuecrux/env", env_file);
        world.save(".config/typesafe/api_key", key);
        world.save("token", token);
        world.set("CRUX_TOKEN_FILE", "token");
        assert_eq!(world.decide().json(0)["store"], "daemon");
        assert_eq!(bearer(&world.jev.requests()[0]), Some("k"));
        assert_eq!(bearer(&daemon.requests().pop().unwrap()), Some(TOKEN));
    }
}

#[test]
fn bad_configuration_is_exit_2_and_names_its_source_but_no_secret() {
    for (name, value, named) in [
        ("CRUX_AGENT_TOKEN", "hunter2", "no daemon URL"),
        ("CRUX_TOKEN_FILE", "missing-file", "missing-file"),
        ("CRUX_TOKEN_FILE", "blank-file", "blank-file"),
        ("CRUX_ENV_FILE", "missing-file", "missing-file"),
        ("CRUX_ENV_FILE", "blank-file", "gives no daemon URL"),
        ("CRUX_ENV_FILE", "cmd-file", "not of the form KEY=value"),
        ("CRUX_BASE_URL", "hunter2", "CRUX_BASE_URL"),
        ("JEV_CREDENTIAL_FILE", "blank-file", "blank-file"),
        ("TYPESAFE_API_KEY", "hunter2 hunter2", "TYPESAFE_API_KEY"),
        ("TYPESAFE_API_KEY", " ", "TYPESAFE_API_KEY"),
        ("TYPESAFE_BASE_URL", "hunter2", "base URL"),
        ("CRUX_JEV_TIMEOUT", "soon", "CRUX_JEV_TIMEOUT"),
    ] {
        let mut world = World::new();
        world.save("blank-file", " \r\n");
        world.save("cmd-file", "set CRUX_HTTP_URL=http://hunter2\r\n");
        world.set(name, value);
        let ran = world.decide();
        assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
        assert_says(&ran.json(2)["error"], named);
        assert_eq!((world.jev_calls(), world.home().exists()), (0, false));
    }
}

#[test]
fn loopback_servers_are_never_reached_through_a_proxy() {
    let (daemon, proxy) = (Daemon::start(), Server::scripted([]));
    let mut world = World::on(&daemon);
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy"] {
        world.set(name, proxy.url());
    }
    world.decided();
    assert_eq!(proxy.connections(), 0);
}
