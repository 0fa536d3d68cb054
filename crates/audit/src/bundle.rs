//! Checking a bundle: a header line with a checkpoint, then a line for each record.
//!
//! A complete bundle is hashed into a tree that must be the checkpoint's. A selection carries an
//! inclusion path with each record.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use canon_hash::Value;
use diagnostic::Error;
use home::text;
use rayon::prelude::*;
use serde::Deserialize;
use tlog::{Checkpoint, Frontier, Hash};

use super::prove::open_earlier;
use super::{Auditor, Progress, Verified};

pub(super) const SCHEMA: &str = "cruxjev.bundle.v1";

/// Lines are checked this many bytes at a time, on all cores.
const BATCH_BYTES: usize = 2 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    #[serde(rename = "schema")]
    _schema: String,
    complete: bool,
    records: u64,
    checkpoint: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    index: u64,
    record: Value,
    path: Option<Vec<String>>,
}

/// The lines seen so far.
struct LinesSeen<'a> {
    complete: bool,
    earlier: Option<&'a Checkpoint>,
    tree: Frontier,
    next_index: u64,
}

impl Auditor {
    /// Checks a bundle in constant memory. With `earlier`, also that its log extends that note.
    ///
    /// # Errors
    /// The first fault found, with its line.
    pub fn verify_bundle(
        &self,
        bundle: impl Read,
        name: &str,
        earlier: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<Verified, Error> {
        let earlier = earlier
            .map(|note| open_earlier(note, &self.keys.logs))
            .transpose()?;
        let mut lines = text::lines(bundle, name).peekable();
        let header = read_header(&lines.next().transpose()?.unwrap_or_default().1)
            .map_err(|error| error.at(name))?;
        let checkpoint = Checkpoint::verify(&header.checkpoint, &self.keys.logs)?;
        if let Some(earlier) = &earlier {
            check_comparable(earlier, &checkpoint, header.complete)?;
        }

        let mut tally = LinesSeen {
            complete: header.complete,
            earlier: earlier.as_ref(),
            tree: Frontier::new(),
            next_index: 0,
        };
        while lines.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while let Some((number, line)) = lines.next_if(|_| bytes < BATCH_BYTES).transpose()? {
                bytes += line.len();
                batch.push((number, line));
            }
            let leaves: Vec<_> = batch
                .par_iter()
                .map(|(_, line)| self.check_line(line, &checkpoint, header.complete))
                .collect();
            for ((number, _), leaf) in batch.iter().zip(leaves) {
                leaf.and_then(|(index, leaf)| tally.add(index, leaf))
                    .map_err(|error| error.at(format!("{name}, line {number}")))?;
            }
            progress(tally.tree.size(), header.records);
        }

        let records = tally.tree.size();
        let promised = if header.complete {
            checkpoint.size()
        } else {
            header.records
        };
        if (records, header.records) != (promised, promised) {
            return Err(Error::unverified(
                "truncated",
                format!("{name} has {records} records where {promised} are promised"),
            ));
        }
        if header.complete && tally.tree.root() != checkpoint.root() {
            return Err(Error::unverified(
                "root_mismatch",
                ledger::Fault::RootMismatch,
            ));
        }
        Ok(Verified {
            records,
            complete: header.complete,
            ..Verified::whole(&checkpoint, true, earlier.as_ref())
        })
    }

    fn check_line(
        &self,
        line: &str,
        checkpoint: &Checkpoint,
        complete: bool,
    ) -> Result<(u64, Hash), Error> {
        let line: Line = canon_hash::from_slice(line.as_bytes()).map_err(malformed)?;
        let leaf = tlog::leaf_hash(&self.verify_record(&line.record)?.0);
        if line.record.get("seq").and_then(Value::as_u64) != Some(line.index) {
            return Err(Error::unverified(
                "record_reordered",
                "the record was signed for another position",
            ));
        }
        if !complete {
            let decode = |hash: &String| Hash::try_from(BASE64_STANDARD.decode(hash).ok()?).ok();
            let path: Option<Vec<Hash>> =
                line.path.and_then(|path| path.iter().map(decode).collect());
            let path = path.ok_or_else(|| {
                malformed("a record in a selection needs a `path` of base64 hashes")
            })?;
            tlog::verify_inclusion(
                &leaf,
                line.index,
                checkpoint.size(),
                &path,
                &checkpoint.root(),
            )?;
        }
        Ok((line.index, leaf))
    }
}

impl LinesSeen<'_> {
    fn add(&mut self, index: u64, leaf: Hash) -> Result<(), Error> {
        if index < self.next_index {
            return Err(Error::unverified(
                "record_reordered",
                format!("record {index} is repeated or out of order"),
            ));
        }
        if self.complete && index > self.next_index {
            return Err(Error::unverified(
                "record_deleted",
                format!("record {} is missing or out of order", self.next_index),
            ));
        }
        self.next_index = index + 1;
        self.tree.push(leaf);
        match self.earlier {
            Some(earlier)
                if self.complete
                    && earlier.size() == self.tree.size()
                    && earlier.root() != self.tree.root() =>
            {
                Err(tlog::Error::Inconsistent.into())
            }
            _ => Ok(()),
        }
    }
}

fn read_header(line: &str) -> Result<Header, Error> {
    let header = canon_hash::parse_strict(line.as_bytes()).unwrap_or_default();
    match header.get("schema").and_then(Value::as_str) {
        Some(SCHEMA) => canon_hash::from_value(header).map_err(malformed),
        Some(other) if other.starts_with("cruxjev.bundle.") => Err(Error::invalid(
            "bundle_too_new",
            "the bundle is of a version that this release does not read",
        )
        .with_fix("upgrade crux-jev")),
        _ => Err(malformed("its first line is not a bundle's header")
            .with_fix("use the file as `crux-jev audit export` wrote it")),
    }
}

fn check_comparable(
    earlier: &Checkpoint,
    checkpoint: &Checkpoint,
    complete: bool,
) -> Result<(), Error> {
    let (old, new) = (earlier.size(), checkpoint.size());
    if earlier.origin() != checkpoint.origin() {
        Err(Error::unverified(
            "origin_mismatch",
            "the bundle and the earlier checkpoint are of different logs",
        ))
    } else if old > new {
        Err(tlog::Error::Truncated { old, new }.into())
    } else if old == new && earlier.root() != checkpoint.root() {
        Err(tlog::Error::Inconsistent.into())
    } else if old < new && !complete {
        Err(Error::invalid(
            "needs_complete_bundle",
            "a selection cannot show that the log extends an earlier checkpoint",
        )
        .with_fix("ask for a bundle exported without filters"))
    } else {
        Ok(())
    }
}

fn malformed(why: impl ToString) -> Error {
    Error::unverified("malformed_bundle", why)
}
