//! The tables, in SQL that every supported database reads, and the upgrade from an older format.

use crate::head::Head;
use crate::sql::Connection;
use crate::{Error, Keys, Reader};

/// The stored format. A change to the tables raises it and brings a [`Step`].
pub(crate) const VERSION: i64 = 2;
/// The oldest format. It is read as it is, and upgraded by the first write.
pub(crate) const FIRST: i64 = 1;

/// In place of an SQLite file's version: it takes no more writes, and its copy may have committed.
pub(crate) const MOVING: i64 = -3;
/// [`MOVING`], for a file in the first format.
pub(crate) const MOVING_FIRST: i64 = -1;
/// In place of an SQLite file's version: the ledger lives on elsewhere.
pub(crate) const MOVED: i64 = -2;

/// One part of the upgrade. A new ledger is made in the first format and takes the same steps.
struct Step {
    /// Creates tables and indexes. It adds no column to an older table: [`tables`] would miss it.
    script: &'static str,
    /// Moves or derives their rows, inside the upgrade's transaction.
    fill: fn(&mut Reader<'_>) -> Result<(), Error>,
}

const STEPS: &[Step] = &[
    Step {
        script: include_str!("storage.sql"),
        fill: crate::fact_rows::seal_plain_facts,
    },
    Step {
        script: include_str!("state.sql"),
        fill: |_| Ok(()),
    },
];

/// Inside a write, makes an empty ledger.
pub(crate) fn create(db: &mut dyn Connection, keys: &Keys) -> Result<(), Error> {
    install(db, FIRST)?;
    Head::insert_empty(db, keys)?;
    upgrade(db, keys)
}

/// Inside a write, makes the empty tables of `format`.
pub(crate) fn install(db: &mut dyn Connection, format: i64) -> Result<(), Error> {
    scripts(format).try_for_each(|script| db.define(script))?;
    db.set_version(format)
}

/// Inside a write, brings a ledger of the first format to the current one. It is all one
/// transaction, so an interruption changes nothing and other processes see one format or the other.
pub(crate) fn upgrade(db: &mut dyn Connection, keys: &Keys) -> Result<(), Error> {
    // With the wrong keys, the steps would seal rows that the right ones cannot open.
    Head::load(db, keys)?;
    db.lift_time_limits()?;
    for step in STEPS {
        db.define(step.script)?;
        (step.fill)(&mut Reader {
            db,
            keys: keys.into(),
            format: FIRST,
        })?;
    }
    db.set_version(VERSION)
}

fn scripts(format: i64) -> impl Iterator<Item = &'static str> {
    let steps = STEPS.iter().filter(move |_| format > FIRST);
    std::iter::once(include_str!("first.sql")).chain(steps.map(|step| step.script))
}

/// Each table of `format` with its columns, read from the scripts so that a copy cannot leave one out.
pub(crate) fn tables(format: i64) -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let tables = scripts(format).flat_map(|script| script.split("CREATE TABLE ").skip(1));
    tables.filter_map(move |table| {
        let mut names = table
            .lines()
            .take_while(|line| !line.starts_with(')'))
            .filter_map(|line| line.split_whitespace().next())
            .filter(|word| word.starts_with(|first: char| first.is_ascii_lowercase()));
        let name = names.next()?;
        let dropped = format!("DROP TABLE {name};");
        (!scripts(format).any(|script| script.contains(&dropped))).then(|| (name, names.collect()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_and_columns_are_those_that_sqlite_finds() {
        let db = rusqlite::Connection::open_in_memory().unwrap();
        for script in scripts(VERSION) {
            db.execute_batch(script).unwrap();
        }
        let sql = "SELECT group_concat(t.name || '.' || c.name, ' ' ORDER BY t.rowid, c.cid)
                   FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
        let found: String = db.query_row(sql, [], |row| row.get(0)).unwrap();
        let read: Vec<_> = tables(VERSION)
            .flat_map(|(table, columns)| columns.into_iter().map(move |c| format!("{table}.{c}")))
            .collect();
        assert_eq!(read.join(" "), found);
    }
}
