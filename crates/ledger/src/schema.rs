//! The tables, in SQL that every supported database reads.

/// The stored format. A change to the tables raises it and brings a migration.
pub(crate) const VERSION: i64 = 1;

pub(crate) const TABLES: &str = include_str!("schema.sql");
