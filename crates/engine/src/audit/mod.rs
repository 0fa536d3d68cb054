//! The trail: reading it, proving it, replaying it, exporting it and erasing its inputs.

mod bundle;
mod erase;
mod export;
mod history;
mod offline;
mod prove;
mod replay;
mod trail;
mod what_if;

pub use erase::Erased;
pub use ledger::{Filter, Tally};
pub use offline::Auditor;
pub use prove::Verified;
pub(crate) use prove::self_contained;
pub use replay::Reproduction;
pub use trail::Entry;
pub use what_if::{Change, Comparison, WhatIf};

use ledger::{Order, Reader, Record};

use crate::Error;
use crate::keys::Keychain;

/// Told how much of a long run is done, and of what total.
pub type Progress<'a> = &'a dyn Fn(u64, u64);

const PAGE: u64 = 256;

/// Visits the matching records oldest first, a page at a time, in constant memory.
fn walk(
    reader: &mut Reader<'_>,
    filter: &Filter,
    progress: Progress<'_>,
    mut visit: impl FnMut(&mut Reader<'_>, Record) -> Result<(), Error>,
) -> Result<(), Error> {
    let (mut done, total) = (0, reader.count(filter)?);
    let mut rest = filter.clone();
    loop {
        let page = reader.records(&rest, Order::OldestFirst, PAGE)?;
        let Some(last) = page.last() else {
            return Ok(());
        };
        rest.from_index = Some(last.index + 1);
        done += page.len() as u64;
        page.into_iter()
            .try_for_each(|record| visit(reader, record))?;
        progress(done, total);
    }
}

/// The filter with its ids spelt as the log spells them. An id that names no record is an error,
/// since a run over nothing would look like a success.
fn resolve(reader: &mut Reader<'_>, keychain: &Keychain, filter: &Filter) -> Result<Filter, Error> {
    if let Some(id) = &filter.receipt_id {
        find(reader, id)?;
    }
    let mut filter = filter.clone();
    let ids = [
        &mut filter.actor,
        &mut filter.session_id,
        &mut filter.tool,
        &mut filter.behavior_id,
        &mut filter.pipeline_id,
    ];
    for id in ids.into_iter().flatten() {
        *id = keychain.label(id);
    }
    Ok(filter)
}

fn find(reader: &mut Reader<'_>, receipt_id: &str) -> Result<Record, Error> {
    reader.record(receipt_id)?.ok_or_else(|| {
        Error::invalid("record_not_found", "the ledger has no record with this id")
            .with_fix("see `crux-jev audit list`")
    })
}
