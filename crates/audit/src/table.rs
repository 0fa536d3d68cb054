//! Writing records as a table for a spreadsheet.

use std::io::{self, Write};

use canon_hash::Value;
use diagnostic::Error;
use home::OpenHome;
use home::keys::PublicKeys;
use ledger::{Filter, Reader, Record};
use receipt::Body;

use super::Progress;
use super::export::Export;
use super::readable::{masked_text, plain};

/// A column's heading, and its cell for a record that has one.
type Column = (&'static str, fn(&Body) -> Option<&str>);

const CSV_COLUMNS: [Column; 16] = [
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
    ("phase", |it| Some(&it.decision()?.phase)),
    ("approver", Body::approver),
    ("traceparent", |it| it.decision()?.traceparent.as_deref()),
];

/// Writes the matching records as CSV, and returns how many. A table proves nothing by itself.
/// Each recorded field has a column, named by its path, after the fixed ones.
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
    let export = Export::begin(home, filter)?;
    let paths = recorded_paths(&export)?;
    // Quoted throughout, so that a spreadsheet set to split at `;` or tabs starts no new cell.
    let mut table = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(out);
    let headings = ["index"].into_iter().chain(CSV_COLUMNS.map(|it| it.0));
    let headings = headings.chain(paths.iter().map(String::as_str));
    table.write_record(headings.map(inert)).map_err(failed)?;
    let row = |_: &mut Reader<'_>, keys: &PublicKeys, record: &Record| {
        let body = keys.body(record)?;
        let mut row = vec![record.index.to_string()];
        row.extend(
            CSV_COLUMNS.map(|(heading, cell)| match (heading, cell(&body)) {
                // The provider chose this cell, and records of the first format hold it unmasked.
                ("model_version", Some(text)) => inert(&masked_text(text)),
                (_, text) => inert(text.unwrap_or_default()),
            }),
        );
        let recorded = |path: &String| body.decision()?.details.recorded.get(path);
        row.extend(paths.iter().map(|path| match recorded(path) {
            // A negative number is no formula, and must stay a number to be summed.
            Some(number @ Value::Number(_)) => number.to_string(),
            value => inert(&value.map(plain).unwrap_or_default()),
        }));
        Ok(row)
    };
    export.run(progress, row, |row| table.write_record(row).map_err(failed))?;
    table.flush().map_err(Error::cannot_output)?;
    Ok(export.records)
}

/// Every path that some record has, in order of first use. The rows' pass checks the signatures.
fn recorded_paths(export: &Export<'_>) -> Result<Vec<String>, Error> {
    let recorded = |_: &mut Reader<'_>, _: &PublicKeys, record: &Record| {
        let body = receipt::unverified::decode(&record.sealed.body).unwrap_or_default();
        Ok(body
            .get("details")
            .and_then(|it| it.get("recorded")?.as_object().cloned()))
    };
    let mut paths = Vec::new();
    export.run(&|_, _| {}, recorded, |recorded| {
        for (path, _) in recorded.unwrap_or_default() {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        Ok(())
    })?;
    Ok(paths)
}

/// Text that a spreadsheet shows and does not run.
fn inert(text: &str) -> String {
    let text = diagnostic::printable(text);
    let is_formula = text
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text }
}
