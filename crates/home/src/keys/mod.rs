//! The home's keys: made on first use, published as a keyring and a JWKS, and rotated.

mod ahead;
mod public;
mod rotate;
mod secrets;

use std::fs;
use std::time::SystemTime;

pub use ahead::generate;
use diagnostic::Error;
use ledger::{Ledger, Location};
pub use public::PublicKeys;
use secrets::Secrets;
pub use secrets::{fill_random, is_exposed, random};

use crate::{Home, database, text};

/// Everything that signs, with the public keys that vouch for what was signed before.
pub struct Keychain {
    /// The keys of records, checkpoints and kept inputs.
    pub ledger: ledger::Keys,
    /// The key of mandates.
    pub mandate: mandate::SigningKey,
    /// Every public key, past and present.
    pub public: PublicKeys,
    version: [Option<FileVersion>; 2],
}

impl Keychain {
    pub(crate) fn load(home: &Home) -> Result<Self, Error> {
        // Taken first and read in this order, so that a rotation in between is noticed next time.
        let version = version(home);
        let secrets = Secrets::read(&home.keys())?;
        let keychain = Self {
            version,
            ..secrets.keychain(Some(PublicKeys::read(&home.keyring())?))?
        };
        let receipt_key = keychain.ledger.receipt.public_key().key_id();
        if keychain.public.receipts.get(&receipt_key).is_none()
            || !keychain
                .public
                .logs
                .contains(&keychain.ledger.log.verifier())
        {
            let message = format!(
                "{} does not hold this home's public keys",
                home.keyring().display()
            );
            return Err(Error::invalid("keys_mismatch", message).with_fix(RESTORE));
        }
        Ok(keychain)
    }

    /// Whether the files have changed since they were read, as by a rotation in another process.
    pub fn is_stale(&self, home: &Home) -> bool {
        self.version != version(home)
    }
}

const RESTORE: &str = "restore it from a backup, or move the home aside to start a new log";

/// A file's time of change, length and inode. The time alone can repeat within one clock tick.
type FileVersion = (SystemTime, u64, u64);

fn version(home: &Home) -> [Option<FileVersion>; 2] {
    [home.keys(), home.keyring()].map(|path| {
        let file = fs::metadata(path).ok()?;
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&file);
        #[cfg(not(unix))]
        let inode = 0;
        Some((file.modified().ok()?, file.len(), inode))
    })
}

/// Where the keys are until the home is wholly set up.
pub(crate) fn draft(home: &Home) -> std::path::PathBuf {
    home.keys().with_extension("new")
}

pub(crate) fn missing(home: &Home) -> Error {
    let message = format!(
        "{} is missing, but this home has been used",
        home.keys().display()
    );
    Error::invalid("keys_missing", message).with_fix(RESTORE)
}

/// Makes the keys, and an empty ledger at any `location`, unless another process gets there first.
///
/// The keys take their final name last. Until then every step can be repeated, so a crash leaves
/// nothing that the next run cannot finish, and a missing file afterwards is a loss to report.
pub(crate) fn set_up(home: &Home, location: Option<&Location>) -> Result<(), Error> {
    home.create()?;
    let _lock = home.lock()?;
    if home.is_set_up() {
        return Ok(());
    }
    let draft = draft(home);
    if !draft.exists() {
        if home.ledger().exists() || home.keyring().exists() {
            return Err(missing(home));
        }
        Secrets::generate()?.write(&draft)?;
    }
    let keychain = Secrets::read(&draft)?.keychain(None)?;
    if let Some(location) = location {
        Ledger::create(location.clone(), &keychain.ledger)
            .map_err(|error| database::explain(error, home, location))?;
    }
    keychain.public.write(&home.keyring())?;
    write_jwks(home, &mandate::Jwks::new(keychain.mandate.jwk()))?;
    fs::rename(&draft, home.keys())
        .and_then(|()| text::sync_folder(home.path()))
        .map_err(|error| Error::cannot_write(&home.keys(), error))
}

/// Reads the public keys of mandates from a JWKS file.
///
/// # Errors
/// The file cannot be read or is not a JWKS.
pub fn read_jwks(path: &std::path::Path) -> Result<mandate::Jwks, Error> {
    mandate::Jwks::parse(text::read_file(path)?.as_bytes()).map_err(|error| {
        Error::invalid(error.code(), &error)
            .at(path.display())
            .with_fix("export it again with `crux-jev key show --jwks`")
    })
}

fn write_jwks(home: &Home, jwks: &mandate::Jwks) -> Result<(), Error> {
    text::write_file(&home.jwks(), format!("{}\n", jwks.to_value()).as_bytes())
}
