//! Claude Code.

use std::iter::zip;
use std::path::{Path, PathBuf};

use canon_hash::{Map, Value, json};
use diagnostic::Error;
use jsonc_parser::cst::CstInputValue;

use super::host::Protocol;
use super::reply::same_names;
use super::settings::{not_run, read_json, timeout, turned_off};
use super::{Event, Host, Installation, Machine, Moment, Reply};

pub(super) static HOST: Host = Host {
    name: "claude",
    events: &[
        ("PreToolUse", Moment::Before),
        // A skill's inline !`command` raises no `PreToolUse`.
        ("PreSkillShellCommand", Moment::Before),
        ("PostToolUse", Moment::After),
        ("UserPromptSubmit", Moment::Prompt),
    ],
    shell_tool: "Bash",
    unguarded_results: Some("the output of a call that fails, or of a skill's inline command"),
    next_step: "restart Claude Code, and run `crux-jev doctor`",
    installs_on_windows: true,
    settings_file: "settings.json",
    settings_allow_comments: false,
    groups_handlers: true,
    also_read_by: Some(&super::cursor::HOST),
    protocol: &Claude,
};

/// The modes in which `ask` reaches a person. In others it may be granted unseen.
const PROMPTING_MODES: [&str; 4] = ["default", "acceptEdits", "plan", "auto"];
/// Members of its tools' results that must keep one of a few fixed values.
const FIXED_MEMBERS: [&str; 5] = ["type", "mode", "status", "media_type", "service_tier"];
/// Variables that start it without hooks, from the environment or from `env` in the user's settings.
const SWITCHES: [&str; 2] = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];
const MANAGED_SETTINGS: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/ClaudeCode/managed-settings.json",
    false => "/etc/claude-code/managed-settings.json",
};

struct Claude;

impl Protocol for Claude {
    /// Neither exit 2 nor `block` hides a result, so it is also replaced.
    fn withhold(&self, tool: &str, result: &Value, reason: String) -> Reply {
        let result = match is_mcp(tool) {
            true => json!([{"type": "text", "text": &reason}]),
            false => emptied("", result),
        };
        json!({"hookSpecificOutput": output(tool, &result), "decision": "block", "reason": reason})
            .into()
    }

    fn ask(&self, event: &Event, machine: &dyn Machine, question: String) -> Option<Value> {
        prompts(event, machine).then(|| event.permission("ask", &question))
    }

    fn can_rewrite(&self, event: &Event, machine: &dyn Machine) -> bool {
        event.moment == Moment::After || prompts(event, machine)
    }

    fn rewrite(&self, event: &Event, masked: &Value, rules: &str) -> Option<Value> {
        if event.moment == Moment::After {
            let fits = is_mcp(event.tool()) || same_shape(masked, event.result());
            return fits.then(|| json!({"hookSpecificOutput": output(event.tool(), masked)}));
        }
        // `allow` would rewrite too, but would skip the user's own prompt.
        Some(json!({"hookSpecificOutput": {
            "hookEventName": event.name,
            "permissionDecision": "ask",
            "permissionDecisionReason": format!("crux-jev masked or restored part of this call ({rules})."),
            "updatedInput": masked
        }}))
    }

    fn moved_folder(&self, machine: &dyn Machine) -> Option<PathBuf> {
        machine.path("CLAUDE_CONFIG_DIR")
    }

    fn handler(&self, command: &str) -> Option<CstInputValue> {
        Some(jsonc_parser::json!({
            "type": "command", "command": command, "timeout": (timeout(1)), "onFailure": "block"
        }))
    }

    fn fails_closed(&self, handler: &Value) -> bool {
        handler["onFailure"] == "block"
    }

    fn check(&self, _: &Installation, machine: &dyn Machine) -> Result<(), Error> {
        let managed = Path::new(MANAGED_SETTINGS);
        if read_json(managed, machine)["allowManagedHooksOnly"] == true {
            return Err(turned_off("allowManagedHooksOnly", managed));
        }
        let [project, own] = [true, false].map(|it| HOST.settings_path(it, machine));
        let own = own.unwrap_or_default();
        let is_on = |value: &str| !["", "0", "false"].contains(&value);
        for name in SWITCHES {
            if machine.variable(name).as_deref().is_some_and(is_on) {
                return Err(not_run(format!("{name} turns the hook off"), "unset it"));
            }
            if read_json(&own, machine)["env"][name]
                .as_str()
                .is_some_and(is_on)
            {
                return Err(turned_off(name, &own));
            }
        }
        // The first file that has the setting decides.
        let local = Path::new(".claude/settings.local.json");
        for file in [managed, local, &project.unwrap_or_default(), &own] {
            match read_json(file, machine)["disableAllHooks"].as_bool() {
                Some(true) => return Err(turned_off("disableAllHooks", file)),
                Some(false) => break,
                None => {}
            }
        }
        Ok(())
    }
}

/// Whether `ask` reaches a person. Under `claude -p` it refuses the call, with no way to approve it.
fn prompts(event: &Event, machine: &dyn Machine) -> bool {
    let mode = event.context["permission_mode"].as_str();
    event.name == "PreToolUse"
        && mode.is_some_and(|mode| PROMPTING_MODES.contains(&mode))
        && event.context["cursor_version"].is_null()
        && machine.variable("CLAUDE_CODE_SESSION_ATTENDED").as_deref() != Some("0")
}

fn is_mcp(tool: &str) -> bool {
    tool.starts_with("mcp__")
}

/// Older versions know only the member for MCP tools.
fn output(tool: &str, result: &Value) -> Value {
    let mut output = Map::from([("hookEventName", "PostToolUse".into())]);
    output.insert("updatedToolOutput".into(), result.clone());
    output.extend(is_mcp(tool).then(|| ("updatedMCPToolOutput".into(), result.clone())));
    Value::Object(output)
}

/// Claude Code discards a result of another shape, and shows the model the original.
fn same_shape(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(left), Value::Object(right)) => {
            same_names(one, other)
                && zip(left.values(), right.values()).all(|(a, b)| same_shape(a, b))
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && zip(left, right).all(|(a, b)| same_shape(a, b))
        }
        _ => std::mem::discriminant(one) == std::mem::discriminant(other),
    }
}

/// The value of the member `name` in the same shape, with nothing left to read.
fn emptied(name: &str, value: &Value) -> Value {
    match value {
        Value::String(text) if !text.is_empty() && !FIXED_MEMBERS.contains(&name) => {
            "[withheld by crux-jev]".into()
        }
        Value::Number(_) => 0.into(),
        Value::Array(_) => json!([]),
        Value::Object(members) => {
            let members = members.iter().map(|(name, it)| (name, emptied(name, it)));
            Value::Object(members.collect())
        }
        other => other.clone(),
    }
}
