//! Writing records out as a bundle for an auditor, and the paging that every export shares.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use canon_hash::{Value, json};
use diagnostic::Error;
use home::keys::PublicKeys;
use home::{OpenHome, record};
use ledger::{Fault, Filter, Order, Reader, Record, SignedHead};
use sha2::{Digest, Sha256};
use tlog::Frontier;

use super::bundle::Header;
use super::prove::encode_path;
use super::{Extent, PAGE, Period, Progress, resolve};

/// Writes the matching records as a bundle, in JSON Lines, and returns its first line.
/// [`Extent::of`] says what the bundle will prove.
///
/// # Errors
/// The ledger cannot be read or was altered, or `out` cannot be written.
pub fn export_bundle(
    home: &OpenHome,
    filter: &Filter,
    out: &mut dyn Write,
    progress: Progress<'_>,
) -> Result<Value, Error> {
    write_bundle(home, filter, out, progress).map_err(Error::in_audit)
}

fn write_bundle(
    home: &OpenHome,
    filter: &Filter,
    out: &mut dyn Write,
    progress: Progress<'_>,
) -> Result<Value, Error> {
    let mut export = Export::begin(home, filter)?;
    let (records, size, extent) = (export.records, export.head.size, Extent::of(filter));
    let period = (extent == Extent::Period).then(|| Period::of(filter));
    let is_selection = extent == Extent::Selection && records < size;
    if period.is_some() {
        export.widen_to_log();
    }
    let head = &export.head;
    let header = Header::new(is_selection, period.clone(), records, head.note.clone());
    let header = canon_hash::to_value(&header)?;
    writeln!(out, "{header}").map_err(Error::cannot_output)?;

    let (mut tree, mut written) = (Frontier::new(), 0);
    let line = |reader: &mut Reader<'_>, _: &PublicKeys, record: &Record| {
        let (index, sealed) = (record.index, &record.sealed);
        if is_selection {
            let path = encode_path(&reader.prove(record, head)?.path);
            return Ok(json!({"index": index, "record": record::whole(record)?, "path": path}));
        }
        tree.push(tlog::leaf_hash(&record.entry()));
        let (_, time) =
            (sealed.position_and_time()).map_err(|_| fault(Fault::Altered { index }))?;
        if period.as_ref().is_some_and(|period| !period.holds(time)) {
            let body = BASE64_STANDARD.encode(Sha256::digest(&sealed.body));
            return Ok(json!({"index": index, "body_sha256": body, "stamp": &sealed.stamp}));
        }
        written += 1;
        Ok(json!({"index": index, "record": record::whole(record)?}))
    };
    export.run(progress, line, |line| {
        writeln!(out, "{line}").map_err(Error::cannot_output)
    })?;
    if !is_selection && tree.root() != head.root {
        return Err(fault(Fault::RootMismatch));
    }
    if !is_selection && written != records {
        let why = "the ledger's searchable times are not those that its records sign";
        return Err(Error::unverified("index_edited", why).with_fix("run `crux-jev audit verify`"));
    }
    Ok(header)
}

fn fault(fault: Fault) -> Error {
    ledger::Error::from(fault).into()
}

/// The records that matched a filter under one checkpoint.
pub(super) struct Export<'a> {
    home: &'a OpenHome,
    filter: Filter,
    head: SignedHead,
    pub(super) records: u64,
}

impl<'a> Export<'a> {
    pub(super) fn begin(home: &'a OpenHome, filter: &Filter) -> Result<Self, Error> {
        if filter
            .since
            .zip(filter.until)
            .is_some_and(|(since, until)| until <= since)
        {
            return Err(
                Error::invalid("empty_period", "the period does not end after it begins")
                    .with_fix("for November, give --since 2026-11-01 --until 2026-12-01"),
            );
        }
        home.read_public(|reader, _| {
            let (mut filter, head) = (resolve(reader, home, filter)?, reader.checkpoint()?);
            filter.before_index = Some(filter.before_index.unwrap_or(u64::MAX).min(head.size));
            let records = reader.count(&filter)?;
            Ok(Self {
                home,
                filter,
                head,
                records,
            })
        })
    }

    /// Makes it visit every record under its checkpoint.
    fn widen_to_log(&mut self) {
        self.records = self.head.size;
        self.filter = Filter {
            before_index: Some(self.head.size),
            ..Filter::default()
        };
    }

    /// Converts each record and writes it. Records never change, so each page has a snapshot of its
    /// own: one that stayed open behind a stalled `write` would make the write-ahead log grow.
    pub(super) fn run<T>(
        &self,
        progress: Progress<'_>,
        mut convert: impl FnMut(&mut Reader<'_>, &PublicKeys, &Record) -> Result<T, Error>,
        mut write: impl FnMut(T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut done, mut rest) = (0, self.filter.clone());
        loop {
            let page: Vec<T> = self.home.read_public(|reader, keys| {
                let page = reader.records(&rest, Order::OldestFirst, PAGE)?;
                rest.from_index = page.last().map(|last| last.index + 1);
                page.iter()
                    .map(|record| convert(reader, keys, record))
                    .collect()
            })?;
            if page.is_empty() {
                return Ok(());
            }
            done += page.len() as u64;
            page.into_iter().try_for_each(&mut write)?;
            progress(done, self.records);
        }
    }
}
