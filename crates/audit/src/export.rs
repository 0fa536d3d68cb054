//! Writing records out: as a bundle for an auditor, or as a table for a spreadsheet.

use std::io::{self, Write};

use canon_hash::{Value, json};
use diagnostic::Error;
use home::{OpenHome, record};
use ledger::Filter;
use receipt::Body;
use tlog::Frontier;

use super::bundle::SCHEMA;
use super::prove::encode_path;
use super::{Progress, resolve, walk};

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
    let header = home.read(|reader, keychain| {
        let filter = resolve(reader, keychain, filter)?;
        let (head, records) = (reader.checkpoint()?, reader.count(&filter)?);
        let complete = filter == Filter::default() || records == head.size;
        let header = json!({"schema": SCHEMA, "complete": complete, "records": records, "checkpoint": &head.note});
        writeln!(out, "{header}").map_err(Error::cannot_output)?;

        let mut tree = Frontier::new();
        walk(reader, &filter, progress, |reader, record| {
            let line = if complete {
                tree.push(tlog::leaf_hash(&record.entry()));
                json!({"index": record.index, "record": record::whole(&record)?})
            } else {
                let path = encode_path(&reader.prove(&record, &head)?.path);
                json!({"index": record.index, "record": record::whole(&record)?, "path": path})
            };
            writeln!(out, "{line}").map_err(Error::cannot_output)
        })?;
        if complete && tree.root() != head.root {
            return Err(ledger::Error::from(ledger::Fault::RootMismatch).into());
        }
        Ok(header)
    });
    header.map_err(Error::in_audit)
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
    let mut rows = 0;
    home.read(|reader, keychain| {
        let filter = resolve(reader, keychain, filter)?;
        walk(reader, &filter, progress, |_, record| {
            let body = keychain.read(&record)?;
            let cells = CSV_COLUMNS.map(|(_, cell)| inert(cell(&body).unwrap_or_default()));
            rows += 1;
            table
                .write_record([record.index.to_string()].into_iter().chain(cells))
                .map_err(failed)
        })
    })?;
    table.flush().map_err(Error::cannot_output)?;
    Ok(rows)
}

/// Text that a spreadsheet shows and does not run.
fn inert(text: &str) -> String {
    let text = diagnostic::printable(text);
    let is_formula = text
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text }
}
