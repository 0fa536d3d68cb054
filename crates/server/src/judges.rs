//! Where requests for Decisions are served.
//!
//! A thread for each request would spend a third of the processor on waking threads and warming
//! their caches. So an ordinary request is judged on one of a few busy threads, and one more records
//! all that are ready in one commit. A request that may take long, or must ask Jev, gets a worker of its own.

use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use engine::tokens::Identity;
use engine::{Case, Engine, Error, GovernOptions, LoadedPolicy, Progress};
use tokio::runtime::{self, Handle, Runtime};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use verdict::{Behavior, Decision, Handlers};

use crate::body::Body;
use crate::problem::Problem;
use crate::reply::Json;
use crate::state::{STACK_BYTES, State};

/// A body up to this size is judged in milliseconds, whatever it holds.
const SMALL_BYTES: usize = 16 << 10;

/// One action to judge, as the caller's own whatever `agent_id` it claims.
pub(crate) struct Request {
    pub(crate) caller: Arc<Identity>,
    pub(crate) body: Body,
    pub(crate) handlers: Option<Handlers>,
    pub(crate) idempotency_key: Option<String>,
}

/// The threads themselves, which must be let go of outside any task.
pub(crate) struct Threads {
    judging: Runtime,
    recording: Runtime,
}

/// The way in to the [`Threads`].
pub(crate) struct Judges {
    judging: Handle,
    recording: Handle,
    ready: Mutex<Vec<(Case, Asker)>>,
}

/// Who waits for a Decision. It keeps its place among the admitted until it is answered.
struct Asker {
    reply: oneshot::Sender<Result<Progress, Error>>,
    place: OwnedSemaphorePermit,
}

impl State {
    /// Judges and records, and gives the Decision as `spell` writes it.
    ///
    /// If the caller goes away before the record is begun, there is none.
    pub(crate) async fn govern(
        &self,
        request: Request,
        spell: fn(&Decision) -> Result<Json, Error>,
    ) -> Result<Json, Problem> {
        let (arrived, policy) = (Instant::now(), self.policy());
        let spell = move |decision: Decision| Ok((decision.outcome(), spell(&decision)?));
        let is_large = request.body.as_ref().len() > SMALL_BYTES;
        let (outcome, reply) = if is_large || policy.rewrites_responses() {
            let work = move |engine: &Engine| {
                spell(engine.govern_with(&policy, &request.behavior()?, request.options())?)
            };
            self.run(work).await?
        } else {
            match self.govern_small(request, policy).await? {
                Progress::Done(decision) => spell(*decision)?,
                Progress::Ask(inquiry) => self.run(move |it| spell(it.inquire(inquiry)?)).await?,
            }
        };
        self.metrics.count_decision(outcome, arrived.elapsed());
        Ok(reply)
    }

    async fn govern_small(
        &self,
        request: Request,
        policy: Arc<LoadedPolicy>,
    ) -> Result<Progress, Problem> {
        let (reply, answer) = oneshot::channel();
        let asker = Asker {
            reply,
            place: self.admit()?,
        };
        let state = self.clone();
        self.judges.judging.spawn_blocking(move || {
            if asker.reply.is_closed() {
                return;
            }
            let open = |behavior| state.engine.open_case(&policy, behavior, request.options());
            match request.behavior().and_then(open) {
                Ok(case) => state.queue(case, asker),
                Err(error) => asker.tell(Err(error)),
            }
        });
        Ok(answer.await.map_err(|_| Problem::internal())??)
    }

    fn queue(&self, case: Case, asker: Asker) {
        let is_first = self.judges.with_ready(|ready| {
            ready.push((case, asker));
            ready.len() == 1
        });
        if is_first {
            let state = self.clone();
            self.judges.recording.spawn_blocking(move || state.record());
        }
    }

    fn record(&self) {
        let ready = self.judges.with_ready(mem::take).into_iter();
        let (cases, askers): (_, Vec<_>) = ready.filter(|(_, it)| !it.reply.is_closed()).unzip();
        for (asker, result) in askers.into_iter().zip(self.engine.close_cases(cases)) {
            asker.tell(result);
        }
    }
}

impl Request {
    fn behavior(&self) -> Result<Behavior, Error> {
        let mut behavior = self.body.json()?;
        if let Some(members) = behavior.as_object_mut() {
            members.insert("agent_id".into(), self.caller.name.as_str().into());
        }
        Ok(Behavior::from_value(behavior)?)
    }

    fn options(&self) -> GovernOptions<'_> {
        GovernOptions {
            handlers: self.handlers.as_ref(),
            idempotency_key: self.idempotency_key.as_deref(),
        }
    }
}

impl Asker {
    fn tell(self, result: Result<Progress, Error>) {
        drop(self.place);
        self.reply.send(result.inspect_err(crate::log::fault)).ok();
    }
}

impl Judges {
    fn with_ready<T>(&self, work: impl FnOnce(&mut Vec<(Case, Asker)>) -> T) -> T {
        work(&mut self.ready.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Threads {
    pub(crate) fn new() -> io::Result<Self> {
        let pool = |name: &str, threads| {
            runtime::Builder::new_current_thread()
                .max_blocking_threads(threads)
                .thread_name(name)
                .thread_stack_size(STACK_BYTES)
                .build()
        };
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Ok(Self {
            // One core is left for recording, which nothing can overtake.
            judging: pool("judge", cores.saturating_sub(1).max(1))?,
            recording: pool("record", 1)?,
        })
    }

    pub(crate) fn judges(&self) -> Judges {
        Judges {
            judging: self.judging.handle().clone(),
            recording: self.recording.handle().clone(),
            ready: Mutex::default(),
        }
    }

    pub(crate) fn stop(self, patience: Duration) {
        self.judging.shutdown_timeout(patience);
        self.recording.shutdown_timeout(patience);
    }
}
