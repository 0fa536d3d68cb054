//! Reading the log forwards, for a program that ships each record elsewhere.

use canon_hash::{Value, json};
use diagnostic::Error;
use home::OpenHome;
use home::keys::PublicKeys;
use ledger::{Filter, Order, Record};
use rayon::prelude::*;

use super::{Entry, PAGE};

/// A position in the log. Records are committed in order, so reading on from it misses none.
#[derive(Debug, Clone)]
pub struct Tail {
    next: u64,
}

impl Tail {
    /// Starts after the record with this index, or else at the first.
    pub fn after(index: Option<u64>) -> Self {
        Self {
            next: index.map_or(0, |index| index.saturating_add(1)),
        }
    }

    /// The next few records as [`Entry`] prints them, or none at the log's end. Every index gets a
    /// line: one whose record is missing or altered has `"verified": false` and an `error`.
    ///
    /// # Errors
    /// The ledger cannot be read, or the log is shorter than this position (`truncated`).
    pub fn read(&mut self, home: &OpenHome) -> Result<Vec<Value>, Error> {
        let lines = home.read_public(|reader, keys| {
            let size = reader.checkpoint()?.size;
            if size < self.next {
                let why = format!(
                    "the log has {size} records, so none has index {}",
                    self.next - 1
                );
                return Err(Error::unverified("truncated", why)
                    .with_fix("check the index; if it is right, the ledger was cut or replaced"));
            }
            let end = size.min(self.next + PAGE);
            let filter = Filter {
                from_index: Some(self.next),
                before_index: Some(end),
                ..Filter::default()
            };
            let records = reader.records(&filter, Order::OldestFirst, PAGE)?;
            let line = |index| {
                let record = records.iter().find(|record| record.index == index);
                line(record, keys).unwrap_or_else(
                    |error| json!({"index": index, "verified": false, "error": error.to_string()}),
                )
            };
            Ok((self.next..end)
                .into_par_iter()
                .map(line)
                .collect::<Vec<_>>())
        });
        let lines = lines.map_err(Error::in_audit)?;
        self.next += lines.len() as u64;
        Ok(lines)
    }
}

fn line(record: Option<&Record>, keys: &PublicKeys) -> Result<Value, Error> {
    let record =
        record.ok_or_else(|| Error::unverified("record_deleted", "the record is missing"))?;
    let receipt = keys.verify(record)?;
    if !matches!(record.sealed.position_and_time(), Ok((index, _)) if index == record.index) {
        let why = "the record was signed for another position";
        return Err(Error::unverified("record_reordered", why));
    }
    Ok(canon_hash::to_value(&Entry::from_receipt(
        record.index,
        &receipt,
    ))?)
}
