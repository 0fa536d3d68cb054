//! Where the daemon, its token, the Jev key and the keyring are found.
//!
//! Files follow variables as sources, because some sandboxes strip variables that look secret.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use diagnostic::Error;
use home::{Env, text};
use jev_client::ApiKey;
pub use jev_client::DEFAULT_BASE_URL;
use secrecy::{ExposeSecret, SecretString};

use super::env_file::EnvFile;
use crate::failure;

const URL_NAMES: [&str; 2] = ["CRUX_BASE_URL", "CRUX_HTTP_URL"];
const TOKEN_NAME: &str = "CRUX_AGENT_TOKEN";

/// A value and the variable or file that gave it.
#[derive(Debug, Clone)]
pub struct Setting<T> {
    /// The value.
    pub value: T,
    /// A variable's name or a file's path.
    pub source: String,
}

/// How to reach a Crux daemon.
#[derive(Debug, Clone)]
pub struct DaemonSettings {
    /// Its base URL.
    pub url: Setting<String>,
    /// The bearer token. A daemon with authentication off needs none.
    pub token: Option<Setting<SecretString>>,
    /// `CRUX_JEV_TIMEOUT`, else 30 seconds.
    pub timeout: Duration,
}

impl DaemonSettings {
    /// The configured daemon, or `None` if there is no Crux setting at all.
    ///
    /// # Errors
    /// A named file is unreadable or empty, or there is a token but no URL, or a named env
    /// file leaves the URL unset.
    pub fn find(env: &Env) -> Result<Option<Self>, Error> {
        let mut url = URL_NAMES.iter().find_map(|name| variable(env, name));
        let mut token = match env.path("CRUX_TOKEN_FILE") {
            Some(path) => Some(secret_file(&path)?),
            None => variable(env, TOKEN_NAME),
        };
        if (url.is_none() || token.is_none())
            && let Some(path) = file_setting(env, "CRUX_ENV_FILE", "cuecrux/env")
        {
            let file = EnvFile::read(path)?;
            url = url
                .or(file.get("CRUX_HTTP_URL")?)
                .or(file.get("CRUX_BASE_URL")?);
            token = token.or(file.get(TOKEN_NAME)?);
        }
        match (url, token) {
            (Some(url), token) => Ok(Some(Self {
                url,
                token: token.map(Setting::secret),
                timeout: env.timeout()?,
            })),
            (None, None) => match env.path("CRUX_ENV_FILE") {
                None => Ok(None),
                Some(path) => {
                    let path = path.display();
                    let message = format!("CRUX_ENV_FILE names {path}, which gives no daemon URL");
                    Err(Error::invalid("daemon_url_missing", message).with_fix(
                        "add a line CRUX_HTTP_URL=URL, or unset CRUX_ENV_FILE to use the local ledger",
                    ))
                }
            },
            (None, Some(token)) => {
                let message = format!(
                    "{} gives a Crux token, but no daemon URL is set",
                    token.source
                );
                Err(Error::invalid("daemon_url_missing", message)
                    .with_fix("set CRUX_BASE_URL, or remove the token to use the local ledger"))
            }
        }
    }

    /// A client for the daemon. Nothing is sent yet.
    ///
    /// # Errors
    /// The URL or the token is malformed.
    pub fn client(&self) -> Result<crux_client::Client, Error> {
        let token = self.token.as_ref().map(|token| token.value.expose_secret());
        let client = crux_client::Client::new(&self.url.value, token);
        client
            .map(|client| client.with_timeout(self.timeout))
            .map_err(|error| match (&error, &self.token) {
                (crux_client::Error::BadToken, Some(token)) => {
                    failure::daemon(error).at(&token.source)
                }
                _ => failure::daemon(error).at(&self.url.source),
            })
    }
}

/// How to reach Jev.
#[derive(Debug, Clone)]
pub struct JevSettings {
    /// `TYPESAFE_BASE_URL`, else TypeSafe's own.
    pub base_url: String,
    /// The key. A loopback server needs none.
    pub key: Option<Setting<ApiKey>>,
    /// `CRUX_JEV_TIMEOUT`, else 30 seconds.
    pub timeout: Duration,
}

impl JevSettings {
    /// Reads the settings.
    ///
    /// # Errors
    /// A named file is unreadable or empty, or a value is malformed.
    pub fn find(env: &Env) -> Result<Self, Error> {
        let key = match variable(env, "TYPESAFE_API_KEY") {
            Some(key) => Some(key),
            None => file_setting(env, "JEV_CREDENTIAL_FILE", "typesafe/api_key")
                .map(|path| secret_file(&path))
                .transpose()?,
        };
        let key = key.map(|Setting { value, source }| match ApiKey::new(&value) {
            Ok(value) => Ok(Setting { value, source }),
            Err(error) => Err(failure::jev(error).at(source)),
        });
        Ok(Self {
            base_url: env
                .text("TYPESAFE_BASE_URL")
                .unwrap_or(DEFAULT_BASE_URL.into()),
            key: key.transpose()?,
            timeout: env.timeout()?,
        })
    }

    /// A client for Jev. Nothing is sent yet.
    ///
    /// # Errors
    /// The URL is malformed, or is not loopback and there is no key.
    pub fn client(&self) -> Result<jev_client::Client, Error> {
        let key = self.key.as_ref().map(|key| key.value.clone());
        let now = || SystemTime::try_from(home::clock::now()).unwrap_or(SystemTime::UNIX_EPOCH);
        let client = jev_client::Client::new(&self.base_url, key, now).map_err(failure::jev)?;
        Ok(client.with_timeout(self.timeout))
    }
}

/// The keyring that vouches for a daemon: `CRUX_RECEIPT_KEYRING`, else Crux's usual place.
///
/// # Errors
/// The variable is unset and the user has no home folder.
pub fn daemon_keyring(env: &Env) -> Result<PathBuf, Error> {
    env.path("CRUX_RECEIPT_KEYRING")
        .or_else(|| in_config(env, "cuecrux/receipt-keyring.json"))
        .ok_or_else(|| {
            Error::invalid("no_keyring", "there is no keyring").with_fix("set CRUX_RECEIPT_KEYRING")
        })
}

impl Setting<String> {
    fn secret(self) -> Setting<SecretString> {
        Setting {
            value: self.value.into(),
            source: self.source,
        }
    }
}

fn variable(env: &Env, name: &str) -> Option<Setting<String>> {
    Some(Setting {
        value: env.text(name)?,
        source: name.into(),
    })
}

fn in_config(env: &Env, name: &str) -> Option<PathBuf> {
    Some(env.user_home()?.join(".config").join(name))
}

/// The file that `variable` names, which must exist, else the usual one if it does.
fn file_setting(env: &Env, variable: &str, usual: &str) -> Option<PathBuf> {
    // A dangling link or a closed folder is a fault to report, not an absent setting.
    let present = |path: &PathBuf| {
        use std::io::ErrorKind::{NotADirectory, NotFound};
        !path
            .symlink_metadata()
            .is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
    };
    env.path(variable)
        .or_else(|| in_config(env, usual).filter(present))
}

fn secret_file(path: &Path) -> Result<Setting<String>, Error> {
    Ok(Setting {
        value: text::read_secret(path)?,
        source: path.display().to_string(),
    })
}
