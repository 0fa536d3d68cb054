//! The keyring that vouches for a daemon.

use std::path::{Path, PathBuf};

use canon_hash::Value;
use diagnostic::Error;
use home::{Env, Home, text};
use receipt::{Keyring, PublicKey};
use serde::Serialize;

use super::settings::{DaemonSettings, daemon_keyring};

/// What to do when other keys are pinned already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnChange {
    /// Fail, since whoever offers the new key may be an impostor.
    Refuse,
    /// Trust this key as well.
    Add,
    /// Trust only this key.
    Replace,
}

/// A key that is now pinned.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Pinned {
    /// Always true.
    pub pinned: bool,
    /// The key's id.
    pub key_id: String,
    /// The file.
    pub keyring: String,
    /// Whether the file was written.
    pub changed: bool,
}

/// Pins `key`, or the key that the daemon offers now.
///
/// # Errors
/// Another key is pinned and `on_change` refuses; the keyring is malformed; or the key cannot be
/// fetched.
pub fn pin(env: &Env, key: Option<PublicKey>, on_change: OnChange) -> Result<Pinned, Error> {
    let path = daemon_keyring(env)?;
    if Home::locate(env).is_ok_and(|home| same_file(&home.keyring(), &path)) {
        return Err(Error::invalid(
            "ledger_keyring",
            "CRUX_RECEIPT_KEYRING names the ledger's own keyring",
        )
        .with_fix("name another file for the daemon's key"));
    }
    let key = key.map_or_else(|| fetch(env), Ok)?;
    let key_id = key.key_id();
    let old = read_if_present(&path)?;
    let new = match (old.clone(), on_change) {
        (None, _) | (_, OnChange::Replace) => Keyring::new(key),
        (Some(keyring), OnChange::Refuse) if keyring.get(&key_id).is_none() => {
            return Err(changed(&key, &keyring));
        }
        (Some(mut keyring), _) => {
            keyring.add(key);
            keyring
        }
    };
    let changed = old.as_ref() != Some(&new);
    if changed {
        save(&path, &new)?;
    }
    Ok(Pinned {
        pinned: true,
        key_id,
        keyring: path.display().to_string(),
        changed,
    })
}

/// Reads a keyring that must be there.
///
/// # Errors
/// It is missing or malformed.
pub fn read_keyring(path: &Path) -> Result<Keyring, Error> {
    read_if_present(path)?.ok_or_else(|| missing(path))
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<Keyring>, Error> {
    if path.try_exists().is_ok_and(|exists| !exists) {
        return Ok(None);
    }
    let keyring = Keyring::parse(text::read_file(path)?.as_bytes()).map_err(|error| {
        Error::invalid(error.code(), error)
            .at(path.display())
            .with_fix("restore the keyring, or remove it and pin the key again")
    });
    keyring.map(Some)
}

pub(crate) fn missing(path: &Path) -> Error {
    Error::invalid("no_keyring", format!("there is no keyring at {}", path.display())).with_fix(
        "pin a daemon's key with `crux-jev pin-key`, or pass the output of `crux-jev key show --keyring` as --keyring",
    )
}

/// The error for a `key` that is not among those pinned.
pub fn changed(key: &PublicKey, keyring: &Keyring) -> Error {
    let pinned: Vec<_> = keyring.keys().iter().map(PublicKey::key_id).collect();
    Error::unverified("key_changed", format!("the key is now {}, but {} is pinned", key.key_id(), pinned.join(", ")))
        .with_fix("if the key was rotated on purpose, run `crux-jev pin-key --add`, or --replace to drop the old key")
}

/// The key that the daemon says it signs with.
///
/// # Errors
/// The daemon does not answer, or will not tell this token.
pub fn published_key(daemon: &crux_client::Client) -> Result<PublicKey, Error> {
    let bytes = daemon.signing_key().map_err(|error| {
        let refused = error.problem().is_some();
        let error = crate::failure::daemon(error).at("cannot fetch the signing key");
        if refused {
            error.with_fix("run `crux-jev pin-key --from-pem FILE`, or use a token with admin:read")
        } else {
            error
        }
    })?;
    PublicKey::from_bytes(&bytes)
        .map_err(|error| Error::unavailable(error.code(), error).at("the daemon's signing key"))
}

fn fetch(env: &Env) -> Result<PublicKey, Error> {
    let settings = DaemonSettings::find(env)?.ok_or_else(|| {
        Error::invalid(
            "daemon_url_missing",
            "no daemon is configured, and the ledger pins its own key",
        )
        .with_fix("set CRUX_BASE_URL, or pass --from-pem or --from-hex")
    })?;
    published_key(&settings.client()?)
}

/// Members that other tools put beside `keys` are kept.
fn save(path: &Path, keyring: &Keyring) -> Result<(), Error> {
    let mut file = keyring.to_value();
    let old = text::read_file(path)
        .ok()
        .and_then(|old| canon_hash::parse(old.as_bytes()).ok());
    if let (Some(members), Some(Value::Object(old))) = (file.as_object_mut(), old) {
        for (name, value) in old {
            members.entry(name).or_insert(value);
        }
    }
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(|error| Error::cannot_write(folder, error))?;
    }
    text::write_file(
        &resolved(path),
        (canon_hash::to_string_pretty(&file)? + "\n").as_bytes(),
    )
}

fn same_file(a: &Path, b: &Path) -> bool {
    resolved(a) == resolved(b)
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
