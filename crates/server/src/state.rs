use std::convert::Infallible;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use engine::{Engine, Error, LoadedPolicy};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::auth::Lookups;
use crate::body::Buffers;
use crate::judges::Judges;
use crate::metrics::Metrics;
use crate::policy::Standing;
use crate::problem::Problem;
use crate::{Limits, Stopper, log};

/// Room for the deepest document and the deepest condition.
pub(crate) const STACK_BYTES: usize = 8 << 20;
const SLOW_TURN_WAIT: Duration = Duration::from_secs(1);

/// What every handler shares. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct State(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) engine: Arc<Engine>,
    pub(crate) judges: Judges,
    pub(crate) limits: Limits,
    pub(crate) metrics: Metrics,
    pub(crate) stopper: Stopper,
    pub(crate) standing: watch::Receiver<Standing>,
    pub(crate) lookups: Lookups,
    pub(crate) buffers: Buffers,
    pub(crate) connections: Semaphore,
    /// Long polls, which must leave connections for everything else.
    pub(crate) waits: Semaphore,
    /// Calls that are slow by nature, which must leave workers for Decisions.
    slow: Arc<Semaphore>,
    admitted: Arc<Semaphore>,
    workers: Arc<Semaphore>,
}

impl State {
    pub(crate) fn new(
        engine: Engine,
        judges: Judges,
        standing: watch::Receiver<Standing>,
        limits: Limits,
    ) -> Self {
        Self(Arc::new(Shared {
            engine: Arc::new(engine),
            judges,
            limits,
            metrics: Metrics::default(),
            stopper: Stopper(watch::Sender::new(false)),
            standing,
            lookups: Lookups::default(),
            buffers: Buffers::new(limits.body_bytes, limits.buffered_bytes, limits.body_time),
            connections: Semaphore::new(limits.connections),
            waits: Semaphore::new(limits.connections / 2),
            slow: Arc::new(Semaphore::new(limits.workers.div_ceil(4))),
            admitted: Arc::new(Semaphore::new(limits.workers + limits.queue)),
            workers: Arc::new(Semaphore::new(limits.workers)),
        }))
    }

    /// The policy in force.
    pub(crate) fn policy(&self) -> Arc<LoadedPolicy> {
        Arc::clone(&self.standing.borrow().policy)
    }

    /// Runs `work` on a worker thread, or refuses at once if too much is waiting.
    ///
    /// If the caller goes away, work that has not begun never does, and work that has runs to its end.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let place = self.admit()?;
        let worker = Arc::clone(&self.workers).acquire_owned().await;
        let worker = worker.map_err(|_| Problem::overloaded("requests"))?;
        let engine = Arc::clone(&self.engine);
        let done = tokio::task::spawn_blocking(move || {
            let _held = (place, worker);
            work(&engine).inspect_err(log::fault)
        });
        Ok(done.await.map_err(|_| Problem::internal())??)
    }

    /// A place among the engine calls that run or wait.
    pub(crate) fn admit(&self) -> Result<OwnedSemaphorePermit, Problem> {
        let place = Arc::clone(&self.admitted).try_acquire_owned();
        place.map_err(|_| Problem::overloaded("requests"))
    }

    /// [`State::run`] for work that waits on Jev or reads much of the log.
    pub(crate) async fn run_slow<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let turn = tokio::time::timeout(SLOW_TURN_WAIT, Arc::clone(&self.slow).acquire_owned());
        let turn = turn
            .await
            .map_err(|_| Problem::overloaded("slow requests"))?;
        self.run(move |engine| {
            let _held = turn;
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
