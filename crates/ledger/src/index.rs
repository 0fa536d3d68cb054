//! The searchable columns of a record. They are derived from its signed bytes and from nothing
//! else, both when it is written and when it is audited.

use std::collections::BTreeMap;

use receipt::unverified::Searchable;
use receipt::{Amount, Outcome, Sealed};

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
    pub(crate) counters: Vec<&'a str>,
    /// What it adds to each budget.
    pub(crate) amounts: BTreeMap<&'a str, Amount>,
    /// The hash of a Decision's policy.
    pub(crate) policy: Option<&'a str>,
}

impl<'a> Index<'a> {
    /// `None` if the bytes are not a record.
    pub(crate) fn of(record: &'a Sealed) -> Option<Self> {
        let mut body = Searchable::read(&record.body).ok()?;
        body.counters.sort_unstable();
        body.counters.dedup();
        let (position, time) = record.position_and_time().ok()?;
        let at = time.as_millisecond();
        let cells = [
            body.receipt_id.into(),
            body.kind.into(),
            at.into(),
            body.actor_passport.into(),
            // Actions without a session form one session for their agent.
            body.session_id.or(body.outcome.and(Some(""))).into(),
            body.tool.into(),
            body.outcome.map(Outcome::as_str).into(),
            body.behavior_id.into(),
            body.pipeline_id.into(),
            body.approval_id.into(),
            body.opens_fingerprint.into(),
            body.opens_until.map(|time| time.as_millisecond()).into(),
            body.idempotency_key.into(),
        ];
        Some(Self {
            cells,
            position,
            at,
            counters: body.counters,
            amounts: body.amounts,
            policy: body.policy_hash,
        })
    }

    /// The value of the text column with this name.
    pub(crate) fn text(&self, column: &str) -> Option<&'a str> {
        match COLUMNS
            .split(", ")
            .zip(self.cells)
            .find(|it| it.0 == column)
        {
            Some((_, Cell::Text(text))) => Some(text),
            _ => None,
        }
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
