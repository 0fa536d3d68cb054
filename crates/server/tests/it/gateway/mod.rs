//! The gateway, between a client and a scripted provider.

mod failures;
mod replies;
mod requests;
mod sessions;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use canon_hash::{Value, json};
use engine::Engine;
use home::Env;
use receipt::{Content, GovernDecision, ModelInvocation};
use server::{Config, GatewayConfig, Upstream};
use testkit::model::{CHAT, RESPONSES, Turn};
use testkit::{Response, Server};

use crate::rig::{Client, PATIENCE, Rig, limits};

const KEY: &str = "a-key-of-no-known-shape";

struct Gateway {
    rig: Rig,
    client: Client,
}

impl Gateway {
    fn new(policy: &str, provider: &str) -> Self {
        Self::with(policy, config(provider), |engine| engine)
    }

    fn with(policy: &str, gateway: GatewayConfig, change: impl FnOnce(Engine) -> Engine) -> Self {
        let config = Config {
            gateway,
            limits: limits(),
            ..Config::default()
        };
        let rig = Rig::configured(Some(policy), config, change);
        Self {
            client: rig.agent("bot", ""),
            rig,
        }
    }

    /// Every record, oldest first, once its signatures are checked.
    fn records(&self) -> Vec<Content> {
        let wanted = audit::entries(&self.rig.engine, &Default::default(), 1000).unwrap();
        wanted
            .into_iter()
            .rev()
            .map(|it| it.body.unwrap().content)
            .collect()
    }

    fn decisions(&self) -> Vec<GovernDecision> {
        let decisions = self.records().into_iter().filter_map(|it| match it {
            Content::GovernDecision(decision) => Some(*decision),
            _ => None,
        });
        decisions.collect()
    }

    /// Each Decision as its subject, phase and outcome.
    fn outline(&self) -> Vec<String> {
        let line =
            |it: &GovernDecision| format!("{} {} {}", it.subject(), it.phase, it.outcome.as_str());
        self.decisions().iter().map(line).collect()
    }

    fn receipts(&self) -> Vec<ModelInvocation> {
        let receipts = self.records().into_iter().filter_map(|it| match it {
            Content::ModelInvocation(receipt) => Some(*receipt),
            _ => None,
        });
        receipts.collect()
    }

    /// Sends a request by hand, so that the reply can be read in steps or left.
    fn open(&self, path: &str, body: &Value) -> Stream {
        let mut socket = TcpStream::connect(self.rig.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let (token, body) = (&self.client.token, body.to_string());
        let head = format!(
            "POST {path} HTTP/1.0\r\nx-api-key: {token}\r\ncontent-length: {}",
            body.len()
        );
        write!(socket, "{head}\r\n\r\n{body}").unwrap();
        Stream(BufReader::new(socket))
    }
}

struct Stream(BufReader<TcpStream>);

impl Stream {
    /// Reads up to the line that holds `text`.
    fn until(&mut self, text: &str) -> String {
        let mut read = String::new();
        while !read.contains(text) {
            assert!(
                self.0.read_line(&mut read).unwrap() > 0,
                "no {text:?} in {read}"
            );
        }
        read
    }

    fn rest(mut self) -> String {
        std::io::read_to_string(&mut self.0).unwrap()
    }
}

fn config(provider: &str) -> GatewayConfig {
    let env = Env::default()
        .with("OPENAI_API_KEY", KEY)
        .with("ANTHROPIC_API_KEY", KEY);
    let upstreams = [
        format!("openai={provider}/v1"),
        format!("anthropic={provider}"),
    ];
    GatewayConfig {
        upstreams: upstreams
            .map(|it| Upstream::parse(&it, &env).unwrap())
            .into(),
        ..GatewayConfig::default()
    }
}

/// A provider that always takes this turn, streamed if it is asked to.
fn provider(turn: Turn) -> Server {
    Server::start(move |request| answer(request, &turn))
}

fn answer(request: &testkit::Request, turn: &Turn) -> Response {
    let response = match request.json()["stream"] == true {
        true => Response::events(turn.events(request.path(), || 3).concat()),
        false => Response::json(200, turn.body(request.path())),
    };
    response.header("x-request-id", "req_1")
}

/// A provider of one stream, which sends what it is told to and breaks off when it is dropped.
struct Puppet {
    url: String,
    say: Sender<String>,
    /// Gets a message when the gateway closes the connection.
    closed: Receiver<()>,
}

impl Puppet {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let ((say, lines), (close, closed)) = (mpsc::channel::<String>(), mpsc::channel());
        std::thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            let mut reader = socket.try_clone().unwrap();
            reader.read_exact(&mut [0]).unwrap();
            std::thread::spawn(move || {
                std::io::copy(&mut reader, &mut std::io::sink()).ok();
                close.send(()).ok();
            });
            socket.set_nodelay(true).unwrap();
            let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n".to_owned();
            for line in [head].into_iter().chain(lines) {
                socket.write_all(line.as_bytes()).ok();
            }
            socket.shutdown(std::net::Shutdown::Write).ok();
        });
        Self { url, say, closed }
    }
}

/// A request whose conversation is these messages.
fn request(api: &str, is_streamed: bool, messages: Vec<Value>) -> Value {
    let member = if api == RESPONSES {
        "input"
    } else {
        "messages"
    };
    json!({"model": "m", "stream": is_streamed, (member): messages})
}

fn ask(api: &str, is_streamed: bool, prompt: &str) -> Value {
    request(api, is_streamed, vec![user(prompt)])
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn assistant(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

/// The model's call of a tool, and its result.
fn tool_use(api: &str, tool: &str, args: Value, result: &str) -> Vec<Value> {
    let (id, arguments) = (format!("call_{tool}"), args.to_string());
    match api {
        CHAT => vec![
            json!({"role": "assistant", "tool_calls": [{"id": &id, "function": {"name": tool, "arguments": arguments}}]}),
            json!({"role": "tool", "tool_call_id": id, "content": result}),
        ],
        RESPONSES => vec![
            json!({"type": "function_call", "call_id": &id, "name": tool, "arguments": arguments}),
            json!({"type": "function_call_output", "call_id": id, "output": result}),
        ],
        _ => vec![
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": &id, "name": tool, "input": args}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]}),
        ],
    }
}

/// A policy of these rules, each given as its lines with semicolons between them.
fn policy(rules: &[&str]) -> String {
    let rules = rules.iter().enumerate();
    let rules =
        rules.map(|(n, rule)| format!("[[rule]]\nid = 'r{n}'\n{}\n", rule.replace("; ", "\n")));
    format!("default = 'allow'\n{}", String::from_iter(rules))
}

/// The body of the provider's latest request.
fn heard(provider: &Server) -> String {
    String::from_utf8(provider.requests().pop().unwrap().body).unwrap()
}

const MOMENT: Duration = Duration::from_millis(50);
