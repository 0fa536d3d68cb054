//! What every handler shares, and the limits on how much work runs at once.
//!
//! Each engine call has a thread of its own. Requests that wait on a model, on a long read or on an
//! approval each have a smaller limit, so they always leave threads and connections for Decisions.

use std::convert::Infallible;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use diagnostic::Error;
use engine::{Engine, LoadedPolicy};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::auth::Lookups;
use crate::body::Buffers;
use crate::metrics::Metrics;
use crate::policy::PolicyStatus;
use crate::problem::Problem;
use crate::quota::Quota;
use crate::{Limits, Stopper, log};

const LONG_READS: usize = 16;
const LONG_READ_WAIT: Duration = Duration::from_secs(1);

/// Cloning is cheap.
#[derive(Clone)]
pub(crate) struct State(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) engine: Engine,
    pub(crate) limits: Limits,
    pub(crate) metrics: Metrics,
    pub(crate) stopper: Stopper,
    pub(crate) policy_status: watch::Receiver<PolicyStatus>,
    pub(crate) lookups: Lookups,
    pub(crate) buffers: Buffers,
    pub(crate) quota: Quota,
    pub(crate) connections: Semaphore,
    /// Long polls for an approval.
    pub(crate) waits: Semaphore,
    workers: Arc<Semaphore>,
    model_calls: Arc<Semaphore>,
    long_reads: Arc<Semaphore>,
}

impl State {
    pub(crate) fn new(
        engine: Engine,
        policy_status: watch::Receiver<PolicyStatus>,
        limits: Limits,
    ) -> Result<Self, Error> {
        Ok(Self(Arc::new(Shared {
            engine,
            limits,
            metrics: Metrics::new().map_err(|error| Error::unavailable("cannot_start", error))?,
            stopper: Stopper(watch::Sender::new(false)),
            policy_status,
            lookups: Lookups::default(),
            buffers: Buffers::new(limits.body_bytes, limits.buffered_bytes, limits.body_time),
            quota: Quota::new(&limits),
            connections: Semaphore::new(limits.connections),
            waits: Semaphore::new(limits.connections / 2),
            workers: Arc::new(Semaphore::new(limits.workers)),
            model_calls: Arc::new(Semaphore::new(limits.model_calls)),
            long_reads: Arc::new(Semaphore::new(LONG_READS)),
        })))
    }

    /// The policy in force.
    pub(crate) fn policy(&self) -> Arc<LoadedPolicy> {
        Arc::clone(&self.policy_status.borrow().policy)
    }

    /// Runs `work` on a worker thread, or refuses at once if there is none. The work runs to its
    /// end even if the caller goes away.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let worker = Arc::clone(&self.workers).try_acquire_owned();
        let worker = worker.map_err(|_| Problem::overloaded("requests"))?;
        self.run_as(worker, work).await
    }

    /// [`State::run`] for work that must not be refused, and so waits for a worker.
    pub(crate) async fn run_in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let worker = Arc::clone(&self.workers).acquire_owned().await;
        self.run_as(worker.map_err(|_| Problem::internal())?, work)
            .await
    }

    async fn run_as<T: Send + 'static>(
        &self,
        worker: OwnedSemaphorePermit,
        work: impl FnOnce(&Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let state = self.clone();
        let done = tokio::task::spawn_blocking(move || {
            let _held = worker;
            work(&state.engine).inspect_err(log::fault)
        });
        Ok(done.await.map_err(|_| Problem::internal())??)
    }

    /// Work that may wait on Jev or on the rewriting model holds one of these until it ends.
    pub(crate) fn model_permit(&self) -> Result<OwnedSemaphorePermit, Problem> {
        let permit = Arc::clone(&self.model_calls).try_acquire_owned();
        permit.map_err(|_| Problem::overloaded("requests that wait on a model"))
    }

    /// [`State::run`] for work that reads much of the log.
    pub(crate) async fn run_slow<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let permit = Arc::clone(&self.long_reads).acquire_owned();
        let permit = tokio::time::timeout(LONG_READ_WAIT, permit).await;
        let permit = permit.map_err(|_| Problem::overloaded("slow requests"))?;
        self.run(move |engine| {
            let _held = permit;
            work(engine)
        })
        .await
    }
}

impl FromRequestParts<Self> for State {
    type Rejection = Infallible;

    async fn from_request_parts(_: &mut Parts, state: &Self) -> Result<Self, Infallible> {
        Ok(state.clone())
    }
}

impl Deref for State {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}
