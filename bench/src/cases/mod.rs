//! One module for each kind of work.

mod decision;
mod detect;
mod digest;
mod fleet;
mod log;
mod process;
mod receipts;
mod rules;
mod scale;
mod serve;
mod session;

use anyhow::Result;

use crate::report::Row;
use crate::rig::Rig;

/// A name, the title of its table, and the measurement.
type Case = (&'static str, &'static str, fn(&Rig) -> Result<Vec<Row>>);

pub(crate) const ALL: [Case; 12] = [
    ("digest", "Digests", digest::run),
    ("receipts", "Receipts", receipts::run),
    ("log", "A log of a million records", log::run),
    ("rules", "Rules", rules::run),
    ("detect", "Detectors", detect::run),
    ("decision", "One Decision", decision::run),
    ("session", "A long session", session::run),
    ("process", "Whole processes", process::run),
    ("serve", "`serve` on SQLite", serve::on_sqlite),
    ("postgres", "`serve` on PostgreSQL", serve::on_postgres),
    ("fleet", "Two servers, 2 ms from PostgreSQL", fleet::run),
    ("scale", "Ten times the work", scale::run),
];
