//! The least that a process can do to record something: open a ledger, append one row, and close it.

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let ledger = std::env::args_os().nth(1).context("name a ledger")?;
    let db = rusqlite::Connection::open(ledger)?;
    db.execute_batch("PRAGMA synchronous = FULL; INSERT INTO bare VALUES ('one short row')")?;
    Ok(())
}
