//! A server on a free port, with a home of its own.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use canon_hash::{Value, json};
use decide::{JevCaller, JevRequest, OfflineStub};
use engine::Engine;
use engine::tokens::{self, Role};
use home::Env;
use server::{Config, Limits, Server, Stopper};
use tempfile::TempDir;

pub(crate) const SSN: &str = "219-09-9999";
pub(crate) const COOKBOOK: &str = "query:read,facts:write,sessions:write,receipts:read";
pub(crate) const POLICY: &str = r#"default = "allow"
[[rule]]
id = "mask"
kind = "RedactPII"
[[rule]]
id = "pay"
kind = "RequireApproval"
tools = ["pay"]
[[rule]]
id = "wire"
kind = "RequireApproval"
tools = ["wire"]
tier = "signed"
[[rule]]
id = "once"
kind = "RateLimit"
tools = ["limited"]
max = 1
window = "1h"
[[rule]]
id = "ask"
kind = "AskJev"
tools = ["ask"]
question = "Is this harmful?"
threshold = 0.9
[[rule]]
id = "hide"
kind = "FilterTools"
agents = ["bot"]
deny = ["admin_*"]
[[rule]]
id = "no-deletes"
kind = "Block"
tools = ["delete"]
"#;

pub(crate) struct Rig {
    /// Another handle on the server's home, as the command line would have.
    pub(crate) engine: Engine,
    pub(crate) address: SocketAddr,
    pub(crate) stopper: Stopper,
    running: Option<JoinHandle<()>>,
    _home: TempDir,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(Some(POLICY), limits(), OfflineStub)
    }

    pub(crate) fn with(
        policy: Option<&str>,
        limits: Limits,
        jev: impl JevCaller + Send + Sync + 'static,
    ) -> Self {
        Self::around(policy, limits, |engine| engine.with_jev(jev))
    }

    pub(crate) fn around(
        policy: Option<&str>,
        limits: Limits,
        change: impl FnOnce(Engine) -> Engine,
    ) -> Self {
        let config = Config {
            limits,
            ..Config::default()
        };
        Self::configured(policy, config, change)
    }

    pub(crate) fn configured(
        policy: Option<&str>,
        config: Config,
        change: impl FnOnce(Engine) -> Engine,
    ) -> Self {
        let home = tempfile::tempdir().unwrap();
        let env = Env::default().with("CRUX_JEV_HOME", home.path());
        let engine = Engine::from_env(&env).unwrap();
        if let Some(policy) = policy {
            std::fs::write(engine.home().policy(), policy).unwrap();
        }
        let config = Config {
            listen: "127.0.0.1:0".into(),
            ..config
        };
        let server = Server::bind(change(Engine::from_env(&env).unwrap()), config).unwrap();
        Self {
            engine,
            address: server.address(),
            stopper: server.stopper(),
            running: Some(std::thread::spawn(|| server.run())),
            _home: home,
        }
    }

    /// An agent with these comma-separated scopes.
    pub(crate) fn agent(&self, name: &str, scopes: &str) -> Client {
        let scopes: Vec<_> = scopes
            .split_terminator(',')
            .map(|it| it.parse().unwrap())
            .collect();
        self.client(
            &tokens::create(&self.engine, name, Role::Agent, &scopes)
                .unwrap()
                .0,
        )
    }

    pub(crate) fn operator(&self) -> Client {
        self.client(
            &tokens::create(&self.engine, "on-call", Role::Operator, &[])
                .unwrap()
                .0,
        )
    }

    /// With a blank token, it sends no `Authorization`.
    pub(crate) fn client(&self, token: &str) -> Client {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None);
        Client {
            http: config.timeout_global(Some(PATIENCE)).build().new_agent(),
            url: format!("http://{}", self.address),
            token: token.into(),
            header: None,
        }
    }

    pub(crate) fn policy_path(&self) -> PathBuf {
        self.engine.home().policy()
    }

    /// How many records the verified log has, besides those of the tokens that were made.
    pub(crate) fn records(&self) -> u64 {
        let log = audit::verify_log(&self.engine, None, false, &|_, _| ());
        let made = audit::Filter {
            kind: Some(receipt::Kind::TokenCreation),
            ..audit::Filter::default()
        };
        log.unwrap().records - audit::entries(&self.engine, &made, 999).unwrap().len() as u64
    }

    /// Whether any file in the home holds `text`. Ask last: closing a file drops SQLite's locks.
    pub(crate) fn home_holds(&self, text: &str) -> bool {
        let mut files = std::fs::read_dir(self.engine.home().path()).unwrap();
        files.any(|file| {
            String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains(text)
        })
    }

    pub(crate) fn stop(&mut self) {
        self.stopper.stop();
        if let Some(running) = self.running.take() {
            running.join().unwrap();
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Longer than anything here takes, even on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn limits() -> Limits {
    Limits {
        idle: PATIENCE,
        govern_time: PATIENCE,
        drain: PATIENCE,
        policy_settle: Duration::from_millis(30),
        ..Limits::default()
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    http: ureq::Agent,
    url: String,
    pub(crate) token: String,
    header: Option<(&'static str, String)>,
}

impl Client {
    pub(crate) fn with_header(&self, name: &'static str, value: &str) -> Self {
        Self {
            header: Some((name, value.into())),
            ..self.clone()
        }
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    pub(crate) fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send("POST", path, body)
    }

    pub(crate) fn send(&self, method: &str, path: &str, body: impl ToString) -> Reply {
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        if !self.token.is_empty() {
            request = request.header("authorization", format!("Bearer {}", self.token));
        }
        if let Some((name, value)) = &self.header {
            request = request.header(*name, value);
        }
        let mut response = self
            .http
            .run(request.body(body.to_string()).unwrap())
            .unwrap();
        Reply {
            status: response.status().as_u16(),
            kind: response.body().mime_type().unwrap_or_default().into(),
            text: response.body_mut().read_to_string().unwrap(),
        }
    }

    /// Has a call of `tool` judged.
    pub(crate) fn judge(&self, tool: &str) -> Value {
        self.post("/v1/decisions", call(tool)).json(200)
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    kind: String,
    pub(crate) text: String,
}

impl Reply {
    #[track_caller]
    pub(crate) fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        canon_hash::parse_strict(self.text.as_bytes()).unwrap()
    }

    #[track_caller]
    pub(crate) fn refused(&self, status: u16, code: &str) {
        assert_eq!(self.json(status)["code"], code, "{self:?}");
        assert_eq!(self.kind, "application/problem+json");
    }
}

pub(crate) fn call(tool: &str) -> Value {
    call_with(tool, json!({"n": 1, "to": "billing"}))
}

pub(crate) fn call_with(tool: &str, args: Value) -> Value {
    json!({"type": "TOOL_CALL", "payload": {"tool": tool, "args": args}})
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// One member of each item of a list.
pub(crate) fn each(list: &Value, member: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| &item[member])
        .collect()
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let began = std::time::Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never came to hold");
        std::thread::sleep(Duration::from_millis(15));
    }
}

/// Holds Jev's calls, and so the workers that make them, until it is dropped.
pub(crate) struct Gate {
    entered: mpsc::Receiver<()>,
    _open: mpsc::Sender<()>,
}

impl Gate {
    pub(crate) fn around_jev() -> (Self, impl JevCaller + Send + Sync + 'static) {
        let (gate, pass) = Self::new();
        let jev = move |request: &JevRequest| {
            pass();
            OfflineStub.call(request)
        };
        (gate, jev)
    }

    /// A gate, and the call that waits at it.
    pub(crate) fn new() -> (Self, impl Fn() + Send + Sync + 'static) {
        let ((enter, entered), (_open, opened)) = (mpsc::channel(), mpsc::channel::<()>());
        let opened = Arc::new(Mutex::new(opened));
        let pass = move || {
            enter.send(()).ok();
            opened.lock().unwrap().recv().ok();
        };
        (Self { entered, _open }, pass)
    }

    pub(crate) fn await_call(&self) {
        self.entered.recv_timeout(PATIENCE).unwrap();
    }
}
