#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Output};

use super::*;

pub(super) const FILES: [&str; 4] = [
    ".claude/settings.json",
    ".codex/hooks.json",
    ".cursor/hooks.json",
    ".gemini/settings.json",
];
pub(super) const CLAUDE: &str = FILES[0];
const THEIRS: &str = r#"{
    "z": 123456789012345678901234567890,
    "a": [1.10, 1e400, "caf\u00e9"],
    "hooks": {
        "Stop": [],
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "other hook claude"}]}
        ]
    }
}
"#;

pub(super) fn text(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.path(name)).unwrap()
}

pub(super) fn program() -> String {
    let program = fs::canonicalize(env!("CARGO_BIN_EXE_crux-jev")).unwrap();
    program.display().to_string()
}

/// The command that the host would run before a tool.
fn command(sandbox: &Sandbox, file: &str) -> String {
    let settings = canon_hash::parse(text(sandbox, file).as_bytes()).unwrap();
    let entry = &settings["hooks"].as_object().unwrap()[0][0];
    let command = entry
        .get("command")
        .unwrap_or(&entry["hooks"][0]["command"]);
    command.as_str().unwrap().into()
}

/// Runs it as a host does: in a shell, in another folder, with none of our variables.
fn run_as_host(sandbox: &Sandbox, command: &str, event: &Value) -> Output {
    let stdin = fs::File::open(sandbox.save("event.json", event.to_string())).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).env_clear().current_dir("/");
    shell.stdin(stdin).output().unwrap()
}

#[test]
fn a_first_install_is_undone_without_trace() {
    for (host, file) in HOSTS.into_iter().zip(FILES) {
        let sandbox = Sandbox::new();
        let install = || sandbox.run(&["hook", "install", host]).json(0);
        assert_eq!(install()["policy_created"], true);
        let written = text(&sandbox, file);
        let shown = written.replace(&program(), "PROGRAM");
        let shown = shown.replace(sandbox.home().to_str().unwrap(), "HOME");
        insta::assert_snapshot!(host, shown);
        assert!(text(&sandbox, "home/policy.toml").starts_with(verdict::templates::CODING_AGENT));
        sandbox.run(&["policy", "test"]).exits(0);

        assert_eq!(install()["changed"], false);
        assert_eq!(text(&sandbox, file), written);
        sandbox.run(&["hook", "install", host, "--undo"]).exits(0);
        assert!(!sandbox.path(file).parent().unwrap().exists());
        assert_eq!(
            sandbox.run(&["hook", "uninstall", host]).json(0)["changed"],
            false
        );
    }
}

#[test]
fn the_command_works_from_anywhere_and_fails_closed() {
    for (host, file) in HOSTS.into_iter().zip(FILES) {
        let mut sandbox = Sandbox::new();
        sandbox.set("CRUX_JEV_HOME", "it's a; \"home\" é");
        sandbox
            .run(&["hook", "install", host, "--project"])
            .exits(0);
        let command = command(&sandbox, file);
        let run = |command: &str, line| run_as_host(&sandbox, command, &shell(host, line));
        assert_eq!(run(&command, "make").status.code(), Some(0));
        let blocked = run(&command, "git reset --hard");
        assert!(String::from_utf8_lossy(&blocked.stdout).contains("dangerous-commands"));
        if matches!(host, "codex" | "gemini") {
            let crashed = run(&command.replace(&program(), "false"), "make");
            assert_eq!(
                (crashed.status.code(), crashed.stderr.is_empty()),
                (Some(2), false)
            );
        }
    }
}

#[test]
fn existing_settings_keep_their_spelling_and_come_back_exactly() {
    let windows = format!("\u{feff}{}", THEIRS.replace('\n', "\r\n"));
    let small = ["", "{}", r#"{"hooks":{"PreToolUse":[]},"a":1}"#];
    for original in [THEIRS, &windows].into_iter().chain(small) {
        let sandbox = Sandbox::new();
        sandbox.save(CLAUDE, original);
        sandbox.run(&["hook", "install", "claude"]).exits(0);
        let first = text(&sandbox, CLAUDE);
        assert_eq!(
            sandbox.run(&["hook", "install", "claude"]).json(0)["changed"],
            false
        );
        sandbox
            .run(&["hook", "install", "claude", "--agent", "dev"])
            .exits(0);
        let merged = text(&sandbox, CLAUDE);
        assert_eq!(merged.replace(" --agent dev", ""), first);
        assert_eq!(merged.matches("--agent dev").count(), 4);
        if !small.contains(&original) {
            assert!(merged.starts_with(original.split_inclusive("claude\"}]}").next().unwrap()));
            let crlf = merged.matches("\r\n").count();
            assert!(crlf == 0 || crlf == merged.lines().count());
        }
        sandbox.run(&["hook", "uninstall", "claude"]).exits(0);
        assert_eq!(text(&sandbox, CLAUDE), original);
    }
}

#[test]
fn edits_made_since_survive_an_undo() {
    let sandbox = Sandbox::new();
    let edited = |text: &str| text.replace("\"z\"", "\"y\"");
    sandbox.save(CLAUDE, THEIRS);
    sandbox.run(&["hook", "install", "claude"]).exits(0);
    sandbox.save(CLAUDE, edited(&text(&sandbox, CLAUDE)));
    sandbox.run(&["hook", "uninstall", "claude"]).exits(0);
    assert_eq!(text(&sandbox, CLAUDE), edited(THEIRS));
}

#[test]
fn a_link_a_mode_a_comment_and_a_policy_are_kept() {
    let sandbox = governed("default = 'allow'");
    let target = sandbox.save("dotfiles/gemini.json", "{\n  // dark\n  \"ui\": 1\n}\n");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.path(".gemini")).unwrap();
    symlink(&target, sandbox.path(FILES[3])).unwrap();
    let ran = sandbox.run(&["hook", "install", "gemini"]).exits(0);
    assert!(ran.stderr.contains("the agent can change") && ran.stderr.contains("gemini.json"));
    assert!(sandbox.path(FILES[3]).is_symlink());
    assert_eq!(
        target.metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
    let merged = text(&sandbox, "dotfiles/gemini.json");
    assert!(merged.contains("// dark") && merged.contains("hook gemini"));
    assert_eq!(text(&sandbox, "home/policy.toml"), "default = 'allow'");
}

#[test]
fn what_cannot_work_is_refused_untouched() {
    let unusable: [&[u8]; 7] = [
        b"{\"a\": 1,}",
        b"{\"a\": 1} // no comments here",
        b"[]",
        b"{\"hooks\": []}",
        b"{\"hooks\": {\"PostToolUse\": {}}}",
        b"{\"hooks\": {}, \"hooks\": {}}",
        b"\xff\xfe{\0}\0",
    ];
    for original in unusable {
        let sandbox = Sandbox::new();
        let path = sandbox.save(CLAUDE, original);
        let refused = sandbox.run(&["hook", "install", "claude"]).json(2);
        assert_eq!(refused["code"], "bad_settings");
        assert_eq!(fs::read(path).unwrap(), original);
        assert!(!sandbox.home().exists());
    }
    let sandbox = Sandbox::new();
    sandbox
        .run(&["hook", "install", "claude", "--policy", "absent.toml"])
        .exits(2);
    assert!(!sandbox.path(CLAUDE).exists());
}

#[test]
fn a_server_is_pinned_by_its_url_and_token_file_never_its_token() {
    let mut sandbox = Sandbox::new();
    let server = testkit::Server::start(|_| testkit::Response::close());
    sandbox
        .set("CRUX_JEV_URL", server.url())
        .set("CRUX_JEV_TOKEN", "tok_1");
    assert_eq!(
        sandbox.run(&["hook", "install", "cursor"]).json(2)["code"],
        "no_token_file"
    );
    let token = sandbox.save("token", "tok_1").canonicalize().unwrap();
    sandbox
        .run(&["hook", "install", "cursor", "--token-file", "token"])
        .exits(0);
    let flags = format!(
        "cursor --url {} --token-file {}",
        server.url(),
        token.display()
    );
    assert!(command(&sandbox, FILES[2]).ends_with(&flags));
    assert_eq!(server.connections(), 0);
}

#[test]
fn the_starter_policy_stops_an_agent_from_approving_itself() {
    let sandbox = Sandbox::new();
    sandbox.run(&["policy", "init"]).exits(0);
    let warned = sandbox.run(&["hook", "install", "claude"]).exits(0).stderr;
    assert!(warned.contains("remove the hook") && !warned.contains("approve itself"));
    for (command, code) in [
        ("crux-jev approvals approve apr_1", 2),
        ("sh -c '~/bin/crux-jev --json approvals approve apr_1'", 2),
        ("crux-jev token create --operator me", 2),
        ("crux-jev approvals list", 0),
        ("billing approvals approve 12", 0),
        ("make \"$TARGET\"", 0),
    ] {
        send(&sandbox, "claude", &shell("claude", command)).exits(code);
    }
}
