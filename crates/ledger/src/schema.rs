//! The tables, in SQL that every supported database reads.

/// The stored format. A change to the tables raises it and brings a migration.
pub(crate) const VERSION: i64 = 1;

pub(crate) const TABLES: &str = include_str!("schema.sql");

/// In place of an SQLite file's version: it takes no more writes, and its copy may have committed.
pub(crate) const MOVING: i64 = -1;
/// In place of an SQLite file's version: the ledger lives on elsewhere.
pub(crate) const MOVED: i64 = -2;

/// Each table with its columns, read from [`TABLES`] so that a copy cannot leave one out.
pub(crate) fn tables() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    TABLES.split("CREATE TABLE ").skip(1).filter_map(|table| {
        let mut names = table
            .lines()
            .take_while(|line| *line != ");")
            .filter_map(|line| line.split_whitespace().next())
            .filter(|word| word.starts_with(|first: char| first.is_ascii_lowercase()));
        Some((names.next()?, names.collect()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_and_columns_are_those_that_sqlite_finds() {
        let db = rusqlite::Connection::open_in_memory().unwrap();
        db.execute_batch(TABLES).unwrap();
        let sql = "SELECT group_concat(t.name || '.' || c.name, ' ' ORDER BY t.rowid, c.cid)
                   FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
        let found: String = db.query_row(sql, [], |row| row.get(0)).unwrap();
        let read: Vec<_> = tables()
            .flat_map(|(table, columns)| columns.into_iter().map(move |c| format!("{table}.{c}")))
            .collect();
        assert_eq!(read.join(" "), found);
    }
}
