//! Moving the ledger to PostgreSQL.

use diagnostic::Error;
use home::Home;
use home::OpenHome;

use super::{verify, with_progress};
use crate::{Context, output};

pub(super) fn run(context: &Context) -> Result<(), Error> {
    let checkpoint = with_progress("moving", |progress| {
        OpenHome::migrate(&context.env, progress)
    })?;
    let verified = audit::Verified {
        facts: true,
        ..audit::Verified::whole(&checkpoint, false, None)
    };
    output::note(format!(
        "The ledger is now in PostgreSQL. {} is closed, but still holds the kept inputs: delete it once the database is backed up.",
        Home::locate(&context.env)?.ledger().display()
    ));
    context.output.result(&verified, || verify::view(&verified))
}
