//! A small HTTP/1.1 server that keeps what it was sent.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::message::{Delivery, Request, Response};

/// A server on a free loopback port, which stops listening when dropped.
pub struct Server {
    address: SocketAddr,
    url: String,
    shared: Arc<Shared>,
}

struct Shared {
    handler: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    connections: AtomicUsize,
    stopped: AtomicBool,
}

impl Server {
    /// Answers every request with `handler`.
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            handler: Box::new(handler),
            requests: Mutex::default(),
            connections: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        });
        let state = Arc::clone(&shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if state.stopped.load(SeqCst) {
                    return;
                }
                state.connections.fetch_add(1, SeqCst);
                let state = Arc::clone(&state);
                thread::spawn(move || state.converse(&stream));
            }
        });
        Self {
            address,
            url: format!("http://{address}"),
            shared,
        }
    }

    /// Gives these replies in order, and 500 after the last.
    pub fn scripted(replies: impl IntoIterator<Item = Response>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        Self::start(move |_| {
            let next = replies.lock().unwrap().pop_front();
            next.unwrap_or_else(|| Response::text(500, "the script has ended"))
        })
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// How many connections were accepted.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        // Wakes the accepting thread, so that it sees the flag.
        drop(TcpStream::connect(self.address));
    }
}

impl Shared {
    /// Serves one connection until either side ends it.
    fn converse(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        loop {
            let request = read_request(&mut reader)?;
            self.requests.lock().unwrap().push(request.clone());
            let response = (self.handler)(&request);
            match response.delivery {
                Delivery::Close => return Ok(()),
                Delivery::Stall => return io::copy(&mut reader, &mut io::sink()).map(drop),
                Delivery::Flood => {
                    stream.write_all(b"HTTP/1.1 200 Mock\r\nconnection: close\r\n\r\n")?;
                    return io::copy(&mut io::repeat(b' '), &mut stream).map(drop);
                }
                Delivery::Whole => stream.write_all(&[head(&response), response.body].concat())?,
                Delivery::Drip(pause) => {
                    stream.write_all(&head(&response))?;
                    for byte in response.body {
                        thread::sleep(pause);
                        stream.write_all(&[byte])?;
                    }
                }
            }
        }
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers = parsed.headers.iter().map(|header| {
        let value = String::from_utf8_lossy(header.value).into_owned();
        (header.name.to_ascii_lowercase(), value)
    });
    let mut request = Request {
        method: parsed.method.unwrap_or_default().to_owned(),
        target: parsed.path.unwrap_or_default().to_owned(),
        headers: headers.collect(),
        body: Vec::new(),
    };
    let length = request.header("content-length").map_or(Ok(0), str::parse);
    reader
        .take(length.map_err(io::Error::other)?)
        .read_to_end(&mut request.body)?;
    Ok(request)
}

fn head(response: &Response) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {} Mock\r\n", response.status);
    for (name, value) in &response.headers {
        head += &format!("{name}: {value}\r\n");
    }
    format!("{head}content-length: {}\r\n\r\n", response.body.len()).into_bytes()
}
