//! A home's log: listing, proving, replaying and exporting its records, and erasing their inputs.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let env = home::Env::default().with("CRUX_JEV_HOME", folder.path());
//! let home = home::OpenHome::from_env(&env)?;
//! home.rotate_keys("operator")?;
//!
//! let verified = audit::verify_log(&home, None, true, &|_done, _total| {})?;
//! assert_eq!(verified.records, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An [`Auditor`] checks exported evidence with public keys alone. A log that verifies is what its
//! keys signed. Only an earlier checkpoint, kept elsewhere, shows that it was not signed anew.

mod bundle;
mod erase;
mod export;
mod extent;
mod history;
pub mod input;
mod offline;
mod prove;
mod readable;
mod replay;
mod search;
mod table;
mod tail;
mod trail;
mod what_if;

pub use erase::{Compacted, Erased, Target, compact, erase, preview_erasure};
pub use export::export_bundle;
pub use extent::{Extent, Period, SELECTION_NOTICE};
pub use ledger::{Filter, Order, Overview, Tally};
pub use offline::Auditor;
pub use prove::{
    Growth, Verified, backup, checkpoint, prove, prove_cose, prove_growth, verify_log,
};
pub use readable::{held_input, kept_input, masked, masked_text, summaries};
pub use replay::{Discrepancy, Reproduction, reproduce};
pub use search::{Match, search};
pub use table::export_csv;
pub use tail::Tail;
pub use trail::{
    Entry, approval_entries, entries, entries_in, entry, gaps, overview, policy_text, tally,
};
pub use what_if::{Change, Comparison, Side, WhatIf, what_if};

use diagnostic::Error;
use home::OpenHome;
use ledger::{Reader, Record};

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

/// The filter with each id masked as the log masks it, and with the other spellings that records
/// may have: an operator's email address as it is, and the label of the ledger's first format.
///
/// A receipt id that names no record is an error, since a run over nothing would look like a success.
fn resolve(reader: &mut Reader<'_>, home: &OpenHome, filter: &Filter) -> Result<Filter, Error> {
    if let Some(id) = &filter.receipt_id {
        find(reader, id)?;
    }
    let mut filter = filter.clone();
    let ids = [
        (&mut filter.actor, true),
        (&mut filter.session_id, false),
        (&mut filter.tool, false),
        (&mut filter.behavior_id, false),
        (&mut filter.pipeline_id, false),
    ];
    for (id, may_be_operator) in ids {
        let Some(id) = id else { continue };
        let label = home.label(id)?;
        if label != *id {
            let keychain = home.keychain()?;
            let operator = may_be_operator.then(|| keychain.operator_label(id));
            let others = keychain.labels(id).into_iter().chain(operator);
            let others = others.filter(|other| *other != label);
            filter.aliases.extend(others.map(|it| (label.clone(), it)));
            *id = label;
        }
    }
    Ok(filter)
}

fn find(reader: &mut Reader<'_>, receipt_id: &str) -> Result<Record, Error> {
    reader.record(receipt_id)?.ok_or_else(|| {
        Error::not_found("record_not_found", "the ledger has no record with this id")
            .with_fix("see `crux-jev audit list`")
    })
}
