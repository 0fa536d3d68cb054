//! Appending signed records, and the queries over them.

use jiff::Timestamp;
use receipt::{Placement, Sealed, SignedBody};

use crate::index::{self, Index};
use crate::sql::{Cell, Row, check_names};
use crate::{Error, Filter, Listed, Order, Reader, SessionKey, Writer};

/// The name of the one chain that all of a ledger's records form.
const CHAIN: &str = "mediation::crux-jev";
/// How many records are read at a time in search of those in one phase.
const PHASE_PAGE: u64 = 512;
const NOT_A_BODY: Error = Error::Invalid {
    field: "the record",
    problem: "is not a receipt body",
};

/// A record as stored. Nothing in it is verified.
#[derive(Debug, Clone)]
pub struct Record {
    /// Its zero-based position in the log.
    pub index: u64,
    /// Its body and signatures.
    pub sealed: Sealed,
}

/// A few of a record's searchable columns. Nothing in it is verified.
#[derive(Debug, Clone)]
pub struct Outline {
    /// When it was recorded.
    pub at: Timestamp,
    /// Its agent and session.
    pub session: SessionKey,
    /// Its tool.
    pub tool: Option<String>,
}

impl Writer<'_> {
    /// Signs `body` and makes it the log's next leaf. `session` is echoed in the record's payload.
    ///
    /// # Errors
    /// The id is taken, `body` is not a receipt body, or the store cannot be written.
    pub fn append(
        &mut self,
        body: Vec<u8>,
        session: Option<&str>,
        now: Timestamp,
    ) -> Result<Record, Error> {
        let body = self.keys.receipt.sign_body(body).map_err(|_| NOT_A_BODY)?;
        check_names(&[body.receipt_id().into()])?;
        if self.record(body.receipt_id())?.is_some() {
            return Err(Error::IdConflict);
        }
        self.append_signed(&body, session, now)
    }

    /// [`Self::append`] for a body that was signed before the lock was taken. Its id must be fresh:
    /// one that is taken undoes the transaction.
    ///
    /// # Errors
    /// An id in it is too long, or the store cannot be written.
    pub fn append_signed(
        &mut self,
        body: &SignedBody,
        session: Option<&str>,
        now: Timestamp,
    ) -> Result<Record, Error> {
        let index = self.head.frontier.size();
        let place = Placement {
            observation_id: uuid::Uuid::new_v4().to_string(),
            log: CHAIN.into(),
            session_id: session.map(Into::into),
            ts: crux_time(now),
            seq: index,
            prev_hash: self.head.last_record_hash.clone(),
        };
        let sealed = self.keys.receipt.place(body, &place);
        let sealed = sealed.map_err(|_| NOT_A_BODY)?;
        let record_hash = sealed.record_hash().map_err(|_| NOT_A_BODY)?;
        let columns = Index::of(&sealed).ok_or(NOT_A_BODY)?;
        columns.check()?;

        let leaf = tlog::leaf_hash(&receipt::log_entry(&sealed.body, &sealed.stamp));
        self.head.previous.clone_from(&self.head.frontier);
        let hashes = self.head.frontier.push(leaf);
        self.head.last_record_hash = Some(record_hash);
        let row = [
            index.into(),
            Cell::Bytes(hashes.as_flattened()),
            sealed.stamp.as_str().into(),
            Cell::Bytes(&sealed.body),
        ];
        let sql = format!(
            "INSERT INTO records (seq, hashes, stamp, body, {})
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)",
            index::COLUMNS
        );
        self.insert(&sql, &[&row[..], &columns.cells].concat())?;
        self.track(&columns)?;
        Ok(Record { index, sealed })
    }
}

impl Reader<'_> {
    /// The record with this id.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn record(&mut self, receipt_id: &str) -> Result<Option<Record>, Error> {
        Ok(self.select("id = ?1", &[receipt_id.into()])?.pop())
    }

    /// Up to `limit` matching records. Page by narrowing the filter's indexes.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn records(
        &mut self,
        filter: &Filter,
        order: Order,
        limit: u64,
    ) -> Result<Vec<Record>, Error> {
        let rows = self.rows(filter, order, limit, "")?;
        Ok(rows.into_iter().map(|row| row.record).collect())
    }

    /// [`Self::records`], with the columns that `more` names after a comma.
    pub(crate) fn rows(
        &mut self,
        filter: &Filter,
        order: Order,
        limit: u64,
        more: &str,
    ) -> Result<Vec<Listed>, Error> {
        if filter.phase.is_none() {
            return self.page(filter, order, limit, more);
        }
        let (mut found, mut rest) = (Vec::new(), filter.clone());
        while (found.len() as u64) < limit {
            let page = self.page(&rest, order, PHASE_PAGE, more)?;
            match (page.last().map(|row| &row.record), order) {
                (None, _) => break,
                (Some(last), Order::OldestFirst) => rest.from_index = Some(last.index + 1),
                (Some(last), Order::NewestFirst) => rest.before_index = Some(last.index),
            }
            found.extend(
                page.into_iter()
                    .filter(|it| filter.has_phase(&it.record.sealed.body)),
            );
        }
        found.truncate(limit.try_into().unwrap_or(usize::MAX));
        Ok(found)
    }

    fn page(
        &mut self,
        filter: &Filter,
        order: Order,
        limit: u64,
        more: &str,
    ) -> Result<Vec<Listed>, Error> {
        let (condition, mut params) = filter.to_sql();
        params.push(limit.into());
        let sql = format!(
            "SELECT seq, stamp, body{more} FROM records WHERE {condition} ORDER BY seq {} LIMIT ?{}",
            order.to_sql(),
            params.len()
        );
        self.db.all(&sql, &params, Listed::from_row)
    }

    /// Visits the outline of each matching record, oldest first. It is far quicker than reading them.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn outlines(
        &mut self,
        filter: &Filter,
        mut visit: impl FnMut(Outline),
    ) -> Result<(), Error> {
        let columns = "at, actor, coalesce(session, ''), tool";
        self.each_match(filter, columns, |mut row| {
            visit(Outline {
                at: Timestamp::from_millisecond(row.int()?).map_err(Error::unreadable)?,
                session: SessionKey {
                    actor: row.text()?.into(),
                    id: row.text()?.into(),
                },
                tool: row.optional_text()?.map(Into::into),
            });
            Ok(())
        })
    }

    /// How many records match.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn count(&mut self, filter: &Filter) -> Result<u64, Error> {
        if filter.phase.is_some() {
            let mut count = 0;
            self.outlines(filter, |_| count += 1)?;
            return Ok(count);
        }
        let (condition, params) = filter.to_sql();
        self.db.number(
            &format!("SELECT count(*) FROM records WHERE {condition}"),
            &params,
        )
    }

    /// The records that opened, decided and spent one approval request, in order.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn approval_records(&mut self, request_id: &str) -> Result<Vec<Record>, Error> {
        self.select("approval = ?1 ORDER BY seq", &[request_id.into()])
    }

    /// The Decision that was made under this idempotency key.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn record_for_idempotency_key(&mut self, key: &str) -> Result<Option<Record>, Error> {
        Ok(self.select("idempotency = ?1", &[key.into()])?.pop())
    }

    /// Whether any record after the one at `index` is dated `time` or later.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn has_reached(&mut self, time: Timestamp, index: u64) -> Result<bool, Error> {
        let sql = "SELECT seq FROM records WHERE at >= ?1 AND seq + 0 > ?2 LIMIT 1";
        Ok(self
            .db
            .one(sql, &[time.as_millisecond().into(), index.into()], |_| {
                Ok(())
            })?
            .is_some())
    }

    fn select(&mut self, condition: &str, params: &[Cell<'_>]) -> Result<Vec<Record>, Error> {
        let sql = format!("SELECT seq, stamp, body FROM records WHERE {condition}");
        self.db.all(&sql, params, Record::from_row)
    }
}

impl Record {
    pub(crate) fn from_row(mut row: Row<'_>) -> Result<Self, Error> {
        Ok(Self {
            index: row.unsigned()?,
            sealed: Sealed {
                stamp: row.text()?.into(),
                body: row.bytes()?.into(),
            },
        })
    }

    /// The leaf's entry in the Merkle log.
    pub fn entry(&self) -> [u8; 64] {
        receipt::log_entry(&self.sealed.body, &self.sealed.stamp)
    }
}

/// Crux writes no fraction when it is zero, and a tool that re-serialises a record expects that.
fn crux_time(time: Timestamp) -> String {
    if time.subsec_millisecond() == 0 {
        format!("{time:.0}")
    } else {
        format!("{time:.3}")
    }
}
