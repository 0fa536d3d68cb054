//! Keeps the policy in step with its files. Whatever is wrong with them, the last good policy stays.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use diagnostic::Error;
use engine::{Engine, LoadedPolicy, PolicySources, Rewriter};
use tokio::sync::watch;

use crate::{Config, log};

const LOOKS_PER_SETTLE: u32 = 3;

/// The policy in force, and what became of changes to its file.
#[derive(Clone)]
pub(crate) struct PolicyStatus {
    pub(crate) policy: Arc<LoadedPolicy>,
    /// The code of the error for which the file, as it is now, was refused.
    pub(crate) trouble: Option<&'static str>,
    pub(crate) reloads: u64,
    pub(crate) refusals: u64,
}

/// Polls the files' text, which sees through renames, links and mounted volumes alike.
pub(crate) struct Watcher {
    rewriter: Option<Rewriter>,
    path: PathBuf,
    settle: Duration,
    status: watch::Sender<PolicyStatus>,
    /// The files at the last look.
    seen: PolicySources,
    /// When they became that, until they have been loaded or refused.
    changed: Option<Instant>,
}

impl Watcher {
    pub(crate) fn start(engine: &Engine, config: &Config) -> Result<Self, Error> {
        let path = config
            .policy
            .clone()
            .unwrap_or_else(|| engine.home().policy());
        let mut seen = PolicySources::default();
        let policy = match LoadedPolicy::read_noting(&path, &mut seen) {
            // The home may have no policy yet.
            Err(_) if config.policy.is_none() => LoadedPolicy::of_home(engine.home()),
            policy => policy,
        }?;
        if policy.path().is_none() {
            let path = path.display();
            log::line(format!(
                "There is no policy, so everything is blocked until {path} appears. Run `crux-jev policy init`."
            ));
        }
        let rewriter = engine.config().rewriter.clone();
        warn_of_rewriter(&policy, rewriter.as_ref());
        Ok(Self {
            rewriter,
            path,
            settle: config.limits.policy_settle,
            status: watch::Sender::new(PolicyStatus {
                policy: Arc::new(policy),
                trouble: None,
                reloads: 0,
                refusals: 0,
            }),
            seen,
            changed: None,
        })
    }

    pub(crate) fn current(&self) -> watch::Receiver<PolicyStatus> {
        self.status.subscribe()
    }

    pub(crate) async fn watch(mut self) {
        loop {
            tokio::time::sleep(self.settle / LOOKS_PER_SETTLE).await;
            let status = self.status.clone();
            let looked = tokio::task::spawn_blocking(move || {
                self.look();
                self
            });
            let Ok(watcher) = looked.await else {
                status.send_modify(|status| status.trouble = Some("internal"));
                return log::line("the policy will not reload until the server is restarted");
            };
            self = watcher;
        }
    }

    fn look(&mut self) {
        let mut seen = self.seen.read_again();
        let has_settled = |when: &mut Instant| when.elapsed() >= self.settle;
        let is_due = seen == self.seen && self.changed.take_if(has_settled).is_some();
        let loaded = is_due.then(|| LoadedPolicy::read_noting(&self.path, &mut seen));
        // Loading can find a newly included file, which must settle like the others.
        if seen != self.seen {
            self.seen = seen;
            self.changed = Some(Instant::now());
            return;
        }
        match loaded {
            Some(Ok(policy)) => self.adopt(policy),
            Some(Err(error)) => self.refuse(&error),
            None => {}
        }
    }

    fn adopt(&mut self, policy: LoadedPolicy) {
        warn_of_rewriter(&policy, self.rewriter.as_ref());
        let news = format!("policy loaded: {} {}", policy.name(), policy.hash());
        self.status.send_modify(|status| {
            status.policy = Arc::new(policy);
            status.trouble = None;
            status.reloads += 1;
        });
        log::line(news);
    }

    fn refuse(&self, error: &Error) {
        self.status.send_modify(|status| {
            status.trouble = Some(error.code());
            status.refusals += 1;
        });
        log::error(error);
        let hash = self.status.borrow().policy.hash().to_owned();
        log::line(format!("POLICY NOT RELOADED: {hash} stays in force"));
    }
}

fn warn_of_rewriter(policy: &LoadedPolicy, rewriter: Option<&Rewriter>) {
    if let Err(warning) = policy.check_rewriter(rewriter) {
        log::error(&warning);
    }
}
