//! What one environment names, opened when first needed and then kept.

use std::path::PathBuf;
use std::sync::OnceLock;

use canon_hash::{Map, Value};
use decide::verify::{self, Demands};
use decide::{
    Caller, ConfiguredJev, Invocation, JevRequest, OfflineStub, Request, Stores, history, replay,
};
use diagnostic::Error;
use engine::Engine;
use gate::Ruling;
use home::clock::{Clock, SystemClock};
use home::{Env, Home, get_or_open, keys};
use jiff::Timestamp;
use pyo3::prelude::*;
use serde::Deserialize;
use verdict::Behavior;

use crate::jev::{self, Answered, Callable};
use crate::policies::Policies;
use crate::{detached, notify};

#[pyclass(frozen, module = "crux_jev._native")]
pub(crate) struct Session {
    env: Env,
    only_ledger: bool,
    engine: OnceLock<Engine>,
    stores: OnceLock<Stores>,
    jev: ConfiguredJev,
    policies: Policies,
}

#[pymethods]
impl Session {
    /// Keeps the GIL, which stops other threads from changing the environment while it is copied.
    #[new]
    fn new(home: Option<PathBuf>, only_ledger: bool) -> Self {
        let env = Env::from_process();
        Self {
            jev: ConfiguredJev::new(&env),
            env: match home {
                Some(home) => env.with("CRUX_JEV_HOME", home),
                None => env,
            },
            only_ledger,
            engine: OnceLock::new(),
            stores: OnceLock::new(),

            policies: Policies::default(),
        }
    }

    fn ledger_path(&self) -> Option<PathBuf> {
        Some(Home::locate(&self.env).ok()?.ledger())
    }

    fn govern(&self, py: Python<'_>, behavior: &[u8], policy: Option<PathBuf>) -> PyResult<String> {
        detached(py, || {
            let behavior = Behavior::parse(behavior)?;
            let policy = self.policies.find(&self.env, policy)?;
            Ok(canon_hash::to_string(
                &self.engine()?.govern(&policy, &behavior)?,
            )?)
        })
    }

    fn rule_on(
        &self,
        py: Python<'_>,
        request_id: &str,
        approve: bool,
        operator: &str,
    ) -> PyResult<String> {
        let ruling = if approve {
            Ruling::Approve
        } else {
            Ruling::Deny
        };
        detached(py, || {
            Ok(engine::approvals::rule_on(self.engine()?, request_id, ruling, operator)?.1)
        })
    }

    fn verify_mandate(&self, py: Python<'_>, query: &[u8]) -> PyResult<String> {
        detached(py, || {
            let query: MandateQuery = canon_hash::from_slice(query)?;
            let invalid = |error: mandate::Error| Error::invalid(error.code(), error);
            let jwks = match query.jwks {
                Value::Null => keys::read_jwks(&Home::locate(&self.env)?.jwks())
                    .map_err(|error| error.with_fix("pass the issuer's keys as jwks"))?,
                Value::String(path) => keys::read_jwks(path.as_ref())?,
                jwks => mandate::Jwks::parse(&canon_hash::to_vec(&jwks)?).map_err(invalid)?,
            };
            let expected = mandate::Expected {
                capability: query.capability.parse().map_err(invalid)?,
                audience: query.audience,
                action_hash: query.action.as_ref().map(canon_hash::digest).transpose()?,
            };
            let token = query.token.unwrap_or_default();
            let now = SystemClock.now().as_second();
            let mandate = mandate::verify(&token, &jwks, &expected, now).map_err(refused)?;
            if let Some(folder) = query.once {
                let spent = mandate::SpentInFolder::new(folder);
                mandate.spend(&spent, now).map_err(refused)?;
            }
            Ok(mandate.claims_json().to_string())
        })
    }

    fn decide(
        &self,
        py: Python<'_>,
        request: &[u8],
        jev: Option<Py<PyAny>>,
        offline_stub: bool,
    ) -> PyResult<Answered> {
        let request = detached(py, || Request::parse(request))?;
        self.asking(py, jev, offline_stub, |caller| {
            jev::answered(decide::decide(&*self.stores()?.open()?, caller, &request))
        })
    }

    fn record(&self, py: Python<'_>, call: &[u8], reply: &[u8]) -> PyResult<Answered> {
        detached(py, || {
            let call: Call = canon_hash::from_slice(call)?;
            let invocation = Invocation {
                entity: call.entity,
                invocation_id: call.invocation_id,
                provider: call.provider,
                request: JevRequest {
                    model: call.model,
                    state: call.state,
                    questions: call.questions,
                },
                reply: jev::reply(reply, call.request_id)?,
                started_at: call.started_at,
                completed_at: call.completed_at,
            };
            jev::answered(decide::record(&*self.stores()?.open()?, invocation))
        })
    }

    fn replay(
        &self,
        py: Python<'_>,
        query: &[u8],
        jev: Option<Py<PyAny>>,
        offline_stub: bool,
    ) -> PyResult<String> {
        let (query, stored) = detached(py, || {
            let query: ReplayQuery = canon_hash::from_slice(query)?;
            let stored = replay::one(self.stores()?, &query.entity, &query.key)?;
            Ok((query, stored))
        })?;
        self.asking(py, jev, offline_stub, |caller| {
            let replayed = stored.ask(caller, query.model.as_deref(), query.threshold)?;
            Ok(canon_hash::to_string(&replayed)?)
        })
    }

    fn verify(&self, py: Python<'_>, query: &[u8]) -> PyResult<String> {
        detached(py, || {
            let query: VerifyQuery = canon_hash::from_slice(query)?;
            let kind = query
                .kind
                .map(|name| name.parse())
                .transpose()
                .map_err(|_| {
                    Error::invalid("bad_request", "kind is not a kind of receipt")
                        .with_fix("use model_invocation or govern_decision")
                })?;
            let demands = Demands {
                expected: receipt::Expected {
                    receipt_id: None,
                    tenant: query.tenant,
                    actor: query.actor,
                    kind,
                },
                keyring: query.keyring,
            };
            let ids: Vec<_> = query.ids.iter().map(String::as_str).collect();
            let report = verify::by_id(self.stores()?, &ids, query.entity.as_deref(), &demands)?;
            Ok(canon_hash::to_string(&report)?)
        })
    }

    fn receipt(&self, py: Python<'_>, receipt_id: &str) -> PyResult<String> {
        detached(py, || {
            Ok(history::record(self.stores()?, receipt_id)?.to_string())
        })
    }

    fn put_fact(
        &self,
        py: Python<'_>,
        entity: &str,
        key: &str,
        value: &str,
        source_receipt: Option<&str>,
    ) -> PyResult<String> {
        detached(py, || {
            history::put_fact(self.stores()?, entity, key, value, source_receipt)
        })
    }

    fn facts(&self, py: Python<'_>, entity: &str, all_versions: bool) -> PyResult<String> {
        detached(py, || {
            let mut facts = history::facts(self.stores()?, entity)?;
            if !all_versions {
                facts = history::current(facts).into_values().collect();
            }
            Ok(canon_hash::to_string(&facts)?)
        })
    }

    fn history(&self, py: Python<'_>, entity: &str) -> PyResult<String> {
        detached(py, || {
            Ok(canon_hash::to_string(&history::decisions(
                self.stores()?,
                entity,
            )?)?)
        })
    }
}

impl Session {
    fn engine(&self) -> Result<&Engine, Error> {
        get_or_open(&self.engine, || {
            Ok(Engine::from_env(&self.env)?.with_notices(notify))
        })
    }

    fn stores(&self) -> Result<&Stores, Error> {
        get_or_open(&self.stores, || {
            if self.only_ledger {
                Ok(Stores::local(&self.env))
            } else {
                Stores::find(&self.env)
            }
        })
    }

    /// Runs `work` with the callable, the stub or the configured Jev.
    fn asking<T: Send>(
        &self,
        py: Python<'_>,
        jev: Option<Py<PyAny>>,
        offline_stub: bool,
        work: impl FnOnce(&dyn Caller) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let callable = jev.map(Callable::new);
        let result = detached(py, || match &callable {
            Some(callable) => work(callable),
            None if offline_stub => work(&OfflineStub),
            None => self.jev.check().and_then(|()| work(&self.jev)),
        });
        callable.and_then(Callable::into_raised).map_or(result, Err)
    }
}

fn refused(error: mandate::Error) -> Error {
    let code = error.code();
    match error {
        mandate::Error::Store(_) => {
            Error::unavailable(code, error).with_fix("make `once` a writable folder")
        }
        mandate::Error::AlreadyUsed => {
            Error::unverified(code, error).with_fix("govern the action again")
        }
        _ => Error::unverified(code, error),
    }
}

#[derive(Deserialize)]
struct MandateQuery {
    token: Option<String>,
    capability: String,
    action: Option<Value>,
    audience: Option<String>,
    /// The set itself, its file's path, or null for the home's.
    jwks: Value,
    once: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Call {
    entity: String,
    invocation_id: String,
    provider: String,
    model: String,
    state: Value,
    questions: Map,
    request_id: Option<String>,
    started_at: Timestamp,
    completed_at: Timestamp,
}

#[derive(Deserialize)]
struct ReplayQuery {
    entity: String,
    key: String,
    model: Option<String>,
    threshold: f64,
}

#[derive(Deserialize)]
struct VerifyQuery {
    ids: Vec<String>,
    entity: Option<String>,
    actor: Option<String>,
    tenant: String,
    kind: Option<String>,
    keyring: Option<PathBuf>,
}
