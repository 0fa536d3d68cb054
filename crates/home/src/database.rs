//! Which store holds a home's ledger, and the move from its file to PostgreSQL.
//!
//! One set of keys must sign one log. So only a new home, a move or `audit init` fills an empty
//! database, and a home uses a database only once its own file is closed.

use std::path::Path;

use diagnostic::Error;
use ledger::{Audit, Fault, Ledger, Location};
use tlog::Checkpoint;

use crate::keys::Keychain;
use crate::{Env, Home, OpenHome, text};

const URL: &str = "CRUX_JEV_DATABASE_URL";
const URL_FILE: &str = "CRUX_JEV_DATABASE_URL_FILE";
const IF_UNUSED: &str = "if the keys are new from `key generate`, run `crux-jev audit init` once";

/// Whether `env` names a database, even with a malformed URL.
pub fn is_named(env: &Env) -> bool {
    env.text(URL).or(env.text(URL_FILE)).is_some()
}

/// The database that `env` names, else the home's file.
///
/// # Errors
/// The database's URL is malformed, or is given twice.
pub fn locate(env: &Env, home: &Home) -> Result<Location, Error> {
    match (env.text(URL), env.path(URL_FILE)) {
        (None, None) => Ok(Location::Sqlite(home.ledger())),
        (Some(url), None) => parse(url.trim()).map_err(|error| error.at(URL)),
        // A URL put here by mistake would be printed as a missing file's name.
        (None, Some(path)) if path.to_string_lossy().contains("://") => Err(bad_url(format!(
            "{URL_FILE} holds a URL, not a file's name"
        ))
        .with_fix(format!("set {URL} instead"))),
        (None, Some(path)) => {
            parse(text::read_file(&path)?.trim()).map_err(|error| error.at(path.display()))
        }
        (Some(_), Some(_)) => {
            Err(bad_url(format!("both {URL} and {URL_FILE} are set")).with_fix("unset one"))
        }
    }
}

#[cfg(feature = "postgres")]
fn parse(url: &str) -> Result<Location, Error> {
    url.parse().map(Location::Postgres).map_err(|error| {
        bad_url(error).with_fix(
            "write it as postgres://USER:PASSWORD@HOST:5432/DATABASE?sslrootcert=FILE; see docs/postgresql.md",
        )
    })
}

#[cfg(not(feature = "postgres"))]
fn parse(_: &str) -> Result<Location, Error> {
    Err(
        Error::invalid("postgres_unsupported", "this build cannot use PostgreSQL")
            .with_fix("build it with the `postgres` feature, or use the `crux-jev` program"),
    )
}

fn bad_url(message: impl ToString) -> Error {
    Error::invalid("bad_database_url", message)
}

/// Opens the ledger of a home that has its keys.
pub(crate) fn open(home: &Home, location: &Location, keychain: &Keychain) -> Result<Ledger, Error> {
    let explain = |error| explain(error, home, location);
    if location.file().is_some() {
        return Ledger::open(location.clone()).map_err(explain);
    }
    if home.ledger().exists() {
        close_file(home, location, keychain)?;
    }
    let ledger = Ledger::open(location.clone()).map_err(explain)?;
    match ledger.read(&keychain.ledger, |reader| reader.checkpoint()) {
        Err(error) if is_of_other_keys(&error) => Err(explain(error)),
        // Any other fault is reported by the command that runs into it, or by an audit.
        _ => Ok(ledger),
    }
}

/// For a home without keys: checks that any database can be reached and has no log yet.
///
/// # Errors
/// The database cannot be reached, or holds a log.
pub fn check_unused(env: &Env, home: &Home) -> Result<(), Error> {
    let location = locate(env, home)?;
    match Ledger::open(location.clone()) {
        Err(ledger::Error::Missing) => Ok(()),
        Ok(_) => {
            let unknown = Fault::Log(tlog::Error::KeyNotPinned);
            Err(explain(unknown.into(), home, &location))
        }
        Err(error) => Err(explain(error, home, &location)),
    }
}

/// Makes sure that the home's SQLite file can no longer grow. An empty one is moved without asking.
fn close_file(home: &Home, to: &Location, keychain: &Keychain) -> Result<(), Error> {
    let file = home.ledger();
    let head = Ledger::open(Location::Sqlite(file.clone()))
        .and_then(|ledger| ledger.read(&keychain.ledger, |reader| reader.checkpoint()));
    match head {
        Ok(head) if head.size > 0 => Err(Error::invalid(
            "ledger_not_moved",
            format!(
                "{} holds this home's log, and a second one in {to} would fork it",
                file.display()
            ),
        )
        .with_fix(format!(
            "move it with `crux-jev audit migrate`, or unset {URL}"
        ))),
        // The lock waits for another process that is just finishing the move.
        Err(ledger::Error::Moved) => home.lock().map(drop),
        Ok(_) => {
            let _lock = home.lock()?;
            match transfer(&file, to, keychain, &|_, _| {}) {
                Ok(_) | Err(ledger::Error::Moved) => Ok(()),
                Err(error) => Err(explain(error, home, to)),
            }
        }
        Err(error) => Err(Error::from(error).at(file.display()).with_fix(
            "if it is left over from before this home used PostgreSQL, move it out of the home",
        )),
    }
}

impl OpenHome {
    /// Opens a home that has been used, so that a mistyped one is not made and found empty.
    ///
    /// # Errors
    /// As [`OpenHome::for_audit`], or there is no such home.
    pub fn open_existing(env: &Env) -> Result<Self, Error> {
        let home = Home::in_use(env)?;
        if home.is_used() || home.keyring().exists() {
            return Self::for_audit(env);
        }
        if is_named(env) {
            check_unused(env, &home)?;
        }
        let message = format!("there is no ledger in {}", home.path().display());
        Err(Error::invalid("no_ledger", message)
            .with_fix("check CRUX_JEV_HOME, or name a file with --bundle"))
    }

    /// Moves the home's SQLite ledger to the empty database that `env` names, audits it there, and
    /// closes the file for good.
    ///
    /// # Errors
    /// No database is named, it holds another ledger, or the audit fails. Running it again is safe.
    pub fn migrate(env: &Env, progress: &dyn Fn(u64, u64)) -> Result<Checkpoint, Error> {
        let home = Home::in_use(env)?;
        let (file, to) = (home.ledger(), locate(env, &home)?);
        if to.file().is_some() {
            return Err(Error::invalid("no_database", "no database is named")
                .with_fix(format!("set {URL} or {URL_FILE}")));
        }
        if !file.exists() {
            let message = format!("there is no {} to move", file.display());
            return Err(Error::invalid("no_ledger", message).with_fix("check CRUX_JEV_HOME"));
        }
        let _lock = home.lock()?;
        let keychain = Keychain::load(&home)?;
        let head = transfer(&file, &to, &keychain, progress).map_err(|error| match error {
            ledger::Error::Moved => Error::invalid(error.code(), error)
                .at(file.display())
                .with_fix("check the database with `crux-jev audit verify`"),
            ledger::Error::Damaged(_) => Error::from(error).at("nothing was moved").in_audit(),
            error => explain(error, &home, &to),
        })?;
        Ok(Checkpoint::verify(&head.note, &keychain.public.logs)?)
    }
}

fn transfer(
    file: &Path,
    to: &Location,
    keychain: &Keychain,
    progress: &dyn Fn(u64, u64),
) -> Result<ledger::SignedHead, ledger::Error> {
    let audit = Audit {
        keyring: &keychain.public.receipts,
        signatures: false,
        progress,
    };
    Ledger::transfer(file, to, &keychain.ledger, &audit)
}

fn is_of_other_keys(error: &ledger::Error) -> bool {
    matches!(
        error,
        ledger::Error::Damaged(Fault::Log(tlog::Error::KeyNotPinned))
    )
}

/// Names the store, and gives the fix that suits it.
pub(crate) fn explain(error: ledger::Error, home: &Home, location: &Location) -> Error {
    let copy_keys = format!(
        "to join its fleet, copy keys.json, keyring.json and jwks.json from one of its servers into {}, and remove any ledger.db there; for a separate log, name an empty database",
        home.path().display()
    );
    let error = match error {
        ledger::Error::Missing if location.file().is_some() => Error::from(error).with_fix(format!(
            "set {URL} if this home uses PostgreSQL; else restore ledger.db from a backup, or move the home aside to start a new log; {IF_UNUSED}"
        )),
        _ if location.file().is_some() => Error::from(error),
        _ if is_of_other_keys(&error) => {
            let message = "its log is signed with other keys than this home's, which may be from before a rotation";
            Error::invalid("database_keys_mismatch", message)
                .with_fix(copy_keys).with_damage(None).with_source(error)
        }
        ledger::Error::Occupied => Error::invalid(error.code(), error).with_fix(copy_keys),
        ledger::Error::Missing => Error::from(error).with_fix(format!(
            "if these keys have a log, check {URL}; to restore it or finish a move, have ledger.db in the home and run `crux-jev audit migrate`; {IF_UNUSED}"
        )),
        ledger::Error::Unavailable(_) => Error::from(error).with_fix(format!(
            "check that the database is up, and the address, password and sslrootcert in {URL}"
        )),
        error => Error::from(error),
    };
    error.at(location)
}
