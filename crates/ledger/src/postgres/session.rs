//! Blocking calls on one asynchronous connection, each with a time limit.

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, poll_immediate};
use futures_util::{FutureExt, TryStreamExt};
use tokio::runtime::{self, Runtime};
use tokio::task::{self, JoinHandle};
use tokio::time::timeout;
use tokio_postgres::{Client, SimpleQueryMessage, Statement};

use super::Server;
use super::error::too_slow;
use super::statement::{Column, Deferred, Param, for_arrays, numbered};
use crate::Error;
use crate::sql::{Cell, Row, Visit};

const MAX_STATEMENTS: usize = 128;
const GOODBYE_LIMIT: Duration = Duration::from_millis(100);

/// Drop it after any failure: the server may still be working on the failed request.
pub(super) struct Session {
    // Dropped first, which tells the driver's task to say goodbye.
    client: Client,
    statements: HashMap<String, Statement>,
    driver: Driver,
}

/// The runtime that does the socket's I/O. Dropping it closes the socket and ends its thread.
struct Driver {
    runtime: Option<Runtime>,
    connection: Option<JoinHandle<Result<(), tokio_postgres::Error>>>,
}

impl Session {
    pub(super) fn open(server: &Server) -> Result<Self, Error> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build();
        let mut driver = Driver {
            runtime: Some(runtime.map_err(Error::unavailable)?),
            connection: None,
        };
        let (client, connection) = driver.wait(Duration::MAX, server.connect())?;
        driver.connection = Some(connection);
        Ok(Self {
            client,
            statements: HashMap::new(),
            driver,
        })
    }

    /// Runs statements without parameters in one round trip, and gives the last one's value.
    pub(super) fn script(&self, sql: &str, limit: Duration) -> Result<Option<String>, Error> {
        let replies = self.driver.wait(limit, self.client.simple_query(sql))?;
        Ok(replies.iter().rev().find_map(|reply| match reply {
            SimpleQueryMessage::Row(row) => row.get(0).map(Into::into),
            _ => None,
        }))
    }

    pub(super) fn execute(
        &mut self,
        sql: String,
        params: Vec<Param>,
        limit: Duration,
    ) -> Result<u64, Error> {
        let statement = self.prepare(sql, limit)?;
        let request = self.client.execute_raw(&statement, params);
        self.driver.wait(limit, request)
    }

    /// Makes the changes, and then commits if asked to, in one round trip.
    pub(super) fn apply(
        &mut self,
        deferred: Deferred,
        commit: bool,
        limit: Duration,
    ) -> Result<(), Error> {
        let mut requests = Vec::new();
        for (sql, rows) in deferred.changes {
            let single = self.prepare(numbered(&sql), limit)?;
            match for_arrays(&sql, single.params()) {
                Some(sql) => requests.push((self.prepare(sql, limit)?, Param::columns(rows))),
                None => requests.extend(rows.into_iter().map(|row| (single.clone(), row))),
            }
        }
        if commit {
            // After a change that fails, the server answers this by rolling back.
            requests.push((self.prepare("COMMIT".into(), limit)?, Vec::new()));
        }
        self.pipeline(requests, limit).map(drop)
    }

    /// Ends a read-only transaction. Nothing depends on the reply, so it is not waited for.
    pub(super) fn end_read(&self) -> Result<(), Error> {
        let sent = self.client.batch_execute("COMMIT").now_or_never();
        Ok(sent.transpose().map(drop)?)
    }

    /// The rows of each query, in one round trip.
    pub(super) fn query_all(
        &mut self,
        queries: Vec<(String, Vec<Param>)>,
        limit: Duration,
    ) -> Result<Vec<Vec<tokio_postgres::Row>>, Error> {
        let prepared = |(sql, params)| Ok((self.prepare(sql, limit)?, params));
        let requests = queries
            .into_iter()
            .map(prepared)
            .collect::<Result<_, Error>>()?;
        self.pipeline(requests, limit)
    }

    /// Sends every request, in order, before it waits for the first reply.
    fn pipeline(
        &self,
        requests: Vec<(Statement, Vec<Param>)>,
        limit: Duration,
    ) -> Result<Vec<Vec<tokio_postgres::Row>>, Error> {
        self.driver.wait(limit, async {
            let mut sent = Vec::new();
            for (statement, params) in requests {
                let mut reply = Box::pin(async move {
                    let rows = self.client.query_raw(&statement, params).await?;
                    rows.try_collect::<Vec<_>>().await
                });
                // The first poll sends it. If it cannot be sent, no COMMIT may follow.
                sent.push(match poll_immediate(&mut reply).await {
                    Some(rows) => Either::Left(std::future::ready(Ok(rows?))),
                    None => Either::Right(reply),
                });
            }
            let mut replies = Vec::new();
            for reply in sent {
                replies.push(reply.await?);
            }
            Ok::<_, tokio_postgres::Error>(replies)
        })
    }

    /// The inner result is `visit`'s. The session stays usable if only that fails.
    pub(super) fn each(
        &mut self,
        sql: String,
        params: Vec<Param>,
        limit: Duration,
        visit: &mut Visit<'_>,
    ) -> Result<Result<(), Error>, Error> {
        let statement = self.prepare(sql, limit)?;
        self.driver.wait(limit, async {
            let mut rows = pin!(self.client.query_raw(&statement, params).await?);
            // Read to the end even after `visit` fails, since a late error aborts the transaction.
            let mut visited = Ok(());
            while let Some(row) = rows.try_next().await? {
                let cells = cells(&row)?;
                visited = visited.and_then(|()| visit(Row(&cells)));
            }
            Ok::<_, Error>(visited)
        })
    }

    fn prepare(&mut self, sql: String, limit: Duration) -> Result<Statement, Error> {
        if let Some(statement) = self.statements.get(&sql) {
            return Ok(statement.clone());
        }
        if self.statements.len() >= MAX_STATEMENTS {
            self.statements.clear();
        }
        let statement = self.driver.wait(limit, self.client.prepare(&sql))?;
        self.statements.insert(sql, statement.clone());
        Ok(statement)
    }
}

pub(super) fn cells(row: &tokio_postgres::Row) -> Result<Vec<Cell<'_>>, tokio_postgres::Error> {
    let cell = |column| row.try_get(column).map(|Column(cell)| cell);
    (0..row.len()).map(cell).collect()
}

impl Driver {
    fn wait<T, E: Into<Error>>(
        &self,
        limit: Duration,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Error> {
        let _context = self.runtime.as_ref().map(Runtime::enter);
        // Not `Runtime::block_on`, which panics if the caller is itself an async task.
        let reply = pollster::block_on(task::unconstrained(timeout(limit, request)));
        reply.map_err(too_slow)?.map_err(Into::into)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // The server logs a client that leaves without a goodbye.
        if let Some(connection) = self.connection.take() {
            let ended = async { connection.await.map_err(Error::unavailable) };
            drop(self.wait(GOODBYE_LIMIT, ended));
        }
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    const LIMIT: Duration = Duration::from_millis(300);

    fn message(tag: u8, body: &[u8]) -> Vec<u8> {
        let length = u32::try_from(body.len() + 4).unwrap();
        [&[tag], &length.to_be_bytes()[..], body].concat()
    }

    fn ready() -> Vec<u8> {
        message(b'Z', b"I")
    }

    /// The replies to preparing and to running a query for one `bytea` column, up to its rows.
    fn query_begins() -> Vec<Vec<u8>> {
        let column = b"\0\x01c\0\0\0\0\0\0\0\0\0\0\x11\xff\xff\xff\xff\xff\xff\0\0";
        let prepared = [
            message(b'1', b""),
            message(b't', b"\0\0"),
            message(b'T', column),
            ready(),
        ];
        vec![prepared.concat(), message(b'2', b"")]
    }

    fn rows(count: usize) -> Vec<u8> {
        message(b'D', &[&b"\0\x01\0\0\x04\0"[..], &[7; 1024]].concat()).repeat(count)
    }

    /// A session with a server that lets anyone in, answers each request with the next of `replies`,
    /// and from then on sends `for_ever` every few milliseconds, until the sender is dropped.
    fn session(replies: Vec<Vec<u8>>, for_ever: Vec<u8>) -> (Session, mpsc::Sender<()>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("postgres://u@{}/d", listener.local_addr().unwrap());
        let (running, stop) = mpsc::channel();
        thread::spawn(move || {
            let (mut client, _) = listener.accept()?;
            for reply in [welcome()].into_iter().chain(replies) {
                let _request = client.read(&mut [0; 1024])?;
                client.write_all(&reply)?;
            }
            let pause = Duration::from_millis(5);
            while stop.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                client.write_all(&for_ever)?;
            }
            std::io::Result::Ok(())
        });
        (Session::open(&url.parse().unwrap()).unwrap(), running)
    }

    fn welcome() -> Vec<u8> {
        [message(b'R', &[0; 4]), ready()].concat()
    }

    #[track_caller]
    fn assert_too_slow<T: std::fmt::Debug>(result: Result<T, Error>) {
        let error = result.unwrap_err().to_string();
        assert!(error.ends_with("did not answer in time"), "{error}");
    }

    #[test]
    fn a_server_that_never_greets_is_given_up_on_and_hung_up_on() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let url = format!("postgres://u@{address}/d?connect_timeout=1");
        assert_too_slow(Session::open(&url.parse().unwrap()).map(drop));
        let (mut abandoned, _) = listener.accept().unwrap();
        abandoned.set_read_timeout(Some(LIMIT * 100)).unwrap();
        abandoned.read_to_end(&mut Vec::new()).unwrap();
    }

    #[test]
    fn a_server_that_freezes_after_sign_in_is_given_up_on() {
        let (mut session, _server) = session(Vec::new(), Vec::new());
        assert_too_slow(session.script("COMMIT", LIMIT));
        assert_too_slow(session.execute("DELETE".into(), Vec::new(), LIMIT));
    }

    #[test]
    fn rows_that_stall_drip_or_never_end_are_given_up_on() {
        for count in [0, 1, 300] {
            let (mut session, _server) = session(query_begins(), rows(count));
            assert_too_slow(session.each("SELECT".into(), Vec::new(), LIMIT, &mut |_| Ok(())));
        }
    }

    #[test]
    fn every_row_of_a_long_result_is_visited_even_from_an_async_task() {
        let mut replies = query_begins();
        replies[1].extend([rows(1000), message(b'C', b"SELECT 1000\0"), ready()].concat());
        let caller = runtime::Builder::new_current_thread().build().unwrap();
        caller.block_on(async {
            let (mut session, _server) = session(replies, Vec::new());
            let mut bytes = 0;
            let mut visit = |mut row: Row<'_>| row.bytes().map(|cell| bytes += cell.len());
            let result = session.each("SELECT".into(), Vec::new(), Duration::MAX, &mut visit);
            result.unwrap().unwrap();
            assert_eq!(bytes, 1000 * 1024);
        });
    }
}
