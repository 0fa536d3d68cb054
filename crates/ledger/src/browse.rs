//! Queries for a person who browses the log: rows with their columns, gaps, totals and ids.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use crate::index::{self, Columns, Index};
use crate::sql::{Cell, Row};
use crate::{Error, Fact, Fault, Filter, Order, Reader, Record, SessionKey};

/// A record, with the columns by which a query found it.
pub struct Listed {
    /// The record. Nothing in it is verified.
    pub record: Record,
    columns: Columns,
}

/// How many records match a filter, and when they were recorded.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Overview {
    /// The number of records.
    pub count: u64,
    /// The time of the earliest, if there is one.
    pub earliest: Option<Timestamp>,
    /// The position of the first, if there is one.
    pub first_index: Option<u64>,
}

/// How many Decisions of one outcome fell in one span of time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tally {
    /// Counts spans from the start of the query.
    pub span: u64,
    /// The outcome.
    pub outcome: String,
    /// The number of Decisions.
    pub count: u64,
}

impl Listed {
    pub(crate) fn from_row(row: Row<'_>) -> Result<Self, Error> {
        Ok(Self {
            record: Record::from_row(row)?,
            columns: Columns::copy(row.0.get(3..).unwrap_or_default()),
        })
    }

    /// Checks the row's position and columns against the record's own bytes.
    ///
    /// # Errors
    /// They differ, so a filter may have matched something that the record does not say.
    pub fn check_columns(&self) -> Result<(), Fault> {
        let index = self.record.index;
        let signed = Index::of(&self.record.sealed).ok_or(Fault::Altered { index })?;
        if signed.position != index {
            let signed_for = signed.position;
            return Err(Fault::Moved { index, signed_for });
        }
        match signed.first_difference(&self.columns) {
            Some(column) => Err(Fault::ColumnAltered { index, column }),
            None => Ok(()),
        }
    }
}

impl Reader<'_> {
    /// [`Self::records`], with each row's columns.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn listed(
        &mut self,
        filter: &Filter,
        order: Order,
        limit: u64,
    ) -> Result<Vec<Listed>, Error> {
        self.rows(filter, order, limit, &format!(", {}", index::COLUMNS))
    }

    /// The runs of positions that the checkpoint covers but no row holds, in order.
    ///
    /// # Errors
    /// The store cannot be read, or no trusted key signed its head.
    pub fn gaps(&mut self) -> Result<Vec<Range<u64>>, Error> {
        let size = self.checkpoint()?.size;
        // A count with no condition reads a small index, and not the records themselves.
        let covered = "SELECT (SELECT count(*) FROM records)
            - (SELECT count(*) FROM records WHERE seq < 0) - (SELECT count(*) FROM records WHERE seq >= ?1)";
        if self.db.number(covered, &[size.into()])? == size {
            return Ok(Vec::new());
        }
        let sql = "SELECT expected, seq FROM (
              SELECT seq, coalesce(lag(seq) OVER (ORDER BY seq) + 1, 0) AS expected
              FROM (SELECT seq FROM records WHERE seq >= 0 AND seq < ?1 UNION ALL SELECT ?1) AS present) AS steps
            WHERE seq > expected ORDER BY seq";
        self.db.all(sql, &[size.into()], |mut row| {
            Ok(row.unsigned()?..row.unsigned()?)
        })
    }

    /// Counts the matching records.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn overview(&mut self, filter: &Filter) -> Result<Overview, Error> {
        let mut overview = Overview::default();
        let mut add = |mut row: Row<'_>| {
            overview.count += row.unsigned()?;
            let at = (row.int().ok()).and_then(|at| Timestamp::from_millisecond(at).ok());
            overview.earliest = overview.earliest.into_iter().chain(at).min();
            overview.first_index = overview.first_index.or(row.unsigned().ok());
            Ok(())
        };
        if filter.phase.is_some() {
            // The phase has no column, so each record is counted by itself.
            self.each_match(filter, "CAST(1 AS BIGINT), at, seq", add)?;
        } else {
            let (condition, params) = filter.to_sql();
            let sql = format!("SELECT count(*), min(at), min(seq) FROM records WHERE {condition}");
            self.db.each(&sql, &params, &mut add)?;
        }
        Ok(overview)
    }

    /// The matching Decisions made since `start`, counted by outcome in spans of `span`.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn tally(
        &mut self,
        filter: &Filter,
        start: Timestamp,
        span: SignedDuration,
    ) -> Result<Vec<Tally>, Error> {
        let start = start.as_millisecond();
        let span = i64::try_from(span.as_millis()).unwrap_or(i64::MAX).max(1);
        if filter.phase.is_some() {
            return self.tally_in_phase(filter, start, span);
        }
        let (condition, mut params) = filter.to_sql();
        let (first, second) = (params.len() + 1, params.len() + 2);
        params.extend([Cell::Int(start), Cell::Int(span)]);
        let sql = format!(
            "SELECT (at - ?{first}) / ?{second}, outcome, count(*) FROM records
             WHERE {condition} AND at >= ?{first} AND outcome IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2"
        );
        self.db.all(&sql, &params, |mut row| {
            Ok(Tally {
                span: row.unsigned()?,
                outcome: row.text()?.into(),
                count: row.unsigned()?,
            })
        })
    }

    /// The phase has no column, so the database cannot count by it.
    fn tally_in_phase(
        &mut self,
        filter: &Filter,
        start: i64,
        span: i64,
    ) -> Result<Vec<Tally>, Error> {
        let mut counts = BTreeMap::<(u64, String), u64>::new();
        self.each_match(filter, "at, outcome", |mut row| {
            let since_start = u64::try_from(row.int()?.saturating_sub(start)).ok();
            if let Some((time, outcome)) = since_start.zip(row.optional_text()?) {
                *counts
                    .entry((time / span.unsigned_abs(), outcome.into()))
                    .or_default() += 1;
            }
            Ok(())
        })?;
        let tally = |((span, outcome), count)| Tally {
            span,
            outcome,
            count,
        };
        Ok(counts.into_iter().map(tally).collect())
    }

    /// Up to `limit` sessions that have one of these ids, latest first. It reads every row.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn sessions_named(&mut self, ids: &[String], limit: u64) -> Result<Vec<SessionKey>, Error> {
        let places: String = (1..=ids.len()).map(|n| format!(", ?{}", n + 1)).collect();
        let sql = format!(
            "SELECT actor, session FROM records WHERE session IN (NULL{places})
             GROUP BY actor, session ORDER BY max(seq) DESC LIMIT ?1"
        );
        let mut params = vec![limit.into()];
        params.extend(ids.iter().map(|id| Cell::Text(id)));
        self.db.all(&sql, &params, |mut row: Row<'_>| {
            Ok(SessionKey {
                actor: row.text()?.into(),
                id: row.text()?.into(),
            })
        })
    }

    /// The current and earlier versions of the facts that name this receipt, oldest first.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn facts_of_receipt(&mut self, receipt_id: &str) -> Result<Vec<Fact>, Error> {
        self.whole_facts("source_receipt = ?1", &[receipt_id.into()])
    }

    /// Up to `limit` versions of facts about `entity`, newest first, after skipping `skip`.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn latest_facts(
        &mut self,
        entity: &str,
        skip: u64,
        limit: u64,
    ) -> Result<Vec<Fact>, Error> {
        let (entity, _) = self.stored_names(entity, "")?;
        let mut facts = self.whole_facts(
            "seq IN (SELECT seq FROM facts WHERE entity = ?1 ORDER BY seq DESC LIMIT ?2 OFFSET ?3)",
            &[entity.as_str().into(), limit.into(), skip.into()],
        )?;
        facts.reverse();
        Ok(facts)
    }
}
