//! A mock Crux daemon under `dev_scopes`, where the token is the list of scopes.

mod facts;
mod receipts;

use std::sync::{Arc, Mutex};

use canon_hash::{Value, json};
use receipt::{PublicKey, SigningKey};

use crate::message::decode;
use crate::{Request, Response, Server};

/// A token with the four scopes that `crux-jev` needs.
pub const TOKEN: &str = "query:read,facts:write,sessions:write,receipts:read";

/// A running daemon with empty stores.
pub struct Daemon {
    server: Server,
    state: Arc<Mutex<State>>,
}

/// What kind of daemon it is.
#[derive(Debug, Clone)]
pub struct Settings {
    /// An older release: no flags in its version, no public key route, and reused ids are signed.
    pub old: bool,
    /// `CORECRUXD_STREAM_RECEIPTS`.
    pub stream_receipts: bool,
    /// `CORECRUXD_CONTEXT_SURFACE`.
    pub context_surface: bool,
    /// The passport that every caller has, and whether it is registered.
    pub passport: Option<(String, bool)>,
    /// Every byte of the signing key's seed.
    pub seed: u8,
    /// Replies given in place of the real one to requests that start so, as in `"PUT /v1/facts"`.
    pub faults: Vec<(&'static str, Response)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            old: false,
            stream_receipts: true,
            context_surface: true,
            passport: None,
            seed: 7,
            faults: Vec::new(),
        }
    }
}

#[derive(Default)]
struct State {
    settings: Settings,
    facts: Vec<facts::Fact>,
    /// Oldest first.
    records: Vec<Value>,
}

impl Daemon {
    /// A current daemon with both flags on.
    pub fn start() -> Self {
        Self::with(Settings::default())
    }

    /// A daemon of another kind.
    pub fn with(settings: Settings) -> Self {
        let state = Arc::new(Mutex::new(State {
            settings,
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        let server = Server::start(move |request| shared.lock().unwrap().handle(request));
        Self { server, state }
    }

    /// Its base URL.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.server.requests()
    }

    /// Changes its settings while it runs.
    pub fn change(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.state.lock().unwrap().settings);
    }

    /// The key that it signs with.
    pub fn public_key(&self) -> PublicKey {
        self.state.lock().unwrap().key().public_key()
    }

    /// Signs `draft` with no check of its id, as an older daemon would have.
    pub fn mint(&self, draft: &Value) {
        self.state.lock().unwrap().append(draft);
    }

    /// Appends unsigned records of provider `typesafe`, which push older ones out of the listing.
    pub fn pad(&self, count: usize) {
        self.state.lock().unwrap().pad(count);
    }

    /// Lets a test damage the stored records, which are oldest first.
    pub fn edit_records(&self, edit: impl FnOnce(&mut Vec<Value>)) {
        edit(&mut self.state.lock().unwrap().records);
    }
}

impl State {
    fn key(&self) -> SigningKey {
        SigningKey::from_seed(&[self.settings.seed; 32])
    }

    fn handle(&mut self, request: &Request) -> Response {
        let line = format!("{} {}", request.method, request.target);
        if let Some((_, fault)) = self
            .settings
            .faults
            .iter()
            .find(|(start, _)| line.starts_with(start))
        {
            return fault.clone();
        }
        self.route(request).unwrap_or_else(|refusal| refusal)
    }

    fn route(&mut self, request: &Request) -> Result<Response, Response> {
        let segments: Vec<_> = request.path().split('/').skip(1).map(decode).collect();
        let segments: Vec<_> = segments.iter().map(String::as_str).collect();
        let any_of = |scopes: &[&str]| authorize(request, scopes);
        let read = || any_of(&["query:read", "admin:read"]);
        let hex = || self.key().public_key().to_hex();
        Ok(match (request.method.as_str(), segments.as_slice()) {
            ("GET", ["v1", "version"]) => Response::json(200, self.version()),
            ("GET", ["v1", "receipts", "signing-keys"]) if !self.settings.old => {
                Response::json(200, json!({"v": 1, "keys": [{"publicKeyHex": hex()}]}))
            }
            ("GET", ["v1", "admin", "version"]) => {
                any_of(&["admin:read"])?;
                Response::json(
                    200,
                    json!({"passport": {"public_key_hex": hex(), "alg": "ed25519"}}),
                )
            }
            ("GET", ["v1", "context"]) if self.settings.context_surface => {
                read().map(|()| self.context(request))?
            }
            ("GET", ["v1", "facts", "entity", entity]) => {
                read().map(|()| self.list_facts(entity))?
            }
            ("PUT", ["v1", "facts"]) => {
                any_of(&["facts:write", "admin:write"])?;
                self.put_fact(&request.json())
            }
            ("POST", ["v1", "mediation", "receipts"]) => {
                any_of(&["facts:write", "integrations:install", "admin:write"])?;
                any_of(&["sessions:write", "admin:write"])?;
                self.mint(&request.json())
            }
            ("GET", ["v1", "observations", "aggregate"]) => {
                read().map(|()| self.aggregate(request))?
            }
            ("GET", ["v1", "sessions", log, "observations"]) => {
                read().map(|()| self.log(log, request))?
            }
            ("GET", ["v1", "receipts", id, "verification"]) => {
                any_of(&["receipts:read"]).map(|()| self.verification(id))?
            }
            _ => Response::problem(404, "", "not found"),
        })
    }

    fn version(&self) -> Value {
        if self.settings.old {
            return json!({"version": "0.5.60"});
        }
        json!({"version": "0.5.66", "capabilities": {
            "stream_receipts": {"enabled": self.settings.stream_receipts},
            "context_surface": {"enabled": self.settings.context_surface},
        }})
    }
}

fn authorize(request: &Request, any_of: &[&str]) -> Result<(), Response> {
    let token = request
        .header("authorization")
        .and_then(|header| header.strip_prefix("Bearer "));
    let token =
        token.ok_or_else(|| Response::problem(401, "UNAUTHENTICATED", "missing credential"))?;
    if token.split([',', ' ']).any(|scope| any_of.contains(&scope)) {
        return Ok(());
    }
    let scopes = Value::Array(any_of.iter().map(|&scope| scope.into()).collect());
    let problem = json!({"detail": "insufficient scopes", "code": "MISSING_SCOPE", "missingAnyScope": scopes});
    Err(Response::json(403, problem))
}

/// The time of a store's `index`th write: a millisecond after the one before.
fn time_of(index: usize) -> String {
    format!(
        "2026-09-22T20:{:02}:{:02}.{:03}Z",
        index / 60_000,
        index / 1000 % 60,
        index % 1000
    )
}
