//! How much of the log a bundle holds, and so what it can prove.

use home::clock;
use jiff::Timestamp;
use ledger::Filter;
use serde::{Deserialize, Serialize};

/// What a selection says before anything else.
pub const SELECTION_NOTICE: &str = "This is a selection. It cannot show that no record is missing.";

/// What a bundle proves that it holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Extent {
    /// Every record.
    Log,
    /// Every record of a period.
    Period,
    /// Some records, each of which is in the log.
    Selection,
}

impl Extent {
    /// What a bundle with this filter proves. Any filter but the two times makes a selection.
    pub fn of(filter: &Filter) -> Self {
        let others = Filter {
            since: None,
            until: None,
            ..filter.clone()
        };
        match (others == Filter::default(), filter.since.or(filter.until)) {
            (true, None) => Self::Log,
            (true, Some(_)) => Self::Period,
            (false, _) => Self::Selection,
        }
    }
}

/// A span of time. Each end is in UTC to the millisecond, as `2026-12-01T00:00:00.000Z`, or open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Period {
    /// Its first moment.
    pub since: Option<String>,
    /// The first moment after it.
    pub until: Option<String>,
}

impl Period {
    pub(super) fn of(filter: &Filter) -> Self {
        let spell = |time: Timestamp| clock::milliseconds(time.max(Timestamp::UNIX_EPOCH));
        Self {
            since: filter.since.map(spell),
            until: filter.until.map(spell),
        }
    }

    /// Whether each end has the one spelling in which times sort as their text does.
    pub(super) fn is_well_formed(&self) -> bool {
        self.since.iter().chain(&self.until).all(|text| {
            text.len() == 24
                && text
                    .parse()
                    .is_ok_and(|time| clock::milliseconds(time) == *text)
        })
    }

    pub(super) fn holds(&self, time: Timestamp) -> bool {
        let time = clock::milliseconds(time);
        self.since.as_ref().is_none_or(|since| *since <= time)
            && self.until.as_ref().is_none_or(|until| time < *until)
    }
}
