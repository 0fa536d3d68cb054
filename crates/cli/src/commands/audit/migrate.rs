//! Filling an empty database: with a new log, or with the home's own.

use canon_hash::json;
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

pub(super) fn init(context: &Context) -> Result<(), Error> {
    let opened = OpenHome::start_log(&context.env)?;
    let ledger = opened.ledger().location().to_string();
    let key_id = opened.public_key()?.key_id();
    context
        .output
        .fields(&json!({"ok": true, "ledger": ledger, "key_id": key_id}))
}
