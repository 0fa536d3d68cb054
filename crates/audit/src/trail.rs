//! Queries. Everything that they show is read from a record whose signatures were just checked.

use std::ops::Range;

use canon_hash::Map;
use diagnostic::Error;
use home::OpenHome;
use home::keys::PublicKeys;
use jiff::{SignedDuration, Timestamp};
use ledger::{Filter, Listed, Order, Overview, Record, Tally};
use rayon::prelude::*;
use receipt::{Body, Receipt};
use serde::Serialize;

use super::{find, resolve};

/// One record: its position, then the members of its signed body.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Entry {
    /// Its position in the log.
    pub index: u64,
    /// Whether both of its signatures hold. If not, the only other member is `error`.
    pub verified: bool,
    /// Every signed member, for printing. A Decision also has `agent_id` and `decided_at`.
    #[serde(flatten)]
    pub fields: Map,
    /// The signed body as its type, or why it cannot be read.
    #[serde(skip)]
    pub body: Result<Body, String>,
}

impl Entry {
    fn of(record: &Record, keys: &PublicKeys) -> Self {
        match keys.verify(record) {
            Ok(receipt) => Self::from_receipt(record.index, &receipt),
            Err(error) => Self::unverified(record.index, error),
        }
    }

    /// A row that was found by an edited column must not pass for a match.
    fn of_row(row: &Listed, keys: &PublicKeys) -> Self {
        let entry = Self::of(&row.record, keys);
        match row.check_columns() {
            Err(fault) if entry.verified => Self::unverified(entry.index, fault),
            _ => entry,
        }
    }

    fn unverified(index: u64, cause: impl ToString) -> Self {
        Self {
            index,
            verified: false,
            fields: Map::from([("error", cause.to_string().into())]),
            body: Err(cause.to_string()),
        }
    }

    pub(super) fn from_receipt(index: u64, receipt: &Receipt) -> Self {
        let (mut fields, body) = (receipt.members().clone(), receipt.body());
        if let Some(body) = body.as_ref().ok().filter(|body| body.decision().is_some()) {
            let decided_at = body.time().ok().map(|time| time.to_string());
            fields.insert("agent_id".into(), body.actor_passport.as_str().into());
            fields.insert("decided_at".into(), decided_at.into());
        }
        fields.insert("key_id".into(), receipt.key_id().into());
        Self {
            index,
            verified: true,
            fields,
            body: body.map_err(|error| error.to_string()),
        }
    }
}

/// Up to `limit` matching records, newest first. For the next page, set the filter's
/// `before_index` to the last one's index.
///
/// # Errors
/// The ledger cannot be read.
pub fn entries(home: &OpenHome, filter: &Filter, limit: u64) -> Result<Vec<Entry>, Error> {
    entries_in(home, filter, Order::NewestFirst, limit)
}

/// [`entries`], from either end of the log.
///
/// # Errors
/// The ledger cannot be read.
pub fn entries_in(
    home: &OpenHome,
    filter: &Filter,
    order: Order,
    limit: u64,
) -> Result<Vec<Entry>, Error> {
    home.read_public(|reader, keys| {
        let filter = resolve(reader, home, filter)?;
        let rows = reader.listed(&filter, order, limit)?;
        Ok(rows.par_iter().map(|it| Entry::of_row(it, keys)).collect())
    })
}

/// The records that opened, ruled on and spent one approval request, oldest first.
///
/// # Errors
/// The ledger cannot be read.
pub fn approval_entries(home: &OpenHome, request_id: &str) -> Result<Vec<Entry>, Error> {
    home.read_public(|reader, keys| {
        let records = reader.approval_records(request_id)?;
        Ok(records.iter().map(|it| Entry::of(it, keys)).collect())
    })
}

/// How many records match, and when the earliest was recorded.
///
/// # Errors
/// The ledger cannot be read.
pub fn overview(home: &OpenHome, filter: &Filter) -> Result<Overview, Error> {
    home.read_public(|reader, _| {
        let filter = resolve(reader, home, filter)?;
        Ok(reader.overview(&filter)?)
    })
}

/// The runs of positions whose records were deleted from the ledger, in order.
///
/// # Errors
/// The ledger cannot be read, or its head does not verify.
pub fn gaps(home: &OpenHome) -> Result<Vec<Range<u64>>, Error> {
    home.read_public(|reader, _| Ok(reader.gaps()?))
        .map_err(Error::in_audit)
}

/// One record, after checking its signatures and its place in the log.
///
/// # Errors
/// There is none with this id (`record_not_found`), or it does not verify.
pub fn entry(home: &OpenHome, receipt_id: &str) -> Result<Entry, Error> {
    let entry = home.read_public(|reader, keys| {
        let record = find(reader, receipt_id)?;
        let receipt = keys.verify(&record)?;
        if receipt.receipt_id() != receipt_id {
            return Err(ledger::Error::from(ledger::Fault::ColumnAltered {
                index: record.index,
                column: "id",
            })
            .into());
        }
        let head = reader.checkpoint()?;
        reader.prove(&record, &head)?;
        Ok(Entry::from_receipt(record.index, &receipt))
    });
    entry.map_err(Error::in_audit)
}

/// The matching Decisions made since `start`, counted by outcome in spans of `span`.
///
/// # Errors
/// The ledger cannot be read.
pub fn tally(
    home: &OpenHome,
    filter: &Filter,
    start: Timestamp,
    span: SignedDuration,
) -> Result<Vec<Tally>, Error> {
    home.read_public(|reader, _| {
        let filter = resolve(reader, home, filter)?;
        Ok(reader.tally(&filter, start, span)?)
    })
}

/// The text of a policy that has been used, without its comments and tests.
///
/// # Errors
/// No Decision used a policy with this hash, or the kept text was altered.
pub fn policy_text(home: &OpenHome, hash: &str) -> Result<String, Error> {
    home.read_public(|reader, _| {
        kept_policy(reader, hash)?.ok_or_else(|| {
            Error::not_found(
                "policy_not_found",
                "no Decision used a policy with this hash",
            )
            .with_fix("copy `policy_hash` from `crux-jev audit show`")
        })
    })
}

/// A kept policy's text, checked against its hash.
pub(super) fn kept_policy(
    reader: &mut ledger::Reader<'_>,
    hash: &str,
) -> Result<Option<String>, Error> {
    match reader.policy(hash)? {
        Some(text) if crate::input::sha256(text.as_bytes()) != hash => Err(Error::unverified(
            "policy_edited",
            "a kept policy was edited: it does not match its hash",
        )
        .with_fix("restore the ledger from a backup")),
        text => Ok(text),
    }
}
