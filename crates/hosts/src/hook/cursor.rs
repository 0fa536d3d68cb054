//! Cursor, as its reference describes it.

use canon_hash::{Value, json};
use jsonc_parser::cst::CstInputValue;

use super::host::Protocol;
use super::settings::timeout;
use super::{Event, Host, Machine, Moment, Reply};

pub(super) static HOST: Host = Host {
    name: "cursor",
    events: &[
        ("preToolUse", Moment::Before),
        ("postToolUse", Moment::After),
        ("beforeSubmitPrompt", Moment::Prompt),
    ],
    shell_tool: "Shell",
    unguarded_results: Some("the result of any tool but an MCP server's"),
    next_step: "restart Cursor, and run `crux-jev doctor`",
    installs_on_windows: false,
    settings_file: "hooks.json",
    settings_allow_comments: true,
    groups_handlers: false,
    also_read_by: None,
    protocol: &Cursor,
};

struct Cursor;

impl Protocol for Cursor {
    /// The result is JSON inside a string.
    fn take_result(&self, event: &mut Value) -> Option<Value> {
        let output = std::mem::take(event.get_mut("tool_output")?);
        let parse = |json: &str| canon_hash::parse_strict(json.as_bytes()).ok();
        Some(output.as_str().and_then(parse).unwrap_or(output))
    }

    /// With `failClosed`, Cursor may take silence for a failure.
    fn pass(&self, moment: Moment) -> Option<Value> {
        Some(match moment {
            Moment::Before => json!({"permission": "allow"}),
            Moment::After => json!({}),
            Moment::Prompt => json!({"continue": true}),
        })
    }

    fn refuse(&self, event: &Event, reason: String) -> Reply {
        let json = match event.moment {
            Moment::Prompt => json!({"continue": false, "user_message": &reason}),
            _ => json!({"permission": "deny", "user_message": &reason, "agent_message": &reason}),
        };
        Reply::exit_2(Some(json), reason)
    }

    fn withhold(&self, tool: &str, _: &Value, reason: String) -> Reply {
        if !is_mcp(tool) {
            return Reply::exit_2(None, reason + " Cursor cannot hide it: do not use it.");
        }
        let content = json!([{"type": "text", "text": reason}]);
        json!({"updated_mcp_tool_output": {"content": content, "isError": true}}).into()
    }

    /// It may not apply changed arguments to every tool.
    fn can_rewrite(&self, event: &Event, _: &dyn Machine) -> bool {
        event.moment == Moment::After && is_mcp(event.tool())
    }

    fn rewrite(&self, _: &Event, masked: &Value, _: &str) -> Option<Value> {
        Some(json!({"updated_mcp_tool_output": masked}))
    }

    fn handler(&self, command: &str) -> Option<CstInputValue> {
        Some(jsonc_parser::json!({"command": command, "timeout": (timeout(1)), "failClosed": true}))
    }

    fn fails_closed(&self, handler: &Value) -> bool {
        handler["failClosed"] == true
    }
}

fn is_mcp(tool: &str) -> bool {
    tool.starts_with("MCP:")
}
