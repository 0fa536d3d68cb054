//! Gemini CLI.

use std::path::{Path, PathBuf};

use canon_hash::{Value, json};
use diagnostic::Error;
use jsonc_parser::cst::CstInputValue;

use super::host::Protocol;
use super::reply::as_reason;
use super::settings::{OR_REFUSE, ends_in_refusal, not_run, read_json, timeout, turned_off};
use super::{Event, HOST_TIMEOUT_SECONDS, Host, Installation, Machine, Moment, Reply};

pub(super) static HOST: Host = Host {
    name: "gemini",
    events: &[
        ("BeforeTool", Moment::Before),
        ("AfterTool", Moment::After),
        ("BeforeAgent", Moment::Prompt),
    ],
    shell_tool: "run_shell_command",
    unguarded_results: None,
    next_step: "restart Gemini CLI and trust the folder, then run `crux-jev doctor` there",
    installs_on_windows: false,
    settings_file: "settings.json",
    settings_allow_comments: true,
    groups_handlers: true,
    also_read_by: None,
    protocol: &Gemini,
};

/// The tools that always prompt on `ask`. Others, such as a trusted MCP server's, just run.
const PROMPTING_TOOLS: [&str; 3] = ["run_shell_command", "read_file", "write_file"];
const SYSTEM_SETTINGS: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/GeminiCli/settings.json",
    false => "/etc/gemini-cli/settings.json",
};

struct Gemini;

impl Protocol for Gemini {
    fn pass(&self, _: Moment) -> Option<Value> {
        Some(json!({}))
    }

    fn refuse(&self, _: &Event, reason: String) -> Reply {
        deny(reason).into()
    }

    fn withhold(&self, _: &str, _: &Value, reason: String) -> Reply {
        deny(reason).into()
    }

    fn ask(&self, event: &Event, machine: &dyn Machine, question: String) -> Option<Value> {
        (PROMPTING_TOOLS.contains(&event.tool()) && is_interactive(event, machine))
            .then(|| json!({"decision": "ask", "systemMessage": question}))
    }

    fn can_rewrite(&self, _: &Event, _: &dyn Machine) -> bool {
        true
    }

    fn rewrite(&self, event: &Event, masked: &Value, rules: &str) -> Option<Value> {
        Some(match event.moment {
            Moment::After => deny(as_reason(masked.get("llmContent").unwrap_or(masked), rules)),
            _ => json!({"hookSpecificOutput": {"hookEventName": event.name, "tool_input": masked}}),
        })
    }

    fn moved_folder(&self, machine: &dyn Machine) -> Option<PathBuf> {
        Some(machine.path("GEMINI_CLI_HOME")?.join(".gemini"))
    }

    /// It expands variables in its settings before any shell sees the quotes.
    fn handler(&self, command: &str) -> Option<CstInputValue> {
        let command = format!("{command}{OR_REFUSE}");
        (!command.contains('$')).then(|| {
            jsonc_parser::json!({
                "name": "crux-jev", "type": "command", "command": command, "timeout": (timeout(1000))
            })
        })
    }

    /// A call runs when its hook times out, so the hook's own time limit must end first.
    fn fails_closed(&self, handler: &Value) -> bool {
        let waits = |milliseconds| milliseconds >= HOST_TIMEOUT_SECONDS * 1000;
        ends_in_refusal(handler) && handler["timeout"].as_u64().is_none_or(waits)
    }

    fn check(&self, installation: &Installation, machine: &dyn Machine) -> Result<(), Error> {
        let system = machine.path("GEMINI_CLI_SYSTEM_SETTINGS_PATH");
        let system = system.unwrap_or(SYSTEM_SETTINGS.into());
        let defaults = machine.path("GEMINI_CLI_SYSTEM_DEFAULTS_PATH");
        let defaults = defaults.unwrap_or(system.with_file_name("system-defaults.json"));
        let [project, own] = [true, false].map(|it| HOST.settings_path(it, machine));
        let layers = [
            system,
            project.unwrap_or_default(),
            own.unwrap_or_default(),
            defaults,
        ]
        .map(|file| (read_json(&file, machine), file));

        // Lists are merged. For any other setting, the first file that has it decides.
        let mut is_enabled = None;
        for (settings, file) in &layers {
            is_enabled = is_enabled.or(settings["hooksConfig"]["enabled"].as_bool());
            if is_enabled == Some(false) {
                return Err(turned_off("hooksConfig.enabled", file));
            }
            let disabled = settings["hooksConfig"]["disabled"].as_array();
            let mut names = (installation.handlers.iter())
                .map(|it| it.json.get("name").unwrap_or(&it.json["command"]));
            if names.any(|name| disabled.is_some_and(|list| list.contains(name))) {
                return Err(turned_off("hooksConfig.disabled", file));
            }
        }
        // A project's settings cannot make it trusted.
        let [system, _, own, defaults] = &layers;
        let needs_trust = [system, own, defaults]
            .iter()
            .find_map(|(settings, _)| settings["security"]["folderTrust"]["enabled"].as_bool());
        let variable = |name| machine.variable(name).and_then(|it| it.parse().ok());
        let is_trusted = variable("GEMINI_RESTRICTED_MODE") != Some(true)
            && variable("GEMINI_CLI_TRUST_WORKSPACE").unwrap_or_else(|| {
                needs_trust == Some(false) || is_listed_as_trusted(&own.1, machine)
            });
        is_trusted.then_some(()).ok_or_else(|| {
            let cause = "Gemini CLI runs no hook here, because this folder is not trusted";
            not_run(cause, "start Gemini CLI here and trust the folder")
        })
    }
}

/// It goes with exit 0: with any other status, the user is told that the hook failed.
fn deny(reason: String) -> Value {
    json!({"decision": "deny", "reason": reason})
}

/// Under `gemini -p`, `ask` waits for ever, and no event says which mode is on. Only the
/// interactive mode adds a session's prompts to `logs.json`, beside the transcripts' folder.
fn is_interactive(event: &Event, machine: &dyn Machine) -> bool {
    let transcript = event.context["transcript_path"].as_str().map(Path::new);
    let folder = transcript.and_then(|transcript| transcript.ancestors().nth(2));
    let log = folder.map(|folder| read_json(&folder.join("logs.json"), machine));
    let mut prompts = log.iter().filter_map(Value::as_array).flatten();
    machine.has_terminal() && prompts.any(|it| it["sessionId"] == event.context["session_id"])
}

/// Of the entries that cover the working directory, the one with the longest path decides.
fn is_listed_as_trusted(own_settings: &Path, machine: &dyn Machine) -> bool {
    let file = machine.path("GEMINI_CLI_TRUSTED_FOLDERS_PATH");
    let file = file.unwrap_or(own_settings.with_file_name("trustedFolders.json"));
    let (list, here) = (read_json(&file, machine), machine.real_path(Path::new(".")));
    let entries = list
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(path, level)| {
            let levels_up = usize::from(**level == "TRUST_PARENT");
            let folder = Path::new(path).ancestors().nth(levels_up);
            folder.is_some_and(|folder| here.starts_with(machine.real_path(folder)))
        });
    let decisive = entries.max_by_key(|(path, _)| path.len());
    decisive.is_some_and(|(_, level)| *level == "TRUST_FOLDER" || *level == "TRUST_PARENT")
}
