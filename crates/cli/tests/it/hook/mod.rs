//! `hook`, fed the events of each host.

mod doctor;
mod failures;
mod install;
mod protection;
mod remote;
mod replies;

use canon_hash::{Value, json};

use crate::sandbox::{Ran, Sandbox};

const HOSTS: [&str; 4] = ["claude", "codex", "cursor", "gemini"];
const SSN: &str = "219-09-9999";

/// A sandbox whose home has this policy.
pub(crate) fn governed(policy: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("home/policy.toml", policy);
    sandbox
}

/// The id in a reason's approval command.
pub(crate) fn approval_id(reason: &str) -> &str {
    let (_, rest) = reason.split_once("crux-jev approvals approve ").unwrap();
    rest.split('`').next().unwrap()
}

fn send(sandbox: &Sandbox, host: &str, event: &Value) -> Ran {
    sandbox.pipe(event.to_string(), &["hook", host])
}

/// `event` with `more` members.
fn with(mut event: Value, more: Value) -> Value {
    let more = more.as_object().unwrap().clone();
    event.as_object_mut().unwrap().extend(more);
    event
}

/// What the host sends with every event. `names` are those of Claude Code, Cursor and Gemini CLI.
fn event(host: &str, names: [&str; 3]) -> Value {
    let cwd = "/work/shop";
    match host {
        "claude" => json!({"session_id": "s1", "transcript_path": "/t.jsonl", "cwd": cwd,
            "permission_mode": "default", "hook_event_name": names[0]}),
        "codex" => json!({"session_id": "s1", "turn_id": "7", "model": "m", "cwd": cwd,
            "permission_mode": "default", "hook_event_name": names[0]}),
        "cursor" => json!({"conversation_id": "s1", "generation_id": "g1", "cursor_version": "3.1",
            "workspace_roots": [cwd], "user_email": "dev@example.com", "hook_event_name": names[1]}),
        _ => json!({"session_id": "s1", "cwd": cwd, "timestamp": "2026-08-01T09:00:00Z",
            "hook_event_name": names[2]}),
    }
}

fn before(host: &str, tool: &str, input: Value) -> Value {
    let event = event(host, ["PreToolUse", "preToolUse", "BeforeTool"]);
    with(
        event,
        json!({"tool_name": tool, "tool_input": input, "tool_use_id": "t1"}),
    )
}

fn after(host: &str, tool: &str, output: Value) -> Value {
    let event = event(host, ["PostToolUse", "postToolUse", "AfterTool"]);
    let call = json!({"tool_name": tool, "tool_input": {"command": "make"}, "tool_use_id": "t1"});
    let output = match host {
        "cursor" => json!({"tool_output": output.to_string()}),
        _ => json!({"tool_response": output}),
    };
    with(with(event, call), output)
}

fn prompt(host: &str, text: &str) -> Value {
    let names = ["UserPromptSubmit", "beforeSubmitPrompt", "BeforeAgent"];
    with(event(host, names), json!({"prompt": text}))
}

fn shell_tool(host: &str) -> &'static str {
    match host {
        "cursor" => "Shell",
        "gemini" => "run_shell_command",
        _ => "Bash",
    }
}

fn shell(host: &str, command: &str) -> Value {
    before(host, shell_tool(host), json!({"command": command}))
}

fn shell_output(host: &str, text: &str) -> Value {
    let output = match host {
        "claude" => json!({"stdout": text, "stderr": "", "interrupted": false, "isImage": false}),
        "codex" => text.into(),
        "cursor" => json!({"exitCode": 0, "stdout": text}),
        _ => json!({"llmContent": text, "returnDisplay": text}),
    };
    after(host, shell_tool(host), output)
}

/// Asserts the host's own form of a policy's refusal, and gives the reason.
#[track_caller]
fn refusal(host: &str, ran: Ran) -> String {
    if host != "gemini" {
        return ran.exits(2).stderr;
    }
    let reply = ran.json(0);
    assert_eq!(reply["decision"], "deny");
    reply["reason"].as_str().unwrap().into()
}

/// Asserts the refusal that every host obeys, with nothing on stdout to contradict it.
#[track_caller]
fn assert_fails(ran: Ran, cause: &str) {
    let ran = ran.exits(2);
    assert!(
        ran.stderr.contains(cause) && ran.stdout.is_empty(),
        "{ran:#?}"
    );
}
