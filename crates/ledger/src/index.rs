//! The searchable columns of a record. They are derived from its signed bytes and from nothing
//! else, both when it is written and when it is audited.

use jiff::Timestamp;
use receipt::unverified::{self, Member};

use crate::Error;
use crate::sql::{Cell, check_names};

pub(crate) const COLUMNS: &str = "id, kind, at, actor, session, tool, outcome, behavior, pipeline, approval, opens, expires, idempotency";
const WIDTH: usize = 13;

pub(crate) struct Index<'a> {
    /// In the order of [`COLUMNS`].
    pub(crate) cells: [Cell<'a>; WIDTH],
    /// The position that the record was signed for.
    pub(crate) position: u64,
    /// When it was recorded, in Unix milliseconds.
    pub(crate) at: i64,
    /// The rate limits that it counts towards.
    pub(crate) counters: Vec<String>,
    /// The hash of a Decision's policy.
    pub(crate) policy: Option<&'a str>,
}

impl<'a> Index<'a> {
    /// `None` if the bytes are not a record.
    pub(crate) fn of(body: &'a [u8], stamp: &str) -> Option<Self> {
        let [
            mut id,
            mut kind,
            mut actor,
            mut session,
            mut tool,
            mut outcome,
        ] = [None; 6];
        let [
            mut behavior,
            mut pipeline,
            mut approval,
            mut opens,
            mut expires,
            mut idempotency,
        ] = [None; 6];
        let (mut counters, mut policy) = (Vec::new(), None);
        for member in unverified::members(body) {
            match member.ok()? {
                ("receipt_id", Member::Text(text)) => id = Some(text),
                ("kind", Member::Text(text)) => kind = Some(text),
                ("actor_passport", Member::Text(text)) => actor = Some(text),
                ("session_id", Member::Text(text)) => session = Some(text),
                ("tool", Member::Text(text)) => tool = Some(text),
                ("outcome", Member::Text(text)) => outcome = Some(text),
                ("behavior_id", Member::Text(text)) => behavior = Some(text),
                ("pipeline_id", Member::Text(text)) => pipeline = Some(text),
                ("approval_id", Member::Text(text)) => approval = Some(text),
                ("opens_fingerprint", Member::Text(text)) => opens = Some(text),
                ("opens_until", Member::Text(text)) => expires = Some(text),
                ("idempotency_key", Member::Text(text)) => idempotency = Some(text),
                ("policy_hash", Member::Text(text)) => policy = Some(text),
                ("counters", Member::Other(item)) => {
                    counters = canon_hash::from_value(unverified::decode_item(item).ok()?).ok()?;
                }
                _ => {}
            }
        }
        counters.sort();
        counters.dedup();

        let (position, at) = place(stamp)?;
        let expires = match expires {
            Some(text) => Some(milliseconds(text)?),
            None => None,
        };
        let cells = [
            id?.into(),
            kind?.into(),
            at.into(),
            actor?.into(),
            // Actions without a session form one session for their agent.
            session.or(outcome.and(Some(""))).into(),
            tool.into(),
            outcome.into(),
            behavior.into(),
            pipeline.into(),
            approval.into(),
            opens.into(),
            expires.into(),
            idempotency.into(),
        ];
        Some(Self {
            cells,
            position,
            at,
            counters,
            policy,
        })
    }

    /// Checks that every supported database can index the columns.
    pub(crate) fn check(&self) -> Result<(), Error> {
        check_names(&self.cells)?;
        // These share an index, and PostgreSQL's entries end at 2,704 bytes.
        match self.cells {
            [
                _,
                _,
                _,
                Cell::Text(actor),
                Cell::Text(session),
                Cell::Text(tool),
                ..,
            ] if actor.len() + session.len() + tool.len() > 2600 => Err(Error::Invalid {
                field: "the agent, session and tool",
                problem: "are together longer than 2,600 bytes",
            }),
            _ => Ok(()),
        }
    }

    /// The name of the first of `stored` that differs from what the record says.
    pub(crate) fn first_difference(&self, stored: &Columns) -> Option<&'static str> {
        let mut text = stored.text.as_str();
        let column =
            self.cells
                .iter()
                .zip(stored.cells)
                .position(|(derived, kept)| match kept {
                    Kept::Plain(cell) => cell != *derived,
                    Kept::Text(length) => {
                        let value;
                        (value, text) = text.split_at(length);
                        Cell::Text(value) != *derived
                    }
                    Kept::Foreign => true,
                })?;
        COLUMNS.split(", ").nth(column)
    }
}

/// A copy of a row's searchable columns, made with one allocation.
pub(crate) struct Columns {
    /// The text columns, end to end.
    text: String,
    cells: [Kept; WIDTH],
}

#[derive(Clone, Copy)]
enum Kept {
    Plain(Cell<'static>),
    /// The next so many bytes of the text.
    Text(usize),
    /// Of a type that no column holds.
    Foreign,
}

impl Columns {
    pub(crate) fn copy(row: &[Cell<'_>]) -> Self {
        let mut columns = Self {
            text: String::with_capacity(256),
            cells: [Kept::Foreign; WIDTH],
        };
        for (kept, cell) in columns.cells.iter_mut().zip(row) {
            *kept = match *cell {
                Cell::Null => Kept::Plain(Cell::Null),
                Cell::Int(value) => Kept::Plain(Cell::Int(value)),
                Cell::Text(value) => {
                    columns.text.push_str(value);
                    Kept::Text(value.len())
                }
                Cell::Real(_) | Cell::Bytes(_) => Kept::Foreign,
            };
        }
        columns
    }
}

/// The position and time in a stamp, without building a tree: an audit reads millions. Only the
/// provider and session can hold a quote or comma, and they lie between the two. A stamp of any
/// other shape fails its leaf's hash.
fn place(stamp: &str) -> Option<(u64, i64)> {
    let position = stamp.rsplit(',').nth(6)?.parse().ok()?;
    Some((position, milliseconds(stamp.split('"').nth(5)?)?))
}

fn milliseconds(time: &str) -> Option<i64> {
    Some(time.parse::<Timestamp>().ok()?.as_millisecond())
}
