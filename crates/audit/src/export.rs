//! Writing records out: as a bundle for an auditor, or as a table for a spreadsheet.

use std::io::{self, Write};

use canon_hash::{Value, json};
use diagnostic::Error;
use home::keys::PublicKeys;
use home::{OpenHome, record};
use ledger::{Filter, Order, Reader, Record, SignedHead};
use receipt::Body;
use tlog::Frontier;

use super::bundle::SCHEMA;
use super::prove::encode_path;
use super::{PAGE, Progress, resolve};

/// A column's heading, and its cell for a record that has one.
type Column = (&'static str, fn(&Body) -> Option<&str>);

const CSV_COLUMNS: [Column; 13] = [
    ("receipt_id", |it| Some(&it.receipt_id)),
    ("kind", |it| Some(it.content.kind().as_str())),
    ("created_at", |it| Some(&it.created_at)),
    ("actor_passport", |it| Some(&it.actor_passport)),
    ("session_id", |it| it.decision()?.session_id.as_deref()),
    ("behavior_id", |it| Some(&it.decision()?.behavior_id)),
    ("pipeline_id", |it| Some(&it.decision()?.pipeline_id)),
    ("tool", |it| it.decision()?.tool.as_deref()),
    ("outcome", |it| Some(it.decision()?.outcome.as_str())),
    ("reason", |it| Some(&it.decision()?.reason)),
    ("policy_hash", |it| Some(&it.decision()?.policy_hash)),
    ("approval_id", |it| it.content.approval_id()),
    ("model_version", |it| it.content.model_version()),
];

/// Writes the matching records as a bundle, in JSON Lines, and returns its first line.
///
/// # Errors
/// The ledger cannot be read or was altered, or `out` cannot be written.
pub fn export_bundle(
    home: &OpenHome,
    filter: &Filter,
    out: &mut dyn Write,
    progress: Progress<'_>,
) -> Result<Value, Error> {
    write_bundle(home, filter, out, progress).map_err(Error::in_audit)
}

fn write_bundle(
    home: &OpenHome,
    filter: &Filter,
    out: &mut dyn Write,
    progress: Progress<'_>,
) -> Result<Value, Error> {
    let export = Export::begin(home, filter)?;
    let (head, records) = (&export.head, export.records);
    let complete = *filter == Filter::default() || records == head.size;
    let header = json!({"schema": SCHEMA, "complete": complete, "records": records, "checkpoint": &head.note});
    writeln!(out, "{header}").map_err(Error::cannot_output)?;

    let mut tree = Frontier::new();
    let line = |reader: &mut Reader<'_>, _: &PublicKeys, record: &Record| {
        Ok(if complete {
            tree.push(tlog::leaf_hash(&record.entry()));
            json!({"index": record.index, "record": record::whole(record)?})
        } else {
            let path = encode_path(&reader.prove(record, head)?.path);
            json!({"index": record.index, "record": record::whole(record)?, "path": path})
        })
    };
    export.run(progress, line, |line| {
        writeln!(out, "{line}").map_err(Error::cannot_output)
    })?;
    if complete && tree.root() != head.root {
        return Err(ledger::Error::from(ledger::Fault::RootMismatch).into());
    }
    Ok(header)
}

/// Writes the matching records as CSV, and returns how many. A table proves nothing by itself.
///
/// # Errors
/// The ledger cannot be read, a record does not verify, or `out` cannot be written.
pub fn export_csv(
    home: &OpenHome,
    filter: &Filter,
    out: &mut dyn Write,
    progress: Progress<'_>,
) -> Result<u64, Error> {
    let failed = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => Error::cannot_output(error),
        _ => Error::cannot_output(io::ErrorKind::InvalidData.into()),
    };
    // Quoted throughout, so that a spreadsheet set to split at `;` or tabs starts no new cell.
    let mut table = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(out);
    table
        .write_record(["index"].into_iter().chain(CSV_COLUMNS.map(|it| it.0)))
        .map_err(failed)?;
    let export = Export::begin(home, filter)?;
    let row = |_: &mut Reader<'_>, keys: &PublicKeys, record: &Record| {
        let body = keys.body(record)?;
        let cells = CSV_COLUMNS.map(|(_, cell)| inert(cell(&body).unwrap_or_default()));
        Ok([record.index.to_string()].into_iter().chain(cells))
    };
    export.run(progress, row, |row| table.write_record(row).map_err(failed))?;
    table.flush().map_err(Error::cannot_output)?;
    Ok(export.records)
}

/// The records that matched a filter under one checkpoint.
struct Export<'a> {
    home: &'a OpenHome,
    filter: Filter,
    head: SignedHead,
    records: u64,
}

impl<'a> Export<'a> {
    fn begin(home: &'a OpenHome, filter: &Filter) -> Result<Self, Error> {
        home.read_public(|reader, _| {
            let (mut filter, head) = (resolve(reader, home, filter)?, reader.checkpoint()?);
            filter.before_index = Some(filter.before_index.unwrap_or(u64::MAX).min(head.size));
            let records = reader.count(&filter)?;
            Ok(Self {
                home,
                filter,
                head,
                records,
            })
        })
    }

    /// Converts each record and writes it. Records never change, so each page has a snapshot of its
    /// own: one that stayed open behind a stalled `write` would make the write-ahead log grow.
    fn run<T>(
        &self,
        progress: Progress<'_>,
        mut convert: impl FnMut(&mut Reader<'_>, &PublicKeys, &Record) -> Result<T, Error>,
        mut write: impl FnMut(T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut done, mut rest) = (0, self.filter.clone());
        loop {
            let page: Vec<T> = self.home.read_public(|reader, keys| {
                let page = reader.records(&rest, Order::OldestFirst, PAGE)?;
                rest.from_index = page.last().map(|last| last.index + 1);
                page.iter()
                    .map(|record| convert(reader, keys, record))
                    .collect()
            })?;
            if page.is_empty() {
                return Ok(());
            }
            done += page.len() as u64;
            page.into_iter().try_for_each(&mut write)?;
            progress(done, self.records);
        }
    }
}

/// Text that a spreadsheet shows and does not run.
fn inert(text: &str) -> String {
    let text = diagnostic::printable(text);
    let is_formula = text
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text }
}
