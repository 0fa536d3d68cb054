//! Copying a ledger from one store to another: backups, and the move out of an SQLite file.

use std::path::Path;

use tlog::Checkpoint;

use crate::head::Head;
use crate::ledger::check_version;
use crate::schema::{self, FIRST, MOVED, MOVING, MOVING_FIRST, VERSION};
use crate::sql::{Cell, Connection};
use crate::sqlite::Sqlite;
use crate::{Audit, Error, Keys, Ledger, Location, Reader, SignedHead};

impl Ledger {
    /// Copies one snapshot to a new SQLite file while writers carry on.
    ///
    /// # Errors
    /// `to` exists or cannot be written.
    pub fn backup(&self, to: &Path) -> Result<(), Error> {
        // SQLite's own copy keeps a damaged ledger just as it is, which matters for evidence.
        if let Some(path) = self.location().file() {
            return Sqlite::open(path)?.backup(to);
        }
        let mut target = Location::Sqlite(to.into()).connect_or_create()?;
        target.begin_write()?;
        if target.version()? != 0 {
            return Err(Error::Occupied);
        }
        self.snapshot(|source, format| copy(source, target.as_mut(), format))?;
        target.commit()
    }

    /// Moves the ledger in `file` to an empty database, and returns the checkpoint found there.
    ///
    /// The copy is one transaction, audited before it commits. Writers to the file wait meanwhile,
    /// and afterwards get [`Error::Moved`]. If `to` holds all of this log already, as after a move
    /// that was cut short, the file is only closed. Run one move of a file at a time.
    ///
    /// # Errors
    /// `to` holds another log, the audit fails, or a store cannot be written. If that happens at
    /// the very end the file stays closed, and a second run finishes the move.
    pub fn transfer(
        file: &Path,
        to: &Location,
        keys: &Keys,
        audit: &Audit<'_>,
    ) -> Result<SignedHead, Error> {
        let mut target = to.connect_or_create()?;
        let mut source = Sqlite::open(file)?;
        source.begin_write()?;
        match source.version()? {
            MOVING => {}
            FIRST | MOVING_FIRST => schema::upgrade(&mut source, keys)?,
            version => drop(check_version(version)?),
        }
        target.begin_write()?;
        let head = match target.version()? {
            0 => {
                copy(&mut source, target.as_mut(), VERSION)?;
                let db = target.as_mut();
                Reader {
                    db,
                    keys: keys.into(),
                    format: VERSION,
                }
                .audit(audit)?
            }
            version => {
                let (db, format) = (target.as_mut(), check_version(version)?);
                let keys = keys.into();
                check_holds(Reader { db, keys, format }, &mut source)?
            }
        };
        // Closed before the copy opens, so that no crash leaves two logs that can both grow.
        source.set_version(MOVING)?;
        source.commit()?;
        target.commit()?;
        source.set_version(MOVED)?;
        Ok(head)
    }
}

/// Makes the tables in `target`, and fills them a row at a time.
fn copy(
    source: &mut dyn Connection,
    target: &mut dyn Connection,
    format: i64,
) -> Result<(), Error> {
    source.lift_time_limits()?;
    target.lift_time_limits()?;
    schema::install(target, format)?;
    for (table, columns) in schema::tables(format) {
        let places: Vec<_> = (1..=columns.len()).map(|n| format!("?{n}")).collect();
        let (columns, places) = (columns.join(", "), places.join(", "));
        let insert = format!("INSERT INTO {table} ({columns}) VALUES ({places})");
        source.each(&format!("SELECT {columns} FROM {table}"), &[], &mut |row| {
            target.insert(&insert, row.0)
        })?;
    }
    Ok(())
}

/// Checks that `theirs` has every record and fact of `source`.
fn check_holds(mut theirs: Reader<'_>, source: &mut dyn Connection) -> Result<SignedHead, Error> {
    let keys = theirs.keys;
    let ours = Head::load(source, keys)?;
    let last_fact = [Cell::Int(ours.facts.cast_signed() - 1)];
    let last_fact = |db: &mut dyn Connection| {
        db.one(
            "SELECT id FROM facts WHERE seq = ?1",
            &last_fact,
            |mut row| Ok(row.text()?.to_owned()),
        )
    };
    if last_fact(source)? != last_fact(theirs.db)? {
        return Err(Error::Occupied);
    }
    let ours = Checkpoint::verify(&ours.into_checkpoint(), keys.trusted_logs)?;
    theirs
        .checkpoint()
        .and_then(|head| theirs.prove_growth(&ours, &head).map(|_| head))
        .map_err(|error| match error {
            Error::Damaged(_) => Error::Occupied,
            other => other,
        })
}
