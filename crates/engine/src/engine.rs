use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use decide::{ConfiguredJev, JevCaller};
use diagnostic::Error;
use home::{Env, Home, OpenHome, database};
use jiff::Timestamp;
use ledger::Location;
use verdict::{Handler, Handlers, ObligationType};

use crate::{LoadedPolicy, Rewriter};

/// Judges actions and records the Decisions in one home. Share it between threads.
///
/// It dereferences to that [`OpenHome`], which is what approvals, tokens and audits need.
pub struct Engine {
    home: OpenHome,
    pub(crate) config: Config,
    pub(crate) handlers: Handlers,
    pub(crate) served_policy: Option<Box<dyn Fn() -> Arc<LoadedPolicy> + Send + Sync>>,
}

/// What an [`Engine`] is opened with.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The folder with the keys.
    pub home: Home,
    /// Where the ledger is.
    pub ledger: Location,
    /// The folder that `~` stands for in a policy's paths.
    pub user_home: Option<PathBuf>,
    /// Answers `AskJev` rules.
    pub jev: Arc<dyn JevCaller + Send + Sync>,
    /// Corrects responses for `RewriteResponse` rules.
    pub rewriter: Option<Rewriter>,
}

impl Config {
    /// A ledger in `home`, with no model and nothing taken from the environment.
    pub fn new(home: Home) -> Self {
        Self {
            ledger: Location::Sqlite(home.ledger()),
            home,
            user_home: None,
            jev: Arc::new(ConfiguredJev::default()),
            rewriter: None,
        }
    }

    /// The configuration that these variables describe.
    ///
    /// # Errors
    /// `CRUX_JEV_URL` names a server, there is no folder for a home, or the database's URL is unusable.
    pub fn from_env(env: &Env) -> Result<Self, Error> {
        let home = Home::in_use(env)?;
        Ok(Self {
            ledger: database::locate(env, &home)?,
            home,
            user_home: env.user_home().map(Into::into),
            jev: Arc::new(ConfiguredJev::new(env)),
            rewriter: Rewriter::from_env(env),
        })
    }
}

impl Engine {
    /// Opens the home, making it on first use.
    ///
    /// # Errors
    /// As [`OpenHome::open`].
    pub fn open(config: Config) -> Result<Self, Error> {
        let mut handlers = Handlers::builtin();
        if let Some(rewriter) = &config.rewriter {
            handlers.register(ObligationType::RewriteResponse, rewriter.clone());
        }
        let home = OpenHome::open(config.home.clone(), config.ledger.clone())?;
        Ok(Self {
            home,
            config,
            handlers,
            served_policy: None,
        })
    }

    /// [`Engine::open`] with [`Config::from_env`].
    ///
    /// # Errors
    /// Those of either.
    pub fn from_env(env: &Env) -> Result<Self, Error> {
        Self::open(Config::from_env(env)?)
    }

    /// Reads the time from `clock` instead of the machine.
    #[must_use]
    pub fn with_clock(mut self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        self.home = self.home.with_clock(clock);
        self
    }

    /// As [`OpenHome::with_notices`].
    #[must_use]
    pub fn with_notices(mut self, listener: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.home = self.home.with_notices(listener);
        self
    }

    /// Discharges one type of obligation with `handler`.
    #[must_use]
    pub fn with_handler(mut self, kind: ObligationType, handler: impl Handler + 'static) -> Self {
        self.handlers.register(kind, handler);
        self
    }

    /// Makes it a server's engine, whose policy in force `current` gives. That policy, and not a
    /// file, then shows which of the servers' approval requests are void.
    #[must_use]
    pub fn with_served_policy(
        mut self,
        current: impl Fn() -> Arc<LoadedPolicy> + Send + Sync + 'static,
    ) -> Self {
        self.served_policy = Some(Box::new(current));
        self
    }

    /// Puts `caller` in Jev's place.
    #[must_use]
    pub fn with_jev(mut self, caller: impl JevCaller + Send + Sync + 'static) -> Self {
        self.config.jev = Arc::new(caller);
        self
    }

    /// What it was opened with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Jev, or the caller in its place.
    ///
    /// # Errors
    /// Jev's key or address is missing or malformed.
    pub fn jev(&self) -> Result<&(dyn JevCaller + Send + Sync), Error> {
        self.config.jev.check().map(|()| &*self.config.jev)
    }
}

impl Deref for Engine {
    type Target = OpenHome;

    fn deref(&self) -> &OpenHome {
        &self.home
    }
}
