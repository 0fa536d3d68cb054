//! The hosts, and their names for things.

/// A coding agent that runs hooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Host {
    /// Claude Code
    Claude,
    /// Codex CLI
    Codex,
    /// Cursor
    Cursor,
    /// Gemini CLI
    Gemini,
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

impl Moment {
    /// Every moment.
    pub const ALL: [Self; 3] = [Self::Before, Self::After, Self::Prompt];
}

impl Host {
    /// Every host.
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Cursor, Self::Gemini];

    /// The host with this name on the command line.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|host| host.name() == name)
    }

    /// Its name on the command line, which is also the default agent id.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::Gemini => "gemini",
        }
    }

    /// Its name for the event at `moment`.
    pub fn event(self, moment: Moment) -> &'static str {
        let [before, after, prompt] = match self {
            Self::Claude | Self::Codex => ["PreToolUse", "PostToolUse", "UserPromptSubmit"],
            Self::Cursor => ["preToolUse", "postToolUse", "beforeSubmitPrompt"],
            Self::Gemini => ["BeforeTool", "AfterTool", "BeforeAgent"],
        };
        match moment {
            Moment::Before => before,
            Moment::After => after,
            Moment::Prompt => prompt,
        }
    }

    pub(super) fn moment(self, event: &str) -> Option<Moment> {
        Moment::ALL
            .into_iter()
            .find(|moment| self.event(*moment) == event)
    }

    /// Its name for the tool that runs POSIX shell commands.
    pub fn shell_tool(self) -> &'static str {
        match self {
            Self::Claude | Self::Codex => "Bash",
            Self::Cursor => "Shell",
            Self::Gemini => "run_shell_command",
        }
    }

    pub(super) fn is_shell(self, tool: &str) -> bool {
        tool == self.shell_tool()
            || (tool == "PowerShell" && matches!(self, Self::Claude | Self::Codex))
    }

    pub(super) fn is_mcp(self, tool: &str) -> bool {
        tool.starts_with(match self {
            Self::Claude | Self::Codex => "mcp__",
            Self::Cursor => "MCP:",
            Self::Gemini => "mcp_",
        })
    }
}
