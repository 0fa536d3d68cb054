//! Moving the ledger to PostgreSQL.

use engine::{Engine, Error, Home};

use super::{verify, with_progress};
use crate::{Context, output};

pub(super) fn run(context: &Context) -> Result<(), Error> {
    let verified = with_progress("moving", |progress| Engine::migrate(&context.env, progress))?;
    output::note(format!(
        "The ledger is now in PostgreSQL. {} is closed, but still holds the kept inputs: delete it once the database is backed up.",
        Home::locate(&context.env)?.ledger().display()
    ));
    context.output.result(&verified, || verify::view(&verified))
}
