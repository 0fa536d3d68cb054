use std::ops::Deref;
use std::path::{Path, PathBuf};

use verdict::{Policy, PolicyError, Surroundings};

use super::rewrite::{MODEL_VARIABLE, URL_VARIABLE};
use crate::{Env, Error, Home, text};

/// A policy, and the file that it came from, which a rule may protect.
#[derive(Debug, Clone)]
pub struct LoadedPolicy {
    policy: Policy,
    path: Option<PathBuf>,
}

impl LoadedPolicy {
    /// The policy in force: `named`, else `CRUX_JEV_POLICY`, else `policy.toml` in the home. With
    /// none of them, one that blocks everything. The working directory is never searched, because
    /// the agent controls it.
    ///
    /// # Errors
    /// A named policy is missing, or the policy is invalid.
    pub fn find(env: &Env, named: Option<&Path>) -> Result<Self, Error> {
        if let Some(path) = named
            .map(|path| env.expand(path))
            .or_else(|| env.path("CRUX_JEV_POLICY"))
        {
            return Self::read(&path);
        }
        let path = Home::locate(env)?.policy();
        if path.symlink_metadata().is_ok() {
            Self::read(&path)
        } else {
            Ok(Policy::none().into())
        }
    }

    /// Reads a policy file.
    ///
    /// # Errors
    /// It cannot be read, or is invalid.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let policy = Policy::parse(&text::read_file(path)?)
            .map_err(|error| Error::from(error).at(path.display()))?;
        Ok(Self {
            policy,
            path: std::path::absolute(path).ok(),
        })
    }

    /// The file, unless the policy was given as text or there is none.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Checks that `env` names a model for this policy's `RewriteResponse` rules, if it has any.
    ///
    /// # Errors
    /// It does not. The policy still works, so front ends show this as a warning.
    pub fn check_rewriter(&self, env: &Env) -> Result<(), Error> {
        let mut needed = [URL_VARIABLE, MODEL_VARIABLE].into_iter();
        let unset = needed.find(|name| self.rewrites_responses() && env.text(name).is_none());
        unset.map_or(Ok(()), |name| {
            let message = format!(
                "{name} is not set, so RewriteResponse rules let responses through uncorrected"
            );
            Err(Error::invalid("rewriter_missing", message).with_fix(format!(
                "set {URL_VARIABLE} to an OpenAI-compatible endpoint, and {MODEL_VARIABLE} to its model"
            )))
        })
    }

    /// The places that this policy's path rules may stand for.
    pub fn surroundings(&self, env: &Env) -> Surroundings {
        let text = |path: &Path| path.display().to_string();
        Surroundings {
            user_home: env.user_home().map(text),
            home: Home::locate(env).ok().map(|home| text(home.path())),
            policy_path: self.path().map(text),
        }
    }
}

impl From<Policy> for LoadedPolicy {
    fn from(policy: Policy) -> Self {
        Self { policy, path: None }
    }
}

impl Deref for LoadedPolicy {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.policy
    }
}

impl From<PolicyError> for Error {
    fn from(error: PolicyError) -> Self {
        Self::invalid(error.code(), &error)
            .with_fix(error.fix())
            .with_source(error)
    }
}
