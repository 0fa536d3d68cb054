//! Keys that are made before their ledger, as for a secret that servers mount read-only.
//!
//! Such files cannot note that they have been used, so an empty database may as well be a lost or a
//! mistyped one. Starting the log is therefore a step of its own, which a person takes once.

use diagnostic::Error;
use ledger::Ledger;
use receipt::KeySet;

use super::{Keychain, set_up};
use crate::{Env, Home, OpenHome, database};

/// Makes the key files of `home`, and no ledger.
///
/// # Errors
/// It has keys already, has lost its keys, or cannot be written.
pub fn generate(home: &Home) -> Result<KeySet, Error> {
    if home.is_set_up() {
        let message = format!("{} already holds keys", home.path().display());
        return Err(Error::invalid("keys_exist", message)
            .with_fix("name an empty folder, or replace these with `crux-jev key rotate`"));
    }
    set_up(home, None)?;
    Ok(Keychain::load(home)?.describe())
}

impl OpenHome {
    /// Makes an empty ledger for keys that have never had one, and opens it.
    ///
    /// # Errors
    /// There is a ledger already, so that this cannot become a part of every start; or the keys are
    /// known to have signed another.
    pub fn start_log(env: &Env) -> Result<Self, Error> {
        let home = Home::in_use(env)?;
        let location = database::locate(env, &home)?;
        let explain = |error| database::explain(error, &home, &location);
        match Ledger::open(location.clone()) {
            Err(ledger::Error::Missing) => {}
            Err(error) => return Err(explain(error)),
            Ok(_) => {
                let message = format!("{location} already holds a log");
                return Err(Error::invalid("ledger_exists", message)
                    .with_fix("start `crux-jev serve`; a log is started only once"));
            }
        }
        if home.is_set_up() {
            let keychain = Keychain::load(&home)?;
            if keychain.public.logs.len() > 1 || home.ledger().exists() {
                let message = "these keys have signed a log before, and a second would fork it";
                return Err(Error::invalid("keys_used", message).with_fix(
                    "restore that log, or make keys for a new one with `crux-jev key generate`",
                ));
            }
            Ledger::create(location.clone(), &keychain.ledger).map_err(explain)?;
        }
        Self::open(home, location)
    }
}
