//! One module for each command. Each translates its arguments, calls a library and prints.

mod approvals;
mod audit;
pub(crate) mod decide;
mod digest;
mod doctor;
mod fact;
mod gate;
mod govern;
mod history;
mod hook;
mod key;
mod mandate;
mod manual;
mod mcp;
mod oidc;
mod passkey;
mod pin_key;
mod policy;
mod receipt;
mod replay;
mod serve;
mod token;
mod tools;
mod verify;

use clap::Subcommand;
use diagnostic::Error;

use crate::Context;
use crate::exit::Exit;

// A hook starts once for each tool call, so these commands' arguments are built only when named.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Ask Jev typed questions and record the answers (the default command)
    Decide(decide::Args),
    /// Check receipts and Decisions against pinned keys
    Verify(verify::Args),
    /// Put a stored request to Jev again, and show what moved
    Replay(replay::Args),
    /// Write or list the facts that `decide` trusts
    #[command(subcommand, after_help = "Example:\n  crux-jev fact list agent:bot")]
    Fact(fact::Command),
    /// List the entities that Jev has decided about, or the decisions about one
    History(history::Args),
    /// Export a signed record
    #[command(
        subcommand,
        after_help = "Example:\n  crux-jev receipt show r_1234 > record.json"
    )]
    Receipt(receipt::Command),
    /// Trust a Crux daemon's signing key
    PinKey(pin_key::Args),
    /// Judge an action by the policy, and record the Decision
    Govern(govern::Args),
    /// Write, check, test and explain a policy
    #[command(
        subcommand,
        after_help = "Example:\n  crux-jev policy init coding-agent"
    )]
    Policy(policy::Command),
    /// Guard a coding agent: Claude Code, Codex CLI, Cursor or Gemini CLI
    Hook(hook::Args),
    /// Guard an MCP server's tools
    Mcp(mcp::Args),
    /// Review changes to MCP tools' definitions
    #[command(subcommand, after_help = "Example:\n  crux-jev tools list --changed")]
    Tools(tools::Command),
    /// Review the actions that wait for a person
    #[command(subcommand, after_help = "Example:\n  crux-jev approvals list")]
    Approvals(approvals::Command),
    /// List or reset operators' passkeys
    #[command(subcommand, after_help = "Example:\n  crux-jev passkey list")]
    Passkey(passkey::Command),
    /// Read, prove, replay and export the log
    #[command(subcommand, after_help = "Example:\n  crux-jev audit verify")]
    Audit(audit::Command),
    /// Check the set-up, and name the fix for each fault
    Doctor(doctor::Args),
    /// Judge actions over HTTP, where agents cannot reach the keys or the policy
    Serve(serve::Args),
    /// Manage who may call `serve`
    #[command(
        subcommand,
        after_help = "Example:\n  crux-jev token create --agent support-bot"
    )]
    Token(token::Command),
    /// Check a mandate before running the action that it names
    #[command(
        subcommand,
        after_help = "Example:\n  crux-jev mandate verify --capability tool:call:refund < token.jwt"
    )]
    Mandate(mandate::Command),
    /// Show or rotate the ledger's keys
    #[command(
        subcommand,
        after_help = "Example:\n  crux-jev key show --keyring > keyring.json"
    )]
    Key(key::Command),
    /// Hash JSON as a receipt does
    Digest(digest::Args),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write a man page for each command
    Man(manual::Man),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        match self {
            Self::Decide(args) => args.run(context),
            Self::Verify(args) => args.run(context),
            Self::Replay(args) => args.run(context),
            Self::Fact(command) => command.run(context),
            Self::History(args) => args.run(context),
            Self::Receipt(command) => command.run(context),
            Self::PinKey(args) => args.run(context),
            Self::Govern(args) => args.run(context),
            Self::Policy(command) => command.run(context),
            Self::Hook(args) => args.run(context),
            Self::Mcp(args) => args.run(context),
            Self::Tools(command) => command.run(context),
            Self::Approvals(command) => command.run(context),
            Self::Passkey(command) => command.run(context),
            Self::Audit(command) => command.run(context),
            Self::Doctor(args) => args.run(context),
            Self::Serve(args) => args.run(context),
            Self::Token(command) => command.run(context),
            Self::Mandate(command) => command.run(context),
            Self::Key(command) => command.run(context),
            Self::Digest(args) => args.run(),
            Self::Completions(args) => args.run(),
            Self::Man(args) => args.run(),
        }
    }

    /// The member that is `false` in the JSON printed on failure. `None` where output is plain text.
    pub(crate) fn success_flag(&self) -> Option<&'static str> {
        match self {
            Self::Decide(_) | Self::Govern(_) => Some("recorded"),
            Self::Verify(_) => Some("verified"),
            Self::Replay(_) => Some("replayed"),
            Self::PinKey(_) => Some("pinned"),
            Self::Doctor(_) => Some("ready"),
            Self::Mandate(_) => Some("valid"),
            Self::Hook(args) => args.success_flag(),
            Self::Audit(command) => command.success_flag(),
            Self::Mcp(_)
            | Self::Serve(_)
            | Self::Digest(_)
            | Self::Completions(_)
            | Self::Man(_) => None,
            _ => Some("ok"),
        }
    }
}

/// Who is at the terminal, for the record. It is a claim: whoever can open the home can make it.
fn operator(context: &Context) -> String {
    ["SUDO_USER", "USER", "USERNAME"]
        .into_iter()
        .find_map(|name| context.env.text(name))
        // Containers and cron jobs set none of those.
        .or_else(|| whoami::username().ok())
        .unwrap_or_else(|| "operator".into())
}
