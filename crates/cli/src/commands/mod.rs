//! One module for each command. Each translates its arguments, calls the engine and prints.

mod digest;
mod key;
mod mandate;

use clap::Subcommand;
use engine::Error;

use crate::Context;
use crate::exit::Exit;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Check a mandate before running the action that it names
    #[command(subcommand)]
    Mandate(mandate::Command),
    /// Show or rotate the ledger's keys
    #[command(subcommand)]
    Key(key::Command),
    /// Hash JSON as a receipt does
    Digest(digest::Args),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        match self {
            Self::Mandate(command) => command.run(context),
            Self::Key(command) => command.run(context),
            Self::Digest(args) => args.run(),
        }
    }

    /// The member that is `false` in the JSON printed on failure. `None` where output is plain text.
    pub(crate) fn success_flag(&self) -> Option<&'static str> {
        match self {
            Self::Mandate(_) => Some("valid"),
            Self::Key(_) => Some("ok"),
            Self::Digest(_) => None,
        }
    }
}

/// Who is at the terminal, for the record. It is a claim: whoever can open the home can make it.
fn operator(context: &Context) -> String {
    ["USER", "USERNAME"]
        .into_iter()
        .find_map(|name| context.env.text(name))
        .unwrap_or_else(|| "operator".into())
}
