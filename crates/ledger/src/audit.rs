//! Checks the whole store against its signed checkpoint, in constant memory.
//!
//! One thread reads pages of rows. Another hashes them into a fresh tree, compares their columns
//! with the signed bytes, and spreads any signature checks over all cores.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::thread;

use rayon::prelude::*;
use receipt::{Expected, Keyring};
use tlog::Frontier;

use crate::budgets::{Spending, Totals};
use crate::head::Head;
use crate::index::{self, Columns, Index};
use crate::sql::Row;
use crate::{Error, Fault, Reader, Record, SignedHead, schema};

const PAGE: u64 = 1024;

/// What an audit should check, besides every hash, column and fact.
pub struct Audit<'a> {
    /// The keys of the records' own signatures.
    pub keyring: &'a Keyring,
    /// Check those signatures even when the tree is sound, and every page and index of a file.
    pub signatures: bool,
    /// Told the number of records checked so far, and the total.
    pub progress: &'a dyn Fn(u64, u64),
}

/// Rows on their way from the reading thread to the checking one.
#[derive(Default)]
struct Page {
    rows: Vec<Read>,
    /// Their rows of `uses` and of `spending`, unless reading stopped short.
    counts: Option<(Vec<Count>, Vec<Spending>)>,
}

struct Read {
    record: Record,
    hashes: Vec<u8>,
    columns: Columns,
}

/// A row of `uses`: position, counter and time.
type Count = (u64, String, i64);

impl Reader<'_> {
    /// Audits the store, and returns the checkpoint that it was found to match.
    ///
    /// # Errors
    /// [`Error::Damaged`] with the first fault, or the store cannot be read.
    pub fn audit(&mut self, audit: &Audit<'_>) -> Result<SignedHead, Error> {
        self.db.lift_time_limits()?;
        let head = Head::load(self.db, self.keys)?;
        let keyring = audit.signatures.then_some(audit.keyring);
        if self.rebuild(head.frontier.size(), keyring, audit.progress)? != head.frontier {
            // Someone recomputed the stored hashes too. Only signatures can still say where.
            if keyring.is_none() {
                self.rebuild(head.frontier.size(), Some(audit.keyring), audit.progress)?;
            }
            return Err(Fault::RootMismatch.into());
        }
        self.check_ordinals()?;
        if self.keys.sealing.is_some() {
            self.audit_facts(head.facts)?;
        }
        // The rows were read from their tables, but limits and searches go through indexes. Those of
        // `records` take a lookup for each index of each row, so they go with the slow audit.
        if audit.signatures {
            self.db.check_indexes(None)?;
        } else {
            self.db.check_indexes(Some(self.uses_table()))?;
            self.db.check_indexes(Some("facts"))?;
            if self.format != schema::FIRST {
                self.db.check_indexes(Some("spending"))?;
            }
        }
        self.checkpoint()
    }

    fn rebuild(
        &mut self,
        size: u64,
        keyring: Option<&Keyring>,
        progress: &dyn Fn(u64, u64),
    ) -> Result<Frontier, Error> {
        let policies = BTreeSet::from_iter(self.policy_hashes()?);
        let (pages, inbox) = mpsc::sync_channel(2);
        thread::scope(|scope| {
            let hasher = scope.spawn(move || check_pages(inbox, &policies, keyring));
            let mut read = Ok(());
            for start in (0..size).step_by(PAGE as usize) {
                let mut page = Page::default();
                read = self.read_page(start, size.min(start + PAGE), &mut page);
                if pages.send(page).is_err() || read.is_err() {
                    break;
                }
                progress(size.min(start + PAGE), size);
            }
            drop(pages);
            // The hasher only sees rows before the one at which reading stopped, so it speaks first.
            let frontier = hasher
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            read?;
            self.check_nothing_outside(size)?;
            Ok(frontier)
        })
    }

    fn read_page(&mut self, start: u64, end: u64, page: &mut Page) -> Result<(), Error> {
        let range = [start.into(), end.into()];
        let sql = format!(
            "SELECT seq, stamp, body, hashes, {} FROM records WHERE seq >= ?1 AND seq < ?2 ORDER BY seq",
            index::COLUMNS
        );
        let mut index = start;
        self.db.each(&sql, &range, &mut |row| {
            let read = Read::from_row(row).map_err(|_| Fault::Altered { index })?;
            if read.record.index != index {
                return Err(Fault::Deleted { index }.into());
            }
            page.rows.push(read);
            index += 1;
            Ok(())
        })?;
        if index < end {
            return Err(Fault::Deleted { index }.into());
        }

        let sql = format!(
            "SELECT seq, counter, at FROM {} WHERE seq >= ?1 AND seq < ?2",
            self.uses_table()
        );
        let counts = self.db.all(&sql, &range, |mut row| {
            Ok((row.unsigned()?, row.text()?.to_owned(), row.int()?))
        })?;
        page.counts = Some((counts, self.spending(start, end)?));
        Ok(())
    }

    fn uses_table(&self) -> &'static str {
        if self.format == schema::FIRST {
            "counts"
        } else {
            "uses"
        }
    }

    /// Checks that the uses of each counter are numbered from 1, in the order of the log.
    fn check_ordinals(&mut self) -> Result<(), Error> {
        if self.format == schema::FIRST {
            return Ok(());
        }
        let sql = "SELECT seq FROM (
              SELECT seq, ordinal, row_number() OVER each_ AS place, lag(seq) OVER each_ AS previous
              FROM uses WINDOW each_ AS (PARTITION BY counter ORDER BY ordinal)) AS numbered
            WHERE ordinal <> place OR previous > seq ORDER BY seq LIMIT 1";
        match self.db.one(sql, &[], |mut row| row.unsigned())? {
            Some(index) => Err(Fault::CountsAltered { index }.into()),
            None => Ok(()),
        }
    }

    fn check_nothing_outside(&mut self, size: u64) -> Result<(), Error> {
        for (table, fault) in [
            ("records", Fault::Inserted { index: size }),
            (self.uses_table(), Fault::CountsAltered { index: size }),
        ] {
            let sql = format!("SELECT count(*) FROM {table} WHERE seq < 0 OR seq >= ?1");
            if self.db.number(&sql, &[size.into()])? > 0 {
                return Err(fault.into());
            }
        }
        if !self.spending(size, u64::MAX)?.is_empty() {
            return Err(Fault::CountsAltered { index: size }.into());
        }
        Ok(())
    }
}

impl Read {
    fn from_row(row: Row<'_>) -> Result<Self, Error> {
        let mut rest = Row(row.0.get(3..).unwrap_or_default());
        Ok(Self {
            record: Record::from_row(row)?,
            hashes: rest.bytes()?.to_vec(),
            columns: Columns::copy(rest.0),
        })
    }

    /// Adds the row to the tree, and returns what was signed.
    fn check(&self, tree: &mut Frontier, policies: &BTreeSet<String>) -> Result<Index<'_>, Fault> {
        let Record { index, ref sealed } = self.record;
        let signed = Index::of(sealed).ok_or(Fault::Altered { index })?;
        if signed.position != index {
            return Err(Fault::Moved {
                index,
                signed_for: signed.position,
            });
        }
        // Before the columns, since editing the signed bytes upsets those too.
        if tree
            .push(tlog::leaf_hash(&self.record.entry()))
            .as_flattened()
            != self.hashes
        {
            return Err(Fault::Altered { index });
        }
        if let Some(column) = signed.first_difference(&self.columns) {
            return Err(Fault::ColumnAltered { index, column });
        }
        if signed.policy.is_some_and(|hash| !policies.contains(hash)) {
            return Err(Fault::PolicyDeleted { index });
        }
        Ok(signed)
    }

    fn check_signatures(&self, keyring: &Keyring) -> Result<(), Fault> {
        let bad = |reason| Fault::BadSignature {
            index: self.record.index,
            reason,
        };
        let unverified = self
            .record
            .sealed
            .unverified()
            .map_err(|error| bad(error.code()))?;
        unverified
            .verify(keyring, &Expected::default())
            .map(drop)
            .map_err(|rejection| bad(rejection.code()))
    }
}

fn check_pages(
    pages: mpsc::Receiver<Page>,
    policies: &BTreeSet<String>,
    keyring: Option<&Keyring>,
) -> Result<Frontier, Fault> {
    let mut tree = Frontier::new();
    let mut totals = Totals::default();
    for page in pages {
        let (mut counts, mut spending) = (Vec::new(), Vec::new());
        let hashed = page.rows.iter().try_for_each(|read| {
            let signed = read.check(&mut tree, policies)?;
            let count = |counter: &&str| (signed.position, (*counter).to_owned(), signed.at);
            counts.extend(signed.counters.iter().map(count));
            spending.extend(totals.rows(&signed));
            Ok(())
        });
        let signed = keyring.map_or(Ok(()), |keyring| check_signatures(&page.rows, keyring));
        if let Some(first) = [hashed, signed]
            .into_iter()
            .filter_map(Result::err)
            .min_by_key(Fault::index)
        {
            return Err(first);
        }
        if let Some((stored_counts, stored_spending)) = page.counts {
            check_rows(stored_counts, &counts, |row| row.0)?;
            check_rows(stored_spending, &spending, |row| row.0)?;
        }
    }
    Ok(tree)
}

fn check_rows<T: Ord>(
    mut stored: Vec<T>,
    signed: &[T],
    position: fn(&T) -> u64,
) -> Result<(), Fault> {
    stored.sort();
    let same = stored
        .iter()
        .zip(signed)
        .take_while(|(stored, signed)| stored == signed)
        .count();
    match stored.get(same).into_iter().chain(signed.get(same)).min() {
        Some(row) => Err(Fault::CountsAltered {
            index: position(row),
        }),
        None => Ok(()),
    }
}

fn check_signatures(page: &[Read], keyring: &Keyring) -> Result<(), Fault> {
    page.par_iter()
        .find_map_first(|read| read.check_signatures(keyring).err())
        .map_or(Ok(()), Err)
}
