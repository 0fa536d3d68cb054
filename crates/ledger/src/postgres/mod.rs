//! The shared database: many processes, one writer at a time.

mod error;
mod server;
mod statement;
mod tls;

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, SimpleQueryMessage, Statement};

pub use self::server::Server;
use self::statement::{Column, Deferred, Param};
use crate::Error;
use crate::sql::{Cell, Connection, Row, Visit};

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
const MAX_STATEMENTS: usize = 128;

pub(crate) struct Postgres {
    /// `None` once a statement has failed. The server then answers COMMIT by rolling back, with no
    /// error, so nothing more may be sent.
    session: Option<Session>,
    deferred: Deferred,
    /// Whether the tables are known to exist, so that asking for the version cannot fail.
    installed: bool,
    /// The version that came with the start of this transaction.
    version: Option<i64>,
}

struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
}

impl Postgres {
    pub(crate) fn connect(server: &Server) -> Result<Self, Error> {
        // On its own thread, because the client's time-out covers neither name lookup nor sign-in.
        let (server, limit) = (server.clone(), server.connect_limit());
        let (done, inbox) = mpsc::channel();
        thread::Builder::new()
            .spawn(move || drop(done.send(Self::start_session(&server))))
            .map_err(Error::unavailable)?;
        inbox
            .recv_timeout(limit + Duration::from_millis(100))
            .map_err(|_| Error::refused("the database did not answer in time"))?
    }

    fn start_session(server: &Server) -> Result<Self, Error> {
        let mut client = server.connect()?;
        if last_value(&client.simple_query(SESSION)?) != Some("UTF8") {
            return Err(Error::refused("the database's encoding is not UTF8"));
        }
        let statements = HashMap::new();
        Ok(Self {
            session: Some(Session { client, statements }),
            deferred: Deferred::default(),
            installed: false,
            version: None,
        })
    }

    /// The only way to the server. A failure closes the connection, which frees the lock at once.
    fn send<T>(
        &mut self,
        request: impl FnOnce(&mut Session) -> Result<T, postgres::Error>,
    ) -> Result<T, Error> {
        let result = request(self.session.as_mut().ok_or(Error::Undone)?);
        Ok(result.inspect_err(|_| self.session = None)?)
    }

    /// Runs statements without parameters in one round trip, and gives the last one's number.
    fn script(&mut self, sql: &str) -> Result<Option<i64>, Error> {
        let replies = self.send(|session| session.client.simple_query(sql))?;
        Ok(last_value(&replies).and_then(|value| value.parse().ok()))
    }

    fn begin(&mut self, sql: &str) -> Result<(), Error> {
        if self.installed {
            self.version = Some(self.script(&format!("{sql}; {READ_VERSION}"))?.unwrap_or(0));
            Ok(())
        } else {
            self.script(sql).map(drop)
        }
    }

    fn flush(&mut self) -> Result<(), Error> {
        match self.deferred.take() {
            Some((sql, params)) => self.send(|session| session.execute(sql, &params)).map(drop),
            None => Ok(()),
        }
    }
}

impl Session {
    fn prepare(&mut self, sql: String) -> Result<Statement, postgres::Error> {
        if let Some(statement) = self.statements.get(&sql) {
            return Ok(statement.clone());
        }
        if self.statements.len() >= MAX_STATEMENTS {
            self.statements.clear();
        }
        let statement = self.client.prepare(&sql)?;
        self.statements.insert(sql, statement.clone());
        Ok(statement)
    }

    fn execute(&mut self, sql: String, params: &[Param]) -> Result<u64, postgres::Error> {
        let statement = self.prepare(sql)?;
        self.client.execute(&statement, &statement::borrow(params))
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

    fn install(&mut self, schema: &str, version: i64) -> Result<(), Error> {
        let tables = schema
            .replace(" BLOB", " BYTEA")
            .replace(" TEXT", " TEXT COLLATE \"C\"");
        self.script(&format!(
            "{tables}; CREATE TABLE ledger_format (version BIGINT NOT NULL);
             INSERT INTO ledger_format VALUES ({version})"
        ))
        .map(drop)
    }

    fn begin_read(&mut self) -> Result<(), Error> {
        self.begin(BEGIN_READ)
    }

    fn begin_write(&mut self) -> Result<(), Error> {
        self.begin(BEGIN_WRITE)
    }

    fn lift_time_limits(&mut self) -> Result<(), Error> {
        let sql =
            "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0";
        self.script(sql).map(drop)
    }

    fn is_aborted(&self) -> bool {
        self.session.is_none()
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.flush()?;
        self.version = None;
        self.script("COMMIT").map(drop)
    }

    fn execute(&mut self, sql: &str, params: &[Cell<'_>]) -> Result<u64, Error> {
        self.flush()?;
        let params: Vec<_> = params.iter().map(Param::from).collect();
        self.send(|session| session.execute(statement::numbered(sql, 0), &params))
    }

    fn defer(&mut self, sql: &str, params: &[Cell<'_>]) -> Result<(), Error> {
        self.deferred.push(sql, params);
        if self.deferred.is_full() {
            self.flush()?;
        }
        Ok(())
    }

    fn each(&mut self, sql: &str, params: &[Cell<'_>], visit: &mut Visit<'_>) -> Result<(), Error> {
        self.flush()?;
        self.send(|session| {
            let statement = session.prepare(statement::numbered(sql, 0))?;
            let params = params.iter().map(Param::from);
            let mut rows = session.client.query_raw(&statement, params)?;
            // Read to the end even after `visit` fails, since a late error aborts the transaction.
            let mut visited = Ok(());
            while let Some(row) = rows.next()? {
                let cells = (0..row.len())
                    .map(|column| row.try_get(column).map(|Column(cell)| cell))
                    .collect::<Result<Vec<_>, _>>()?;
                visited = visited.and_then(|()| visit(Row(&cells)));
            }
            Ok(visited)
        })?
    }

    fn scrub(&mut self) -> Result<(), Error> {
        self.script("SET statement_timeout = 0")?;
        self.script("VACUUM sealed").map(drop)
    }

    fn found_torn_write(&mut self) -> bool {
        false
    }
}

impl Drop for Postgres {
    /// The client blocks as it closes, which panics on an async runtime's thread, and a server may
    /// let go of its ledger on one.
    fn drop(&mut self) {
        let session = self.session.take();
        if let Ok(closing) = thread::Builder::new().spawn(move || drop(session)) {
            drop(closing.join());
        }
    }
}

fn last_value(replies: &[SimpleQueryMessage]) -> Option<&str> {
    replies.iter().rev().find_map(|reply| match reply {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    })
}
