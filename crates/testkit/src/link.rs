use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// A slow network in front of a server on loopback. It counts round trips, and lasts as long as
/// the process.
pub struct Link {
    url: String,
    round_trips: Arc<AtomicUsize>,
}

impl Link {
    /// Leads to the loopback port that `url` names, and makes each round trip take `round_trip`.
    pub fn to(url: &str, round_trip: Duration) -> Self {
        let authority = url.split('/').nth(2).unwrap();
        let (host, port) = authority.rsplit_once(':').unwrap();
        let port: u16 = port.parse().unwrap();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let own = format!("{host}:{}", listener.local_addr().unwrap().port());
        let round_trips = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&round_trips);
        thread::spawn(move || {
            for client in listener.incoming() {
                let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
                join(&client?, &server, round_trip / 2, Arc::clone(&counter))?;
            }
            io::Result::Ok(())
        });
        let url = url.replacen(authority, &own, 1);
        Self { url, round_trips }
    }

    /// The server's URL, through this link.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// How often, since the last call, a client has sent more after it got a reply.
    pub fn take_round_trips(&self) -> usize {
        self.round_trips.swap(0, SeqCst)
    }
}

fn join(
    client: &TcpStream,
    server: &TcpStream,
    delay: Duration,
    round_trips: Arc<AtomicUsize>,
) -> io::Result<()> {
    let was_answered = Arc::new(AtomicBool::new(true));
    let answered = Arc::clone(&was_answered);
    let count = move || _ = round_trips.fetch_add(was_answered.swap(false, SeqCst).into(), SeqCst);
    forward(client, server, delay, count, || ())?;
    forward(
        server,
        client,
        delay,
        || (),
        move || answered.store(true, SeqCst),
    )
}

/// Copies one direction. Bytes are delayed, but do not hold up those behind them.
fn forward(
    from: &TcpStream,
    to: &TcpStream,
    delay: Duration,
    on_read: impl Fn() + Send + 'static,
    before_write: impl Fn() + Send + 'static,
) -> io::Result<()> {
    let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
    to.set_nodelay(true)?;
    let (sender, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            on_read();
            sender
                .send((Instant::now() + delay, buffer[..length].to_vec()))
                .ok();
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            before_write();
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
