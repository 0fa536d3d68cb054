//! Rate limits, at a cost that does not depend on how many uses are in the window.
//!
//! The uses of a counter are numbered. A limit of `max` is reached while the `max`-th latest use
//! is still in the window, which takes one lookup to see.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::Error;
use crate::batch::MAX_MEMBERS;
use crate::sql::{Connection, Query};

/// How far a clock may step back, at least, without freeing a use.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_hours(1);

/// At most `max` uses of `counter` in any `window`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Limit {
    /// Names what is counted.
    pub counter: String,
    /// The number of uses that reaches the limit.
    pub max: u64,
    /// How long a use counts for.
    pub window: SignedDuration,
}

impl Limit {
    /// Whether a use dated `used` still counts at `now`.
    ///
    /// One that is dated a little after `now` does, so a clock that steps back frees nothing. One
    /// that is both an hour and a whole window ahead was made with a wrong clock, and does not.
    pub fn covers(&self, used: Timestamp, now: Timestamp) -> bool {
        self.covers_millisecond(used.as_millisecond(), now)
    }

    fn covers_millisecond(&self, used: i64, now: Timestamp) -> bool {
        let [after, until] = bounds(self.window, now);
        after < used && used <= until
    }
}

/// The times, in milliseconds, after which and until which a use counts.
pub(crate) fn bounds(window: SignedDuration, now: Timestamp) -> [i64; 2] {
    let after = now.checked_sub(window).unwrap_or(Timestamp::MIN);
    let until = now.checked_add(window.max(CLOCK_TOLERANCE));
    [after, until.unwrap_or(Timestamp::MAX)].map(Timestamp::as_millisecond)
}

/// What one commit needs to know of a counter.
pub(crate) struct Counter {
    limit: Limit,
    /// The ordinal of the latest use, or 0.
    latest: u64,
    /// The ordinal of the earliest use that was in the window when this was read.
    earliest: u64,
    /// The times, by ordinal, of the uses that can become the `max`-th latest during the commit.
    times: BTreeMap<u64, i64>,
}

impl Counter {
    pub(crate) fn query(limit: &Limit, now: Timestamp) -> Query<'_> {
        let sql = "SELECT latest, coalesce(earliest, latest + 1), coalesce(ordinal, 0), coalesce(at, 0)
            FROM (SELECT
              coalesce((SELECT ordinal FROM uses WHERE counter = ?1 ORDER BY ordinal DESC LIMIT 1), 0) AS latest,
              (SELECT ordinal FROM uses WHERE counter = ?1 AND at > ?2 AND at <= ?3
               ORDER BY at, ordinal LIMIT 1) AS earliest
              LIMIT 1) AS ends
            LEFT JOIN uses ON counter = ?1 AND ordinal > latest - ?4 AND ordinal <= latest - ?4 + ?5";
        let [after, until] = bounds(limit.window, now);
        let params = vec![
            limit.counter.as_str().into(),
            after.into(),
            until.into(),
            limit.max.into(),
            (MAX_MEMBERS as u64).into(),
        ];
        (sql, params)
    }

    pub(crate) fn read(
        db: &mut dyn Connection,
        limit: &Limit,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let (sql, params) = Self::query(limit, now);
        let (mut latest, mut earliest) = (0, 1);
        let times = db.all(sql, &params, |mut row| {
            (latest, earliest) = (row.unsigned()?, row.unsigned()?);
            Ok((row.unsigned()?, row.int()?))
        })?;
        Ok(Self {
            limit: limit.clone(),
            latest,
            earliest,
            times: times.into_iter().collect(),
        })
    }

    /// Whether [`Self::uses`] can answer for `limit` without another read.
    pub(crate) fn answers(&self, limit: &Limit) -> bool {
        self.limit == *limit
            && self
                .deciding_use()
                .is_none_or(|it| self.times.contains_key(&it))
    }

    /// The limit's `max` if it is reached at `now`, or else the smaller number of uses in its window.
    pub(crate) fn uses(&self, now: Timestamp) -> Result<u64, Error> {
        if let Some(ordinal) = self.deciding_use() {
            let missing = || Error::unreadable("a use of a rate limit was deleted");
            let used = self.times.get(&ordinal).ok_or_else(missing)?;
            if self.limit.covers_millisecond(*used, now) {
                return Ok(self.limit.max);
            }
        }
        let in_window = (self.latest + 1).saturating_sub(self.earliest);
        Ok(in_window.min(self.limit.max.saturating_sub(1)))
    }

    /// Adds a use, and returns its ordinal.
    pub(crate) fn add(&mut self, at: i64) -> u64 {
        self.latest += 1;
        self.times.insert(self.latest, at);
        self.latest
    }

    /// The ordinal of the `max`-th latest use, if there have been so many.
    fn deciding_use(&self) -> Option<u64> {
        let earlier = self.latest.checked_sub(self.limit.max)?;
        (earlier < self.latest).then_some(earlier + 1)
    }
}
