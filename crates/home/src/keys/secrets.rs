#![expect(
    clippy::indexing_slicing,
    reason = "indexing a JSON value gives null, never a panic"
)]

use std::fs::Metadata;
use std::path::Path;

use diagnostic::Error;
use ledger::SealingKey;
use serde::{Deserialize, Serialize};

use super::{Keychain, PublicKeys, RESTORE};
use crate::text;

const VERSION: u64 = 1;

/// The private key file. It has no `Debug`, so it cannot be printed by accident.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Secrets {
    v: u64,
    /// The log's name, which outlives any one of its keys.
    origin: String,
    #[serde(with = "const_hex::serde::no_prefix")]
    receipt: [u8; 32],
    #[serde(with = "const_hex::serde::no_prefix")]
    log: [u8; 32],
    #[serde(with = "const_hex::serde::no_prefix")]
    mandate: Vec<u8>,
    #[serde(with = "const_hex::serde::no_prefix")]
    sealing: [u8; 32],
}

impl Secrets {
    pub(super) fn generate() -> Result<Self, Error> {
        Ok(Self {
            v: VERSION,
            origin: format!("crux-jev/{}", const_hex::encode(random::<8>()?)),
            receipt: random()?,
            log: random()?,
            mandate: mandate::SigningKey::generate().map_err(no_randomness)?,
            sealing: random()?,
        })
    }

    /// New signing keys for the same log. The sealing key stays, so that kept inputs still open.
    pub(super) fn rotated(self) -> Result<Self, Error> {
        Ok(Self {
            origin: self.origin,
            sealing: self.sealing,
            ..Self::generate()?
        })
    }

    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let file = text::open(path)?;
        if file.metadata().is_ok_and(|file| is_exposed(&file)) {
            return Err(Error::invalid(
                "keys_exposed",
                format!("other users can reach {}", path.display()),
            )
            .with_fix(
                "run `chmod 600` on it or mount it with mode 0440, then `crux-jev key rotate` if anyone may have read it",
            ));
        }
        let damaged = |_| {
            Error::invalid(
                "keys_damaged",
                format!("{} is not a key file", path.display()),
            )
            .with_fix(RESTORE)
        };
        let json =
            canon_hash::parse_strict(text::read(file, &path.display().to_string())?.as_bytes())
                .map_err(damaged)?;
        if json["v"].as_u64().is_some_and(|version| version > VERSION) {
            let message = format!("{} was written by a newer release", path.display());
            return Err(Error::invalid("keys_too_new", message).with_fix("upgrade crux-jev"));
        }
        canon_hash::from_value(json).map_err(damaged)
    }

    pub(super) fn write(&self, path: &Path) -> Result<(), Error> {
        text::write_file(path, &canon_hash::to_vec(self)?)
    }

    /// The working keys. Without `public`, only these keys' own public halves are trusted.
    pub(super) fn keychain(&self, public: Option<PublicKeys>) -> Result<Keychain, Error> {
        let damaged = || {
            Error::invalid("keys_damaged", "the key file holds an unusable key").with_fix(RESTORE)
        };
        let receipt = receipt::SigningKey::from_seed(&self.receipt);
        let log = tlog::Signer::new(&self.origin, &self.log).map_err(|_| damaged())?;
        let public = public.unwrap_or_else(|| PublicKeys {
            receipts: receipt::Keyring::new(receipt.public_key()),
            logs: vec![log.verifier()],
        });
        Ok(Keychain {
            ledger: ledger::Keys {
                receipt,
                log,
                trusted_logs: public.logs.clone(),
                sealing: SealingKey::new(&self.sealing),
            },
            mandate: mandate::SigningKey::from_pkcs8(&self.mandate).map_err(|_| damaged())?,
            public,
            version: [None; 2],
        })
    }
}

/// Whether a file is too open to hold a secret.
///
/// Kubernetes gives a secret to a pod's group, with mode 0440. No usual umask makes that mode, so a
/// group may read the file only then: 0640 is more likely an accident.
#[cfg(unix)]
pub fn is_exposed(file: &Metadata) -> bool {
    let mode = std::os::unix::fs::MetadataExt::mode(file) & 0o777;
    mode & 0o077 != 0 && mode != 0o440
}

/// Whether a file is too open to hold a secret, which only Unix's modes can show.
#[cfg(not(unix))]
pub fn is_exposed(_: &Metadata) -> bool {
    false
}

/// Bytes from the operating system's generator.
///
/// # Errors
/// The generator failed.
pub fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    fill_random(&mut bytes).map(|()| bytes)
}

/// Fills `bytes` from the operating system's generator.
///
/// # Errors
/// The generator failed.
pub fn fill_random(bytes: &mut [u8]) -> Result<(), Error> {
    getrandom::fill(bytes).map_err(no_randomness)
}

fn no_randomness(error: impl std::fmt::Display) -> Error {
    Error::unavailable(
        "no_randomness",
        format!("the system gave no random bytes: {error}"),
    )
}
