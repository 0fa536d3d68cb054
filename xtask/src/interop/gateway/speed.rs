//! The gateway, which masks and keeps durable records, beside two peers that only forward.
//!
//! Clients, gateway and provider share the machine. A wrong reply fails the step, and a missed
//! target is only reported. `GATEWAY_BINARY` names the build to measure.

mod http;

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use canon_hash::json;

use self::http::{Connection, Provider, SSN, Target};
use super::super::home::Home;
use super::super::served::{ANY_PORT, Served, isolated, token_file, wait};
use super::super::tools::{self, Venv};
use super::{FOLDER, Running};
use crate::dist;
use crate::process::command;

const PORTKEY: &str = "1.15.2";
const CONNECTIONS: usize = 32;
const LOAD: Duration = Duration::from_secs(8);
const TURNS: usize = 200;
const CONVERSATIONS: usize = 3;
const STREAMS: usize = 400;

pub(in crate::interop) fn run() -> Result<()> {
    let binary = env::var_os("GATEWAY_BINARY").map_or_else(dist::binary, |it| Ok(it.into()))?;
    let (home, provider) = (Home::of(&binary)?, Provider::start()?);
    let token = fs::read_to_string(token_file(&home, "agent", &["--agent", "bench"])?)?;
    let serve = || {
        let mut serve = home.command(&["serve", "--policy", "policies/starter.toml"]);
        serve.args([
            "--upstream",
            &format!("openai=http://{}/v1", provider.address),
        ]);
        // One agent sends what a whole team would.
        serve.args(["--quota", "4096"]);
        let served = Served::listening(serve, ANY_PORT, &home)?;
        let target = Target::new(
            served.address(),
            &[("authorization", &format!("Bearer {token}"))],
        );
        anyhow::Ok((served, target))
    };
    let direct = Target::new(&provider.address, &[]);
    let (usual, usual_turn) = (latency(&direct)?, last_turn(&direct)?);
    provider.unmasked.store(0, SeqCst);

    let (served, ours) = serve()?;
    let (added, added_turn) = (latency(&ours)? - usual, last_turn(&ours)? - usual_turn);
    let rate = throughput(&ours)?;
    drop(served);
    let (served, ours) = serve()?;
    let megabytes = open_streams(&ours, &provider, served.id())?;
    drop(served);
    ensure!(
        provider.unmasked.load(SeqCst) == 0,
        "an SSN reached the provider"
    );
    home.text(&["audit", "verify"])?;

    let report = |figure: String, target: &str, is_met: bool| {
        println!(
            "{figure}. Target: {target}, {}.",
            if is_met { "met" } else { "MISSED" }
        );
    };
    report(
        format!("Added at one connection: {added:.2} ms"),
        "2 ms",
        added <= 2.0,
    );
    report(
        format!("Added on turn {TURNS} of 600 KB: {added_turn:.2} ms"),
        "10 ms",
        added_turn <= 10.0,
    );
    report(
        format!("Memory with {STREAMS} open streams: {megabytes:.0} MB"),
        "150 MB",
        megabytes <= 150.0,
    );
    let peers: [(_, Peer, _); 2] = [("Portkey", portkey, 1.0), ("LiteLLM", litellm, 20.0)];
    for (name, start, times) in peers {
        let (_running, peer) = start(&home, &provider.address)?;
        let (theirs, added) = (throughput(&peer)?, latency(&peer)? - usual);
        let figure = format!(
            "At {CONNECTIONS} connections: {rate:.0}/s, {:.2} times {name}'s {theirs:.0}/s (it adds {added:.2} ms at one)",
            rate / theirs
        );
        report(figure, &format!("{times} times"), rate > times * theirs);
    }
    Ok(())
}

/// A message of `bytes` with an SSN in it, whose words are its own.
fn message(role: &str, bytes: usize) -> String {
    let words = "the order was late and my parcel never came so please check why refund it today";
    let words: Vec<_> = words.split(' ').collect();
    let mut text = format!("My SSN is {SSN}.");
    while text.len() < bytes {
        text.extend([" ", fastrand::choice(&words).unwrap_or(&"")]);
    }
    format!(r#"{{"role":"{role}","content":"{text}"}}"#)
}

fn request(messages: &str, is_streamed: bool) -> String {
    format!(r#"{{"model":"m","stream":{is_streamed},"messages":[{messages}]}}"#)
}

/// A new conversation of 1 KB.
fn first_turn() -> String {
    request(&message("user", 950), false)
}

fn median(mut times: Vec<f64>) -> Result<f64> {
    times.sort_by(f64::total_cmp);
    times
        .get(times.len() / 2)
        .copied()
        .context("nothing was timed")
}

/// The median time of a request at one connection, in milliseconds.
fn latency(target: &Target) -> Result<f64> {
    let mut connection = Connection::open(target)?;
    median(Result::from_iter(
        (0..300).map(|_| connection.time(&first_turn())),
    )?)
}

/// The same for the last turn of a conversation that grows by 3 KB a turn.
fn last_turn(target: &Target) -> Result<f64> {
    let converse = |_| {
        let (mut connection, mut messages) = (Connection::open(target)?, message("user", 1470));
        for _ in 1..TURNS {
            connection.time(&request(&messages, false))?;
            messages.extend([
                ",",
                &message("assistant", 1470),
                ",",
                &message("user", 1470),
            ]);
        }
        connection.time(&request(&messages, false))
    };
    median(Result::from_iter((0..CONVERSATIONS).map(converse))?)
}

/// Requests a second, after a quarter as long of warming up.
fn throughput(target: &Target) -> Result<f64> {
    // The clients' cores are the gateway's too, so their requests are written beforehand.
    let template = first_turn();
    let start = Instant::now() + LOAD / 4;
    let client = || {
        let (mut connection, mut answered) = (Connection::open(target)?, 0);
        let (head, tail) = template.split_once("My ").context("there is no message")?;
        while Instant::now() < start + LOAD {
            connection.time(&format!("{head}Ticket {:x}. My {tail}", fastrand::u32(..)))?;
            answered += u32::from((start..start + LOAD).contains(&Instant::now()));
        }
        anyhow::Ok(answered)
    };
    thread::scope(|scope| {
        let clients = [(); CONNECTIONS].map(|()| scope.spawn(client));
        let counts = clients.map(|it| it.join().map_err(|_| anyhow!("a client panicked"))?);
        Ok(f64::from(counts.into_iter().sum::<Result<u32>>()?) / LOAD.as_secs_f64())
    })
}

/// The server's peak memory in MB, once all the streams have been open at once and have ended together.
fn open_streams(target: &Target, provider: &Provider, process: u32) -> Result<f64> {
    let hold = provider
        .hold
        .write()
        .map_err(|_| anyhow!("the provider panicked"))?;
    let open = |_| {
        let mut connection = Connection::open(target)?;
        connection.send(&request(&message("user", 950), true))?;
        connection.read_until("<SSN>").map(|()| connection)
    };
    let streams: Vec<_> = Result::from_iter((0..STREAMS).map(open))?;
    drop(hold);
    streams
        .into_iter()
        .try_for_each(|mut it| it.read_until("[DONE]"))?;
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kilobytes: f64 = peak
        .context("no VmHWM")?
        .trim_end_matches("kB")
        .trim()
        .parse()?;
    Ok(kilobytes * 1024.0 / 1e6)
}

/// Starts a peer that forwards to the provider at this address.
type Peer = fn(&Home, &str) -> Result<(Running, Target)>;

fn portkey(home: &Home, provider: &str) -> Result<(Running, Target)> {
    let packages = tools::cache("portkey")?;
    let manifest = json!({"dependencies": {"@portkey-ai/gateway": PORTKEY}});
    fs::write(packages.join("package.json"), manifest.to_string())?;
    tools::npm_install(&packages)?;
    let mut node = isolated(command("node"), &home.path(""));
    node.arg(packages.join("node_modules/@portkey-ai/gateway/build/start-server.js"))
        .arg("--headless")
        .env("NODE_ENV", "production");
    let upstream = format!("http://{provider}/v1");
    let headers = [
        ("authorization", "Bearer none"),
        ("x-portkey-provider", "openai"),
        ("x-portkey-custom-host", &upstream),
    ];
    listening(node, &headers)
}

fn litellm(home: &Home, provider: &str) -> Result<(Running, Target)> {
    let venv = Venv::new("litellm", &format!("{FOLDER}/speed/requirements.txt"))?;
    let upstream = json!({"model": "openai/m", "api_base": format!("http://{provider}/v1"), "api_key": "none"});
    let config = json!({"model_list": [{"model_name": "m", "litellm_params": upstream}]});
    let mut proxy = isolated(venv.command("litellm"), &home.path(""));
    proxy
        .args(["--host", "127.0.0.1", "--telemetry", "False", "--config"])
        .arg(home.write("litellm.yaml", config.to_string())?)
        .envs([
            ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
            ("LITELLM_LOG", "ERROR"),
        ]);
    let key = format!("sk-{:032x}{:032x}", fastrand::u128(..), fastrand::u128(..));
    proxy.env("LITELLM_MASTER_KEY", &key);
    listening(proxy, &[("authorization", &format!("Bearer {key}"))])
}

fn listening(mut peer: Command, headers: &[(&str, &str)]) -> Result<(Running, Target)> {
    let address = TcpListener::bind(ANY_PORT)?.local_addr()?;
    peer.arg(format!("--port={}", address.port()))
        .stdout(Stdio::null());
    let running = Running(peer.spawn()?);
    wait("a peer to listen", || Ok(TcpStream::connect(address).ok()))?;
    Ok((running, Target::new(&address.to_string(), headers)))
}
