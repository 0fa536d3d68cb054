use canon_hash::{Value, json};

use super::*;

const POLICY: &str = r#"
[[rule]]
id = "dangerous"
kind = "BlockDangerousCommands"

[[rule]]
id = "mask-ssn"
kind = "RedactPII"
types = ["ssn"]

[[rule]]
id = "no-cards"
kind = "BlockPII"
types = ["card"]

[[rule]]
id = "deploys"
kind = "BlockCommands"
commands = ["deploy"]
action = "escalate"

[[rule]]
id = "refunds"
kind = "RequireApproval"
tools = ["refund"]

[[rule]]
id = "wires"
kind = "RequireApproval"
tools = ["wire"]
tier = "signed"
"#;

fn situations(host: &str) -> Vec<(&'static str, Value)> {
    let (ssn, card) = (format!("SSN {SSN}"), "card 4111 1111 1111 1111");
    let mcp = match host {
        "cursor" => "MCP:find",
        "gemini" => "mcp_crm_find",
        _ => "mcp__crm__find",
    };
    let found = |text: &str| {
        let content = json!([{"type": "text", "text": text}]);
        let output = match host {
            "claude" => content,
            "gemini" => json!({"llmContent": [{"text": text}], "returnDisplay": text}),
            _ => json!({"content": content}),
        };
        after(host, mcp, output)
    };
    vec![
        ("call: allow", shell(host, "make docs")),
        ("call: block", shell(host, "git reset --hard")),
        (
            "call: mask",
            before(host, mcp, json!({"query": &ssn, "limit": 5})),
        ),
        ("call: mask a name", before(host, mcp, json!({SSN: 1}))),
        (
            "call: mask a command",
            shell(host, &format!("echo {SSN} notes")),
        ),
        ("call: escalate", shell(host, "deploy now")),
        (
            "call: escalate and mask",
            before(host, "refund", json!({"note": &ssn})),
        ),
        ("call: escalate, signed", before(host, "wire", json!({}))),
        ("result: allow", shell_output(host, "done")),
        ("result: mask", shell_output(host, &ssn)),
        ("result: block", shell_output(host, card)),
        ("MCP result: mask", found(&ssn)),
        ("MCP result: block", found(card)),
        ("prompt: allow", prompt(host, "fix the build")),
        ("prompt: mask", prompt(host, &ssn)),
        ("prompt: block", prompt(host, card)),
    ]
}

fn transcript(host: &str, situations: Vec<(&str, Value)>) -> String {
    let sandbox = governed(POLICY);
    let mut text = String::new();
    for (name, event) in situations {
        let ran = send(&sandbox, host, &event);
        text += &format!("# {name}\nexit {}\n", ran.code);
        for (stream, printed) in [("stdout", ran.stdout), ("stderr", ran.stderr)] {
            text.extend(printed.lines().map(|line| format!("{stream} {line}\n")));
        }
        text += "\n";
    }
    assert!(!text.contains(SSN) && !text.contains("4111"), "{text}");
    let mut parts = text.split("apr_");
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |text, part| text + "apr_ID" + &part[32..])
}

#[test]
fn each_host_gets_its_own_reply() {
    for host in HOSTS {
        insta::assert_snapshot!(host, transcript(host, situations(host)));
    }
}

#[test]
fn claude_is_asked_only_where_it_really_asks() {
    let sandbox = governed(POLICY);
    let masked = before("claude", "Write", json!({"content": SSN}));
    for event in [shell("claude", "deploy"), masked] {
        let decision = |more| {
            let ran = send(&sandbox, "claude", &with(event.clone(), more));
            let reply = canon_hash::parse(ran.stdout.as_bytes()).unwrap();
            reply["hookSpecificOutput"]["permissionDecision"].clone()
        };
        for mode in ["default", "acceptEdits", "plan", "auto"] {
            assert_eq!(decision(json!({"permission_mode": mode})), "ask");
        }
        for mode in [Some("bypassPermissions"), Some("dontAsk"), None] {
            assert_eq!(decision(json!({"permission_mode": mode})), "deny");
        }
        assert_eq!(decision(json!({"cursor_version": "3.1"})), "deny");
        let in_skill = json!({"hook_event_name": "PreSkillShellCommand"});
        assert_eq!(decision(in_skill), "deny");
    }
}

#[test]
fn a_request_is_left_pending_only_where_the_host_does_not_ask() {
    let mut sandbox = governed(POLICY);
    let pending = |sandbox: &Sandbox| sandbox.run(&["approvals", "list"]).exits(0).stdout;
    send(&sandbox, "claude", &shell("claude", "deploy")).exits(0);
    assert!(!pending(&sandbox).contains("apr_"));

    sandbox.set("CLAUDE_CODE_SESSION_ATTENDED", 0);
    let held = send(&sandbox, "claude", &shell("claude", "deploy")).exits(2);
    assert!(pending(&sandbox).contains(approval_id(&held.stderr)));
}

#[test]
fn cursor_is_answered_in_its_own_form_through_claudes_settings() {
    let reply = send(&governed(POLICY), "claude", &shell("cursor", "deploy")).json(2);
    assert_eq!(reply["permission"], "deny");
}

#[test]
fn claudes_output_keeps_its_shape_or_is_withheld_in_that_shape() {
    let file = json!({"content": "x", "ssn": 219099999, "lines": ["x"]});
    let event = after("claude", "Read", json!({"type": "text", "file": file}));
    let reply = send(&governed(POLICY), "claude", &event).json(0);
    assert_eq!(
        reply["hookSpecificOutput"]["updatedToolOutput"],
        json!({"type": "text", "file": {"content": "[withheld by crux-jev]", "ssn": 0, "lines": []}})
    );
}

#[test]
fn an_approval_resumes_once_though_the_call_is_described_anew() {
    let sandbox = governed(POLICY);
    for host in HOSTS {
        let attempt = |command: &str, description: &str| {
            let input = json!({"description": description, "command": command});
            let retry = json!({"tool_use_id": description, "permission_mode": "bypassPermissions"});
            send(
                &sandbox,
                host,
                &with(before(host, shell_tool(host), input), retry),
            )
        };
        let held = refusal(host, attempt("deploy eu", "Deploy"));
        let approve = ["approvals", "approve", approval_id(&held)];
        sandbox.run(&approve).exits(0);
        refusal(host, attempt("deploy us", "Deploy"));
        let allowed = attempt("deploy eu", "Retry the deploy").exits(0);
        assert!(!allowed.stdout.contains("deny"));
        refusal(host, attempt("deploy eu", "Retry the deploy"));
    }
}

#[test]
fn another_tools_description_is_part_of_what_was_approved() {
    let sandbox = governed(POLICY);
    let refund = |why: &str| {
        let event = before("codex", "refund", json!({"description": why}));
        send(&sandbox, "codex", &event)
    };
    let held = refund("late").exits(2);
    let approve = ["approvals", "approve", approval_id(&held.stderr)];
    sandbox.run(&approve).exits(0);
    refund("other").exits(2);
    refund("late").exits(0);
}

#[test]
fn the_approval_command_names_an_unusual_home() {
    let sandbox = Sandbox::new();
    let policy = sandbox.save("other home/policy.toml", POLICY);
    let home = policy.parent().unwrap().to_str().unwrap();
    let event = shell("codex", "deploy").to_string();
    let held = sandbox.pipe(event, &["hook", "codex", "--home", home]);
    let command = format!("`CRUX_JEV_HOME='{home}' crux-jev approvals approve apr_");
    assert!(held.stderr.contains(&command), "{held:#?}");
}

#[test]
fn the_log_links_a_call_to_its_result_and_says_what_the_host_was_told() {
    let sandbox = governed(POLICY);
    send(&sandbox, "codex", &shell("codex", "make")).exits(0);
    send(&sandbox, "codex", &shell_output("codex", "done")).exits(0);
    send(
        &sandbox,
        "codex",
        &before("codex", "note", json!({"text": SSN})),
    )
    .exits(2);
    let log = sandbox.run(&["audit", "list", "--pipeline", "t1", "--session", "s1"]);
    let log = log.json(0);
    let records = log["records"].as_array().unwrap().iter();
    let seen = records.map(|it| json!([&it["phase"], &it["outcome"]]));
    assert_eq!(
        Value::Array(seen.collect()),
        json!([["pre", "block"], ["post", "allow"], ["pre", "allow"]])
    );
}
