use std::sync::{Arc, PoisonError, RwLock};

use jiff::Timestamp;
use ledger::{Ledger, Location, Reader, Writer};

use crate::clock::{Clock, SystemClock};
use crate::keys::{self, Keychain};
use crate::{Env, Error, Home};

/// One home, opened: its keys and its ledger. Share it between threads.
pub struct Engine {
    env: Env,
    home: Home,
    pub(crate) ledger: Ledger,
    keychain: RwLock<Arc<Keychain>>,
    clock: Box<dyn Clock>,
}

impl Engine {
    /// Opens the home that `env` names, making it on first use.
    ///
    /// # Errors
    /// The home cannot be made, its keys are missing or open to others, or its ledger is unusable.
    pub fn open(env: &Env) -> Result<Self, Error> {
        let home = Home::locate(env)?;
        let location = Location::Sqlite(home.ledger());
        if !home.is_set_up() {
            keys::set_up(&home, &location)?;
        }
        Ok(Self {
            keychain: RwLock::new(Arc::new(Keychain::load(&home)?)),
            ledger: Ledger::open(location)
                .map_err(|error| Error::from(error).at(home.ledger().display()))?,
            env: env.clone(),
            home,
            clock: Box::new(SystemClock),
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

    /// Whether a write found half of an earlier one, never acknowledged, and discarded it.
    pub fn discarded_torn_write(&self) -> bool {
        self.ledger.discarded_torn_write()
    }

    /// The current keys. A long-running process picks up another's rotation here.
    pub(crate) fn keychain(&self) -> Result<Arc<Keychain>, Error> {
        let keychain = Arc::clone(&self.keychain.read().unwrap_or_else(PoisonError::into_inner));
        if keychain.is_stale(&self.home) {
            self.reload_keys()
        } else {
            Ok(keychain)
        }
    }

    pub(crate) fn reload_keys(&self) -> Result<Arc<Keychain>, Error> {
        let keychain = Arc::new(Keychain::load(&self.home)?);
        *self
            .keychain
            .write()
            .unwrap_or_else(PoisonError::into_inner) = Arc::clone(&keychain);
        Ok(keychain)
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
            (result, work.is_some())
        };
        let keychain = self.keychain()?;
        match attempt(&keychain) {
            // The keys were rotated while this writer waited, so it did not know the head's signer.
            (Err(error), true) if error.code() == tlog::Error::KeyNotPinned.code() => {
                attempt(&*self.reload_keys()?).0
            }
            (result, _) => result,
        }
    }
}
