//! What each host's file must say about it.

use std::path::{Path, PathBuf};

use canon_hash::{Value, json};
use diagnostic::Error;
use jsonc_parser::cst::CstInputValue;

use super::{Event, HOSTS, Installation, Reply};

/// A coding agent that runs hooks.
pub struct Host {
    /// Its name on the command line, which is also the default agent id.
    pub name: &'static str,
    /// Its names for the events that the hook is registered for.
    pub events: &'static [(&'static str, Moment)],
    /// Its name for the tool that runs POSIX shell commands.
    pub shell_tool: &'static str,
    /// The results that it shows the model whatever a hook says.
    pub unguarded_results: Option<&'static str>,
    /// What the user must do after installing the hook.
    pub next_step: &'static str,
    /// Whether the installed command also works on Windows.
    pub installs_on_windows: bool,
    /// The file that holds its hooks, in the folder `.NAME` of the user or a project.
    pub(super) settings_file: &'static str,
    pub(super) settings_allow_comments: bool,
    /// Whether its settings wrap each handler in `{matcher, hooks}`.
    pub(super) groups_handlers: bool,
    /// Another host that also runs the hooks in this one's settings.
    pub(super) also_read_by: Option<&'static Host>,
    pub(super) protocol: &'static dyn Protocol,
}

/// When a hook runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// Before a tool runs.
    Before,
    /// After it ran, before the model reads its result.
    After,
    /// Before the model reads the user's prompt.
    Prompt,
}

/// The variables and files around a host, which the caller reads for this crate. By default there
/// are none.
pub trait Machine {
    /// A variable, unless it is empty.
    fn variable(&self, _name: &str) -> Option<String> {
        None
    }
    /// A variable that holds a path.
    fn path(&self, _name: &str) -> Option<PathBuf> {
        None
    }
    /// The folder that `~` stands for.
    fn user_home(&self) -> Option<PathBuf> {
        None
    }
    /// A file's text, if it can be read.
    fn read(&self, _: &Path) -> Option<String> {
        None
    }
    /// `path` with its links followed, or as it is if there is no such file.
    fn real_path(&self, path: &Path) -> PathBuf {
        path.into()
    }
    /// Whether this process has a controlling terminal.
    fn has_terminal(&self) -> bool {
        false
    }
}

/// How a host is answered, and how its hooks are set up.
pub(super) trait Protocol: Sync {
    /// Takes the tool's result out of an event.
    fn take_result(&self, event: &mut Value) -> Option<Value> {
        event.get_mut("tool_response").map(std::mem::take)
    }

    /// The JSON that raises no objection, and leaves the host's own permission prompt in place.
    fn pass(&self, _: Moment) -> Option<Value> {
        None
    }

    /// Stops a call or a prompt. The default is the form that Claude Code and Codex share.
    fn refuse(&self, event: &Event, reason: String) -> Reply {
        let json = match event.moment {
            Moment::Prompt => json!({"decision": "block", "reason": &reason}),
            _ => event.permission("deny", &reason),
        };
        Reply::exit_2(Some(json), reason)
    }

    /// Keeps `tool`'s result from the model.
    fn withhold(&self, tool: &str, result: &Value, reason: String) -> Reply;

    /// Puts `question` to the user, if the call is sure to wait for a person's answer.
    fn ask(&self, _: &Event, _: &dyn Machine, _question: String) -> Option<Value> {
        None
    }

    /// Whether the host takes changed arguments or a changed result for this call.
    fn can_rewrite(&self, event: &Event, machine: &dyn Machine) -> bool;

    /// Replaces the arguments, or after the call its result, with those that `rules` masked.
    fn rewrite(&self, event: &Event, masked: &Value, rules: &str) -> Option<Value>;

    /// The folder of the user's settings, if a variable moves it.
    fn moved_folder(&self, _: &dyn Machine) -> Option<PathBuf> {
        None
    }

    /// The entry in its settings that runs `command`, unless the host would misread that.
    fn handler(&self, command: &str) -> Option<CstInputValue>;

    /// Whether the host refuses the action when this entry's program cannot answer.
    fn fails_closed(&self, handler: &Value) -> bool;

    /// Fails if a setting keeps the host from running the installed hook in the working directory.
    fn check(&self, _: &Installation, _: &dyn Machine) -> Result<(), Error> {
        Ok(())
    }
}

impl Host {
    /// The host with this name on the command line.
    pub fn named(name: &str) -> Option<&'static Self> {
        HOSTS.iter().copied().find(|host| host.name == name)
    }

    /// The user's own settings, or those of the project in the working directory.
    pub fn settings_path(&self, project: bool, machine: &dyn Machine) -> Option<PathBuf> {
        let usual = PathBuf::from(format!(".{}", self.name));
        let folder = match self.protocol.moved_folder(machine) {
            _ if project => usual,
            Some(moved) => moved,
            None => machine.user_home()?.join(usual),
        };
        Some(folder.join(self.settings_file))
    }

    /// The host that sent `event` to this one's hook, the event's name, and its moment.
    pub(super) fn identify(
        &'static self,
        event: &Value,
    ) -> Option<(&'static Self, &'static str, Moment)> {
        let mut known = self.events.iter();
        match known.find(|(name, _)| event["hook_event_name"] == *name) {
            Some(&(name, moment)) => Some((self, name, moment)),
            None => self.also_read_by?.identify(event),
        }
    }
}
