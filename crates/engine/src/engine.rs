use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use jiff::Timestamp;
use ledger::{Ledger, Reader, Writer};
use verdict::{Handler, Handlers, ObligationType};

use crate::clock::{Clock, SystemClock};
use crate::decide::Caller;
use crate::decide::settings::JevSettings;
use crate::keys::{self, Keychain};
use crate::{Env, Error, Home, database, govern};

/// One home, opened: its keys and its ledger. Share it between threads.
pub struct Engine {
    env: Env,
    home: Home,
    pub(crate) ledger: Ledger,
    keychain: RwLock<Arc<Keychain>>,
    clock: Box<dyn Clock>,
    pub(crate) handlers: Handlers,
    jev: OnceLock<Box<dyn Caller + Send + Sync>>,
    notices: Box<dyn Fn(&Error) + Send + Sync>,
}

impl Engine {
    /// Opens the home that `env` names, making it on first use. Its ledger is the PostgreSQL
    /// database in `CRUX_JEV_DATABASE_URL`, else a file in the home.
    ///
    /// # Errors
    /// The home cannot be made, its keys are missing or open to others, or its ledger is unusable.
    pub fn open(env: &Env) -> Result<Self, Error> {
        let home = Home::locate(env)?;
        let location = database::locate(env, &home)?;
        if !home.is_set_up() {
            keys::set_up(&home, &location)?;
        }
        let keychain = Keychain::load(&home)?;
        Ok(Self {
            ledger: database::open(&home, &location, &keychain)?,
            keychain: RwLock::new(keychain.into()),
            env: env.clone(),
            home,
            clock: Box::new(SystemClock),
            handlers: govern::handlers_from(env),
            jev: OnceLock::new(),
            notices: Box::new(|error| tracing::warn!(code = error.code(), "{error}")),
        })
    }

    /// Reads the time from `clock` instead of the machine.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock + 'static) -> Self {
        Self {
            clock: Box::new(clock),
            ..self
        }
    }

    /// Discharges one type of obligation with `handler`.
    #[must_use]
    pub fn with_handler(mut self, kind: ObligationType, handler: impl Handler + 'static) -> Self {
        self.handlers.register(kind, handler);
        self
    }

    /// Puts `caller` in Jev's place.
    #[must_use]
    pub fn with_jev(self, caller: impl Caller + Send + Sync + 'static) -> Self {
        Self {
            jev: OnceLock::from(Box::new(caller) as Box<_>),
            ..self
        }
    }

    /// Tells `listener` of trouble that is not an operation's result, such as why an `AskJev` rule
    /// got no answer. By default it is a `tracing` warning.
    #[must_use]
    pub fn with_notices(self, listener: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        Self {
            notices: Box::new(listener),
            ..self
        }
    }

    /// Jev, as the environment configures it, or the caller put in its place.
    ///
    /// # Errors
    /// Jev's key or address is missing or malformed.
    pub fn jev(&self) -> Result<&(dyn Caller + Send + Sync), Error> {
        if let Some(caller) = self.jev.get() {
            return Ok(caller.as_ref());
        }
        let client = JevSettings::find(&self.env)?.client()?;
        Ok(self.jev.get_or_init(|| Box::new(client)).as_ref())
    }

    /// The environment that it was opened with.
    pub fn env(&self) -> &Env {
        &self.env
    }

    /// Where its keys are.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// The time by its clock.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub(crate) fn notify(&self, trouble: &Error) {
        (self.notices)(trouble);
    }

    /// The current keys. Every call checks their files, so it sees another process's rotation.
    pub(crate) fn keychain(&self) -> Result<Arc<Keychain>, Error> {
        let held = Arc::clone(&self.keychain.read().unwrap_or_else(PoisonError::into_inner));
        if !held.is_stale(&self.home) {
            return Ok(held);
        }
        let loaded = Arc::new(Keychain::load(&self.home)?);
        let held = self.keychain.write();
        *held.unwrap_or_else(PoisonError::into_inner) = Arc::clone(&loaded);
        Ok(loaded)
    }

    /// Runs `work` on one snapshot of the ledger.
    pub(crate) fn read<T>(
        &self,
        work: impl FnOnce(&mut Reader<'_>, &Keychain) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let keychain = self.keychain()?;
        self.ledger
            .read(&keychain.ledger, |reader| work(reader, &keychain))
    }

    /// Runs `work` in one transaction, and returns once that is durable.
    pub(crate) fn write<T>(
        &self,
        work: impl FnOnce(&mut Writer<'_>, &Keychain) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut work = Some(work);
        let mut attempt = |keychain: &Keychain| {
            let result = self.ledger.write(&keychain.ledger, |writer| {
                work.take().ok_or(ledger::Error::Undone)?(writer, keychain)
            });
            if self.ledger.take_torn_write() {
                self.notify(&Error::unavailable("torn_write", "the ledger ended in half of a write; it was never acknowledged, and is discarded"));
            }
            (result, work.is_some())
        };
        match attempt(&*self.keychain()?) {
            // The keys were rotated while this writer waited, so it did not know the head's signer.
            (Err(error), true) if error.code() == tlog::Error::KeyNotPinned.code() => {
                attempt(&*self.keychain()?).0
            }
            (result, _) => result,
        }
    }
}
