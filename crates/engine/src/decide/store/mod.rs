//! The little that `decide` needs of a store, which the ledger and a Crux daemon both offer.

mod daemon;
mod local;

use std::sync::OnceLock;

use crux_client::{Context, Draft, Found, NewFact};
use jiff::Timestamp;
use serde::Serialize;

pub use self::local::LedgerStore;
use super::settings::DaemonSettings;
use crate::{Engine, Env, Error, Home};

/// Facts and model receipts. See [`Engine::store`] and [`Stores`].
pub trait Store {
    /// `ledger` or `daemon`.
    fn name(&self) -> &'static str;

    /// The time, for the receipt.
    fn now(&self) -> Timestamp;

    /// Finds out, where that is free, whether a write would fail.
    ///
    /// # Errors
    /// It would.
    fn check_writable(&self) -> Result<(), Error>;

    /// The trusted context for `entity`.
    ///
    /// # Errors
    /// The store cannot be read.
    fn context(
        &self,
        entity: &str,
        query: Option<&str>,
        token_budget: u64,
    ) -> Result<Context, Error>;

    /// Writes a receipt, then `request` and `decision` with that receipt as their source.
    ///
    /// # Errors
    /// Any write failed. No fact is ever left without its receipt.
    fn record(
        &self,
        draft: &Draft<'_>,
        request: Option<NewFact<'_>>,
        decision: NewFact<'_>,
    ) -> Result<Written, Unwritten>;

    /// Writes the next version of a fact, and returns its id.
    ///
    /// # Errors
    /// The fact was not written, or would never be read back.
    fn put_fact(&self, fact: &NewFact<'_>) -> Result<String, Error>;

    /// Every version of every fact about `entity`. The versions of one key are oldest first.
    ///
    /// # Errors
    /// The store cannot be read.
    fn facts(&self, entity: &str) -> Result<Vec<Fact>, Error>;

    /// The unverified records that claim these ids.
    ///
    /// # Errors
    /// The store cannot be read.
    fn find_receipts(&self, receipt_ids: &[&str]) -> Result<Found, Error>;
}

/// One version of a fact, on either store.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fact {
    /// The id of this version.
    pub fact_id: String,
    /// Its name within the entity.
    pub key: String,
    /// Its text.
    pub value: String,
    /// Counts from 1 for each key.
    pub version: u64,
    /// The receipt that the writer named.
    pub source_receipt: Option<String>,
    /// When it was written, in RFC 3339.
    pub stored_at: String,
}

/// The ids of a decision that is on record.
#[derive(Debug)]
pub struct Written {
    /// The receipt.
    pub receipt_id: String,
    /// The decision's fact.
    pub fact_id: String,
}

/// A decision that is not on record.
#[derive(Debug)]
pub struct Unwritten {
    /// The receipt, if it was written before a fact failed.
    pub receipt_id: Option<String>,
    /// The cause.
    pub error: Box<Error>,
}

impl From<Error> for Unwritten {
    fn from(error: Error) -> Self {
        Self {
            receipt_id: None,
            error: Box::new(error),
        }
    }
}

/// The stores that an environment names. Nothing is opened or made until it is needed.
pub struct Stores {
    env: Env,
    daemon: Option<crux_client::Client>,
    engine: OnceLock<Engine>,
}

impl Stores {
    /// The daemon if one is configured, and the ledger otherwise.
    ///
    /// # Errors
    /// The daemon's settings are incomplete or malformed.
    pub fn find(env: &Env) -> Result<Self, Error> {
        let daemon = DaemonSettings::find(env)?
            .map(|settings| settings.client())
            .transpose()?;
        Ok(Self {
            daemon,
            ..Self::local(env)
        })
    }

    /// The ledger, whatever is configured.
    pub fn local(env: &Env) -> Self {
        Self {
            env: env.clone(),
            daemon: None,
            engine: OnceLock::new(),
        }
    }

    /// `ledger` or `daemon`.
    pub fn name(&self) -> &'static str {
        self.daemon.as_ref().map_or(local::NAME, Store::name)
    }

    /// The store that decisions go to. The home is made on first use.
    ///
    /// # Errors
    /// The home cannot be made or opened.
    pub fn open(&self) -> Result<Box<dyn Store + '_>, Error> {
        Ok(match &self.daemon {
            Some(daemon) => Box::new(daemon.clone()),
            None => Box::new(self.engine()?.store(local::OPERATOR)),
        })
    }

    /// The same for a reader: `None` instead of a new home.
    pub(super) fn existing(&self) -> Result<Option<Box<dyn Store + '_>>, Error> {
        (self.daemon.is_some() || self.has_home())
            .then(|| self.open())
            .transpose()
    }

    /// The ledger if there is one, even beside a daemon.
    pub(super) fn ledger(&self) -> Result<Option<LedgerStore<'_>>, Error> {
        self.has_home()
            .then(|| Ok(self.engine()?.store(local::OPERATOR)))
            .transpose()
    }

    pub(super) fn daemon(&self) -> Option<&crux_client::Client> {
        self.daemon.as_ref()
    }

    pub(super) fn env(&self) -> &Env {
        &self.env
    }

    /// A ledger without its keys counts, so that it is reported rather than read as empty.
    fn has_home(&self) -> bool {
        crate::database::is_named(&self.env)
            || Home::locate(&self.env).is_ok_and(|home| home.is_used())
    }

    fn engine(&self) -> Result<&Engine, Error> {
        if let Some(engine) = self.engine.get() {
            return Ok(engine);
        }
        let engine = Engine::open(&self.env)?;
        Ok(self.engine.get_or_init(|| engine))
    }
}
