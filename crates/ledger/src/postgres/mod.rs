//! The shared database: many processes, one writer at a time.

mod error;
mod server;
mod session;
mod statement;
mod tls;

use std::time::Duration;

pub use self::server::Server;
use self::session::Session;
use self::statement::{Deferred, Param};
use crate::Error;
use crate::sql::{Cell, Connection, Query, Row, Visit};

/// - A commit waits for the disk and for any synchronous standby, whatever the role's default.
/// - The server drops a client whose machine has gone silent, and with it any lock.
/// - Plans are cached, often while the tables are small enough to scan, and every query that must
///   be quick has an index.
const SESSION: &str = "
    SELECT set_config('synchronous_commit', 'on', false)
      WHERE current_setting('synchronous_commit') <> 'remote_apply';
    SET lock_timeout = '3s'; SET statement_timeout = '60s'; SET idle_in_transaction_session_timeout = 0;
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = '10s';
    SET enable_seqscan = off; SET jit = off;
    SHOW server_encoding";

const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

/// A writer must see what was committed while it waited, so it takes no snapshot before the lock.
/// The lock is advisory because a table lock would also wait for autovacuum. Its key is "crux" and
/// a table's id, so ledgers in different schemas do not wait for each other.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE;
    SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL statement_timeout = '10s';
    SELECT pg_advisory_xact_lock(1668445560, coalesce(to_regclass('ledger_format')::oid::int, 0))";

const READ_VERSION: &str = "SELECT version FROM ledger_format";

/// How long we wait for one statement: a little longer than the server's own `statement_timeout`,
/// so that only a server which has stopped answering meets these.
const WRITE_LIMIT: Duration = Duration::from_secs(12);
const READ_LIMIT: Duration = Duration::from_secs(62);

pub(crate) struct Postgres {
    /// `None` once a statement has failed. The server then answers COMMIT by rolling back, with no
    /// error, so nothing more may be sent.
    session: Option<Session>,
    /// How long each statement of this transaction may take.
    limit: Duration,
    /// Whether the open transaction only reads.
    is_read: bool,
    deferred: Deferred,
    /// Answers that were read ahead. Anything that is sent or deferred may outdate them.
    answers: Vec<Answer>,
    /// Whether the tables are known to exist, so that asking for the version cannot fail.
    installed: bool,
    /// The version that came with the start of this transaction.
    version: Option<i64>,
}

struct Answer {
    sql: &'static str,
    params: Vec<Param>,
    rows: Vec<tokio_postgres::Row>,
}

impl Postgres {
    pub(crate) fn connect(server: &Server) -> Result<Self, Error> {
        let session = Session::open(server)?;
        let encoding = session.script(SESSION, server.connect_limit)?;
        if encoding.as_deref() != Some("UTF8") {
            return Err(Error::refused("the database's encoding is not UTF8"));
        }
        Ok(Self {
            session: Some(session),
            limit: WRITE_LIMIT,
            is_read: false,
            deferred: Deferred::default(),
            answers: Vec::new(),
            installed: false,
            version: None,
        })
    }

    /// The only way to the server. A failure closes the connection, which frees the lock at once.
    fn send<T>(
        &mut self,
        request: impl FnOnce(&mut Session, Duration) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.answers.clear();
        let result = request(self.session.as_mut().ok_or(Error::Undone)?, self.limit);
        result.inspect_err(|_| self.session = None)
    }

    /// Runs statements without parameters in one round trip, and gives the last one's number.
    fn script(&mut self, sql: &str) -> Result<Option<i64>, Error> {
        let value = self.send(|session, limit| session.script(sql, limit))?;
        Ok(value.and_then(|value| value.parse().ok()))
    }

    fn begin(&mut self, sql: &str) -> Result<(), Error> {
        (self.limit, self.is_read) = (WRITE_LIMIT, false);
        if self.installed {
            self.version = Some(self.script(&format!("{sql}; {READ_VERSION}"))?.unwrap_or(0));
            Ok(())
        } else {
            self.script(sql).map(drop)
        }
    }

    /// Vacuums the tables from which rows are erased.
    fn vacuum(&mut self, mode: &str) -> Result<(), Error> {
        self.script("SET statement_timeout = 0")?;
        self.limit = Duration::MAX;
        let sql = format!("VACUUM {mode} sealed, chunks, chunk_uses, expiries, facts");
        self.script(&sql).map(drop)
    }

    fn flush(&mut self) -> Result<(), Error> {
        if self.deferred.changes.is_empty() {
            return Ok(());
        }
        let deferred = std::mem::take(&mut self.deferred);
        self.send(|session, limit| session.apply(deferred, false, limit))
    }
}

impl Connection for Postgres {
    fn version(&mut self) -> Result<i64, Error> {
        if let Some(version) = self.version {
            return Ok(version);
        }
        // Not `to_regclass`, whose cache may predate a table made while we waited for the lock.
        let exists = "SELECT count(*) FROM pg_class WHERE relname = 'ledger_format' AND pg_table_is_visible(oid)";
        self.installed = self.script(exists)? == Some(1);
        if self.installed {
            Ok(self.script(READ_VERSION)?.unwrap_or(0))
        } else {
            Ok(0)
        }
    }

    fn set_version(&mut self, version: i64) -> Result<(), Error> {
        self.version = None;
        self.define(&format!(
            "CREATE TABLE IF NOT EXISTS ledger_format (version BIGINT NOT NULL);
             DELETE FROM ledger_format; INSERT INTO ledger_format VALUES ({version})"
        ))
    }

    fn define(&mut self, script: &str) -> Result<(), Error> {
        self.flush()?;
        // A dropped table would vanish from open snapshots too, and the drop would wait for readers.
        let script = script
            .replace("DROP TABLE ", "DELETE FROM ")
            .replace(" BLOB", " BYTEA")
            .replace(" TEXT", " TEXT COLLATE \"C\"");
        self.script(&script).map(drop)
    }

    fn begin_read(&mut self) -> Result<(), Error> {
        self.begin(BEGIN_READ)?;
        (self.limit, self.is_read) = (READ_LIMIT, true);
        Ok(())
    }

    fn begin_write(&mut self) -> Result<(), Error> {
        self.begin(BEGIN_WRITE)
    }

    fn lift_time_limits(&mut self) -> Result<(), Error> {
        let sql =
            "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0";
        self.script(sql)?;
        self.limit = Duration::MAX;
        Ok(())
    }

    fn is_aborted(&self) -> bool {
        self.session.is_none()
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.version = None;
        if self.is_read {
            return self.send(|session, _| session.end_read());
        }
        let deferred = std::mem::take(&mut self.deferred);
        self.send(|session, limit| session.apply(deferred, true, limit))
    }

    fn execute(&mut self, sql: &str, params: &[Cell<'_>]) -> Result<u64, Error> {
        self.flush()?;
        let sql = statement::numbered(sql);
        let params = params.iter().map(Param::from).collect();
        self.send(|session, limit| session.execute(sql, params, limit))
    }

    fn defer(&mut self, sql: &str, params: &[Cell<'_>]) -> Result<(), Error> {
        self.answers.clear();
        self.deferred.push(sql, params);
        if self.deferred.is_full() {
            self.flush()?;
        }
        Ok(())
    }

    fn read_ahead(&mut self, queries: &[Query<'_>]) -> Result<(), Error> {
        self.flush()?;
        let owned = |cells: &[Cell<'_>]| cells.iter().map(Param::from).collect();
        let requests = queries
            .iter()
            .map(|(sql, cells)| (statement::numbered(sql), owned(cells)));
        let replies = self.send(|session, limit| session.query_all(requests.collect(), limit))?;
        let answer = |((sql, cells), rows): (&Query<'_>, _)| Answer {
            sql,
            params: owned(cells),
            rows,
        };
        self.answers = queries.iter().zip(replies).map(answer).collect();
        Ok(())
    }

    fn each(&mut self, sql: &str, params: &[Cell<'_>], visit: &mut Visit<'_>) -> Result<(), Error> {
        let params: Vec<_> = params.iter().map(Param::from).collect();
        if let Some(answer) = self
            .answers
            .iter()
            .find(|it| it.params == params && it.sql == sql)
        {
            return answer
                .rows
                .iter()
                .try_for_each(|row| visit(Row(&session::cells(row)?)));
        }
        self.flush()?;
        let sql = statement::numbered(sql);
        self.send(|session, limit| session.each(sql, params, limit, visit))?
    }

    fn scrub(&mut self) -> Result<bool, Error> {
        self.vacuum("").map(|()| true)
    }

    fn rewrite(&mut self) -> Result<(), Error> {
        self.vacuum("FULL")
    }

    fn found_torn_write(&mut self) -> bool {
        false
    }
}
