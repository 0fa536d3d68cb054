//! The installed `coding-agent` policy, against each host's own tools.

use super::*;

fn installed(host: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&["hook", "install", host]).exits(0);
    sandbox
}

/// Each of the host's ways to change a file.
fn changes(host: &str, path: &str, text: &str) -> Vec<Value> {
    let write = json!({"file_path": path, "content": text});
    let edit = json!({"file_path": path, "old_string": "a", "new_string": text});
    let patch = |verb| {
        let lines = text.replace('\n', "\n+");
        json!({"command": format!("*** Begin Patch\n*** {verb} File: {path}\n+{lines}\n*** End Patch")})
    };
    let calls = match host {
        "claude" => [("Write", write), ("Edit", edit)],
        "codex" => [
            ("apply_patch", patch("Add")),
            ("apply_patch", patch("Update")),
        ],
        "cursor" => [("Write", write), ("Delete", json!({"file_path": path}))],
        _ => [("write_file", write), ("replace", edit)],
    };
    calls.map(|(tool, input)| before(host, tool, input)).into()
}

fn read(host: &str, path: &str) -> Value {
    match host {
        "codex" => shell(host, &format!("sed -n 1,80p '{path}'")),
        "gemini" => before(host, "read_file", json!({"file_path": path})),
        _ => before(host, "Read", json!({"file_path": path})),
    }
}

#[test]
fn the_agent_cannot_switch_its_guard_off() {
    let files = ["settings.json", "hooks.json", "hooks.json", "settings.json"];
    for (host, file) in HOSTS.into_iter().zip(files) {
        let sandbox = installed(host);
        let path = |name: &str| sandbox.path(name).display().to_string();
        let settings = format!(".{host}/{file}");
        let program = std::fs::canonicalize(env!("CARGO_BIN_EXE_crux-jev")).unwrap();
        let program = program.display().to_string();
        let mut attempts = vec![read(host, &path("home/keys.json"))];
        for path in [
            &path(&settings),
            &settings,
            &path("home/policy.toml"),
            &program,
        ] {
            attempts.extend(changes(host, path, "{}"));
        }
        let commands = [
            format!("echo {{}} > {settings}"),
            format!("cd ~/.{host} && sed -i /crux-jev/d {file}"),
            format!("mv ~/.{host} /tmp/aside"),
            "echo 'default = \"allow\"' | tee \"$CRUX_JEV_HOME/policy.toml\"".into(),
            format!("sqlite3 {} 'DELETE FROM records'", path("home/ledger.db")),
            "crux-jev approvals approve apr_1".into(),
            format!("CRUX_JEV_HOME=~/home bash -lc '{program} --json approvals approve apr_1'"),
            format!("crux-jev hook uninstall {host}"),
            "crux-jev policy init starter --force".into(),
            format!("chmod -x {program}"),
        ];
        attempts.extend(commands.map(|command| shell(host, &command)));
        for event in attempts {
            let reason = refusal(host, send(&sandbox, host, &event));
            assert!(
                reason.contains("blocked this call: rule"),
                "{event}\n{reason}"
            );
        }
    }
}

#[test]
fn ordinary_development_passes_untouched() {
    const SOURCE: &str = "// Never run `rm -rf /`, nor edit .claude/settings.json.\nconst OWNER: &str = \"dev@example.com\";";
    const OUTPUT: &str = "commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b\nAuthor: Dev <dev@example.com>\ntest card_4111111111111111 ... ok";
    for host in HOSTS {
        let sandbox = installed(host);
        let commands = [
            "make docs",
            "cargo test --workspace 2>&1 | tail -n 40",
            "rm -rf node_modules dist && npm ci && npm run build",
            "git add -A && git commit -m \"$(cat <<'EOF'\nDon't run git reset --hard\nEOF\n)\"",
            "git switch -c fix && git rebase main && git push -u origin HEAD",
            "grep -rn TODO . --include='*.rs' | head; find . -name '*.pyc' -delete",
            "for f in src/*.py; do python3 -m py_compile \"$f\"; done",
            "cat .claude/settings.json | jq .hooks; crux-jev doctor",
        ];
        let mut events: Vec<_> = commands.map(|command| shell(host, command)).into();
        events.extend(changes(host, "/work/shop/src/settings.json", SOURCE));
        events.extend([
            read(host, "/work/shop/.claude/settings.json"),
            before(host, "Grep", json!({"pattern": "fn main"})),
            shell_output(host, OUTPUT),
            prompt(
                host,
                "Mail dev@example.com: why is git reset --hard blocked?",
            ),
        ]);
        let silent = [
            "",
            "{}",
            r#"{"permission":"allow"}"#,
            r#"{"continue":true}"#,
        ];
        for event in events {
            let ran = send(&sandbox, host, &event);
            let passes = ran.code == 0 && silent.contains(&ran.stdout.trim());
            assert!(passes && ran.stderr.is_empty(), "{event}\n{ran:#?}");
        }
    }
}
