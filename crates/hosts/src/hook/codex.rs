//! Codex CLI.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use canon_hash::{Value, json};
use diagnostic::Error;
use jsonc_parser::cst::CstInputValue;

use super::host::Protocol;
use super::reply::as_reason;
use super::settings::{OR_REFUSE, ends_in_refusal, not_run, read_json, timeout, turned_off};
use super::{Event, Handler, Host, Installation, Machine, Moment, Reply};

pub(super) static HOST: Host = Host {
    name: "codex",
    events: &[
        ("PreToolUse", Moment::Before),
        ("PostToolUse", Moment::After),
        ("UserPromptSubmit", Moment::Prompt),
    ],
    shell_tool: "Bash",
    unguarded_results: Some(
        "the output of a command that is still running, or an MCP tool's error",
    ),
    next_step: "restart Codex and trust the hooks in /hooks, then run `crux-jev doctor`",
    installs_on_windows: false,
    settings_file: "hooks.json",
    settings_allow_comments: false,
    groups_handlers: true,
    also_read_by: None,
    protocol: &Codex,
};

struct Codex;

impl Protocol for Codex {
    fn withhold(&self, _: &str, _: &Value, reason: String) -> Reply {
        json!({"decision": "block", "reason": reason}).into()
    }

    /// It takes changed arguments only along with `allow`, which would skip the user's own prompt.
    fn can_rewrite(&self, event: &Event, _: &dyn Machine) -> bool {
        event.moment == Moment::After
    }

    /// `block` is thrown in an `exec` script. With `continue: false` the script would go on, but
    /// with the unmasked result.
    fn rewrite(&self, _: &Event, masked: &Value, rules: &str) -> Option<Value> {
        let advice = "In a script this is thrown, and what follows the call does not run unless \
                      you catch it.";
        let reason = format!("{advice} {}", as_reason(masked, rules));
        Some(json!({"decision": "block", "reason": reason}))
    }

    fn moved_folder(&self, machine: &dyn Machine) -> Option<PathBuf> {
        machine.path("CODEX_HOME")
    }

    /// `onFailure` also covers a hook that hangs, but older versions ignore it.
    fn handler(&self, command: &str) -> Option<CstInputValue> {
        let command = format!("{command}{OR_REFUSE}");
        Some(jsonc_parser::json!({
            "type": "command", "command": command, "timeout": (timeout(1)), "onFailure": "block"
        }))
    }

    fn fails_closed(&self, handler: &Value) -> bool {
        ends_in_refusal(handler) && handler["onFailure"] == "block"
    }

    fn check(&self, installation: &Installation, machine: &dyn Machine) -> Result<(), Error> {
        let file = read_json(installation.path, machine);
        let mut names = file.as_object().into_iter().flat_map(|it| it.keys());
        if installation.has_byte_order_mark || names.any(|it| it != "hooks" && it != "description")
        {
            let cause =
                "Codex ignores a file that has a byte order mark or a member it does not know";
            return Err(not_run(
                cause,
                "keep only `hooks` and `description`, as plain UTF-8",
            ));
        }
        let own = HOST.settings_path(false, machine).unwrap_or_default();
        let own = own.with_file_name("config.toml");
        let config = read_toml(&own, machine)?;
        let folder = machine.real_path(Path::new("."));
        let project = |folder: &Path| config["projects"].get(folder.to_str()?);
        let trusts_project = (folder.ancestors().find_map(project))
            .is_some_and(|project| project["trust_level"] == "trusted");
        if installation.is_project && !trusts_project {
            let cause = "Codex runs no hook of a project that you have not trusted";
            return Err(not_run(cause, "start Codex here and trust the folder"));
        }
        let requirements = Path::new("/etc/codex/requirements.toml");
        if read_toml(requirements, machine)?["allow_managed_hooks_only"] == true {
            return Err(turned_off("allow_managed_hooks_only", requirements));
        }
        // The first file that has the setting decides.
        let in_project = trusts_project.then_some(Path::new(".codex/config.toml"));
        let system = Path::new("/etc/codex/config.toml");
        for file in [requirements]
            .into_iter()
            .chain(in_project)
            .chain([&own, system])
        {
            let features = &read_toml(file, machine)?["features"];
            match (features["hooks"].as_bool()).or(features["codex_hooks"].as_bool()) {
                Some(false) => return Err(turned_off("features.hooks", file)),
                Some(true) => break,
                None => {}
            }
        }
        let files = [installation.path, &machine.real_path(installation.path)];
        let mut handlers = installation.handlers.iter();
        handlers.try_for_each(|handler| check_trust(handler, files, &config["hooks"]["state"]))
    }
}

/// Codex runs a hook only while `state` holds the hash that the hook had when the user reviewed it.
/// `files` are the spellings that it may use for the hook's file.
fn check_trust(handler: &Handler, files: [&Path; 2], state: &Value) -> Result<(), Error> {
    let event = match handler.moment {
        Moment::Before => "pre_tool_use",
        Moment::After => "post_tool_use",
        Moment::Prompt => "user_prompt_submit",
    };
    let (group, index) = handler.position;
    let entry = |file: &&Path| state.get(&format!("{}:{event}:{group}:{index}", file.display()));
    let problem = match files.iter().find_map(entry) {
        Some(entry) if entry["enabled"] == false => "you have turned it off",
        Some(entry) if entry["trusted_hash"] == *hash(event, handler)? => return Ok(()),
        Some(_) => "it has changed since you trusted it",
        None => "you have not trusted it",
    };
    let cause = format!("Codex does not run the {} hook: {problem}", handler.event);
    Err(not_run(cause, "start Codex, and trust the hook in /hooks"))
}

/// The SHA-256 of the hook with its defaults filled in, as compact JSON with sorted keys.
fn hash(event: &str, handler: &Handler) -> Result<String, Error> {
    let mut members = BTreeMap::from([("async", json!(false)), ("timeout", json!(600))]);
    let given = handler.json.as_object().into_iter().flatten();
    members.extend(given.map(|(name, value)| (name.as_str(), value.clone())));
    let hooks = [Value::Object(members.into_iter().collect())];
    let mut identity = vec![
        ("event_name", event.into()),
        ("hooks", Value::Array(hooks.into())),
    ];
    if handler.moment != Moment::Prompt && !handler.matcher.is_null() {
        identity.push(("matcher", handler.matcher.clone()));
    }
    Ok(canon_hash::digest(&Value::Object(identity.into_iter().collect()))?.to_string())
}

/// The parser's own message is left out, since it quotes a line that may hold a key.
fn read_toml(path: &Path, machine: &dyn Machine) -> Result<Value, Error> {
    toml::from_str(&machine.read(path).unwrap_or_default())
        .map_err(|_| not_run(format!("{} is not TOML", path.display()), "correct it"))
}
