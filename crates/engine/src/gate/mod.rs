//! Where a hook or a proxy gets its Decisions: from the local ledger, or from `crux-jev serve`.

mod remote;

use std::path::{Path, PathBuf};

use verdict::{Behavior, Decision, Handlers};

use self::remote::Remote;
use crate::{Engine, Env, Error, GovernOptions, Home, LoadedPolicy};

/// Variables that hold a secret of ours or lead to one. A governed program does not inherit them.
pub const SECRET_VARIABLES: [&str; 10] = [
    "CRUX_AGENT_TOKEN",
    "CRUX_ENV_FILE",
    "CRUX_JEV_DATABASE_URL",
    "CRUX_JEV_DATABASE_URL_FILE",
    "CRUX_JEV_REWRITE_API_KEY",
    "CRUX_JEV_TOKEN",
    "CRUX_JEV_TOKEN_FILE",
    "CRUX_TOKEN_FILE",
    "JEV_CREDENTIAL_FILE",
    "TYPESAFE_API_KEY",
];

/// One source of Decisions. It never falls back to the other. Share it between threads.
pub struct Gate(Source);

enum Source {
    Local(Box<Engine>, LoadedPolicy),
    Remote(Remote),
}

/// Settings given outright, for hosts that strip variables. Each wins over its variable.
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

/// Whether the caller can use a payload other than the one that it sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rewrite {
    /// It runs the Decision's payload.
    Possible,
    /// It would run the original, so the local ledger records a redaction as a block. A server
    /// still answers with the changed payload, which the caller must then refuse.
    Impossible,
}

impl Gate {
    /// The server at `CRUX_JEV_URL` if there is one, else the ledger. Nothing is sent yet.
    ///
    /// # Errors
    /// The settings contradict each other, there is no usable policy or token, or the home does
    /// not open.
    pub fn open(env: &Env, options: &GateOptions) -> Result<Self, Error> {
        let env = options.apply(env);
        let Some(url) = env.text("CRUX_JEV_URL") else {
            let policy = Self::local_policy(&env)?;
            return Ok(Self(Source::Local(Box::new(Engine::open(&env)?), policy)));
        };
        if options.policy.is_some() {
            let message = "a policy is named, but the server's own policy would decide";
            return Err(Error::invalid("policy_with_url", message)
                .with_fix("leave out --policy, or unset CRUX_JEV_URL to use the local ledger"));
        }
        Ok(Self(Source::Remote(Remote::new(&url, &env)?)))
    }

    /// The policy that [`Gate::open`] would use without a server.
    ///
    /// # Errors
    /// There is none, it is invalid, or a token shows that a server was meant.
    pub fn local_policy(env: &Env) -> Result<LoadedPolicy, Error> {
        if remote::TOKEN_VARIABLES
            .iter()
            .any(|name| env.text(name).is_some())
        {
            let message = "a server's token is set, but not its URL";
            return Err(Error::invalid("server_url_missing", message)
                .with_fix("set CRUX_JEV_URL or --url, or remove the token to use the ledger"));
        }
        let policy = LoadedPolicy::find(env, None)?;
        if policy.path().is_none() {
            let message = format!(
                "there is no policy at {}",
                Home::locate(env)?.policy().display()
            );
            return Err(Error::invalid("no_policy_compiled", message)
                .with_fix("run `crux-jev policy init`, or pass --policy"));
        }
        Ok(policy)
    }

    /// Tells `listener` of trouble that is not a result. See [`Engine::with_notices`].
    #[must_use]
    pub fn with_notices(self, listener: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        Self(match self.0 {
            Source::Local(engine, policy) => {
                Source::Local(Box::new(engine.with_notices(listener)), policy)
            }
            remote => remote,
        })
    }

    /// [`LoadedPolicy::check_rewriter`] for a local policy. A server checks its own.
    ///
    /// # Errors
    /// As there.
    pub fn check_rewriter(&self) -> Result<(), Error> {
        match &self.0 {
            Source::Local(engine, policy) => policy.check_rewriter(engine.env()),
            Source::Remote(_) => Ok(()),
        }
    }

    /// The server's address, unless Decisions are made here.
    pub fn url(&self) -> Option<&str> {
        match &self.0 {
            Source::Local(..) => None,
            Source::Remote(remote) => Some(remote.url()),
        }
    }

    /// Judges an action, and returns the Decision once it is on record.
    ///
    /// # Errors
    /// There is no recorded Decision. The action must then not run.
    pub fn govern(&self, behavior: &Behavior, rewrite: Rewrite) -> Result<Decision, Error> {
        match &self.0 {
            Source::Local(engine, policy) => {
                let none = (rewrite == Rewrite::Impossible).then(Handlers::empty);
                let options = GovernOptions {
                    handlers: none.as_ref(),
                    ..GovernOptions::default()
                };
                engine.govern_with(policy, behavior, options)
            }
            Source::Remote(remote) => remote.govern(behavior),
        }
    }

    /// Those of `tools` that the agent may see. A server takes the agent from the token.
    ///
    /// # Errors
    /// The server gave no usable answer. No tool may then be shown.
    pub fn visible_tools(
        &self,
        agent: &str,
        session: &str,
        tools: &[&str],
    ) -> Result<Vec<String>, Error> {
        match &self.0 {
            Source::Local(_, policy) => Ok(tools
                .iter()
                .filter(|tool| policy.shows_tool(agent, Some(session), tool))
                .map(|&tool| tool.into())
                .collect()),
            Source::Remote(remote) => remote.visible_tools(session, tools),
        }
    }
}

impl GateOptions {
    /// `env` with these settings in place of its own.
    pub fn apply(&self, env: &Env) -> Env {
        let mut env = env.clone();
        if self.home.is_some() {
            for name in remote::TOKEN_VARIABLES.into_iter().chain(["CRUX_JEV_URL"]) {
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
