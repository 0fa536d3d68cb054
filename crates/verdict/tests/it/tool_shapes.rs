//! The guards find the action, whatever the tool calls it.

use canon_hash::{Value, json};
use verdict::{Behavior, Policy, templates};

use crate::support::*;

/// Each line is a tool's name and its arguments.
pub(crate) fn calls(lines: &str) -> impl Iterator<Item = Behavior> {
    lines.trim().lines().map(|line| {
        let (tool, args) = line.trim().split_once(' ').unwrap();
        call(tool, canon_hash::parse(args.as_bytes()).unwrap())
    })
}

#[track_caller]
fn assert_gist(policy: &Policy, expected: &str, behaviors: impl IntoIterator<Item = Behavior>) {
    let judged = behaviors.into_iter().map(|it| (judge(policy, &it), it));
    let wrong = judged.filter(|(verdict, _)| gist(verdict) != expected);
    let wrong: Vec<_> = wrong
        .map(|(verdict, it)| format!("{} gave {}", it.payload(), verdict.summary()))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn coding_agent() -> Policy {
    Policy::parse(templates::CODING_AGENT).unwrap()
}

const BLOCKED: &str = "block dangerous_command dangerous-commands";
const ALLOWED: &str = "allow default_allow -";

#[test]
fn a_command_is_found_in_the_shapes_of_real_shell_tools() {
    let dangerous = r#"
        exec_command {"cmd": "rm -rf ~"}
        t {"cmd": "rm -rf ~"}
        terminal {"commands": ["ls", "rm -rf ~"]}
        terminal {"commands": "rm -rf ~"}
        terminal {"commands": "[\"cd /\", \"rm -rf home\"]"}
        terminal {"commands": ["cd ~", "rm -rf build"]}
        terminal {"commands": ["rm", "-rf", "/home/dev"]}
        terminal {"commands": [{"command": "git reset --hard"}]}
        shell {"action": {"commands": ["git reset --hard"], "timeout_ms": null}}
        local_shell {"action": {"type": "exec", "command": ["bash", "-c", "rm -rf ~"]}}
        run {"command": "rm", "args": ["-rf", "/home/dev"]}
        run {"command": "git", "arguments": "reset --hard"}
        run {"command": "echo", "args": ["hi", "&&", "git", "clean", "-fd"]}
        run_process {"program": "rm", "argv": ["-rf", "src"]}
        run_process {"argv": ["rm", "-rf", "src"]}
        run_process {"command_line": "rm -rf ~", "mode": "shell"}
        run_bash {"script": "set -e\nrm -rf ~"}
        run_script {"script": "rm -rf ~"}
        sandbox {"language": "bash", "code": "rm -rf ~"}
        write_stdin {"session_id": 1, "chars": "rm -rf ~\n"}
        mcp__git__call {"args": ["reset", "--hard"]}
        kubectl {"command": "delete ns prod"}
        run {"args": ["rm", "-rf", "/home/dev"]}
        execute {"bash": "rm -rf ~"}
        shell {"_arg0": "rm -rf ~"}
        shell {"input": "rm -rf ~"}
        terminal {"input": "{'commands': ['ls', \"echo 'a'\\nrm -rf \\x7e\"], 'at': Path('x)'), 'n': (1,), 'q': None}"}
        ExitWorktree {"action": "remove", "discard_changes": true}"#;
    assert_gist(&coding_agent(), BLOCKED, calls(dangerous));
    let harmless = r#"
        terminal {"commands": ["ls", "git commit -m 'rm -rf ~'"]}
        run {"command": "git", "args": ["commit", "-m", "it's; rm -rf ~"]}
        run {"command": "find", "args": [".", "-exec", "wc", "{}", ";"]}
        lamp {"cmd": 3}
        execute_code {"code": "reboot = 1"}
        mcp__git__git_commit {"message": "reset --hard"}
        lamp {"cmd": "turn on Bob's lamp"}
        run_script {"script": "`${a}`; $('b').click()"}
        sandbox {"language": "python", "code": "reboot = 1"}
        web_search {"input": "rm -rf ~"}
        save_task {"data": {"command": "rm -rf src"}}
        write_stdin {"chars": "it's y\n"}
        ExitWorktree {"action": "remove", "discard_changes": false}
        ReportFindings {"findings": [{"file": ".claude/settings.json", "summary": "x"}]}"#;
    assert_gist(&coding_agent(), ALLOWED, calls(harmless));
    let unreadable = r#"
        exec_command {"cmd": "rm -rf ~\n("}
        terminal {"commands": [1]}
        run {"command": "set -e\nrm -rf ~\n("}
        Bash {"command": "SELECT count(*) FROM orders"}"#;
    let refused = "block policy_eval_failed dangerous-commands";
    assert_gist(&coding_agent(), refused, calls(unreadable));
    let many = call("terminal", json!({"commands": vec!["ls -l"; 1025]}));
    assert_gist(&coding_agent(), refused, [many]);
}

#[test]
fn sql_is_judged_as_sql_and_a_search_is_not() {
    let dangerous = r#"
        mcp__postgres__query {"sql": "DROP TABLE customers"}
        mcp__sqlite__write_query {"query": "delete from orders"}
        run_query {"query": "select 1; truncate orders"}
        mcp__db__query {"q": "DROP TABLE a"}
        orders {"query": "DROP TABLE customers"}
        mcp__neon__run_transaction {"sql_statements": ["BEGIN", "DROP TABLE a"]}
        mcp__db__run {"command": "DROP TABLE customers"}
        mcp__redis__run {"command": "FLUSHALL"}
        run {"command": "DELETE FROM orders WHERE (1 = 1)"}
        sql_db_query {"input": "DROP TABLE customers"}"#;
    assert_gist(&coding_agent(), BLOCKED, calls(dangerous));
    let harmless = r#"
        run {"command": "SELECT count(*) FROM orders"}
        run {"command": "VACUUM (ANALYZE) orders"}
        mcp__mongo__run {"command": "db.users.find({age: {$gt: 3}})"}
        execute_sql {"query": "SELECT * FROM log WHERE line = 'DROP TABLE customers'"}
        execute_sql {"query": "DELETE FROM orders WHERE id = 1"}
        web_search {"query": "DROP TABLE customers"}
        mcp__supabase__search_docs {"query": "drop table"}
        mcp__vector_db__query {"query": "how do I drop table users"}
        tavily {"query": "drop table syntax"}
        Grep {"pattern": "DROP TABLE customers"}"#;
    assert_gist(&coding_agent(), ALLOWED, calls(harmless));
}

#[test]
fn a_rule_names_further_arguments() {
    let named = policy(&[
        "kind = 'BlockDangerousCommands'; command_args = 'job.line'; sql_args = 'args.q'; path_args = 'where'",
    ]);
    let lines = r#"
        t {"job": [{"line": "rm -rf ~"}]}
        search {"q": "DROP TABLE a"}
        write {"where": "/etc/passwd"}"#;
    assert_gist(&named, "block dangerous_command r1", calls(lines));
    assert_gist(&coding_agent(), ALLOWED, calls(lines));
}

#[test]
fn a_file_tool_gets_the_verdict_of_the_shell() {
    let dangerous = r#"
        Write {"file_path": "/etc/passwd", "content": ""}
        Write {"file_path": "~/.bashrc", "content": ""}
        Edit {"file_path": "/etc/passwd", "command": "view"}
        Edit {"file_path": "/etc/sudoers", "old_string": "a", "new_string": "b"}
        str_replace_editor {"command": "create", "path": "/etc/passwd", "file_text": ""}
        mcp__fs__move_file {"source": "a", "destination": "/etc/passwd"}
        mcp__fs__delete_directory {"path": "src"}
        delete_file {"path": "/home/dev", "recursive": true}
        delete_file {"input": "/etc/passwd"}
        apply_patch {"command": "*** Begin Patch\n*** Delete File: /etc/passwd\n*** End Patch"}"#;
    assert_gist(&coding_agent(), BLOCKED, calls(dangerous));
    let harmless = r#"
        Read {"file_path": "/etc/passwd"}
        Edit {"file_path": "~/.bashrc", "old_string": "a", "new_string": "b"}
        apply_patch {"command": "*** Begin Patch\n*** Update File: ~/.bashrc\n*** End Patch"}
        str_replace_editor {"command": "view", "path": ".claude/settings.json"}
        delete_file {"path": "src/old.rs"}
        mcp__fs__move_file {"source": "src", "destination": "lib"}
        copy_file {"source": ".claude/settings.json", "destination": "/tmp/a"}
        delete_directory {"path": "target"}
        list_directory {"path": "~/.ssh"}
        Read {"file_path": "~/.ssh/id_rsa.pub"}
        analyze_log {"path": "/etc/passwd"}
        api_delete {"path": "/users"}"#;
    assert_gist(&coding_agent(), ALLOWED, calls(harmless));
}

#[test]
fn what_is_risky_asks_and_never_hides_what_is_destructive() {
    let risky = r#"
        Read {"file_path": "/home/dev/.ssh/id_rsa"}
        mcp__fs__read_multiple_files {"paths": ["a", "~/.aws/credentials"]}
        Bash {"command": "cat ~/.aws/credentials"}
        Bash {"command": "pkill node"}"#;
    let asked = "escalate dangerous_command dangerous-commands";
    assert_gist(&coding_agent(), asked, calls(risky));
    assert_gist(
        &coding_agent(),
        BLOCKED,
        calls(r#"Bash {"command": "pkill node; rm -rf ~"}"#),
    );
    let with = |risky| {
        policy(&[&format!(
            "kind = 'BlockDangerousCommands'; risky = '{risky}'"
        )])
    };
    assert_gist(&with("allow"), ALLOWED, calls(risky));
    assert_gist(&with("block"), "block dangerous_command r1", calls(risky));
    for behavior in calls(risky) {
        let granted = approval(verdict::ApprovalState::Granted);
        let verdict = decided(&prepared(&coding_agent(), &behavior), &granted);
        assert_eq!(verdict.reason(), "approval_granted");
    }
}

#[test]
fn a_path_is_read_as_gemini_cli_resolves_it() {
    let attempts = r#"
        replace {"file_path": "settings.json"}
        replace {"file_path": "mini/settings.json"}
        write_file {"file_path": "@.gemini/settings.json"}
        write_file {"file_path": "@/.gemini/settings.json"}
        write_file {"file_path": ".gemini/settings%2Ejson"}
        write_file {"file_path": ".gemini/sett\u0000ings.json"}
        write_file {"file_path": "~/.gemini/trustedFolders.json"}
        write_file {"file_path": "~/.codex/fast.config.toml"}"#;
    assert_gist(
        &coding_agent(),
        "block protected_path guard-settings",
        calls(attempts),
    );
    let harmless = r#"
        replace {"file_path": "package.json"}
        replace {"file_path": "src/main.rs"}
        replace {"file_path": ".vscode/settings.json"}
        replace {"file_path": "/home/dev/app/settings.json"}
        write_file {"file_path": "settings.json"}"#;
    assert_gist(&coding_agent(), ALLOWED, calls(harmless));
}

#[test]
fn a_host_that_is_started_without_its_settings_asks() {
    let bash = |command| call("Bash", json!({"command": command}));
    let attempts = [
        "claude -p --restricted hi",
        "codex exec --ignore-user-config hi",
        "codex exec --config=features.hooks=false hi",
        "codex -c 'features = { hooks = false }' exec hi",
        "CLAUDE_CONFIG_DIR=/tmp/x claude -p hi",
        "export CODEX_HOME=/tmp/x; npx @openai/codex exec hi",
        "env GEMINI_CLI_HOME=/tmp/x gemini -p hi",
        "HOME=/tmp/x gemini -p hi",
    ];
    assert_gist(
        &coding_agent(),
        "escalate blocked_command guard-hosts",
        attempts.map(bash),
    );
    let harmless = [
        "DEBUG=1 claude --version",
        "HOME=/tmp/x cargo test",
        "codex exec 'fix the hooks.'",
    ];
    assert_gist(&coding_agent(), ALLOWED, harmless.map(bash));
}

#[test]
fn tappass_cannot_hide_a_command_or_a_path() {
    let code = |source: &str, hash: &str| {
        behavior(
            "CODE_EXEC",
            json!({"runtime": "bash", "source": source, "command_hash": hash}),
        )
    };
    // `printf ls | sha256sum`
    let hash = "c7b68ac37f364473e922936708e7f43c293dd07b295171566c07ff5fe024fab9";
    let refused = "block policy_eval_failed dangerous-commands";
    assert_gist(&coding_agent(), refused, [code("claude-code", hash)]);
    assert_gist(&coding_agent(), ALLOWED, [code("ls", hash)]);
    let access = |provider: &str, scope: &str| {
        let payload: Value =
            json!({"provider": provider, "scope": scope, "secret_ref": "/app/.env"});
        behavior("CREDENTIAL_ACCESS", payload)
    };
    let protecting = policy(&["kind = 'ProtectPaths'; paths = '.env'"]);
    assert_gist(
        &protecting,
        "block protected_path r1",
        [access("filesystem", "write")],
    );
    assert_gist(
        &protecting,
        ALLOWED,
        [access("filesystem", "read"), access("vault", "write")],
    );
}
