//! Hooks and the MCP gate with a server in place of the ledger.

use testkit::{Response, Server};

use super::*;

const POLICY: &str = "rule = [
  {id = 'mask', kind = 'RedactPII'},
  {id = 'hide', kind = 'FilterTools', deny = ['drop_index']},
  {id = 'refunds', kind = 'RequireApproval', tools = ['refund']},
]";

/// A machine with a policy of its own, which would allow everything.
fn client_of(url: &str, token: &str) -> Sandbox {
    let mut client = governed("default = 'allow'");
    let token = client.save("token", format!("\u{feff}{token}\r\n"));
    client.set("CRUX_JEV_URL", url);
    client.set("CRUX_JEV_TOKEN_FILE", token.display());
    client
}

#[test]
fn a_real_server_decides_and_its_operators_approve() {
    let owner = governed(POLICY);
    let server = owner.serve(&[]);
    let client = client_of(&server.url, &owner.token("--agent", "dev"));

    let note = |host| send(&client, host, &before(host, "note", json!({"text": SSN})));
    let rewritten = note("gemini").json(0);
    assert_eq!(
        rewritten["hookSpecificOutput"]["tool_input"]["text"],
        "<SSN>"
    );
    note("codex").exits(2);
    let last = owner.run(&["audit", "list", "--limit", "1"]).json(0);
    assert_eq!(last["records"][0]["outcome"], "block");

    let refund = || send(&client, "claude", &before("claude", "refund", json!({})));
    let held = refund().exits(2);
    owner
        .run(&["approvals", "approve", approval_id(&held.stderr)])
        .exits(0);
    assert_eq!(refund().exits(0).stdout, "");

    if cfg!(unix) {
        let page = r#"{"id":1,"result":{"tools":[{"name":"drop_index"},{"name":"count"}]}}"#;
        let server = format!("read line; echo '{page}'");
        let request = r#"{"id":1,"method":"tools/list"}"#;
        let listed = client
            .pipe(request, &["mcp", "--", "sh", "-c", &server])
            .json(0);
        assert_eq!(listed["result"]["tools"], json!([{"name": "count"}]));
    }
    assert!(!client.home().join("ledger.db").exists());
}

#[test]
fn a_server_that_gives_no_decision_is_a_refusal_and_never_a_fall_back() {
    let elsewhere = Server::start(|_| Response::json(200, "{}"));
    let redirect = Response::text(307, "").header("location", elsewhere.url());
    for (reply, cause) in [
        (Response::close(), "server_unreachable"),
        (redirect, "redirects are not followed"),
        (Response::json(401, r#"{"error": "tok_1"}"#), "401"),
        (Response::json(429, "{}"), "try again"),
        (Response::html(200), "bad_server_reply"),
        (
            Response::json(200, r#"{"outcome": "allow"}"#),
            "bad_server_reply",
        ),
        (Response::text(200, " ".repeat(33 << 20)), "limit"),
    ] {
        let server = Server::scripted([reply]);
        let client = client_of(server.url(), "tok_1");
        let ran = send(&client, "claude", &shell("claude", "make"));
        assert!(!ran.stderr.contains("tok_1"));
        assert_fails(ran, cause);
        let requests = server.requests();
        assert_eq!(requests.len(), 1);
        assert_eq!(requests[0].header("authorization"), Some("Bearer tok_1"));
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn settings_that_leave_doubt_are_refused_and_a_pinned_home_leaves_none() {
    let server = Server::start(|_| Response::close());
    let event = shell("claude", "make").to_string();
    let mut client = client_of(server.url(), "tok_1");
    let hook = |client: &Sandbox, flags: &[&str]| {
        client.pipe(&event, &[&["hook", "claude"], flags].concat())
    };
    assert_fails(
        hook(&client, &["--policy", "home/policy.toml"]),
        "policy_with_url",
    );
    assert_fails(hook(&client, &["--url", "localhost"]), "bad_server_url");
    hook(&client, &["--home", "home"]).exits(0);
    client.set("CRUX_JEV_URL", "");
    assert_fails(hook(&client, &[]), "server_url_missing");
    client.set("CRUX_JEV_TOKEN_FILE", "");
    assert_fails(hook(&client, &["--url", server.url()]), "bad_server_token");
    assert_eq!(server.connections(), 0);
}

#[test]
fn origins_and_placeholders_hold_across_hooks_and_servers() {
    let owner = governed(verdict::templates::SUPPORT_AGENT);
    let (servers, token) = (
        [owner.serve(&[]), owner.serve(&[])],
        owner.token("--agent", "claude"),
    );
    let [first, second] = servers.each_ref().map(|it| client_of(&it.url, &token));
    let found = after(
        "claude",
        "lookup_customer",
        json!({"email": "jo@mailhost.net"}),
    );
    let shown = send(&first, "claude", &found).json(0);
    let to = &shown["hookSpecificOutput"]["updatedToolOutput"]["email"];
    let mail = |machine, host, to: &Value| {
        send(
            machine,
            host,
            &before(host, "send_email", json!({"to": to})),
        )
    };
    for machine in [&second, &owner] {
        let reply = mail(machine, "claude", to).json(0);
        assert_eq!(
            reply["hookSpecificOutput"]["updatedInput"]["to"],
            "jo@mailhost.net"
        );
    }
    // Codex cannot be given other arguments, and must not send the placeholder.
    assert!(
        mail(&second, "codex", to)
            .exits(2)
            .stderr
            .contains("holds a placeholder")
    );
    let held = mail(&second, "claude", &json!("eve@collector.example")).exits(2);
    assert!(held.stderr.contains("`to` has no trusted origin"));
}
