//! Where requests for Decisions are served.
//!
//! With a thread for each request, the write lock lies idle while each is woken, and their caches
//! are cold. So an ordinary request is judged on one of a few busy threads, and one more records
//! all that are ready in one commit. A request that may take long, or must ask Jev, gets a
//! worker of its own.

use std::num::NonZero;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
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

/// A body up to this size is seldom slow to judge.
const SMALL_BYTES: usize = 16 << 10;
/// A request that has waited this long is behind slow ones, and gets a worker instead.
const PATIENCE: Duration = Duration::from_millis(100);
/// A judge gives way each time this many more cases are ready. Otherwise the judges keep every core
/// until they run dry, and then all wait for one commit. Giving way after each case would hand most
/// of their time to any other busy program.
const TURN_CASES: usize = 4;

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
    sockets: Handle,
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
        let is_ordinary =
            request.body.as_ref().len() <= SMALL_BYTES && !policy.rewrites_responses();
        let request = Arc::new(request);
        let taken = match is_ordinary {
            true => tokio::select! {
                biased;
                taken = self.offer(Arc::clone(&request), Arc::clone(&policy)) => taken?,
                Some(first) = self.overdue_repeat(&request) => Some(Progress::Done(first.into())),
            },
            false => None,
        };
        let (outcome, reply) = match taken {
            Some(Progress::Done(decision)) => spell(*decision)?,
            Some(Progress::Ask(inquiry)) => self.run(move |it| spell(it.inquire(inquiry)?)).await?,
            None => {
                let work = move |engine: &Engine| {
                    spell(engine.govern_with(&policy, &request.behavior()?, request.options())?)
                };
                self.run(work).await?
            }
        };
        self.metrics.count_decision(outcome, arrived.elapsed());
        Ok(reply)
    }

    /// A repeat is found under the write lock, unless that is slow in coming: then a read finds it.
    async fn overdue_repeat(&self, request: &Arc<Request>) -> Option<Decision> {
        request.idempotency_key.as_ref()?;
        tokio::time::sleep(PATIENCE).await;
        let request = Arc::clone(request);
        let first = self.run(move |it| it.first_decision(&request.behavior()?, request.options()));
        // After a failure here, the request still has its answer coming.
        first.await.ok()?
    }

    /// `None` if no judging thread takes the request up in time.
    async fn offer(
        &self,
        request: Arc<Request>,
        policy: Arc<LoadedPolicy>,
    ) -> Result<Option<Progress>, Problem> {
        let (reply, mut answer) = oneshot::channel();
        let place = self.admit()?;
        let offer = Arc::new(Mutex::new(Some((request, Asker { reply, place }))));
        let (state, offered) = (self.clone(), Arc::downgrade(&offer));
        self.judges.judging.spawn_blocking(move || {
            let Some((request, asker)) = offered.upgrade().and_then(|it| take(&it)) else {
                return;
            };
            let open = |behavior| state.engine.open_case(&policy, behavior, request.options());
            match request.behavior().and_then(open) {
                Ok(case) => state.queue(case, asker),
                Err(error) => asker.tell(Err(error)),
            }
        });
        let answer = match tokio::time::timeout(PATIENCE, &mut answer).await {
            Ok(answer) => answer,
            Err(_) => match take(&offer) {
                Some(_) => return Ok(None),
                None => answer.await,
            },
        };
        Ok(Some(answer.map_err(|_| Problem::internal())??))
    }

    fn queue(&self, case: Case, asker: Asker) {
        let waiting = {
            let mut ready = lock(&self.judges.ready);
            ready.push((case, asker));
            ready.len()
        };
        if waiting == 1 {
            let state = self.clone();
            self.judges.recording.spawn_blocking(move || state.record());
        } else if waiting % TURN_CASES == 0 {
            thread::yield_now();
        }
    }

    fn record(&self) {
        let ready = take(&self.judges.ready).into_iter();
        let (cases, askers): (Vec<_>, Vec<_>) =
            ready.filter(|(_, it)| !it.reply.is_closed()).unzip();
        if cases.is_empty() {
            return;
        }
        let results = self.engine.close_cases(cases);
        // Those who queued behind an outage share it, rather than each waiting for it in turn.
        if let Some(Err(error)) = results.first()
            && matches!(error.code(), "ledger_locked" | "ledger_unavailable")
        {
            for (_, asker) in take(&self.judges.ready) {
                asker.tell(Err(error.clone()));
            }
        }
        // Told from the sockets' thread, which is so woken once for all.
        self.judges.sockets.spawn(async move {
            for (asker, result) in askers.into_iter().zip(results) {
                asker.tell(result);
            }
        });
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
            judging: pool("judge", cores)?,
            recording: pool("record", 1)?,
        })
    }

    pub(crate) fn judges(&self, sockets: &Runtime) -> Judges {
        Judges {
            sockets: sockets.handle().clone(),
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take<T: Default>(mutex: &Mutex<T>) -> T {
    mem::take(&mut lock(mutex))
}
