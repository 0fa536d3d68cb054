use std::fs::{self, File};
use std::path::{Path, PathBuf};

use diagnostic::Error;

use crate::Env;

/// The folder that holds one user's keys, ledger and policy. Naming it touches nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    /// `CRUX_JEV_HOME`, else `crux-jev` in the platform's data folder.
    ///
    /// # Errors
    /// Neither is known.
    pub fn locate(env: &Env) -> Result<Self, Error> {
        env.path("CRUX_JEV_HOME")
            .or_else(|| Some(env.data_folder()?.join("crux-jev")))
            .and_then(|path| std::path::absolute(path).ok())
            .map(Self)
            .ok_or_else(|| {
                Error::invalid(
                    "no_home",
                    "there is no folder to keep the keys and ledger in",
                )
                .with_fix("set CRUX_JEV_HOME")
            })
    }

    /// As [`Home::locate`], for work that needs the keys, the ledger or the policy in it.
    ///
    /// # Errors
    /// Also if `CRUX_JEV_URL` is set: those of the server are then the ones that count.
    pub fn in_use(env: &Env) -> Result<Self, Error> {
        if env.text("CRUX_JEV_URL").is_some() {
            let message = "CRUX_JEV_URL names a server, but this works only on a local home";
            return Err(Error::invalid("needs_local_home", message).with_fix(
                "run it on the server, or unset CRUX_JEV_URL to use this machine's own home",
            ));
        }
        Self::locate(env)
    }

    /// The home in this folder.
    ///
    /// # Errors
    /// The path is empty, or is relative and there is no working directory.
    pub fn at(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Self::locate(&Env::default().with("CRUX_JEV_HOME", folder.as_ref()))
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether it has been used before.
    pub fn is_set_up(&self) -> bool {
        self.keys().exists()
    }

    /// Whether it holds keys, or a ledger that has lost them.
    pub fn is_used(&self) -> bool {
        self.is_set_up() || self.ledger().exists()
    }

    /// The private keys.
    pub fn keys(&self) -> PathBuf {
        self.0.join("keys.json")
    }

    /// The public keys of the ledger's records and checkpoints, past and present.
    pub fn keyring(&self) -> PathBuf {
        self.0.join("keyring.json")
    }

    /// The public keys of mandates, past and present.
    pub fn jwks(&self) -> PathBuf {
        self.0.join("jwks.json")
    }

    /// The SQLite ledger.
    pub fn ledger(&self) -> PathBuf {
        self.0.join("ledger.db")
    }

    /// The policy that applies when none is named.
    pub fn policy(&self) -> PathBuf {
        self.0.join("policy.toml")
    }

    /// Makes the folder, private to its owner, unless it is there.
    ///
    /// # Errors
    /// It cannot be made.
    pub fn create(&self) -> Result<(), Error> {
        self.create_private()
            .map_err(|error| Error::cannot_write(&self.0, error))
    }

    fn create_private(&self) -> std::io::Result<()> {
        fs::create_dir_all(&self.0)?;
        // A folder that holds other files keeps its permissions. Each of our files is private anyway.
        #[cfg(unix)]
        if fs::read_dir(&self.0)?
            .all(|entry| entry.is_ok_and(|entry| entry.path() == self.policy()))
        {
            fs::set_permissions(&self.0, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        }
        Ok(())
    }

    /// Excludes other processes that would change the keys, until the file is dropped.
    pub(crate) fn lock(&self) -> Result<File, Error> {
        let path = self.0.join("keys.lock");
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.append(true).create(true).open(&path);
        file.and_then(|file| file.lock().map(|()| file))
            .map_err(|error| Error::cannot_write(&path, error))
    }
}
