//! Choosing a front end's [`Gate`]: the server that the settings name, else the local ledger.

use std::path::{Path, PathBuf};

use diagnostic::Error;
use gate::{Gate, RemoteGate};
use home::{Env, text};

use crate::{Engine, LoadedPolicy, LocalGate};

const TOKEN_VARIABLES: [&str; 2] = ["CRUX_JEV_TOKEN_FILE", "CRUX_JEV_TOKEN"];

/// Variables that hold a secret of ours or lead to one. A governed program does not inherit them.
pub const SECRET_VARIABLES: [&str; 16] = [
    "CRUX_AGENT_TOKEN",
    "CRUX_ENV_FILE",
    "CRUX_JEV_DATABASE_URL",
    "CRUX_JEV_DATABASE_URL_FILE",
    "CRUX_JEV_OIDC_CLIENT_SECRET",
    "CRUX_JEV_OIDC_CLIENT_SECRET_FILE",
    "CRUX_JEV_NOTIFY_SECRET",
    "CRUX_JEV_NOTIFY_SECRET_FILE",
    "CRUX_JEV_NOTIFY_URL",
    "CRUX_JEV_NOTIFY_URL_FILE",
    "CRUX_JEV_REWRITE_API_KEY",
    "CRUX_JEV_TOKEN",
    "CRUX_JEV_TOKEN_FILE",
    "CRUX_TOKEN_FILE",
    "JEV_CREDENTIAL_FILE",
    "TYPESAFE_API_KEY",
];

/// Settings from flags or arguments. Each one overrides its environment variable.
#[derive(Debug, Clone, Default)]
pub struct GateOptions {
    /// In place of `CRUX_JEV_HOME`. It selects the local ledger, whatever `CRUX_JEV_URL` says.
    pub home: Option<PathBuf>,
    /// In place of `CRUX_JEV_POLICY`.
    pub policy: Option<PathBuf>,
    /// In place of `CRUX_JEV_URL`.
    pub url: Option<String>,
    /// In place of `CRUX_JEV_TOKEN_FILE`.
    pub token_file: Option<PathBuf>,
}

impl GateOptions {
    /// The server if one is named, else the ledger under its policy, which must exist. `notices`
    /// is as for [`Engine::with_notices`].
    ///
    /// # Errors
    /// As [`GateOptions::server`], or there is no usable policy, or the home does not open.
    pub fn open(&self, env: &Env, notices: fn(&Error)) -> Result<Box<dyn Gate>, Error> {
        if let Some(server) = self.server(env)? {
            return Ok(Box::new(server));
        }
        let env = self.apply(env);
        let policy = LoadedPolicy::require(&env)?;
        let engine = Engine::from_env(&env)?.with_notices(notices);
        Ok(Box::new(LocalGate::new(engine, policy)))
    }

    /// The server, or `None` if the local ledger is meant. Nothing is sent or made.
    ///
    /// # Errors
    /// The settings contradict each other, or the URL or the token is unusable.
    pub fn server(&self, env: &Env) -> Result<Option<RemoteGate>, Error> {
        if self.home.is_some() && (self.url.is_some() || self.token_file.is_some()) {
            return Err(
                Error::invalid("home_with_url", "both a home and a server are named")
                    .with_fix("leave out one of them"),
            );
        }
        let env = self.apply(env);
        let [file, variable] = TOKEN_VARIABLES;
        let Some(url) = env.text("CRUX_JEV_URL") else {
            if env.text(file).or(env.text(variable)).is_none() {
                return Ok(None);
            }
            let message = "a server's token is set, but not its URL";
            return Err(Error::invalid("server_url_missing", message)
                .with_fix("set CRUX_JEV_URL or --url, or remove the token to use the ledger"));
        };
        if self.policy.is_some() {
            let message = "a policy is named, but the server's own policy would decide";
            return Err(Error::invalid("policy_with_url", message)
                .with_fix("leave out --policy, or unset CRUX_JEV_URL to use the local ledger"));
        }
        let token = match env.path(file) {
            Some(path) => text::read_secret(&path)?,
            None => env.text(variable).unwrap_or_default(),
        };
        RemoteGate::new(&url, &token, env.timeout()?).map(Some)
    }

    /// `env` with these settings in place of its own.
    pub fn apply(&self, env: &Env) -> Env {
        let mut env = env.clone();
        if self.home.is_some() {
            for name in TOKEN_VARIABLES.into_iter().chain(["CRUX_JEV_URL"]) {
                env = env.with(name, "");
            }
        }
        let given = [
            ("CRUX_JEV_HOME", self.home.as_deref()),
            ("CRUX_JEV_POLICY", self.policy.as_deref()),
            ("CRUX_JEV_URL", self.url.as_deref().map(Path::new)),
            ("CRUX_JEV_TOKEN_FILE", self.token_file.as_deref()),
        ];
        given
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .fold(env, |env, (name, value)| env.with(name, value))
    }
}
