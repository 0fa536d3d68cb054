//! Erasing inputs and facts, and returning their space.

use audit::Target;
use diagnostic::Error;

use super::filter::Filter;
use super::{open, with_progress};
use crate::input::Input;
use crate::{Context, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  crux-jev audit erase --until 90d
  crux-jev audit erase --containing --dry-run < address.txt")]
pub(crate) struct Erase {
    /// Erase every input, rather than those that match a filter
    #[arg(long)]
    all: bool,
    /// Erase every input and fact that holds the text on stdin, in any case
    #[arg(long)]
    containing: bool,
    /// Count what would be erased, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Who is erasing, for the record [default: your user name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    by: Option<String>,
    #[command(flatten)]
    filter: Filter,
}

impl Erase {
    pub(super) fn run(self, context: &Context) -> Result<(), Error> {
        let filter = self.filter.into();
        let target = match (
            filter != audit::Filter::default(),
            self.all,
            self.containing,
        ) {
            (true, false, false) | (false, true, false) => Target::Inputs(&filter),
            (false, false, true) => Target::Containing(&Input::default().read()?),
            _ => {
                let why = "erasing cannot be undone, so it must be clear what is meant";
                let fix = "give one of these: a receipt id or filters, such as --until 90d; --all; or --containing, with the text on stdin";
                return Err(Error::invalid("erase_what", why).with_fix(fix));
            }
        };
        erase(context, target, self.by, self.dry_run)
    }
}

/// Erases `target` from the ledger, and prints what was done.
pub(crate) fn erase(
    context: &Context,
    target: Target<'_>,
    by: Option<String>,
    dry_run: bool,
) -> Result<(), Error> {
    let home = open(context)?;
    let operator = by.unwrap_or_else(|| crate::commands::operator(context));
    let erased = with_progress("erasing", |progress| match dry_run {
        true => audit::preview_erasure(&home, target, progress),
        false => audit::erase(&home, target, &operator, progress),
    })?;
    if erased.unerasable.is_some_and(|count| count > 0) {
        output::note("signed records or policies hold this text too, and those cannot be erased");
    }
    note_copies(erased.copies_remain);
    context.output.fields(&canon_hash::to_value(&erased)?)
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crux-jev audit compact")]
pub(crate) struct Compact {
    /// Write the whole ledger anew; stop every agent first, or it may be refused meanwhile
    #[arg(long)]
    rewrite: bool,
}

impl Compact {
    pub(super) fn run(self, context: &Context) -> Result<(), Error> {
        let home = open(context)?;
        let compacted = with_progress("compacting", |progress| {
            audit::compact(&home, self.rewrite, progress)
        })?;
        note_copies(compacted.copies_remain);
        context.output.fields(&canon_hash::to_value(&compacted)?)
    }
}

fn note_copies(remain: bool) {
    if remain {
        output::note(
            "another program is still reading the old pages: run `crux-jev audit compact` when it has ended",
        );
    }
}
