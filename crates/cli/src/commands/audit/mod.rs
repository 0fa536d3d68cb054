pub(super) mod erase;
mod evidence;
mod filter;
mod migrate;
mod replay;
mod tail;
mod trail;
mod verify;

use clap::Subcommand;
use diagnostic::Error;
use home::OpenHome;

use crate::exit::Exit;
use crate::{Context, output};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// List records, newest first
    List(trail::List),
    /// Show one record, after checking its signatures and its place in the log
    Show(trail::Show),
    /// Print records as JSON Lines, oldest first, for a SIEM
    Tail(tail::Tail),
    /// Print a policy that has been used, by its hash
    Policy(trail::Policy),
    /// Judge past actions again under their own policies; exit 4 if any differs
    Reproduce(replay::Reproduce),
    /// Judge past actions under another policy, offline
    WhatIf(replay::WhatIf),
    /// Destroy kept inputs, or all that holds a text; records and proofs stay valid
    Erase(erase::Erase),
    /// Return the ledger's free space to the file system, while agents carry on
    Compact(erase::Compact),
    /// Print the signed checkpoint, to be kept elsewhere
    #[command(after_help = "Example:\n  crux-jev audit checkpoint > checkpoint.txt")]
    Checkpoint,
    /// Check the whole log, a bundle or a proof; exit 4 on any fault
    Verify(verify::Verify),
    /// Prove that a record is in the log, or that the log has only grown
    Prove(evidence::Prove),
    /// Write records as a bundle for an auditor, or as CSV
    Export(evidence::Export),
    /// Copy the ledger while writers carry on
    Backup(evidence::Backup),
    /// Move the ledger to the empty PostgreSQL database in CRUX_JEV_DATABASE_URL
    #[command(
        after_help = "Example:\n  CRUX_JEV_DATABASE_URL_FILE=database-url.txt crux-jev audit migrate"
    )]
    Migrate,
    /// Start the log of keys from `key generate`; run it once, never on each start
    #[command(
        after_help = "Example:\n  CRUX_JEV_DATABASE_URL_FILE=database-url.txt crux-jev audit init"
    )]
    Init,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        match self {
            Self::List(args) => return args.run(context),
            Self::Tail(args) => return args.run(context),
            Self::Reproduce(args) => return args.run(context),
            Self::Show(args) => args.run(context),
            Self::Policy(args) => args.run(context),
            Self::WhatIf(args) => args.run(context),
            Self::Erase(args) => args.run(context),
            Self::Compact(args) => args.run(context),
            Self::Checkpoint => output::write(audit::checkpoint(&open(context)?)?.as_bytes()),
            Self::Verify(args) => args.run(context),
            Self::Prove(args) => args.run(context),
            Self::Export(args) => args.run(context),
            Self::Backup(args) => args.run(context),
            Self::Migrate => migrate::run(context),
            Self::Init => migrate::init(context),
        }?;
        Ok(Exit::Success)
    }

    /// See [`super::Command::success_flag`].
    pub(crate) fn success_flag(&self) -> Option<&'static str> {
        match self {
            Self::Checkpoint
            | Self::Tail(_)
            | Self::Policy(_)
            | Self::Prove(_)
            | Self::Export(_) => None,
            Self::Verify(_) | Self::Show(_) | Self::Migrate => Some("verified"),
            Self::List(_)
            | Self::Reproduce(_)
            | Self::WhatIf(_)
            | Self::Erase(_)
            | Self::Compact(_)
            | Self::Init
            | Self::Backup(_) => Some("ok"),
        }
    }
}

fn open(context: &Context) -> Result<OpenHome, Error> {
    OpenHome::for_audit(&context.env).map_err(Error::in_audit)
}

/// Runs `work` under a progress bar.
fn with_progress<T>(what: &'static str, work: impl FnOnce(audit::Progress<'_>) -> T) -> T {
    let bar = output::progress(what);
    work(&|done, total| {
        bar.set_length(total);
        bar.set_position(done);
    })
}
