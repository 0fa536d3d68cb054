//! Checks the whole store against its signed checkpoint, in constant memory.
//!
//! One thread reads pages of rows and compares their columns with the signed bytes. Another hashes
//! them into a fresh tree, and spreads any signature checks over all cores.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::thread;

use rayon::prelude::*;
use receipt::{Expected, Keyring};
use tlog::Frontier;

use crate::head::Head;
use crate::index::{self, Index};
use crate::sql::Row;
use crate::{Error, Fault, Reader, Record, SignedHead};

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

/// A row on its way from the reading thread to the hashing one.
struct Read {
    record: Record,
    hashes: Vec<u8>,
    /// Reported only if the signed bytes are intact, since editing those upsets the columns too.
    mismatch: Option<Fault>,
}

/// A row of `counts`: position, counter and time.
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
        self.audit_facts(head.facts)?;
        // The rows were read from their tables, but limits and searches go through indexes. Those of
        // `records` take a lookup for each index of each row, so they go with the slow audit.
        if audit.signatures {
            self.db.check_indexes(None)?;
        } else {
            self.db.check_indexes(Some("counts"))?;
            self.db.check_indexes(Some("facts"))?;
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
            let hasher = scope.spawn(move || hash_pages(inbox, keyring));
            let mut read = Ok(());
            for start in (0..size).step_by(PAGE as usize) {
                let mut page = Vec::new();
                read = self.read_page(start, size.min(start + PAGE), &policies, &mut page);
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

    fn read_page(
        &mut self,
        start: u64,
        end: u64,
        policies: &BTreeSet<String>,
        page: &mut Vec<Read>,
    ) -> Result<(), Error> {
        let range = [start.into(), end.into()];
        let sql = format!(
            "SELECT seq, stamp, body, hashes, {} FROM records WHERE seq >= ?1 AND seq < ?2 ORDER BY seq",
            index::COLUMNS
        );
        let mut counts = Vec::new();
        let mut index = start;
        self.db.each(&sql, &range, &mut |row| {
            let read =
                Read::from_row(row, policies, &mut counts).map_err(|_| Fault::Altered { index })?;
            if read.record.index != index {
                return Err(Fault::Deleted { index }.into());
            }
            page.push(read);
            index += 1;
            Ok(())
        })?;
        if index < end {
            return Err(Fault::Deleted { index }.into());
        }

        let sql = "SELECT seq, counter, at FROM counts WHERE seq >= ?1 AND seq < ?2";
        let mut stored = self.db.all(sql, &range, |mut row| {
            Ok((row.unsigned()?, row.text()?.to_owned(), row.int()?))
        })?;
        stored.sort();
        let same = stored
            .iter()
            .zip(&counts)
            .take_while(|(stored, signed)| stored == signed)
            .count();
        match stored.get(same).into_iter().chain(counts.get(same)).min() {
            Some(&(index, ..)) => Err(Fault::CountsAltered { index }.into()),
            None => Ok(()),
        }
    }

    fn check_nothing_outside(&mut self, size: u64) -> Result<(), Error> {
        for (table, fault) in [
            ("records", Fault::Inserted { index: size }),
            ("counts", Fault::CountsAltered { index: size }),
        ] {
            let sql = format!("SELECT count(*) FROM {table} WHERE seq < 0 OR seq >= ?1");
            if self.db.number(&sql, &[size.into()])? > 0 {
                return Err(fault.into());
            }
        }
        Ok(())
    }
}

impl Read {
    fn from_row(
        row: Row<'_>,
        policies: &BTreeSet<String>,
        counts: &mut Vec<Count>,
    ) -> Result<Self, Error> {
        let record = Record::from_row(row)?;
        let mut rest = Row(row.0.get(3..).unwrap_or_default());
        let hashes = rest.bytes()?.to_vec();
        let index = record.index;
        let mismatch = match Index::of(&record.sealed.body, &record.sealed.stamp) {
            None => Some(Fault::Altered { index }),
            Some(signed) if signed.position != index => Some(Fault::Moved {
                index,
                signed_for: signed.position,
            }),
            Some(signed) => {
                let column = signed.first_difference(rest.0);
                counts.extend(
                    signed
                        .counters
                        .into_iter()
                        .map(|counter| (index, counter, signed.at)),
                );
                let lost = signed.policy.is_some_and(|hash| !policies.contains(hash));
                let altered = column.map(|column| Fault::ColumnAltered { index, column });
                altered.or(lost.then_some(Fault::PolicyDeleted { index }))
            }
        };
        Ok(Self {
            record,
            hashes,
            mismatch,
        })
    }

    fn add_to(&self, frontier: &mut Frontier) -> Result<(), Fault> {
        let leaf = tlog::leaf_hash(&self.record.entry());
        match (
            &self.mismatch,
            frontier.push(leaf).as_flattened() == self.hashes,
        ) {
            (None, true) => Ok(()),
            (Some(fault @ Fault::Moved { .. }), _) | (Some(fault), true) => Err(fault.clone()),
            (_, false) => Err(Fault::Altered {
                index: self.record.index,
            }),
        }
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

fn hash_pages(
    pages: mpsc::Receiver<Vec<Read>>,
    keyring: Option<&Keyring>,
) -> Result<Frontier, Fault> {
    let mut frontier = Frontier::new();
    for page in pages {
        let hashed = page.iter().try_for_each(|read| read.add_to(&mut frontier));
        let signed = keyring.map_or(Ok(()), |keyring| check_signatures(&page, keyring));
        if let Some(first) = [hashed, signed]
            .into_iter()
            .filter_map(Result::err)
            .min_by_key(Fault::index)
        {
            return Err(first);
        }
    }
    Ok(frontier)
}

fn check_signatures(page: &[Read], keyring: &Keyring) -> Result<(), Fault> {
    page.par_iter()
        .find_map_first(|read| read.check_signatures(keyring).err())
        .map_or(Ok(()), Err)
}
