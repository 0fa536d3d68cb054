//! A connection on a thread of its own. The client has no time-outs, so only a wait from outside
//! can give up on a server that has stopped answering.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, SimpleQueryMessage, Statement};

use super::Server;
use super::statement::{self, Column, Param};
use crate::Error;
use crate::sql::{Row, Visit};

const MAX_STATEMENTS: usize = 128;
/// Rows cross between the threads in pages of about this size.
const PAGE_BYTES: usize = 256 << 10;
/// How long the thread may take over what needs no answer, such as saying goodbye.
const GRACE: Duration = Duration::from_millis(100);

/// After any failure it must be dropped: its thread may still be waiting for the server.
pub(super) struct Session {
    /// `None` ends the thread.
    jobs: Sender<Option<Job>>,
    /// Says whether the thread connected, and hangs up when it ends.
    life: Receiver<Result<(), Error>>,
}

type Job = Box<dyn FnOnce(&mut Link) + Send>;
type Reply<T> = Result<T, postgres::Error>;

/// The thread's own side.
struct Link {
    client: Client,
    statements: HashMap<String, Statement>,
}

impl Session {
    pub(super) fn open(server: &Server) -> Result<Self, Error> {
        let (jobs, inbox) = mpsc::channel::<Option<Job>>();
        let (report, life) = mpsc::channel();
        let (server, limit) = (server.clone(), server.connect_limit());
        let serve = move || match server.connect() {
            Ok(client) => {
                drop(report.send(Ok(())));
                let statements = HashMap::new();
                let mut link = Link { client, statements };
                while let Ok(Some(job)) = inbox.recv() {
                    job(&mut link);
                }
            }
            Err(error) => drop(report.send(Err(error))),
        };
        thread::Builder::new()
            .spawn(serve)
            .map_err(Error::unavailable)?;
        let connected = life.recv_timeout(limit.saturating_add(GRACE));
        connected.map_err(|_| too_slow())??;
        Ok(Self { jobs, life })
    }

    /// Runs statements without parameters in one round trip, and gives the last one's value.
    pub(super) fn script(&self, sql: String, limit: Duration) -> Result<Option<String>, Error> {
        let replies = self.submit(limit, move |link, _| link.client.simple_query(&sql))()?;
        Ok(replies.iter().rev().find_map(|reply| match reply {
            SimpleQueryMessage::Row(row) => row.get(0).map(Into::into),
            _ => None,
        }))
    }

    pub(super) fn execute(
        &self,
        sql: String,
        params: Vec<Param>,
        limit: Duration,
    ) -> Result<u64, Error> {
        self.submit(limit, move |link, _| {
            let statement = link.prepare(sql)?;
            link.client.execute(&statement, &statement::borrow(&params))
        })()
    }

    /// The inner result is `visit`'s, and leaves the session fit.
    pub(super) fn each(
        &self,
        sql: String,
        params: Vec<Param>,
        limit: Duration,
        visit: &mut Visit<'_>,
    ) -> Result<Result<(), Error>, Error> {
        let next_page = self.submit(limit, move |link, pages| link.query(sql, params, pages));
        // Read to the end even after `visit` fails, since a late error aborts the transaction.
        let mut visited = Ok(());
        loop {
            let Page { rows, is_last } = next_page()?;
            for row in &rows {
                let cells = (0..row.len())
                    .map(|column| row.try_get(column).map(|Column(cell)| cell))
                    .collect::<Result<Vec<_>, _>>()?;
                visited = visited.and_then(|()| visit(Row(&cells)));
            }
            if is_last {
                return Ok(visited);
            }
        }
    }

    /// Starts `request`, and gives a function that waits for its next reply. `limit` covers all of
    /// them, so that neither a drip nor a flood keeps the caller.
    fn submit<T: Send + 'static>(
        &self,
        limit: Duration,
        request: impl FnOnce(&mut Link, &SyncSender<Reply<T>>) -> Reply<T> + Send + 'static,
    ) -> impl Fn() -> Result<T, Error> {
        let (outbox, replies) = mpsc::sync_channel(1);
        let job = move |link: &mut Link| drop(outbox.send(request(link, &outbox)));
        // If the thread is gone, so is `outbox`, and the wait ends at once.
        drop(self.jobs.send(Some(Box::new(job))));
        let began = Instant::now();
        move || {
            let left = limit.checked_sub(began.elapsed()).ok_or_else(too_slow)?;
            Ok(replies.recv_timeout(left).map_err(|_| too_slow())??)
        }
    }
}

impl Drop for Session {
    /// Waits a moment, since the server logs a client that exits without a goodbye.
    fn drop(&mut self) {
        drop(self.jobs.send(None));
        drop(self.life.recv_timeout(GRACE));
    }
}

struct Page {
    rows: Vec<postgres::Row>,
    is_last: bool,
}

impl Link {
    fn prepare(&mut self, sql: String) -> Reply<Statement> {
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

    /// Sends each full page to `pages`, and returns the last.
    fn query(
        &mut self,
        sql: String,
        params: Vec<Param>,
        pages: &SyncSender<Reply<Page>>,
    ) -> Reply<Page> {
        let statement = self.prepare(sql)?;
        let mut stream = self.client.query_raw(&statement, params)?;
        loop {
            let (mut rows, mut bytes) = (Vec::new(), 0);
            while bytes < PAGE_BYTES
                && let Some(row) = stream.next()?
            {
                bytes += row.raw_size_bytes();
                rows.push(row);
            }
            let is_last = bytes < PAGE_BYTES;
            let page = Page { rows, is_last };
            if is_last {
                return Ok(page);
            }
            if let Err(mpsc::SendError(unwanted)) = pages.send(Ok(page)) {
                return unwanted;
            }
        }
    }
}

fn too_slow() -> Error {
    Error::refused("the database did not answer in time")
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;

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

    /// Runs `check` against a server that lets anyone in, answers each request with the next of
    /// `replies`, and from then on sends `for_ever` every few milliseconds.
    fn against(replies: Vec<Vec<u8>>, for_ever: Vec<u8>, check: impl FnOnce(&Session)) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("postgres://u@{}/d", listener.local_addr().unwrap());
        let (_running, stop) = mpsc::channel::<()>();
        thread::spawn(move || {
            let (mut client, _) = listener.accept()?;
            let welcome = [message(b'R', &[0; 4]), ready()].concat();
            for reply in [welcome].into_iter().chain(replies) {
                let _request = client.read(&mut [0; 1024])?;
                client.write_all(&reply)?;
            }
            let pause = Duration::from_millis(5);
            while stop.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                client.write_all(&for_ever)?;
            }
            std::io::Result::Ok(())
        });
        check(&Session::open(&url.parse().unwrap()).unwrap());
    }

    #[track_caller]
    fn assert_too_slow<T: std::fmt::Debug>(result: Result<T, Error>) {
        assert_eq!(result.unwrap_err().to_string(), too_slow().to_string());
    }

    #[test]
    fn a_server_that_never_greets_is_given_up_on() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let url = format!("postgres://u@{address}/d?connect_timeout=1");
        assert_too_slow(Session::open(&url.parse().unwrap()).map(drop));
    }

    #[test]
    fn a_server_that_freezes_after_sign_in_is_given_up_on() {
        against(Vec::new(), Vec::new(), |session| {
            assert_too_slow(session.script("COMMIT".into(), LIMIT));
        });
        against(Vec::new(), Vec::new(), |session| {
            assert_too_slow(session.execute("DELETE".into(), Vec::new(), LIMIT));
        });
    }

    #[test]
    fn rows_that_stall_drip_or_never_end_are_given_up_on() {
        for count in [0, 1, 300] {
            against(query_begins(), rows(count), |session| {
                assert_too_slow(session.each("SELECT".into(), Vec::new(), LIMIT, &mut |_| Ok(())));
            });
        }
    }

    #[test]
    fn every_row_of_a_long_result_is_visited() {
        let mut replies = query_begins();
        replies[1].extend([rows(1000), message(b'C', b"SELECT 1000\0"), ready()].concat());
        against(replies, Vec::new(), |session| {
            let mut bytes = 0;
            let mut visit = |mut row: Row<'_>| row.bytes().map(|cell| bytes += cell.len());
            let result = session.each("SELECT".into(), Vec::new(), Duration::MAX, &mut visit);
            result.unwrap().unwrap();
            assert_eq!(bytes, 1000 * 1024);
        });
    }
}
