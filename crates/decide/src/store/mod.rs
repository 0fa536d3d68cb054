//! Where `decide` reads its context and records its answers: the ledger, or a Crux daemon.

mod daemon;
mod local;

use std::sync::OnceLock;

use crux_client::{Context, Draft, Found, NewFact};
use diagnostic::Error;
use home::{Env, Home, OpenHome};
use jiff::Timestamp;
use serde::Serialize;

pub use self::local::LedgerStore;
use super::settings::DaemonSettings;

/// Facts and model receipts. See [`LedgerStore`] and [`Stores`].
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
    home: OnceLock<OpenHome>,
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
            env: env.clone(),
            home: OnceLock::new(),
        })
    }

    /// The ledger, whatever is configured.
    pub fn local(env: &Env) -> Self {
        Self {
            env: env.clone().with("CRUX_JEV_URL", ""),
            daemon: None,
            home: OnceLock::new(),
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
            None => Box::new(self.ledger_store()?),
        })
    }

    /// As [`Stores::open`], but gives `None` instead of making a home.
    pub(super) fn existing(&self) -> Result<Option<Box<dyn Store + '_>>, Error> {
        (self.daemon.is_some() || self.has_home())
            .then(|| self.open())
            .transpose()
    }

    /// The ledger if there is one, even beside a daemon.
    pub(super) fn ledger(&self) -> Result<Option<LedgerStore<'_>>, Error> {
        self.has_home().then(|| self.ledger_store()).transpose()
    }

    pub(super) fn daemon(&self) -> Option<&crux_client::Client> {
        self.daemon.as_ref()
    }

    pub(super) fn env(&self) -> &Env {
        &self.env
    }

    /// A server, or a ledger without its keys, counts: it must be reported, not read as empty.
    fn has_home(&self) -> bool {
        home::database::is_named(&self.env)
            || self.env.text("CRUX_JEV_URL").is_some()
            || Home::locate(&self.env).is_ok_and(|home| home.is_used())
    }

    fn ledger_store(&self) -> Result<LedgerStore<'_>, Error> {
        let home = home::get_or_open(&self.home, || OpenHome::from_env(&self.env))?;
        Ok(LedgerStore::new(home, local::OPERATOR))
    }
}
