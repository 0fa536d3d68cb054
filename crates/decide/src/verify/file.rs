//! Verifies saved records with no store: in batches, on every core, in little memory.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::PathBuf;

use canon_hash::{MAX_DOCUMENT_BYTES, Value};
use diagnostic::{Error, ErrorKind};
use home::{Env, Home, text};
use rayon::prelude::*;
use receipt::{Expected, Keyring, UnverifiedReceipt};
use tempfile::SpooledTempFile;

use super::{Demands, ReceiptCheck, list};
use crate::pin::{missing, read_if_present, read_keyring};
use crate::settings::daemon_keyring;

const BATCH_BYTES: usize = 8 << 20;
const BATCH_RECORDS: usize = 4096;
/// A line can list a record after each of its commas, and an entry is far larger than `0,`.
const BATCH_COMMAS: usize = 100_000;
/// Entries past this many bytes wait in a temporary file.
const SPOOL_BYTES: usize = 16 << 20;

/// The verdict on a file. Entries are held back until the end, because the last line may put the
/// first one's id in doubt.
pub struct FileReport {
    /// The paths of the keyrings that were trusted.
    pub keyring: String,
    /// How many records the file holds.
    pub records: u64,
    passed: u64,
    ids: HashMap<String, Claims>,
    spool: SpooledTempFile,
}

/// All that the file says under one id.
struct Claims {
    body: u64,
    other_bodies: BTreeSet<u64>,
    passed: u64,
}

/// Verifies every record or bare payload in `source`: JSON Lines, or one JSON value that may be an
/// array. `progress` is told how many bytes each batch covered.
///
/// Without a keyring in `demands` or `CRUX_RECEIPT_KEYRING`, it trusts the home's and the daemon's.
///
/// # Errors
/// There is no usable keyring, or the file cannot be read or holds no record.
pub fn from_file(
    env: &Env,
    source: impl Read,
    name: &str,
    demands: &Demands,
    progress: impl Fn(u64),
) -> Result<FileReport, Error> {
    let (keyring, paths) = trusted(env, demands)?;
    let checker = Checker {
        keyring,
        expected: &demands.expected,
        hasher: RandomState::new(),
    };
    let spool = SpooledTempFile::new(SPOOL_BYTES);
    let mut report = FileReport {
        keyring: list(paths),
        records: 0,
        passed: 0,
        ids: HashMap::new(),
        spool,
    };

    let mut lines = text::lines(source, name).map(|line| line.map_err(as_evidence));
    if let Some((number, first)) = lines.next().transpose()? {
        let value = canon_hash::parse_strict(first.as_bytes())
            .or_else(|_| whole_document(number, first, &mut lines));
        let value = value.map_err(|error| error_in(name, error))?;
        report.add_listed(&checker, number, value)?;
    }
    while let Some((bytes, mut batch)) = next_batch(&mut lines)? {
        // Only the line that filled the batch can list any number of records.
        let last = batch.pop();
        report.add(in_parallel(batch, |(number, line)| {
            checker.line(number, &line)
        }))?;
        if let Some((number, line)) = last {
            match canon_hash::parse_strict(line.as_bytes()) {
                Ok(value) => report.add_listed(&checker, number, value)?,
                Err(error) => report.add(vec![checker.record(number, Err(error.into()))])?,
            }
        }
        progress(bytes as u64);
    }
    if report.records == 0 {
        return Err(
            Error::unverified("no_records", format!("{name} holds no record"))
                .with_fix("save one with `crux-jev receipt show ID`"),
        );
    }
    Ok(report)
}

impl FileReport {
    /// How many records do not verify.
    pub fn failed(&self) -> u64 {
        let doubted = self
            .ids
            .values()
            .filter(|claims| !claims.other_bodies.is_empty());
        self.records - self.passed + doubted.map(|claims| claims.passed).sum::<u64>()
    }

    /// Each record's [`ReceiptCheck`] as JSON text, in the file's order.
    ///
    /// # Errors
    /// The temporary file cannot be read back.
    pub fn into_entries(mut self) -> Result<impl Iterator<Item = Result<String, Error>>, Error> {
        self.ids.retain(|_, claims| !claims.other_bodies.is_empty());
        self.spool.rewind().map_err(spool_failed)?;
        Ok(BufReader::with_capacity(1 << 16, self.spool)
            .lines()
            .map(move |json| {
                let json = json.map_err(spool_failed)?;
                if self.ids.is_empty() {
                    return Ok(json);
                }
                let entry = &canon_hash::parse(json.as_bytes())?;
                let id = entry["receipt_id"].as_str();
                let Some(claims) = id.and_then(|id| self.ids.get(id)) else {
                    return Ok(json);
                };
                let doubted = ReceiptCheck::rejected(
                    id,
                    receipt::Error::Ambiguous(claims.other_bodies.len() + 1),
                );
                Ok(canon_hash::to_string(&ReceiptCheck {
                    line: entry["line"].as_u64(),
                    ..doubted
                })?)
            }))
    }

    /// Adds the records in one value, a batch at a time.
    fn add_listed(&mut self, checker: &Checker<'_>, line: u64, value: Value) -> Result<(), Error> {
        for batch in records_in(value).chunks_mut(BATCH_RECORDS) {
            let batch = batch.iter_mut().map(std::mem::take).collect();
            self.add(in_parallel(batch, |record| {
                vec![checker.record(line, Ok(record))]
            }))?;
        }
        Ok(())
    }

    fn add(&mut self, batch: Vec<Checked>) -> Result<(), Error> {
        let mut entries = BufWriter::with_capacity(1 << 16, &mut self.spool);
        for checked in batch {
            self.records += 1;
            self.passed += u64::from(checked.passed);
            entries.write_all(&checked.json?).map_err(spool_failed)?;
            entries.write_all(b"\n").map_err(spool_failed)?;
            if let Some((id, body)) = checked.claim {
                let claims = self.ids.entry(id).or_insert(Claims {
                    body,
                    other_bodies: BTreeSet::new(),
                    passed: 0,
                });
                claims.passed += u64::from(checked.passed);
                if body != claims.body {
                    claims.other_bodies.insert(body);
                }
            }
        }
        entries.flush().map_err(spool_failed)
    }
}

struct Checker<'a> {
    keyring: Keyring,
    expected: &'a Expected,
    /// Keyed afresh on each run, so that no file can be made to give two bodies one hash.
    hasher: RandomState,
}

struct Checked {
    json: Result<Vec<u8>, canon_hash::Error>,
    passed: bool,
    /// The id that it claims, and a hash of its body.
    claim: Option<(String, u64)>,
}

impl Checker<'_> {
    fn line(&self, number: u64, line: &str) -> Vec<Checked> {
        match canon_hash::parse_strict(line.as_bytes()) {
            Ok(value) => records_in(value)
                .into_iter()
                .map(|record| self.record(number, Ok(record)))
                .collect(),
            Err(error) => vec![self.record(number, Err(error.into()))],
        }
    }

    fn record(&self, line: u64, record: Result<Value, receipt::Error>) -> Checked {
        let body = record.as_ref().ok().map(|record| {
            self.hasher
                .hash_one(record.get("payload").unwrap_or(record)["body_cbor_hex"].as_str())
        });
        let entry = match record.and_then(claim) {
            Ok(claim) => ReceiptCheck::check(&claim, &self.keyring, self.expected).0,
            Err(error) => ReceiptCheck::rejected(None, error),
        };
        let entry = ReceiptCheck {
            line: Some(line),
            ..entry
        };
        Checked {
            json: canon_hash::to_vec(&entry),
            passed: entry.verified,
            claim: entry.receipt_id.zip(body),
        }
    }
}

/// Reads a record. Our other outputs are easily taken for one, so each is told its own command.
fn claim(value: Value) -> Result<UnverifiedReceipt, receipt::Error> {
    let has = |name: &str| value.get(name).is_some();
    let mistaken = if has("checkpoint") || has("record") {
        Some("it is part of a bundle; use `crux-jev audit verify --bundle FILE`")
    } else if has("receipt_id") && (has("outcome") || has("answers")) {
        Some(
            "it is a printed result, which only names its record; use `crux-jev verify ID` with its `receipt_id`, or save the record with `crux-jev receipt show ID`",
        )
    } else {
        None
    };
    UnverifiedReceipt::try_from(value)
        .map_err(|error| mistaken.map_or(error, receipt::Error::MalformedRecord))
}

/// The items of an array or of a daemon's listing, or else the value itself.
fn records_in(mut value: Value) -> Vec<Value> {
    let is_record = value
        .get("payload")
        .or(value.get("body_cbor_hex"))
        .is_some();
    let listing = value
        .get_mut("observations")
        .filter(|_| !is_record)
        .map(std::mem::take);
    match listing.unwrap_or(value) {
        Value::Array(records) => records,
        record => vec![record],
    }
}

type Line = Result<(u64, String), Error>;

/// Reads a value that spans all the remaining lines. Blank lines are put back for error positions.
fn whole_document(
    first_number: u64,
    first: String,
    rest: impl Iterator<Item = Line>,
) -> Result<Value, Error> {
    let (mut document, mut next_number) = (String::new(), 1);
    for line in [Ok((first_number, first))].into_iter().chain(rest) {
        let (number, line) = line?;
        document.extend((next_number..number).map(|_| '\n'));
        document += &line;
        next_number = number + 1;
        if document.len() > MAX_DOCUMENT_BYTES {
            break;
        }
    }
    Ok(canon_hash::parse_strict(document.as_bytes())?)
}

type Batch = (usize, Vec<(u64, String)>);

fn next_batch(lines: &mut impl Iterator<Item = Line>) -> Result<Option<Batch>, Error> {
    let (mut bytes, mut commas, mut batch) = (0, 0, Vec::new());
    while bytes < BATCH_BYTES
        && commas < BATCH_COMMAS
        && let Some(line) = lines.next().transpose()?
    {
        bytes += line.1.len();
        commas += 1 + line.1.bytes().filter(|byte| *byte == b',').count();
        batch.push(line);
    }
    Ok((!batch.is_empty()).then_some((bytes, batch)))
}

/// Maps `items` on every core, keeping their order.
fn in_parallel<T: Send>(items: Vec<T>, check: impl Fn(T) -> Vec<Checked> + Sync) -> Vec<Checked> {
    items.into_par_iter().flat_map_iter(&check).collect()
}

fn trusted(env: &Env, demands: &Demands) -> Result<(Keyring, Vec<PathBuf>), Error> {
    if let Some(path) = demands.keyring.clone().or(env.path("CRUX_RECEIPT_KEYRING")) {
        return Ok((read_keyring(&path)?, vec![path]));
    }
    let usual = [
        Home::locate(env).map(|home| home.keyring()),
        daemon_keyring(env),
    ];
    let usual: Vec<_> = usual.into_iter().flatten().collect();
    let mut found: Option<(Keyring, Vec<PathBuf>)> = None;
    for path in &usual {
        let Some(keyring) = read_if_present(path)? else {
            continue;
        };
        let (all, paths) = found.get_or_insert_with(|| (keyring.clone(), Vec::new()));
        for key in keyring.keys() {
            all.add(key.clone());
        }
        paths.push(path.clone());
    }
    found.ok_or_else(|| missing(list(usual).as_ref()))
}

/// A file that is garbled is evidence that fails. One that cannot be opened is a usage error.
fn as_evidence(error: Error) -> Error {
    if error.code() == "cannot_read" {
        error
    } else {
        error.with_kind(ErrorKind::Unverified)
    }
}

fn error_in(name: &str, error: Error) -> Error {
    as_evidence(error)
        .at(name)
        .with_fix("give one JSON value, or one record a line as `jq -c` writes them")
}

fn spool_failed(error: io::Error) -> Error {
    Error::cannot_write(&std::env::temp_dir(), error)
}
