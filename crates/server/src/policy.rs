//! Keeps the policy in step with its file. Whatever is wrong with the file, the last good policy stays.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use diagnostic::Error;
use engine::{Engine, LoadedPolicy, Rewriter};
use home::text;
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

/// Polls the file's text, which sees through renames, links and mounted volumes alike.
pub(crate) struct Watcher {
    rewriter: Option<Rewriter>,
    path: PathBuf,
    settle: Duration,
    status: watch::Sender<PolicyStatus>,
    /// The text at the last look, or why there was none.
    seen: Result<String, String>,
    /// When it became that, until it has been loaded or refused.
    changed: Option<Instant>,
}

impl Watcher {
    pub(crate) fn start(engine: &Engine, config: &Config) -> Result<Self, Error> {
        let policy = match &config.policy {
            Some(path) => LoadedPolicy::read(path)?,
            None => LoadedPolicy::of_home(engine.home())?,
        };
        let path = policy
            .path()
            .map_or_else(|| engine.home().policy(), Into::into);
        let why_none = || {
            text::read_file(&path)
                .err()
                .map_or(String::new(), |error| error.to_string())
        };
        let seen = policy.source().map(Into::into).ok_or_else(why_none);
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
        let text = text::read_file(&self.path);
        let seen = text.as_ref().cloned().map_err(ToString::to_string);
        if seen != self.seen {
            self.seen = seen;
            self.changed = Some(Instant::now());
        } else if self
            .changed
            .take_if(|when| when.elapsed() >= self.settle)
            .is_some()
        {
            match text.and_then(|text| LoadedPolicy::parse(&self.path, text)) {
                Ok(policy) => self.adopt(policy),
                Err(error) => self.refuse(&error),
            }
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
