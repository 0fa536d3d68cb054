//! A provider and a client that do as little as HTTP allows, so that they leave the cores to the gateway.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::interop::served::ANY_PORT;

pub(super) const SSN: &str = "219-09-9999";
const ANSWER: &str = "Your refund is on its way.";
const HEAD: &str = r#""id":"chatcmpl-1","created":1,"model":"m""#;
const USAGE: &str = r#""usage":{"prompt_tokens":250,"completion_tokens":7,"total_tokens":257}"#;

/// Answers Chat Completions at once, with a thread for each connection.
pub(super) struct Provider {
    pub(super) address: String,
    /// How many requests began with an SSN that was not masked.
    pub(super) unmasked: AtomicUsize,
    /// A stream stays open while this is locked.
    pub(super) hold: RwLock<()>,
}

impl Provider {
    pub(super) fn start() -> Result<Arc<Self>> {
        let listener = TcpListener::bind(ANY_PORT)?;
        let provider = Arc::new(Self {
            address: listener.local_addr()?.to_string(),
            unmasked: AtomicUsize::new(0),
            hold: RwLock::new(()),
        });
        let shared = Arc::clone(&provider);
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let provider = Arc::clone(&shared);
                thread::spawn(move || provider.converse(&socket));
            }
        });
        Ok(provider)
    }

    fn converse(&self, mut socket: &TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        let mut reader = BufReader::new(socket);
        let message = format!(r#"{{"role":"assistant","content":"{ANSWER}"}}"#);
        let choice = format!(r#"{{"index":0,"message":{message},"finish_reason":"stop"}}"#);
        let reply =
            format!(r#"{{{HEAD},"object":"chat.completion","choices":[{choice}],{USAGE}}}"#);
        let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length:";
        let reply = format!("{head} {}\r\n\r\n{reply}", reply.len());
        loop {
            let (_, body) = read_message(&mut reader)?;
            let start = String::from_utf8_lossy(body.get(..120).unwrap_or(&body));
            self.unmasked.fetch_add(start.contains(SSN).into(), SeqCst);
            if start.contains(r#""stream":true"#) {
                return self.stream(socket);
            }
            socket.write_all(reply.as_bytes())?;
        }
    }

    fn stream(&self, mut socket: &TcpStream) -> Result<()> {
        let chunk = |text: &str, stop: &str| {
            let choice = format!(r#"{{"delta":{{"content":"{text}"}},"finish_reason":{stop}}}"#);
            format!("data: {{{HEAD},\"choices\":[{choice}]}}\n\n")
        };
        let text =
            chunk(ANSWER, "null").repeat(40) + &chunk(&format!(" It is for {SSN}\\n"), "null");
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close";
        socket.write_all(format!("{head}\r\n\r\n{text}").as_bytes())?;
        drop(self.hold.read());
        Ok(socket.write_all((chunk("", "\"stop\"") + "data: [DONE]\n\n").as_bytes())?)
    }
}

/// Where requests go, and the head that they start with.
pub(super) struct Target {
    address: String,
    head: String,
}

impl Target {
    pub(super) fn new(address: &str, headers: &[(&str, &str)]) -> Self {
        let usual = [("host", address), ("content-type", "application/json")];
        let headers = usual.iter().chain(headers);
        let headers =
            String::from_iter(headers.map(|(name, value)| format!("{name}: {value}\r\n")));
        Self {
            address: address.into(),
            head: format!("POST /v1/chat/completions HTTP/1.1\r\n{headers}"),
        }
    }
}

pub(super) struct Connection<'a> {
    target: &'a Target,
    socket: BufReader<TcpStream>,
}

impl<'a> Connection<'a> {
    pub(super) fn open(target: &'a Target) -> Result<Self> {
        let socket = TcpStream::connect(&target.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(60)))?;
        let socket = BufReader::new(socket);
        Ok(Self { target, socket })
    }

    pub(super) fn send(&mut self, body: &str) -> Result<()> {
        let request = format!(
            "{}content-length: {}\r\n\r\n{body}",
            self.target.head,
            body.len()
        );
        Ok(self.socket.get_mut().write_all(request.as_bytes())?)
    }

    /// How many milliseconds it takes to get the provider's answer.
    pub(super) fn time(&mut self, body: &str) -> Result<f64> {
        let sent = Instant::now();
        self.send(body)?;
        let (status, reply) = read_message(&mut self.socket)?;
        let (took, reply) = (sent.elapsed(), String::from_utf8_lossy(&reply));
        ensure!(
            status.contains(" 200") && reply.contains(ANSWER),
            "{status}{reply}"
        );
        Ok(took.as_secs_f64() * 1e3)
    }

    pub(super) fn read_until(&mut self, text: &str) -> Result<()> {
        let mut line = String::new();
        while !line.contains(text) {
            line.clear();
            ensure!(
                self.socket.read_line(&mut line)? > 0,
                "a stream ended without {text}"
            );
        }
        Ok(())
    }
}

/// The first line and the body of a request or a reply.
fn read_message(reader: &mut impl BufRead) -> Result<(String, Vec<u8>)> {
    fn line(reader: &mut impl BufRead) -> Result<String> {
        let mut line = String::new();
        ensure!(
            reader.read_line(&mut line)? > 0,
            "the connection was closed"
        );
        Ok(line)
    }
    let (first, mut length, mut body) = (line(reader)?, None, Vec::new());
    while let Some((name, value)) = line(reader)?.split_once(':') {
        if name.eq_ignore_ascii_case("content-length") {
            length = Some(value.trim().parse()?);
        }
    }
    if let Some(length) = length {
        body = vec![0; length];
        reader.read_exact(&mut body)?;
        return Ok((first, body));
    }
    loop {
        let size = u64::from_str_radix(line(reader)?.trim(), 16)?;
        reader.take(size).read_to_end(&mut body)?;
        line(reader)?;
        if size == 0 {
            return Ok((first, body));
        }
    }
}
