//! Copying a ledger from one store to another: backups, and the move out of an SQLite file.

use std::path::Path;

use tlog::Checkpoint;

use crate::head::Head;
use crate::ledger::check_version;
use crate::schema::{self, MOVED, MOVING};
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
        self.snapshot(|source| copy(source, target.as_mut()))?;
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
            version => check_version(version)?,
        }
        target.begin_write()?;
        let head = match target.version()? {
            0 => {
                copy(&mut source, target.as_mut())?;
                let (db, keys) = (target.as_mut(), keys.into());
                Reader { db, keys }.audit(audit)?
            }
            version => {
                check_version(version)?;
                check_holds(target.as_mut(), &mut source, keys)?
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
fn copy(source: &mut dyn Connection, target: &mut dyn Connection) -> Result<(), Error> {
    source.lift_time_limits()?;
    target.lift_time_limits()?;
    target.install(schema::TABLES, schema::VERSION)?;
    for (table, columns) in schema::tables() {
        let places: Vec<_> = (1..=columns.len()).map(|n| format!("?{n}")).collect();
        let (columns, places) = (columns.join(", "), places.join(", "));
        let insert = format!("INSERT INTO {table} ({columns}) VALUES ({places})");
        source.each(&format!("SELECT {columns} FROM {table}"), &[], &mut |row| {
            target.insert(&insert, row.0)
        })?;
    }
    Ok(())
}

/// Checks that `target` has every record and fact of `source`.
fn check_holds(
    target: &mut dyn Connection,
    source: &mut dyn Connection,
    keys: &Keys,
) -> Result<SignedHead, Error> {
    let ours = Head::load(source, keys)?;
    let last_fact = [Cell::Int(ours.facts.cast_signed() - 1)];
    let last_fact = |db: &mut dyn Connection| {
        db.one(
            "SELECT mac FROM facts WHERE seq = ?1",
            &last_fact,
            |mut row| Ok(row.bytes()?.to_vec()),
        )
    };
    if last_fact(source)? != last_fact(target)? {
        return Err(Error::Occupied);
    }
    let ours = Checkpoint::verify(&ours.into_checkpoint(), &keys.trusted_logs)?;
    let mut theirs = Reader {
        db: target,
        keys: keys.into(),
    };
    theirs
        .checkpoint()
        .and_then(|head| theirs.prove_growth(&ours, &head).map(|_| head))
        .map_err(|error| match error {
            Error::Damaged(_) => Error::Occupied,
            other => other,
        })
}
