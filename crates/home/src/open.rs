use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use diagnostic::Error;
use jiff::Timestamp;
use ledger::{Ledger, Location, Lookup, ReadKeys, Reader, Writer};

use crate::keys::{self, Keychain, PublicKeys};
use crate::{Env, Home, database};

/// One home, opened: its keys and its ledger. Share it between threads.
pub struct OpenHome {
    home: Home,
    ledger: Ledger,
    /// `None` if it was opened for an audit and has no private keys.
    keychain: Option<RwLock<Arc<Keychain>>>,
    clock: Clock,
    notices: Box<dyn Fn(&Error) + Send + Sync>,
}

type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

impl OpenHome {
    /// Opens `home` with its ledger at `location`, making both on first use.
    ///
    /// # Errors
    /// The home cannot be made, its keys are missing or open to others, or its ledger is unusable.
    pub fn open(home: Home, location: Location) -> Result<Self, Error> {
        if !home.is_set_up() {
            keys::set_up(&home, Some(&location))?;
        }
        let keychain = Keychain::load(&home)?;
        let ledger = database::open(&home, &location, &keychain)?;
        Ok(Self::new(home, ledger, Some(keychain)))
    }

    fn new(home: Home, ledger: Ledger, keychain: Option<Keychain>) -> Self {
        Self {
            home,
            ledger,
            keychain: keychain.map(|keychain| RwLock::new(keychain.into())),
            clock: Arc::new(crate::clock::now),
            notices: Box::new(|error| tracing::warn!(code = error.code(), "{error}")),
        }
    }

    /// As [`OpenHome::from_env`], but a home that has its keyring opens without its private keys.
    /// Only [`OpenHome::read_public`] then works.
    ///
    /// # Errors
    /// As [`OpenHome::from_env`].
    pub fn for_audit(env: &Env) -> Result<Self, Error> {
        let home = Home::in_use(env)?;
        if home.is_set_up() || !home.keyring().exists() || keys::draft(&home).exists() {
            return Self::from_env(env);
        }
        let location = database::locate(env, &home)?;
        let ledger = Ledger::open(location.clone())
            .map_err(|error| database::explain(error, &home, &location))?;
        Ok(Self::new(home, ledger, None))
    }

    /// Whether it was opened with its private keys.
    pub fn has_private_keys(&self) -> bool {
        self.keychain.is_some()
    }

    /// Opens the home that `env` names. Its ledger is the PostgreSQL database in
    /// `CRUX_JEV_DATABASE_URL`, else a file in the home.
    ///
    /// # Errors
    /// A variable is malformed, or as [`OpenHome::open`].
    pub fn from_env(env: &Env) -> Result<Self, Error> {
        let home = Home::in_use(env)?;
        let location = database::locate(env, &home)?;
        Self::open(home, location)
    }

    /// Reads the time from `clock` instead of the machine.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self {
            clock: Arc::new(clock),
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

    /// The ledger, for what needs no keys.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Where its keys are.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// The time by its clock.
    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// Reports trouble to the listener of [`OpenHome::with_notices`].
    pub fn notify(&self, trouble: &Error) {
        (self.notices)(trouble);
    }

    /// The current keys. Every call checks their files, so it sees another process's rotation.
    ///
    /// # Errors
    /// The private keys are missing, or they changed and cannot be read.
    pub fn keychain(&self) -> Result<Arc<Keychain>, Error> {
        let slot = (self.keychain.as_ref()).ok_or_else(|| keys::missing(&self.home))?;
        let held = Arc::clone(&slot.read().unwrap_or_else(PoisonError::into_inner));
        if !held.is_stale(&self.home) {
            return Ok(held);
        }
        let loaded = Arc::new(Keychain::load(&self.home)?);
        let held = slot.write();
        *held.unwrap_or_else(PoisonError::into_inner) = Arc::clone(&loaded);
        Ok(loaded)
    }

    /// Runs `work` on one snapshot of the ledger.
    ///
    /// # Errors
    /// The ledger cannot be read, or `work` fails.
    pub fn read<T>(
        &self,
        work: impl FnOnce(&mut Reader<'_>, &Keychain) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let keychain = self.keychain()?;
        self.ledger
            .read(&keychain.ledger, |reader| work(reader, &keychain))
    }

    /// As [`OpenHome::read`], for work that needs only the public keys.
    ///
    /// # Errors
    /// The ledger cannot be read, or `work` fails.
    pub fn read_public<T>(
        &self,
        work: impl FnOnce(&mut Reader<'_>, &PublicKeys) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.has_private_keys() {
            return self.read(|reader, keychain| work(reader, &keychain.public));
        }
        let public = PublicKeys::read(&self.home.keyring())?;
        let keys = ReadKeys {
            trusted_logs: &public.logs,
            sealing: None,
        };
        self.ledger.read(keys, |reader| work(reader, &public))
    }

    /// Runs `work` in one transaction, and returns once that is durable.
    ///
    /// # Errors
    /// The ledger cannot be written, or `work` fails.
    pub fn write<T>(
        &self,
        work: impl FnOnce(&mut Writer<'_>, &Keychain) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut work = Some(work);
        self.with_current_keys(|keychain| {
            let result = self.ledger.write(&keychain.ledger, |writer| {
                work.take().ok_or(ledger::Error::Undone)?(writer, keychain)
            });
            (result, work.is_some())
        })
    }

    /// [`OpenHome::write`] for `work` that will ask for `lookups`. See [`Ledger::write_with`]. It may
    /// run on another thread, so it is given the home's clock.
    ///
    /// # Errors
    /// As [`OpenHome::write`].
    pub fn write_with<T: Send + 'static>(
        &self,
        lookups: &[Lookup],
        work: impl FnOnce(&mut Writer<'_>, &Keychain, &dyn Fn() -> Timestamp) -> Result<T, Error>
        + Send
        + 'static,
    ) -> Result<T, Error> {
        let work = Arc::new(Mutex::new(Some(work)));
        self.with_current_keys(|keychain| {
            let (slot, keys) = (Arc::clone(&work), Arc::clone(keychain));
            let clock = Arc::clone(&self.clock);
            let result = (self.ledger).write_with(&keychain.ledger, lookups, move |writer| {
                let work = slot.lock().ok().and_then(|mut slot| slot.take());
                work.ok_or(ledger::Error::Undone)?(writer, &keys, &*clock)
            });
            (result, work.lock().is_ok_and(|work| work.is_some()))
        })
    }

    /// Runs `write`, which gives its result and whether its work has yet to start.
    fn with_current_keys<T>(
        &self,
        mut write: impl FnMut(&Arc<Keychain>) -> (Result<T, Error>, bool),
    ) -> Result<T, Error> {
        let result = match write(&self.keychain()?) {
            // The keys were rotated while this writer waited, so it did not know the head's signer.
            (Err(error), true) if error.code() == tlog::Error::KeyNotPinned.code() => {
                write(&self.keychain()?).0
            }
            (result, _) => result,
        };
        if self.ledger.take_torn_write() {
            self.notify(&Error::unavailable(
                "torn_write",
                "the ledger ended in half of a write; it was never acknowledged, and is discarded",
            ));
        }
        result
    }
}

/// What is in `slot`, after filling it with `open` if it is empty.
///
/// # Errors
/// Those of `open`. A failure is not kept, so the next call tries again.
pub fn get_or_open<T>(
    slot: &OnceLock<T>,
    open: impl FnOnce() -> Result<T, Error>,
) -> Result<&T, Error> {
    if let Some(opened) = slot.get() {
        return Ok(opened);
    }
    let opened = open()?;
    Ok(slot.get_or_init(|| opened))
}
