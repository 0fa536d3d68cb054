//! `doctor` on installed hooks. `cargo xtask interop hosts` compares it with what the hosts do.
#![cfg(unix)]

use testkit::{Response, Server};

use super::install::{CLAUDE, FILES, program, text};
use super::*;

const OR_REFUSE: &str = "{ echo 'The crux-jev hook did not allow this.' >&2; exit 2; }";

/// The status and the detail of the host's check.
fn finding(sandbox: &Sandbox, host: &str) -> String {
    let report = canon_hash::parse(sandbox.run(&["doctor"]).stdout.as_bytes()).unwrap();
    let mut checks = report["checks"].as_array().unwrap().iter();
    let check = checks.find(|check| check["name"] == *format!("hook_{host}"));
    let [status, detail] = ["status", "detail"].map(|it| check.unwrap()[it].as_str().unwrap());
    assert_eq!(report["ready"], status != "fail");
    format!("{status}: {detail}")
}

#[test]
fn gemini_is_ready_only_in_a_folder_that_it_trusts() {
    let sandbox = Sandbox::new();
    sandbox.run(&["hook", "install", "gemini"]).exits(0);
    let here = sandbox.path("").canonicalize().unwrap();
    let [parent, here] = [here.parent().unwrap(), &here].map(|it| it.to_str().unwrap());
    let child = &*format!("{here}/child");
    for (list, status) in [
        (json!({}), "fail"),
        (json!({here: "TRUST_FOLDER"}), "ok"),
        (json!({parent: "TRUST_FOLDER"}), "ok"),
        (json!({child: "TRUST_FOLDER"}), "fail"),
        (json!({child: "TRUST_PARENT"}), "ok"),
        (
            json!({here: "DO_NOT_TRUST", parent: "TRUST_FOLDER"}),
            "fail",
        ),
    ] {
        sandbox.save(".gemini/trustedFolders.json", list.to_string());
        assert!(finding(&sandbox, "gemini").starts_with(status), "{list}");
    }
}

#[test]
fn a_server_must_answer_and_a_project_gets_no_token_from_doctor() {
    for (scope, reply, expected) in [
        ("--json", Response::json(200, r#"{"tools": []}"#), "ok"),
        ("--json", Response::json(401, "{}"), "fail"),
        ("--json", Response::close(), "fail"),
        ("--project", Response::json(401, "{}"), "ok"),
        ("--project", Response::close(), "fail"),
    ] {
        let (mut sandbox, server) = (Sandbox::new(), Server::scripted([reply]));
        sandbox.set("CLAUDE_CONFIG_DIR", sandbox.path("own").display());
        sandbox.save("token", "tok_1");
        let install = ["hook", "install", "claude", scope, "--token-file", "token"];
        let install = [&install[..], &["--url", server.url()]].concat();
        sandbox.run(&install).exits(0);
        assert!(finding(&sandbox, "claude").starts_with(expected));
        let has_token = server.requests()[0].header("authorization") == Some("Bearer tok_1");
        assert_eq!(has_token, scope != "--project");
    }
}

#[test]
fn results_that_the_host_cannot_hide_are_named_if_the_policy_would_hide_them() {
    let sandbox = Sandbox::new();
    sandbox.run(&["hook", "install", "claude"]).exits(0);
    let policy = text(&sandbox, "home/policy.toml");
    for kind in ["RedactPII", "BlockPII", "RedactSecrets"] {
        let rule = format!("[[rule]]\nid = 'r'\nkind = '{kind}'");
        sandbox.save("home/policy.toml", format!("{policy}\n{rule}"));
        let finding = finding(&sandbox, "claude");
        assert!(finding.starts_with("warn") && finding.contains("a call that fails"));
    }
}

#[test]
fn doctor_names_what_would_let_calls_run() {
    let program = program();
    for (host, from, to, named) in [
        (0, &*program, "/gone/crux-jev", "/gone/crux-jev"),
        (0, &*program, "./missing-guard", "./missing-guard"),
        (0, "\"block\"", "\"continue\"", "fail closed"),
        (0, "{\n", "{\"disableAllHooks\": true,\n", "disableAllHooks"),
        (0, "PreToolUse", "Stop", "before a tool"),
        (0, "\"*\"", "\"Read\"", "before a tool"),
        (0, "policy.toml", "absent.toml", "absent.toml"),
        (0, "--home", "--house", "arguments"),
        (0, "PreSkillShellCommand", "Stop", "before a tool"),
        (0, "\"timeout", "\"async\": true, \"timeout", "fail closed"),
        (0, "PostToolUse", "Stop", "a tool's result"),
        (0, "UserPromptSubmit", "Stop", "a prompt"),
        (0, "policy.toml", "policy.toml || true", "fail closed"),
        (2, "policy.toml", "policy.toml || exit 0", "fail closed"),
        (3, "policy.toml", "policy.toml || true", "fail closed"),
        (1, OR_REFUSE, "exit 2", "fail closed"),
        (1, "\"block\"", "\"continue\"", "fail closed"),
        (3, OR_REFUSE, "exit 2", "fail closed"),
        (3, "30000", "5000", "fail closed"),
        (2, "true", "false", "fail closed"),
        (3, "{\n", "{,\n", "not JSON"),
    ] {
        let (sandbox, file) = (Sandbox::new(), FILES[host]);
        sandbox.run(&["hook", "install", HOSTS[host]]).exits(0);
        sandbox.save(file, text(&sandbox, file).replace(from, to));
        let report = sandbox.run(&["doctor"]).json(2);
        let mut checks = report["checks"].as_array().unwrap().iter();
        let failed = checks.find(|check| check["status"] == "fail").unwrap();
        let detail = failed["detail"].as_str().unwrap();
        assert!(detail.contains(named) && detail.contains(file), "{detail}");
    }
}

#[test]
fn the_ledger_that_the_hook_names_must_open() {
    let sandbox = Sandbox::new();
    let install = ["hook", "install", "claude", "--home", "other"];
    sandbox.run(&install).exits(0);
    assert!(finding(&sandbox, "claude").starts_with("ok"));
    sandbox.save("other/ledger.db", "not a database");
    let finding = finding(&sandbox, "claude");
    assert!(finding.starts_with("fail") && finding.contains("ledger.db"));
}

#[test]
fn settings_saved_as_utf16_fail_only_if_they_hold_the_hook() {
    let sandbox = Sandbox::new();
    sandbox.run(&["hook", "install", "claude"]).exits(0);
    for (settings, code) in [(text(&sandbox, CLAUDE), 2), ("{}".into(), 0)] {
        let units = [0xfeff].into_iter().chain(settings.encode_utf16());
        sandbox.save(CLAUDE, units.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        let report = sandbox.run(&["doctor"]).exits(code).stdout;
        assert_eq!(report.contains("UTF-8"), code == 2, "{report}");
    }
}

#[test]
fn doctor_and_install_warn_of_a_policy_that_leaves_the_guard_open() {
    let sandbox = Sandbox::new();
    let finding = || {
        let report = sandbox.run(&["doctor"]).json(0);
        let mut checks = report["checks"].as_array().unwrap().iter();
        let check = checks.find(|check| check["name"] == "hook_claude");
        check.unwrap().clone()
    };
    let install = || sandbox.run(&["hook", "install", "claude"]).exits(0).stderr;
    assert_eq!(install(), "");
    assert_eq!(finding()["status"], "ok");

    let program = program();
    let all = [&*program, CLAUDE, "keys.json", "ledger.db", "policy.toml"];
    for (rule, open) in [
        ("kind = 'RedactPII'", &all[..]),
        ("kind = 'RateLimit', max = 9, window = '1m'", &all[..]),
        (
            "kind = 'ProtectPaths', paths = ['$CRUX_JEV_HOME']",
            &all[..2],
        ),
    ] {
        sandbox.save("home/policy.toml", format!("rule = [{{id = 'r', {rule}}}]"));
        let check = finding();
        assert_eq!(check["status"], "warn");
        let detail = check["detail"].as_str().unwrap();
        for warning in [detail.split_once(" but ").unwrap().1, &install()] {
            let named: Vec<_> = all.into_iter().filter(|it| warning.contains(it)).collect();
            assert_eq!(named, open, "{warning}");
        }
    }
}

#[test]
fn doctor_and_install_warn_of_a_policy_that_lets_the_agent_approve_itself() {
    let rule = "{id = 'r', kind = 'BlockCommands', commands = ['crux-jev']";
    for host in ["claude", "cursor"] {
        let tool = shell_tool(host);
        for (scope, is_open) in [
            (format!("tools = ['{tool}'], agents = ['{host}']"), false),
            ("action = 'escalate'".into(), false),
            ("agents = ['another']".into(), true),
            ("mode = 'shadow'".into(), true),
        ] {
            let sandbox = governed(&format!("rule = [{rule}, {scope}}}]"));
            let installed = sandbox.run(&["hook", "install", host]).exits(0).stderr;
            for said in [installed, sandbox.run(&["doctor"]).exits(0).stdout] {
                for command in ["approvals approve", "token create", "hook uninstall"] {
                    assert_eq!(said.contains(command), is_open, "{scope}: {said}");
                }
            }
        }
    }
}
