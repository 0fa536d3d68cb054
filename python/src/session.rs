//! What one environment names, opened when first needed and then kept.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use canon_hash::{Map, Value};
use decide::verify::{self, Demands};
use decide::{
    ConfiguredJev, Invocation, JevCaller, JevRequest, OfflineStub, Request, Stores, history, replay,
};
use diagnostic::Error;
use engine::mandates::{self, MandateQuery};
use engine::{Engine, GateOptions, LoadedPolicy, LocalGate};
use gate::{Gate, RemoteGate, Rewrite};
use home::{Env, Home, get_or_open};
use jiff::Timestamp;
use pyo3::prelude::*;
use serde::Deserialize;
use verdict::{Behavior, Policy};

use crate::jev::{self, Answered, Callable};
use crate::policies::Policies;
use crate::{detached, notify};

#[pyclass(frozen, module = "crux_jev._native")]
pub(crate) struct Session {
    options: GateOptions,
    env: Env,
    only_ledger: bool,
    server: OnceLock<Option<Arc<RemoteGate>>>,
    engine: OnceLock<Arc<Engine>>,
    stores: OnceLock<Stores>,
    jev: ConfiguredJev,
    policies: Policies,
}

#[pymethods]
impl Session {
    /// Keeps the GIL, which stops other threads from changing the environment while it is copied.
    #[new]
    fn new(
        home: Option<PathBuf>,
        url: Option<String>,
        token_file: Option<PathBuf>,
        only_ledger: bool,
    ) -> Self {
        let options = GateOptions {
            home,
            url,
            token_file,
            policy: None,
        };
        let env = options.apply(&Env::from_process());
        Self {
            jev: ConfiguredJev::new(&env),
            options,
            env,
            only_ledger,
            server: OnceLock::new(),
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
            let gate = match self.server(policy.as_ref())? {
                Some(server) => server,
                None => self.local(self.policies.find(&self.env, policy)?)?,
            };
            Ok(canon_hash::to_string(
                &gate.govern(&behavior, Rewrite::Possible)?,
            )?)
        })
    }

    fn approvals(
        &self,
        py: Python<'_>,
        only_pending: bool,
        limit: Option<u64>,
    ) -> PyResult<String> {
        detached(py, || {
            let requests = self
                .approver()?
                .approvals(only_pending, limit.unwrap_or(u64::MAX))?;
            Ok(canon_hash::to_string(&requests)?)
        })
    }

    fn approval(&self, py: Python<'_>, request_id: &str) -> PyResult<String> {
        detached(py, || {
            Ok(canon_hash::to_string(
                &self.approver()?.approval(request_id)?,
            )?)
        })
    }

    fn rule_on(
        &self,
        py: Python<'_>,
        request_id: &str,
        ruling: &str,
        operator: &str,
        reason: Option<&str>,
    ) -> PyResult<String> {
        detached(py, || {
            let ruling = canon_hash::from_value(ruling.into())?;
            let gate = self.approver()?;
            Ok(gate.rule_on(request_id, ruling, operator, reason)?.1)
        })
    }

    /// `jwks` is the key set itself, its file's path, or null for the home's.
    fn verify_mandate(
        &self,
        py: Python<'_>,
        query: &[u8],
        jwks: &[u8],
        once: Option<PathBuf>,
    ) -> PyResult<String> {
        detached(py, || {
            let query: MandateQuery = canon_hash::from_slice(query)?;
            let jwks = match canon_hash::parse(jwks)? {
                Value::Object(_) => mandate::Jwks::parse(jwks)
                    .map_err(|error| Error::invalid(error.code(), error))?,
                path => mandates::issuer_keys(&self.env, path.as_str().map(Path::new))?,
            };
            let mandate = query.verify(&jwks, once.as_deref(), home::clock::now())?;
            Ok(canon_hash::to_string(mandate.claims_json())?)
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
    /// The server, if one is named. It is an error to name a `policy` as well.
    fn server(&self, policy: Option<&PathBuf>) -> Result<Option<Arc<dyn Gate>>, Error> {
        let open = |policy| {
            let options = GateOptions {
                policy,
                ..self.options.clone()
            };
            Ok(options.server(&self.env)?.map(Arc::new))
        };
        let server = match policy {
            Some(policy) => open(Some(policy.clone()))?,
            None => get_or_open(&self.server, || open(None))?.clone(),
        };
        Ok(server.map(|server| server as _))
    }

    fn local(&self, policy: Arc<LoadedPolicy>) -> Result<Arc<dyn Gate>, Error> {
        let engine = get_or_open(&self.engine, || {
            Ok(Engine::from_env(&self.env)?.with_notices(notify).into())
        })?;
        Ok(Arc::new(LocalGate::new(Arc::clone(engine), policy)))
    }

    /// The gate for approvals, which need no policy.
    fn approver(&self) -> Result<Arc<dyn Gate>, Error> {
        self.server(None)?
            .map_or_else(|| self.local(Arc::new(Policy::none().into())), Ok)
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
        work: impl FnOnce(&dyn JevCaller) -> Result<T, Error> + Send,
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
