//! Finding and counting approval requests.

use jiff::Timestamp;

use crate::sql::Cell;
use crate::{Error, Lookup, Reader, Writer};

/// A condition on the record `r` that opened a request: nobody has ruled on it.
macro_rules! undecided {
    () => {
        "NOT EXISTS (SELECT 1 FROM records later WHERE later.approval = r.approval AND later.seq > r.seq)"
    };
}

pub(crate) const OPEN_REQUESTS: &str = concat!(
    "SELECT count(*) FROM records r WHERE actor = ?1 AND expires > ?2 AND ",
    undecided!()
);

impl Reader<'_> {
    /// The ids of up to `limit` approval requests, newest first, with each one's position.
    /// With `open_at`, only those that are neither expired nor decided then. With `actor`, only those of
    /// that agent.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn approvals(
        &mut self,
        actor: Option<&str>,
        open_at: Option<Timestamp>,
        before_index: u64,
        limit: u64,
    ) -> Result<Vec<(u64, String)>, Error> {
        // `seq + 0` keeps the planner on the small index of requests rather than the whole log.
        let sql = format!(
            "SELECT seq, approval FROM records r WHERE expires > ?1 AND seq + 0 < ?2 {} {} ORDER BY seq + 0 DESC LIMIT ?3",
            actor.map_or("", |_| "AND actor = ?4"),
            open_at.map_or("", |_| concat!("AND ", undecided!()))
        );
        let mut params = vec![
            open_at.map_or(i64::MIN, Timestamp::as_millisecond).into(),
            before_index.into(),
            limit.into(),
        ];
        params.extend(actor.map(Cell::Text));
        self.db.all(&sql, &params, |mut row| {
            Ok((row.unsigned()?, row.text()?.into()))
        })
    }

    /// Each agent that has requests open at `now`, and how many. The one with the most comes first.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn open_requests_by_agent(&mut self, now: Timestamp) -> Result<Vec<(String, u64)>, Error> {
        let sql = concat!(
            "SELECT actor, count(*) FROM records r WHERE expires > ?1 AND ",
            undecided!(),
            " GROUP BY actor ORDER BY 2 DESC, 1"
        );
        self.db.all(sql, &[now.as_millisecond().into()], |mut row| {
            Ok((row.text()?.into(), row.unsigned()?))
        })
    }

    /// The ids of the `limit` requests that were last ruled on, and of the `limit` that last expired
    /// with no ruling, in no order.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn settled_approvals(&mut self, now: Timestamp, limit: u64) -> Result<Vec<String>, Error> {
        let sql = concat!(
            "SELECT approval FROM (SELECT approval FROM records
               WHERE approval > '' AND outcome IS NULL ORDER BY seq + 0 DESC LIMIT ?2) AS ruled
             UNION SELECT approval FROM (SELECT approval FROM records r WHERE expires <= ?1 AND ",
            undecided!(),
            " ORDER BY expires DESC LIMIT ?2) AS expired"
        );
        let params = [now.as_millisecond().into(), limit.into()];
        self.db.all(sql, &params, |mut row| Ok(row.text()?.into()))
    }
}

impl Writer<'_> {
    /// How many of this agent's requests are neither decided nor expired at about `now`.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn open_requests(&mut self, actor: &str, now: Timestamp) -> Result<u64, Error> {
        let state = self.load(&Lookup::OpenRequests(actor.into(), now))?;
        state.open_requests.get(actor).copied().ok_or(Error::Undone)
    }
}
