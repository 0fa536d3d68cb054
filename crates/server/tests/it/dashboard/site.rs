//! A server on loopback, and a stand-in for the browser that visits it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use canon_hash::{Value, json};
use engine::tokens::Role;
use engine::{Engine, LoadedPolicy};
use home::Env;
use jiff::Timestamp;
use server::{Config, Server, Stopper};
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request};
use verdict::{Behavior, Decision, Policy};

const POLICY: &str = "
[[rule]]
id = 'refunds'
kind = 'RequireApproval'
tools = ['refund*']
[[rule]]
id = 'wires'
kind = 'RequireApproval'
tools = ['wire']
tier = 'signed'
[[rule]]
id = 'drops'
kind = 'Block'
tools = ['drop']
";

pub(super) struct Site {
    /// The same home, as its owner opens it.
    pub(super) engine: Engine,
    pub(super) token: String,
    pub(super) policy: LoadedPolicy,
    address: SocketAddr,
    origin: String,
    seconds: Arc<AtomicI64>,
    stopper: Stopper,
    _home: TempDir,
}

#[derive(Clone)]
pub(super) struct Browser {
    address: SocketAddr,
    pub(super) host: String,
    pub(super) origin: String,
    pub(super) cookie: String,
    pub(super) csrf: String,
}

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) text: String,
    headers: HeaderMap,
}

impl Site {
    pub(super) fn start() -> Self {
        Self::at(None)
    }

    pub(super) fn at(public_url: Option<&str>) -> Self {
        Self::serving(POLICY, public_url)
    }

    pub(super) fn serving(source: &str, public_url: Option<&str>) -> Self {
        let home = tempfile::tempdir().unwrap();
        let seconds = Arc::new(AtomicI64::new(1_800_000_000));
        let open = || {
            let seconds = Arc::clone(&seconds);
            let clock = move || Timestamp::from_second(seconds.load(Ordering::SeqCst)).unwrap();
            let env = Env::default().with("CRUX_JEV_HOME", home.path());
            Engine::from_env(&env).unwrap().with_clock(clock)
        };
        let policy = home.path().join("gate.toml");
        std::fs::write(&policy, source).unwrap();
        let config = Config {
            policy: Some(policy),
            listen: "127.0.0.1:0".into(),
            public_url: public_url.map(|url| url.parse().unwrap()),
            ..Config::default()
        };
        let (engine, server) = (open(), Server::bind(open(), config).unwrap());
        let site = Self {
            token: engine::tokens::create(&engine, "on-call", Role::Operator, &[])
                .unwrap()
                .0,
            engine,
            policy: Policy::parse(source).unwrap().into(),
            address: server.address(),
            origin: server.dashboard_url().into(),
            seconds,
            stopper: server.stopper(),
            _home: home,
        };
        std::thread::spawn(|| server.run());
        site
    }

    pub(super) fn wait(&self, seconds: i64) {
        self.seconds.fetch_add(seconds, Ordering::SeqCst);
    }

    pub(super) fn govern(&self, agent: &str, tool: &str, args: Value) -> Decision {
        let payload = json!({"tool": tool, "args": args});
        let call = json!({"type": "TOOL_CALL", "agent_id": agent, "session_id": agent, "payload": payload});
        let call = Behavior::from_value(call).unwrap();
        self.engine.govern(&self.policy, &call).unwrap()
    }

    pub(super) fn outcome(&self, tool: &str) -> &'static str {
        self.govern("bot", tool, json!({})).outcome().as_str()
    }

    /// Opens a request, and gives its page's path.
    pub(super) fn ask(&self, tool: &str, args: Value) -> String {
        let decision = self.govern("bot", tool, args);
        format!("/approvals/{}", decision.approval().unwrap().request_id)
    }

    pub(super) fn stranger(&self) -> Browser {
        Browser {
            address: self.address,
            host: self.origin.split_once("//").unwrap().1.into(),
            origin: self.origin.clone(),
            cookie: String::new(),
            csrf: String::new(),
        }
    }

    pub(super) fn operator(&self) -> Browser {
        self.stranger().signed_in(&self.token)
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stopper.stop();
    }
}

impl Browser {
    pub(super) fn signed_in(mut self, token: &str) -> Self {
        let reply = self.post("/sign-in", &[("token", token)]);
        self.cookie = reply.header("set-cookie").split(';').next().unwrap().into();
        self.csrf = self
            .get("/passkeys")
            .between(r#"name="csrf" value=""#, "\"")[0]
            .into();
        self
    }

    pub(super) fn get(&self, path: &str) -> Reply {
        self.send("GET", path, String::new())
    }

    pub(super) fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let csrf = [("csrf", self.csrf.as_str())];
        let fields = csrf
            .iter()
            .filter(|(_, token)| !token.is_empty())
            .chain(fields);
        self.send(
            "POST",
            path,
            serde_urlencoded::to_string(Vec::from_iter(fields)).unwrap(),
        )
    }

    fn send(&self, method: &str, path: &str, body: String) -> Reply {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address))
            .header("content-type", "application/x-www-form-urlencoded");
        for (name, value) in [
            ("host", &self.host),
            ("origin", &self.origin),
            ("cookie", &self.cookie),
        ] {
            if !value.is_empty() {
                request = request.header(name, value);
            }
        }
        let config = ureq::Agent::config_builder().http_status_as_error(false);
        let agent = config.max_redirects(0).proxy(None).build().new_agent();
        let (head, mut body) = agent.run(request.body(body).unwrap()).unwrap().into_parts();
        Reply {
            status: head.status.as_u16(),
            text: body.read_to_string().unwrap(),
            headers: head.headers,
        }
    }
}

impl Reply {
    pub(super) fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    /// Each stretch of the page that lies between the two texts.
    pub(super) fn between(&self, start: &str, end: &str) -> Vec<&str> {
        let after = self.text.split(start).skip(1);
        after.map(|rest| rest.split(end).next().unwrap()).collect()
    }

    /// The status, and the code on an error's page.
    pub(super) fn refusal(&self) -> (u16, &str) {
        (
            self.status,
            self.between("<code>", "<").pop().unwrap_or_default(),
        )
    }

    #[track_caller]
    pub(super) fn shows(&self, text: &str) -> &Self {
        assert!(self.text.contains(text), "no {text:?} in {}", self.text);
        self
    }

    #[track_caller]
    pub(super) fn lacks(&self, text: &str) -> &Self {
        assert!(!self.text.contains(text), "{text:?} in {}", self.text);
        self
    }
}
