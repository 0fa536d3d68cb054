//! Budgets, at a cost that does not depend on how many actions are in the window.
//!
//! Each row holds its counter's running total, so the sum of a window is one subtraction.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use receipt::Amount;

use crate::index::Index;
use crate::limits::bounds;
use crate::sql::{Connection, Query, Row};
use crate::{Error, Fault, Lookup, Reader, Writer, schema};

/// Names a budget, and how long an amount counts against it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Budget {
    /// Names what is added up.
    pub counter: String,
    /// How long an amount counts for.
    pub window: SignedDuration,
}

/// What one commit knows of a budget.
pub(crate) struct Balance {
    pub(crate) window: SignedDuration,
    /// The running total before the window.
    base: Amount,
    total: Amount,
}

/// A row of `spending`, as an audit compares it: position, counter, time, amount and total.
pub(crate) type Spending = (u64, String, i64, Amount, Amount);

impl Balance {
    /// If the clock has stepped back, the order of the log is not that of the times. So the window
    /// is taken to start at its earliest row or after the last row that has left it, whichever
    /// leaves more in it.
    pub(crate) fn query(budget: &Budget, now: Timestamp) -> Query<'_> {
        let sql = "SELECT
              coalesce((SELECT total FROM spending WHERE counter = ?1 ORDER BY seq DESC LIMIT 1), '0'),
              coalesce((SELECT total FROM spending WHERE counter = ?1 AND at <= ?2
                        ORDER BY at DESC, seq DESC LIMIT 1), '0'),
              total, amount
            FROM (SELECT 1) AS always LEFT JOIN (
              SELECT total, amount FROM spending WHERE counter = ?1 AND at > ?2 AND at <= ?3
              ORDER BY at, seq LIMIT 1) AS earliest ON 1 = 1";
        let [after, until] = bounds(budget.window, now);
        (
            sql,
            vec![budget.counter.as_str().into(), after.into(), until.into()],
        )
    }

    pub(crate) fn read(
        db: &mut dyn Connection,
        budget: &Budget,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let (sql, params) = Self::query(budget, now);
        let balance = db.one(sql, &params, |mut row| {
            let (total, expired) = (amount(&mut row)?, amount(&mut row)?);
            let base = match { row }.optional_text()? {
                Some(_) => amount(&mut row)?.minus(amount(&mut row)?).min(expired),
                None => total,
            };
            let window = budget.window;
            Ok(Self {
                window,
                base,
                total,
            })
        })?;
        balance.ok_or(Error::Undone)
    }
}

fn amount(row: &mut Row<'_>) -> Result<Amount, Error> {
    row.text()?.parse().map_err(Error::unreadable)
}

impl Writer<'_> {
    /// What has been added to a budget within its window.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn spent(&mut self, budget: &Budget, now: Timestamp) -> Result<Amount, Error> {
        let balances = &self.load(&Lookup::Spent(budget.clone(), now))?.balances;
        let balance = balances.get(&budget.counter).ok_or(Error::Undone)?;
        Ok(balance.total.minus(balance.base))
    }

    /// Adds the amounts of a record that was just appended.
    pub(crate) fn track_amounts(&mut self, record: &Index<'_>) -> Result<(), Error> {
        for (&counter, &amount) in &record.amounts {
            if !self.state.balances.contains_key(counter) {
                // Only the running total is needed, which any window reads.
                let (counter, window) = (counter.into(), SignedDuration::ZERO);
                self.spent(&Budget { counter, window }, Timestamp::UNIX_EPOCH)?;
            }
            let balance = self.state.balances.get_mut(counter).ok_or(Error::Undone)?;
            balance.total = balance.total.plus(amount);
            let [amount, total] = [amount, balance.total].map(String::from);
            let sql = "INSERT INTO spending (seq, counter, at, amount, total) VALUES (?1, ?2, ?3, ?4, ?5)";
            let (position, at) = (record.position.into(), record.at.into());
            self.insert(
                sql,
                &[
                    position,
                    counter.into(),
                    at,
                    (&*amount).into(),
                    (&*total).into(),
                ],
            )?;
        }
        Ok(())
    }
}

impl Reader<'_> {
    /// The rows of the records from `start` up to `end`, sorted.
    pub(crate) fn spending(&mut self, start: u64, end: u64) -> Result<Vec<Spending>, Error> {
        if self.format == schema::FIRST {
            return Ok(Vec::new());
        }
        let sql =
            "SELECT seq, counter, at, amount, total FROM spending WHERE seq >= ?1 AND seq < ?2";
        let mut rows = self.db.all(sql, &[start.into(), end.into()], |mut row| {
            let (index, counter, at) = (row.unsigned()?, row.text()?.into(), row.int()?);
            let mut next = || amount(&mut row).map_err(|_| Fault::CountsAltered { index });
            Ok((index, counter, at, next()?, next()?))
        })?;
        rows.sort();
        Ok(rows)
    }
}

/// Works out, from the signed records alone, what the rows of `spending` must be.
#[derive(Default)]
pub(crate) struct Totals(BTreeMap<String, Amount>);

impl Totals {
    pub(crate) fn rows(&mut self, record: &Index<'_>) -> Vec<Spending> {
        let row = |(&counter, &amount): (&&str, &Amount)| {
            let total = self.0.entry(counter.into()).or_default();
            *total = total.plus(amount);
            (record.position, counter.into(), record.at, amount, *total)
        };
        record.amounts.iter().map(row).collect()
    }
}
