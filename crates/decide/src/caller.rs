//! What answers a request: Jev, a stub, or the user's own client.

use std::sync::OnceLock;

use canon_hash::{Map, Value, json};
use diagnostic::Error;
use home::Env;
use jev_client::{Reply, Request};

use crate::failure;
use crate::settings::JevSettings;

/// The provider, model and request id prefix of [`OfflineStub`]'s answers.
pub const OFFLINE_STUB: &str = "offline-stub";

/// Answers one request. A [`jev_client::Client`] is one, and so is any closure of this shape.
pub trait JevCaller {
    /// Makes the call, once.
    ///
    /// # Errors
    /// There is no reply.
    fn call(&self, request: &Request) -> Result<Reply, Error>;

    /// Checks, without making a call, that the caller is set up.
    ///
    /// # Errors
    /// A call would fail because of its settings.
    fn check(&self) -> Result<(), Error> {
        Ok(())
    }

    /// A provider label that overrides the request's, for a caller that must not pass as another.
    fn provider(&self) -> Option<&str> {
        None
    }
}

impl<F: Fn(&Request) -> Result<Reply, Error>> JevCaller for F {
    fn call(&self, request: &Request) -> Result<Reply, Error> {
        self(request)
    }
}

impl JevCaller for jev_client::Client {
    fn call(&self, request: &Request) -> Result<Reply, Error> {
        self.send(request).map_err(failure::jev)
    }
}

/// Jev as an environment configures it. The settings are read on first use, so a program that
/// never asks Jev needs none.
#[derive(Default)]
pub struct ConfiguredJev {
    env: Env,
    client: OnceLock<jev_client::Client>,
}

impl ConfiguredJev {
    /// Reads nothing yet.
    pub fn new(env: &Env) -> Self {
        Self {
            env: env.clone(),
            client: OnceLock::new(),
        }
    }

    fn client(&self) -> Result<&jev_client::Client, Error> {
        home::get_or_open(&self.client, || JevSettings::find(&self.env)?.client())
    }
}

impl JevCaller for ConfiguredJev {
    fn call(&self, request: &Request) -> Result<Reply, Error> {
        self.client()?.call(request)
    }

    fn check(&self) -> Result<(), Error> {
        self.client().map(drop)
    }
}

/// Canned answers that say nothing: 0.5 for a Noul, and equal odds for every option and level.
#[derive(Debug, Clone, Copy)]
pub struct OfflineStub;

impl JevCaller for OfflineStub {
    fn call(&self, request: &Request) -> Result<Reply, Error> {
        let answers = request
            .questions
            .iter()
            .map(|(id, question)| (id, canned(question)));
        Ok(Reply {
            body: json!({"model": OFFLINE_STUB, "answers": Map::from_iter(answers)}),
            request_id: Some(format!("{OFFLINE_STUB}-{}", uuid::Uuid::new_v4().simple())),
        })
    }

    fn provider(&self) -> Option<&str> {
        Some(OFFLINE_STUB)
    }
}

fn canned(question: &Value) -> Value {
    match (question["type"].as_str(), &question["criteria"]) {
        (Some("noul"), _) => json!({"type": "noul", "noul": 0.5}),
        (Some("choice"), Value::Object(options)) => json!({
            "type": "choice",
            "choice": options.keys().next(),
            "probabilities": uniform(options),
            "confidence": 0.0,
        }),
        (Some("score"), Value::Array(levels)) => {
            let numbered = levels
                .iter()
                .enumerate()
                .map(|(level, text)| (level.to_string(), text.clone()));
            let legend = Map::from_iter(numbered);
            json!({
                "type": "score",
                "score": (levels.len() as f64 - 1.0) / 2.0,
                "legend": &legend,
                "probabilities": uniform(&legend),
                "confidence": 0.0,
            })
        }
        _ => json!({"type": &question["type"]}),
    }
}

fn uniform(options: &Map) -> Map {
    let share = 1.0 / options.len() as f64;
    options
        .keys()
        .map(|name| (name, Value::from(share)))
        .collect()
}
