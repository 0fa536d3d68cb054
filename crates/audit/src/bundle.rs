//! Checking a bundle: a header line with a checkpoint, then a line for each record.
//!
//! A bundle of the whole log or of a period is hashed into a tree that must be the checkpoint's. A
//! later record can have an earlier time, so no range of indexes shows that a period is whole: each
//! record outside it gives its stamp, which holds its time, and only the hash of its body.
//! A selection carries an inclusion path with each record.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use canon_hash::Value;
use diagnostic::Error;
use home::text;
use jiff::Timestamp;
use rayon::prelude::*;
use receipt::Sealed;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tlog::{Checkpoint, Frontier, Hash};

use super::prove::open_earlier;
use super::{Auditor, Period, Progress, SELECTION_NOTICE, Verified};

const VERSION_1: &str = "cruxjev.bundle.v1";
/// It adds `notice` and `period`. A bundle of the whole log needs neither, and stays version 1.
const VERSION_2: &str = "cruxjev.bundle.v2";

/// The owner of a log can sign a checkpoint of any beginning of it.
const OPEN_PERIOD_NOTICE: &str = "No record is dated after the period, so the log may have gained more records of it since this checkpoint.";

/// Lines are checked this many bytes at a time, on all cores.
const BATCH_BYTES: usize = 2 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Header {
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<String>,
    schema: String,
    complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    period: Option<Period>,
    records: u64,
    checkpoint: String,
}

/// A record, or the `body_sha256` and `stamp` of one outside the period.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    index: u64,
    record: Option<Value>,
    path: Option<Vec<String>>,
    body_sha256: Option<String>,
    stamp: Option<String>,
}

/// A line that holds up by itself.
struct CheckedLine {
    index: u64,
    leaf: Hash,
    time: Timestamp,
    has_record: bool,
}

/// The lines seen so far.
struct LinesSeen<'a> {
    is_selection: bool,
    earlier: Option<&'a Checkpoint>,
    tree: Frontier,
    next_index: u64,
    records: u64,
    latest: Option<Timestamp>,
}

impl Header {
    pub(super) fn new(
        is_selection: bool,
        period: Option<Period>,
        records: u64,
        checkpoint: String,
    ) -> Self {
        let complete = !is_selection && period.is_none();
        Self {
            notice: is_selection.then(|| SELECTION_NOTICE.into()),
            schema: if complete { VERSION_1 } else { VERSION_2 }.into(),
            complete,
            period,
            records,
            checkpoint,
        }
    }

    fn is_selection(&self) -> bool {
        !self.complete && self.period.is_none()
    }

    fn is_well_formed(&self) -> bool {
        match (&*self.schema, self.notice.as_deref(), &self.period) {
            (VERSION_1, None, None) => true,
            (VERSION_2, Some(SELECTION_NOTICE), None) => !self.complete,
            (VERSION_2, None, Some(period)) => !self.complete && period.is_well_formed(),
            _ => false,
        }
    }

    fn notice(&self, latest: Option<Timestamp>) -> Option<&'static str> {
        let Some(period) = &self.period else {
            return self.is_selection().then_some(SELECTION_NOTICE);
        };
        let ends = period
            .until
            .as_ref()
            .zip(latest.map(home::clock::milliseconds));
        (ends.is_none_or(|(until, latest)| latest < *until)).then_some(OPEN_PERIOD_NOTICE)
    }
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
        let is_selection = header.is_selection();
        if let Some(earlier) = &earlier {
            check_comparable(earlier, &checkpoint, is_selection)?;
        }
        let promised = if is_selection {
            header.records
        } else {
            checkpoint.size()
        };

        let mut seen = LinesSeen {
            is_selection,
            earlier: earlier.as_ref(),
            tree: Frontier::new(),
            next_index: 0,
            records: 0,
            latest: None,
        };
        while lines.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while let Some((number, line)) = lines.next_if(|_| bytes < BATCH_BYTES).transpose()? {
                bytes += line.len();
                batch.push((number, line));
            }
            let checked: Vec<_> = batch
                .par_iter()
                .map(|(_, line)| self.check_line(line, &checkpoint, &header))
                .collect();
            for ((number, _), line) in batch.iter().zip(checked) {
                line.and_then(|line| seen.add(&line))
                    .map_err(|error| error.at(format!("{name}, line {number}")))?;
            }
            progress(seen.tree.size(), promised);
        }

        for (found, promised) in [(seen.tree.size(), promised), (seen.records, header.records)] {
            if found != promised {
                let why = format!("{name} has {found} records where {promised} are promised");
                return Err(Error::unverified("truncated", why));
            }
        }
        if !is_selection && seen.tree.root() != checkpoint.root() {
            return Err(Error::unverified(
                "root_mismatch",
                ledger::Fault::RootMismatch,
            ));
        }
        Ok(Verified {
            notice: header.notice(seen.latest),
            records: seen.records,
            complete: header.complete,
            period: header.period,
            ..Verified::whole(&checkpoint, true, earlier.as_ref())
        })
    }

    fn check_line(
        &self,
        line: &str,
        checkpoint: &Checkpoint,
        header: &Header,
    ) -> Result<CheckedLine, Error> {
        let line: Line = canon_hash::from_slice(line.as_bytes()).map_err(malformed)?;
        if line.path.is_some() != header.is_selection() {
            return Err(malformed(
                "each line of a selection, and no other, has a `path`",
            ));
        }
        let (entry, sealed) = match (&line.record, line.body_sha256, line.stamp) {
            (Some(record), None, None) => {
                let (entry, _) = self.verify_record(record)?;
                (
                    entry.to_vec(),
                    Sealed::from_record(record).map_err(malformed)?,
                )
            }
            (None, Some(body), Some(stamp)) if header.period.is_some() => {
                let entry = [decode_hash(&body)?, Sha256::digest(&stamp).into()].concat();
                (
                    entry,
                    Sealed {
                        body: Vec::new(),
                        stamp,
                    },
                )
            }
            _ => return Err(malformed("the line holds no record, or more than a record")),
        };
        let (index, time) = sealed.position_and_time().map_err(malformed)?;
        if index != line.index {
            let why = "the record was signed for another position";
            return Err(Error::unverified("record_reordered", why));
        }
        let (leaf, has_record) = (tlog::leaf_hash(&entry), line.record.is_some());
        if let Some(path) = line.path {
            let path = path.iter().map(|hash| decode_hash(hash));
            let path = path.collect::<Result<Vec<_>, _>>()?;
            tlog::verify_inclusion(&leaf, index, checkpoint.size(), &path, &checkpoint.root())?;
        }
        match (header.period.as_ref().map(|it| it.holds(time)), has_record) {
            (Some(true), false) => Err(Error::unverified(
                "record_withheld",
                format!("record {index} is of the period, and was left out"),
            )),
            (Some(false), true) => Err(Error::unverified(
                "record_outside_period",
                format!("record {index} is not of the period"),
            )),
            _ => Ok(CheckedLine {
                index,
                leaf,
                time,
                has_record,
            }),
        }
    }
}

impl LinesSeen<'_> {
    fn add(&mut self, line: &CheckedLine) -> Result<(), Error> {
        let index = line.index;
        if index < self.next_index {
            return Err(Error::unverified(
                "record_reordered",
                format!("record {index} is repeated or out of order"),
            ));
        }
        if !self.is_selection && index > self.next_index {
            return Err(Error::unverified(
                "record_deleted",
                format!("record {} is missing or out of order", self.next_index),
            ));
        }
        self.next_index = index + 1;
        self.records += u64::from(line.has_record);
        self.latest = self.latest.max(Some(line.time));
        self.tree.push(line.leaf);
        match self.earlier {
            Some(earlier)
                if !self.is_selection
                    && earlier.size() == self.tree.size()
                    && earlier.root() != self.tree.root() =>
            {
                Err(tlog::Error::Inconsistent.into())
            }
            _ => Ok(()),
        }
    }
}

fn decode_hash(text: &str) -> Result<Hash, Error> {
    let hash = BASE64_STANDARD.decode(text).ok();
    hash.and_then(|bytes| bytes.try_into().ok())
        .ok_or_else(|| malformed("a hash is not 32 bytes in base64"))
}

fn read_header(line: &str) -> Result<Header, Error> {
    let header = canon_hash::parse_strict(line.as_bytes()).unwrap_or_default();
    match header.get("schema").and_then(Value::as_str) {
        Some(VERSION_1 | VERSION_2) => Some(canon_hash::from_value(header).map_err(malformed)?)
            .filter(Header::is_well_formed)
            .ok_or_else(|| malformed("the members of its header do not fit together")),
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
    is_selection: bool,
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
    } else if old < new && is_selection {
        Err(Error::invalid(
            "needs_complete_bundle",
            "a selection cannot show that the log extends an earlier checkpoint",
        )
        .with_fix("ask for a bundle of the whole log or of a period"))
    } else {
        Ok(())
    }
}

fn malformed(why: impl ToString) -> Error {
    Error::unverified("malformed_bundle", why)
}
