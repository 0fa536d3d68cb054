//! What a commit knows of the log before it: rate limits, budgets, sessions and approval requests.
//!
//! Each writer says beforehand what it will look up. The commit reads all of that at once, and
//! keeps it current as its members append. So a database server is asked once for each commit,
//! however many members it has.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::budgets::Balance;
use crate::index::Index;
use crate::limits::Counter;
use crate::notes::Load;
use crate::sql::{Cell, Connection, Query, Row};
use crate::{Budget, Error, Limit, Record, SessionName, Writer};

/// Something that a write will ask its [`Writer`]. See [`Ledger::write_with`](crate::Ledger::write_with).
#[derive(Debug, Clone, PartialEq)]
pub enum Lookup {
    /// [`Writer::uses`], at about this time.
    Uses(Limit, Timestamp),
    /// [`Writer::spent`], at about this time.
    Spent(Budget, Timestamp),
    /// [`Writer::keep_note`], for this session.
    Notes(SessionName),
    /// [`Writer::session`].
    Session(SessionKey),
    /// [`Writer::newest_request`], for this fingerprint.
    Request(String),
    /// [`Writer::open_requests`], for this agent at about this time.
    OpenRequests(String, Timestamp),
    /// [`Writer::has_idempotency_key`].
    IdempotencyKey(String),
    /// [`Writer::keep_policy`], for this hash.
    Policy(String),
}

/// Names one agent's session.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionKey {
    /// The agent.
    pub actor: String,
    /// The session's id. An agent's actions without one share the empty id.
    pub id: String,
}

/// What has happened in one session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Session {
    /// The tools that the agent was allowed to call.
    pub tools: BTreeSet<String>,
}

/// An approval request as stored. Nothing in it is verified.
#[derive(Debug, Clone)]
pub struct StoredRequest {
    /// The request's id.
    pub id: String,
    /// The records that opened, decided and spent it, in order.
    pub records: Vec<Record>,
    /// Whether a later record is dated at or after its expiry.
    pub is_outlived: bool,
    /// Whether its action is still kept.
    pub has_action: bool,
    expires: i64,
}

#[derive(Default)]
pub(crate) struct State {
    counters: BTreeMap<String, Counter>,
    pub(crate) balances: BTreeMap<String, Balance>,
    pub(crate) loads: BTreeMap<SessionName, Load>,
    sessions: BTreeMap<SessionKey, Session>,
    requests: BTreeMap<String, Option<StoredRequest>>,
    pub(crate) open_requests: BTreeMap<String, u64>,
    idempotency_keys: BTreeMap<String, bool>,
    policies: BTreeMap<String, bool>,
    /// Whether this commit has erased expired inputs already.
    pub(crate) has_swept: bool,
}

/// One index step for each distinct tool, however long the session has run.
const SESSION_TOOLS: &str = "WITH RECURSIVE used (name) AS (
      SELECT (SELECT tool FROM records WHERE outcome = 'allow' AND actor = ?1 AND session = ?2
              AND tool > '' ORDER BY tool LIMIT 1)
      UNION ALL
      SELECT (SELECT tool FROM records WHERE outcome = 'allow' AND actor = ?1 AND session = ?2
              AND tool > name ORDER BY tool LIMIT 1) FROM used WHERE name IS NOT NULL)
    SELECT name FROM used WHERE name IS NOT NULL";

const NEWEST_REQUEST: &str = "SELECT seq, stamp, body, approval, coalesce(expires, 0),
      (SELECT count(*) FROM (SELECT 1 FROM records later
        WHERE later.at >= r.expires AND later.seq + 0 > r.seq LIMIT 1) AS first_),
      (SELECT count(*) FROM sealed WHERE slot = 'action' AND owner = r.seq)
    FROM records r
    WHERE approval = (SELECT approval FROM records WHERE opens = ?1 ORDER BY seq DESC LIMIT 1)
    ORDER BY seq + 0";

impl Lookup {
    pub(crate) fn query(&self) -> Query<'_> {
        let (sql, params): (_, &[&String]) = match self {
            Self::Uses(limit, now) => return Counter::query(limit, *now),
            Self::Spent(budget, now) => return Balance::query(budget, *now),
            Self::Notes(session) => return session.load_query(),
            Self::Session(key) => (SESSION_TOOLS, &[&key.actor, &key.id]),
            Self::Request(fingerprint) => (NEWEST_REQUEST, &[fingerprint]),
            Self::OpenRequests(actor, now) => {
                let params = vec![Cell::Text(actor), now.as_millisecond().into()];
                return (crate::requests::OPEN_REQUESTS, params);
            }
            Self::IdempotencyKey(key) => (
                "SELECT count(*) FROM records WHERE idempotency = ?1",
                &[key],
            ),
            Self::Policy(hash) => ("SELECT count(*) FROM policies WHERE hash = ?1", &[hash]),
        };
        (sql, params.iter().map(|text| Cell::Text(text)).collect())
    }

    /// Whether one read answers both.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Uses(ours, _), Self::Uses(theirs, _)) => ours.counter == theirs.counter,
            (Self::OpenRequests(ours, _), Self::OpenRequests(theirs, _)) => ours == theirs,
            (Self::Spent(ours, _), Self::Spent(theirs, _)) => ours.counter == theirs.counter,
            _ => self == other,
        }
    }
}

impl State {
    pub(crate) fn answers(&self, lookup: &Lookup) -> bool {
        match lookup {
            Lookup::Uses(limit, _) => {
                (self.counters.get(&limit.counter)).is_some_and(|it| it.answers(limit))
            }
            Lookup::Spent(budget, _) => {
                (self.balances.get(&budget.counter)).is_some_and(|it| it.window == budget.window)
            }
            Lookup::Notes(session) => self.loads.contains_key(session),
            Lookup::Session(key) => self.sessions.contains_key(key),
            Lookup::Request(fingerprint) => self.requests.contains_key(fingerprint),
            Lookup::OpenRequests(actor, _) => self.open_requests.contains_key(actor),
            Lookup::IdempotencyKey(key) => self.idempotency_keys.contains_key(key),
            Lookup::Policy(hash) => self.policies.contains_key(hash),
        }
    }

    /// Reads the answer to `lookup`, unless it is here already.
    pub(crate) fn load(&mut self, db: &mut dyn Connection, lookup: &Lookup) -> Result<(), Error> {
        if self.answers(lookup) {
            return Ok(());
        }
        let (sql, params) = lookup.query();
        match lookup {
            Lookup::Uses(limit, now) => {
                self.counters
                    .insert(limit.counter.clone(), Counter::read(db, limit, *now)?);
            }
            Lookup::Spent(budget, now) => {
                self.balances
                    .insert(budget.counter.clone(), Balance::read(db, budget, *now)?);
            }
            Lookup::Notes(session) => {
                let load = db.one(sql, &params, |mut row| {
                    let (base, total) = (row.unsigned()?, row.unsigned()?);
                    Ok(Load { base, total })
                })?;
                self.loads.insert(*session, load.ok_or(Error::Undone)?);
            }
            Lookup::Session(key) => {
                let tools = db.all(sql, &params, |mut row| Ok(row.text()?.to_owned()))?;
                let tools = tools.into_iter().collect();
                self.sessions.insert(key.clone(), Session { tools });
            }
            Lookup::Request(fingerprint) => {
                let rows = db.all(sql, &params, StoredRequest::from_row)?;
                let request = rows.into_iter().reduce(|mut opening, later| {
                    opening.records.extend(later.records);
                    opening
                });
                self.requests.insert(fingerprint.clone(), request);
            }
            Lookup::OpenRequests(actor, _) => {
                self.open_requests
                    .insert(actor.clone(), db.number(sql, &params)?);
            }
            Lookup::IdempotencyKey(key) => {
                self.idempotency_keys
                    .insert(key.clone(), db.number(sql, &params)? > 0);
            }
            Lookup::Policy(hash) => {
                self.policies
                    .insert(hash.clone(), db.number(sql, &params)? > 0);
            }
        }
        Ok(())
    }

    /// Takes in a record that the commit has appended.
    fn apply(&mut self, record: &Index<'_>) {
        let text = |column| record.text(column);
        if let (Some("allow"), Some(actor), Some(id), Some(tool)) = (
            text("outcome"),
            text("actor"),
            text("session"),
            text("tool"),
        ) && !tool.is_empty()
            && let Some(session) = self.sessions.get_mut(&SessionKey {
                actor: actor.into(),
                id: id.into(),
            })
        {
            session.tools.insert(tool.into());
        }
        if let Some(key) = text("idempotency") {
            self.idempotency_keys.insert(key.into(), true);
        }
        // A request that the record changes is forgotten. Whoever needs it waits for the next commit.
        let (opens, approval) = (text("opens"), text("approval"));
        self.requests.retain(|fingerprint, request| {
            let id = request.as_ref().map(|it| it.id.as_str());
            opens != Some(fingerprint) && (id.is_none() || id != approval)
        });
        if opens.is_some() {
            let count = text("actor").and_then(|actor| self.open_requests.get_mut(actor));
            count.into_iter().for_each(|count| *count += 1);
        } else if approval.is_some() && text("outcome").is_none() {
            // A ruling does not say whose request it closes.
            self.open_requests.clear();
        }
        for request in self.requests.values_mut().flatten() {
            request.is_outlived |= record.at >= request.expires;
        }
    }
}

impl StoredRequest {
    fn from_row(row: Row<'_>) -> Result<Self, Error> {
        let mut rest = Row(row.0.get(3..).unwrap_or_default());
        Ok(Self {
            records: vec![Record::from_row(row)?],
            id: rest.text()?.into(),
            expires: rest.int()?,
            is_outlived: rest.int()? > 0,
            has_action: rest.int()? > 0,
        })
    }
}

impl Writer<'_> {
    /// The limit's `max` if it is reached at `now`, or else the smaller number of uses in its window.
    ///
    /// # Errors
    /// The store cannot be read, or the use that decides was deleted.
    pub fn uses(&mut self, limit: &Limit, now: Timestamp) -> Result<u64, Error> {
        let counters = &self.load(&Lookup::Uses(limit.clone(), now))?.counters;
        counters.get(&limit.counter).ok_or(Error::Undone)?.uses(now)
    }

    /// What has happened in a session.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn session(&mut self, key: &SessionKey) -> Result<&Session, Error> {
        let sessions = &self.load(&Lookup::Session(key.clone()))?.sessions;
        sessions.get(key).ok_or(Error::Undone)
    }

    /// The newest approval request with this fingerprint.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn newest_request(&mut self, fingerprint: &str) -> Result<Option<&StoredRequest>, Error> {
        let requests = &self.load(&Lookup::Request(fingerprint.into()))?.requests;
        Ok(requests.get(fingerprint).ok_or(Error::Undone)?.as_ref())
    }

    /// Whether a Decision was made under this idempotency key.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn has_idempotency_key(&mut self, key: &str) -> Result<bool, Error> {
        let keys = &self
            .load(&Lookup::IdempotencyKey(key.into()))?
            .idempotency_keys;
        keys.get(key).copied().ok_or(Error::Undone)
    }

    /// Keeps a policy's text under its hash, unless it is there already.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn keep_policy(&mut self, hash: &str, source: &str) -> Result<(), Error> {
        let policies = &mut self.load(&Lookup::Policy(hash.into()))?.policies;
        if policies.insert(hash.into(), true) == Some(true) {
            return Ok(());
        }
        let sql = "INSERT INTO policies (hash, source) VALUES (?1, ?2)";
        self.insert(sql, &[hash.into(), source.into()])
    }

    /// Brings the state, the uses and the budgets up to date with a record that was just appended.
    pub(crate) fn track(&mut self, record: &Index<'_>) -> Result<(), Error> {
        self.state.apply(record);
        for &counter in &record.counters {
            if !self.state.counters.contains_key(counter) {
                // Only the latest ordinal is needed, which any limit reads.
                let (max, window) = (0, SignedDuration::ZERO);
                self.uses(
                    &Limit {
                        counter: counter.into(),
                        max,
                        window,
                    },
                    Timestamp::UNIX_EPOCH,
                )?;
            }
            let ordinal = self
                .state
                .counters
                .get_mut(counter)
                .ok_or(Error::Undone)?
                .add(record.at);
            let sql = "INSERT INTO uses (seq, counter, at, ordinal) VALUES (?1, ?2, ?3, ?4)";
            let row = [
                record.position.into(),
                counter.into(),
                record.at.into(),
                ordinal.into(),
            ];
            self.insert(sql, &row)?;
        }
        self.track_amounts(record)
    }
}
