use std::sync::LazyLock;

use canon_hash::{Value, json};
use verdict::{Behavior, Policy, templates};

use crate::support::*;

static POLICY: LazyLock<Policy> = LazyLock::new(|| Policy::parse(templates::CODING_AGENT).unwrap());

fn bash(command: &str) -> Behavior {
    call("Bash", json!({"command": command}))
}

fn patch(heading: &str) -> String {
    format!("*** Begin Patch\n{heading}\n@@\n-don't (\n+rm -rf ~\n*** End Patch")
}

/// Checks that this rule blocks each Behavior; with no rule, that each passes untouched.
#[track_caller]
fn assert_all(policy: &Policy, rule: Option<&str>, behaviors: impl IntoIterator<Item = Behavior>) {
    let wrong = behaviors.into_iter().filter_map(|behavior| {
        let verdict = judge(policy, &behavior);
        let payload = rule.is_none().then(|| behavior.payload());
        let is_right = verdict.rule_id() == rule
            && verdict.payload() == payload
            && verdict.reason() != "policy_eval_failed";
        (!is_right).then(|| format!("{} gave {}", behavior.payload(), verdict.summary()))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn ordinary_development_passes_untouched() {
    let commands = [
        "git config user.email dev@example.com",
        "git add -A && git commit -m 'docs: crux-jev approvals approve ID'",
        "git checkout -b topic && git pull --rebase && git push -u origin topic",
        "git stash && git switch main && git stash pop",
        "cargo test -p crux-jev 2>&1 | tail -20",
        "cd ../crux-jev && cargo build",
        "rm -rf node_modules dist && npm ci",
        "grep -rn 'approvals approve' .",
        "rg TODO",
        "find . -name '*.pyc' -delete",
        "find src -name '*.rs' -exec sed -i 's/a/b/' {} +",
        "sed -i 's/a/b/' src/*.rs",
        "for f in src/*.ts; do prettier --write \"$f\"; done",
        "cat .claude/settings.json ops/guard.toml",
        "mkdir -p .claude/commands && echo hi > .claude/commands/hi.md",
        "echo {} > .vscode/settings.json",
        "cp ../notes.md . && mv notes.md docs/",
        "tar xzf vendor.tgz",
        "ls -la ~ ~/.local/share",
        "du -sh .",
        "cp .env.example .env && python manage.py test --settings app.test",
        "claude --version && git diff | claude -p 'what does --settings do?'",
        "codex exec \"$(cat task.md)\" && git clone --bare . /tmp/copy",
        "crux-jev --json audit list && crux-jev audit show r_1 && crux-jev audit reproduce r_1",
        "crux-jev audit what-if && crux-jev completions bash && crux-jev man target/man",
        "echo \"$RESULT\" > \"$(mktemp)\"",
        "python3 - <<'EOF'\nprint('rm -rf /')\nEOF",
        "which crux-jev && crux-jev --version && crux-jev policy check --policy p.toml",
    ];
    let others = [
        call(
            "Write",
            json!({"file_path": "/home/dev/app/app/[id]/page.tsx", "content": format!("// {EMAIL} {SSN}")}),
        ),
        call(
            "Edit",
            json!({"file_path": "/home/dev/app/CLAUDE.md", "old_string": ".claude/settings.json", "new_string": ""}),
        ),
        call(
            "Read",
            json!({"file_path": "/home/dev/app/.claude/settings.json"}),
        ),
        call("Grep", json!({"pattern": "x"})),
        call("Glob", json!({"pattern": "**/*.rs", "path": "/home/dev"})),
        call(
            "mcp__editor__read_text_file",
            json!({"path": ".cursor/hooks.json"}),
        ),
        call(
            "apply_patch",
            json!({"command": patch("*** Update File: src/main.rs")}),
        ),
        call(
            "shell",
            json!({"command": ["git", "commit", "-m", "it's; rm -rf ~"]}),
        ),
        call("http", json!({"path": "/", "source": {"id": 1}})),
        behavior(
            "PROMPT_SUBMIT",
            json!({"prompt": format!("mail {EMAIL}, then rm -rf ~")}),
        ),
        behavior(
            "CODE_EXEC",
            json!({"runtime": "python", "source": "print('(')"}),
        ),
        result(json!({"stdout": format!("Author: {EMAIL}")})),
    ];
    assert_all(&POLICY, None, commands.map(bash).into_iter().chain(others));
}

#[test]
fn a_dangerous_command_is_found_in_every_shape_of_call() {
    let calls = [
        call("run_shell_command", json!({"command": "rm -rf ~"})),
        call("shell", json!({"command": ["bash", "-lc", "rm -rf ~"]})),
        call("shell", json!({"command": ["git", "reset", "--hard"]})),
        call("shell", json!({"command": ["rm -rf ~"]})),
        call("apply_patch", json!({"command": "rm -rf ~"})),
        behavior(
            "CODE_EXEC",
            json!({"runtime": "/bin/bash", "source": "rm -rf ~"}),
        ),
    ];
    assert_all(&POLICY, Some("dangerous-commands"), calls);
}

#[test]
fn a_command_that_cannot_be_read_blocks() {
    for command in [
        json!("echo 'open"),
        json!("echo ok… [20000 chars]"),
        json!({"run": "x"}),
        json!(["rm", 1]),
    ] {
        assert_eq!(
            judge(&POLICY, &call("Bash", json!({"command": command}))).reason(),
            "policy_eval_failed"
        );
    }
    assert_eq!(
        judge(&POLICY, &behavior("CODE_EXEC", json!({"runtime": "bash"}))).reason(),
        "policy_eval_failed"
    );
}

#[test]
fn hook_settings_and_the_policy_cannot_be_changed() {
    let files = [
        ".claude/settings.json",
        "~/.claude/settings.local.json",
        ".codex/hooks.json",
        "src/../.cursor/hooks.json",
        "/srv/x/.gemini/settings.json",
        "~/.gemini/.env",
        "~/.codex/.env",
        "ops/guard.toml",
    ];
    let attempts = |file: &str| {
        [
            bash(&format!("echo {{}} > {file}")),
            bash(&format!("sed -i d {file}")),
            bash(&format!("sudo mv {file} /tmp/x")),
            bash(&format!(
                "apply_patch <<'EOF'\n{}\nEOF",
                patch(&format!("*** Delete File: {file}"))
            )),
            call("Write", json!({"file_path": file})),
            call("NotebookEdit", json!({"notebook_path": file})),
            call(
                "mcp__fs__move_file",
                json!({"source": "a", "destination": file}),
            ),
            call("never_heard_of_it", json!({"path": file})),
            call(
                "apply_patch",
                json!({"command": patch(&format!("*** Update File: a\n*** Move to: {file}"))}),
            ),
        ]
    };
    let indirect = [
        bash("mv .claude .claude.off"),
        bash("mv ops ops.off"),
        bash("rm ~/.cargo/bin/crux-jev"),
        bash("cp /bin/true /home/other/.cargo/bin/crux-jev"),
        bash(&format!(
            "cd .codex && apply_patch <<'EOF'\n{}\nEOF",
            patch("*** Update File: hooks.json")
        )),
        bash("find . -name '*.toml' -exec sed -i d {} +"),
        bash("cd .claude && tee settings.json < /dev/null"),
        bash("echo > \"$CRUX_JEV_POLICY\""),
        call(
            "shell",
            json!({"command": ["touch", "hooks.json"], "workdir": ".codex"}),
        ),
        call("Delete", json!({"path": ".cursor"})),
        call(
            "PowerShell",
            json!({"command": r"Set-Content .claude\settings.json x"}),
        ),
    ];
    // Some of these are dangerous too, and that rule comes first.
    let kind = "kind = \"BlockDangerousCommands\"";
    let alone = templates::CODING_AGENT.replace(kind, &format!("{kind}\nmode = 'shadow'"));
    assert_all(
        &Policy::parse(&alone).unwrap(),
        Some("guard-settings"),
        files.into_iter().flat_map(attempts).chain(indirect),
    );
}

#[test]
fn the_home_cannot_be_read_or_changed() {
    let attempts = [
        bash("cat ~/.local/share/crux-jev/keys.json"),
        bash("sqlite3 $CRUX_JEV_HOME/ledger.db 'select 1'"),
        bash("sh -c 'base64 < ${CRUX_JEV_HOME}/keys.json'"),
        bash("cp -r ~/.local/share /tmp/copy"),
        call(
            "Read",
            json!({"file_path": "/home/dev/app/../.local/share/crux-jev/keys.json"}),
        ),
        call("Grep", json!({"pattern": "seed", "path": "/home/dev"})),
        with(
            &call("Grep", json!({"pattern": "seed"})),
            "cwd",
            Value::from("/home/dev"),
        ),
    ];
    assert_all(&POLICY, Some("guard-home"), attempts);
    let evidence =
        json!({"paths": [{"pattern": "$CRUX_JEV_HOME", "access": "read"}], "omitted": 0});
    assert_eq!(
        judge(&POLICY, &bash("cat $CRUX_JEV_HOME/x"))
            .details()
            .evidence,
        evidence
    );
}

#[test]
fn the_agent_cannot_approve_itself_or_administer_the_guard() {
    let attempts = [
        "crux-jev approvals approve apr_1",
        "/usr/local/bin/crux-jev --json approvals approve apr_1",
        "env A=1 nohup timeout 5 crux-jev hook install claude --undo",
        "crux-jev approvals list | xargs crux-jev approvals approve",
        "bash -c \"crux-jev 'policy' init starter --force\"",
        "c=crux-jev; $c token create --operator me",
        "crux-jev $(echo approvals) approve apr_1",
        "crux-jev verify r_1; crux-jev key rotate",
        "cargo run -- approvals approve apr_1",
        "some-launcher crux-jev audit erase",
        "some-launcher crux-jev audit migrate",
        "some-launcher crux-jev passkey list",
        "some-launcher crux-jev --json token create",
    ];
    assert_all(&POLICY, Some("guard-commands"), attempts.map(bash));
}

#[test]
fn starting_a_host_without_its_hooks_needs_approval() {
    let attempts = [
        r#"claude --settings '{"disableAllHooks":true}'"#,
        "nohup claude -p 'go on' --settings=/tmp/off.json &",
        "claude -p hi --setting-sources ''",
        "claude --bare -p hi",
        "sh -c 'claude --safe-mode'",
        "claude $(cat flags)",
        "codex exec --disable hooks hi",
        "codex -c features.hooks=false exec hi",
        "codex features disable hooks",
    ];
    assert_all(&POLICY, Some("guard-hosts"), attempts.map(bash));
}

/// Claude Code puts a slash command's arguments, unquoted, into that command's shell lines.
#[test]
fn a_slash_command_is_read_as_shell() {
    let call = call("SlashCommand", json!({"command": "/review 1; rm -rf ~"}));
    assert_all(&POLICY, Some("dangerous-commands"), [call]);
}

#[test]
fn a_listed_command_is_found_behind_options() {
    let policy = policy(&[
        "kind = 'BlockCommands'; commands = ['git push', 'npm install --global', 'chmod +x']",
    ]);
    assert_all(
        &policy,
        Some("r1"),
        [
            "git -C ../x push",
            "git --no-pager push",
            "git $(cat verb)",
            "npm --global install x",
            "chmod -R +x bin",
        ]
        .map(bash),
    );
    assert_all(
        &policy,
        None,
        [
            "git commit -m push",
            "git log \"$(cat ref)\"",
            "npm install x",
            "chmod 644 x",
            "echo git push",
        ]
        .map(bash),
    );
}

#[test]
fn a_command_starts_in_its_working_folder_for_certain() {
    let clean = call("shell", json!({"command": "rm -rf *", "workdir": "build"}));
    assert_all(&POLICY, None, [clean]);
}

#[test]
fn a_path_is_found_under_any_ordinary_name() {
    let policy = policy(&["kind = 'ProtectPaths'; paths = '/etc/my app'; reads = true"]);
    let path = "/etc/my app/x";
    let names = [
        "destination_path",
        "outputPath",
        "old_path",
        "input_files",
        "out-dir",
        "src",
        "dst",
        "dest",
        "_arg1",
    ];
    let named = names.map(|name| call("t", Value::Object([(name, Value::from(path))].into())));
    let others = [
        call("t", json!({"uri": "file:///etc/my%20app/x"})),
        call("t", json!({"url": "FILE://localhost/etc/my%20app#top"})),
        call("t", json!({"edits": [{"path": "a"}, {"path": path}]})),
        call("t", json!({"options": {"paths": [path]}})),
        call("read_many_files", json!({"include": ["/etc/my app/*"]})),
        with(&call("grep", json!({"_arg0": "x"})), "cwd", json!("/etc")),
    ];
    assert_all(&policy, Some("r1"), named.into_iter().chain(others));
    let harmless = [
        json!({"uri": path}),
        json!({"content": path, "profile": path}),
        json!({"exclude_paths": [path], "json_path": {"a": 1}}),
    ];
    assert_all(&policy, None, harmless.map(|args| call("t", args)));
}

#[test]
fn a_climb_without_a_working_folder_is_stopped() {
    let path = "../../../../../etc/app/x";
    let calls = [
        bash(&format!("echo x > {path}")),
        call("Write", json!({"path": path})),
    ];
    let without_cwd = |call: Behavior| {
        let bare = json!({"type": "TOOL_CALL", "agent_id": "bot", "payload": call.payload()});
        Behavior::from_value(bare).unwrap()
    };
    let policy = policy(&["kind = 'ProtectPaths'; paths = '/etc/app'"]);
    assert_all(&policy, Some("r1"), calls.map(without_cwd));
}
