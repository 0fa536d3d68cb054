//! `serve` under a closed loop of clients on loopback, which share its cores.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::{Context, Result, anyhow, ensure};
use verdict::Outcome;

use crate::home::{self, Home};
use crate::report::Figure::{Bytes, PerSecond, Seconds};
use crate::report::Row;
use crate::rig::Rig;
use crate::{inputs, measure};

const CONNECTIONS: usize = 32;
/// The load stops after this long, or this many requests on each connection.
const DURATION: Duration = Duration::from_secs(5);
const MAX_REQUESTS: usize = 5000;
const PAIRS: usize = 5;

/// Every Decision then rests on a count, so it is reached and signed under the write lock.
const RATE_LIMIT: &str =
    "\n[[rule]]\nid = 'limit'\nkind = 'RateLimit'\nmax = 100000\nwindow = '1s'\n";

pub(super) fn on_sqlite(rig: &Rig) -> Result<Vec<Row>> {
    let (ours, starter) = (&rig.program, &home::starter());
    let [rate, latency, memory] = measure_on(rig, ours, "", starter, false)?.rows();
    let limited = rig.file("limited.toml", fs::read_to_string(starter)? + RATE_LIMIT)?;
    let limited = measure_on(rig, ours, "", &limited, false)?.rate;
    let keyed = measure_on(rig, ours, "", starter, true)?.rate;
    let mut rows = vec![
        rate,
        latency.target(0.020),
        memory.target(100e6),
        Row::alone(
            "Decisions, each with an `Idempotency-Key`",
            PerSecond(keyed),
        ),
        Row::alone("Decisions, under a rate limit", PerSecond(limited)),
    ];
    if let Some(baseline) = &rig.peers.baseline {
        rows.push(beside_baseline(rig, baseline)?);
    }
    Ok(rows)
}

/// Runs the two builds by turns, and reports the pair with the median ratio.
fn beside_baseline(rig: &Rig, baseline: &Path) -> Result<Row> {
    // Both get the baseline's starter policy, since ours may use keys that it does not know.
    let mut home = Home::empty(rig)?;
    home.program = baseline.into();
    measure::output(&mut home.command("policy init"))?;
    let policy = home.path.join("policy.toml");
    let rate = |program| anyhow::Ok(measure_on(rig, program, "", &policy, false)?.rate);
    let pair = |_| Ok((rate(&rig.program)?, rate(baseline)?));
    let mut pairs = (0..PAIRS).map(pair).collect::<Result<Vec<_>>>()?;
    eprintln!("Decisions a second, ours and the baseline's: {pairs:.0?}");
    pairs.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    let (ours, theirs) = pairs.swap_remove(PAIRS / 2);
    Ok(Row::share("Decisions, in paired runs", ours, "the baseline", theirs).target(0.8))
}

pub(super) fn on_postgres(rig: &Rig) -> Result<Vec<Row>> {
    let url = rig
        .peers
        .database
        .as_ref()
        .context("BENCH_DATABASE_URL is missing")?;
    Ok(measure_on(rig, &rig.program, url, &home::starter(), false)?
        .rows()
        .into())
}

struct Served {
    rate: f64,
    latency: f64,
    bytes: f64,
}

impl Served {
    fn rows(self) -> [Row; 3] {
        [
            Row::alone("Decisions, at 32 connections", PerSecond(self.rate)),
            Row::alone("Latency, 99th percentile", Seconds(self.latency)),
            Row::alone("The server's memory", Bytes(self.bytes)),
        ]
    }
}

/// An empty URL means SQLite.
fn measure_on(
    rig: &Rig,
    program: &Path,
    database_url: &str,
    policy: &Path,
    keyed: bool,
) -> Result<Served> {
    let mut home = Home::empty(rig)?;
    home.program = program.into();
    let command = |words| {
        let mut command = home.command(words);
        command.env("CRUX_JEV_DATABASE_URL", database_url);
        command
    };
    let token = measure::json(&mut command("token create --agent load"))?;
    let token = token["token"].as_str().context("no token")?;
    // A baseline may keep no record of the token.
    let before = measure::json(&mut command("audit verify"))?["records"].as_u64();
    let before = before.context("no count of records")?;
    let requests = Vec::from_iter((0..1000).map(|number| request(number, token)));
    let (server, address) =
        Server::start(command("serve --listen 127.0.0.1:0 --policy").arg(policy))?;

    let (seconds, latencies) = measure::timed(|| load(&address, &requests, keyed));
    let (latencies, bytes) = (latencies?, server.peak_memory()?);
    // Killed, not stopped: what it acknowledged must be in the log all the same.
    drop(server);
    home::expect_verified(
        &measure::json(&mut command("audit verify"))?,
        before as usize + latencies.len(),
    )?;
    Ok(Served {
        rate: latencies.len() as f64 / seconds,
        latency: measure::quantile(latencies, 0.99),
        bytes,
    })
}

/// A request from its headers on, and how its reply's body must begin.
type Request = (String, &'static str);

pub(super) fn request(number: usize, token: &str) -> Request {
    let (behavior, outcome) = inputs::behavior(number);
    let body = behavior.to_string();
    let head = format!(
        "Host: localhost\r\nAuthorization: Bearer {token}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let reply = match outcome {
        Outcome::Allow => r#"{"outcome":"allow""#,
        Outcome::Block => r#"{"outcome":"block""#,
        Outcome::Escalate => r#"{"outcome":"escalate""#,
    };
    (head + &body, reply)
}

/// The latency of every request.
pub(super) fn load(address: &str, requests: &[Request], keyed: bool) -> Result<Vec<f64>> {
    let end = Instant::now() + DURATION;
    let client = |first: usize| {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(DURATION))?;
        let mut stream = BufReader::new(stream);
        let turns = requests.iter().cycle().skip(first * 31).take(MAX_REQUESTS);
        let timed = |(turn, (rest, expected)): (usize, &Request)| {
            let key = keyed.then(|| format!("Idempotency-Key: {first}-{turn}\r\n"));
            let request = [
                "POST /v1/decisions HTTP/1.1\r\n",
                &key.unwrap_or_default(),
                rest,
            ]
            .concat();
            let (time, result) = measure::timed(|| exchange(&mut stream, &request, expected));
            result.map(|()| time)
        };
        turns
            .enumerate()
            .take_while(|_| Instant::now() < end)
            .map(timed)
            .collect::<Result<Vec<_>>>()
    };
    thread::scope(|scope| {
        let clients =
            Vec::from_iter((0..CONNECTIONS).map(|first| scope.spawn(move || client(first))));
        let times = clients
            .into_iter()
            .map(|client| client.join().map_err(|_| anyhow!("a client panicked"))?);
        Ok(times.collect::<Result<Vec<_>>>()?.concat())
    })
}

/// By hand, since a full HTTP client would take a good share of the server's processor.
fn exchange(stream: &mut BufReader<TcpStream>, request: &str, expected: &str) -> Result<()> {
    stream.get_mut().write_all(request.as_bytes())?;
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        ensure!(
            stream.read_until(b'\n', &mut head)? > 0,
            "the server hung up"
        );
    }
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut reply = httparse::Response::new(&mut headers);
    reply.parse(&head)?;
    let length = reply
        .headers
        .iter()
        .find(|header| header.name == "content-length");
    let mut body = vec![0; str::from_utf8(length.context("no length")?.value)?.parse()?];
    stream.read_exact(&mut body)?;
    ensure!(
        reply.code == Some(200) && body.starts_with(expected.as_bytes()),
        "a reply is wrong: {}",
        String::from_utf8_lossy(&body)
    );
    Ok(())
}

/// It is killed when dropped.
pub(super) struct Server(Child);

impl Server {
    /// Also gives the address that it listens on.
    pub(super) fn start(serve: &mut Command) -> Result<(Self, String)> {
        let mut server = Self(serve.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?);
        let mut notes = BufReader::new(server.0.stderr.take().context("no stderr")?);
        let mut first = String::new();
        notes.read_line(&mut first)?;
        let address = first.trim().strip_prefix("listening on http://");
        let address = address.with_context(|| format!("the server did not start: {first}"))?;
        thread::spawn(move || io::copy(&mut notes, &mut io::sink()));
        Ok((server, address.into()))
    }

    fn peak_memory(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(peak.context("no peak memory")?.trim().parse::<f64>()? * 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
