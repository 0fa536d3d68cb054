//! Peers that stall, drip or never stop sending.

use std::thread;
use std::time::Duration;

use testkit::{Response, Server};

use crate::govern::{SEARCH, starter, text};
use crate::sandbox::{Sandbox, repository};

/// Runs `check` against each kind of bad peer at `variable`. The one that drips would in the end
/// send `reply`, so a client that only minds the pauses between bytes would take it.
fn against_bad_peers(variable: &str, reply: &str, check: impl Fn(&mut Sandbox) + Sync) {
    let drip = Response::json(200, format!("{reply:<300}")).drip(Duration::from_millis(30));
    thread::scope(|scope| {
        for response in [Response::stall(), drip, Response::flood()] {
            scope.spawn(|| {
                let peer = Server::scripted([response]);
                let mut sandbox = Sandbox::new();
                check(sandbox.set(variable, peer.url()).set("CRUX_JEV_TIMEOUT", 2));
                assert_eq!(peer.requests().len(), 1);
            });
        }
    });
}

#[test]
fn a_bad_jev_gives_a_recorded_block() {
    let safe = r#"{"model":"m","answers":{"risky":{"type":"noul","noul":0.0}}}"#;
    against_bad_peers("TYPESAFE_BASE_URL", safe, |sandbox| {
        let policy = "rule = [{id = 'risky', kind = 'AskJev', question = 'Is it risky?'}]";
        sandbox.save("home/policy.toml", policy);
        let decision = sandbox.pipe(SEARCH, &["govern"]).json(5);
        let id = text(&decision["receipt_id"]);
        sandbox.run(&["verify", id]).exits(0);
    });
}

#[test]
fn a_bad_daemon_gives_no_answer() {
    against_bad_peers("CRUX_BASE_URL", "{}", |sandbox| {
        let request = repository("examples/decide-shell-command.json");
        sandbox.set("CRUX_AGENT_TOKEN", testkit::daemon::TOKEN);
        let failure = sandbox.run(&["decide", "--offline-stub", &request]).json(1);
        assert_eq!(failure["code"], "daemon_unreachable");
        assert_eq!(failure.get("answers"), None);
    });
}

#[test]
fn a_bad_server_lets_no_call_through_the_gate() {
    let allow = starter().pipe(SEARCH, &["govern"]).exits(0).stdout;
    against_bad_peers("CRUX_JEV_URL", &allow, |sandbox| {
        let call = r#"{"id":1,"method":"tools/call","params":{"name":"search"}}"#;
        let reply = sandbox
            .set("CRUX_JEV_TOKEN", "tok_1")
            .pipe(call, &["mcp", "--", "sh", "-c", "cat > received"])
            .json(0);
        assert!(text(&reply["result"]["content"][0]["text"]).contains("server_unreachable"));
        assert_eq!(std::fs::read(sandbox.path("received")).unwrap(), b"");
    });
}

#[test]
fn a_bad_rewriter_leaves_the_response_masked() {
    let corrected = r#"{"choices":[{"message":{"content":"Sorry."}}]}"#;
    against_bad_peers("CRUX_JEV_REWRITE_URL", corrected, |sandbox| {
        let policy = "rule = [{id = 'mask', kind = 'RedactPII'},
            {id = 'polite', kind = 'RewriteResponse', criterion = 'Be polite.'}]";
        sandbox.save("home/policy.toml", policy);
        let result = r#"{"type":"TOOL_CALL","phase":"post","agent_id":"bot",
            "payload":{"tool":"read","response":"No. SSN 219-09-9999"}}"#;
        sandbox.set("CRUX_JEV_REWRITE_MODEL", "small");
        let decision = sandbox.pipe(result, &["govern"]).json(0);
        assert_eq!(decision["payload"]["response"], "No. SSN <SSN>");
        assert!(!decision["details"]["failed_open"].is_null());
    });
}

#[test]
fn a_reply_that_is_slow_to_judge_outlives_its_server() {
    let rewriter = Server::scripted([Response::stall()]);
    let mut sandbox = Sandbox::new();
    let policy = "rule = [{id = 'polite', kind = 'RewriteResponse', criterion = 'Be polite.'}]";
    sandbox.save("home/policy.toml", policy);
    let call = r#"{"id":1,"method":"tools/call","params":{"name":"search"}}"#;
    let server = r#"read call; echo '{"id":1,"result":{"done":true}}'; sleep 0.5"#;
    let reply = sandbox
        .set("CRUX_JEV_REWRITE_URL", rewriter.url())
        .set("CRUX_JEV_REWRITE_MODEL", "small")
        .set("CRUX_JEV_TIMEOUT", 6)
        .pipe(call, &["mcp", "--", "sh", "-c", server])
        .json(0);
    assert_eq!(reply["result"]["done"], true);
}

#[test]
fn a_loopback_rewriter_is_never_reached_through_a_proxy() {
    let corrected = r#"{"choices":[{"message":{"content":"Sorry."}}]}"#;
    let rewriter = Server::scripted([Response::json(200, corrected)]);
    let proxy = Server::scripted([]);
    let mut sandbox = Sandbox::new();
    let policy = "rule = [{id = 'polite', kind = 'RewriteResponse', criterion = 'Be polite.'}]";
    sandbox.save("home/policy.toml", policy);
    let result = r#"{"type":"TOOL_CALL","phase":"post","agent_id":"bot",
        "payload":{"tool":"read","response":"No."}}"#;
    let decision = sandbox
        .set("CRUX_JEV_REWRITE_URL", rewriter.url())
        .set("CRUX_JEV_REWRITE_MODEL", "small")
        .set("ALL_PROXY", proxy.url())
        .pipe(result, &["govern"])
        .json(0);
    assert_eq!(decision["payload"]["response"], "Sorry.");
    assert_eq!(proxy.connections(), 0);
}
