use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use diagnostic::Error;
use home::{Env, Home};
use verdict::{Policy, Surroundings};

use super::PolicySources;
use super::rewrite::{MODEL_VARIABLE, Rewriter, URL_VARIABLE};

/// A policy, and the files that it came from, which a rule may protect. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct LoadedPolicy {
    policy: Policy,
    sources: Arc<PolicySources>,
    /// Each included file, by its path as named and by its real one.
    included_paths: Arc<[String]>,
}

impl LoadedPolicy {
    /// The policy in force: `named`, else `CRUX_JEV_POLICY`, else `policy.toml` in the home. With
    /// none of them, one that blocks everything. The working directory is never searched, because
    /// the agent controls it.
    ///
    /// # Errors
    /// A named policy is missing, the policy is invalid, or none is named and a server is in use.
    pub fn find(env: &Env, named: Option<&Path>) -> Result<Self, Error> {
        if let Some(path) = named
            .map(|path| env.expand(path))
            .or_else(|| env.path("CRUX_JEV_POLICY"))
        {
            return Self::read(&path);
        }
        Self::of_home(&Home::in_use(env)?)
    }

    /// As [`LoadedPolicy::find`], for a front end that is of no use without a policy.
    ///
    /// # Errors
    /// There is none, or it is invalid.
    pub fn require(env: &Env) -> Result<Self, Error> {
        let policy = Self::find(env, None)?;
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

    /// The home's `policy.toml`, or without that file a policy that blocks everything.
    ///
    /// # Errors
    /// The policy is invalid.
    pub fn of_home(home: &Home) -> Result<Self, Error> {
        let path = home.policy();
        if path.symlink_metadata().is_ok() {
            Self::read(&path)
        } else {
            Ok(Policy::none().into())
        }
    }

    /// Reads a policy file, and those that it includes.
    ///
    /// # Errors
    /// One of them cannot be read, or is invalid.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::read_noting(path, &mut PolicySources::default())
    }

    /// As [`LoadedPolicy::read`]. Even if that fails, `sources` then holds the files to watch.
    ///
    /// # Errors
    /// As [`LoadedPolicy::read`].
    pub fn read_noting(path: &Path, sources: &mut PolicySources) -> Result<Self, Error> {
        *sources = PolicySources::default();
        let mut real_paths = Vec::new();
        let parsed = Policy::parse_file(sources.read(path)?, &mut |included| {
            let file = sources.read(included).map_err(|error| error.to_string())?;
            real_paths.push(file.identity.clone());
            Ok(file)
        });
        let policy = parsed.map_err(|error| match error.file() {
            Some(_) => Error::from(error),
            None => Error::from(error).at(path.display()),
        })?;
        let included = sources
            .paths()
            .skip(1)
            .chain(real_paths.iter().map(AsRef::as_ref));
        let included: BTreeSet<_> = included.map(|path| path.display().to_string()).collect();
        Ok(Self {
            policy,
            sources: sources.clone().into(),
            included_paths: included.into_iter().collect(),
        })
    }

    /// The file, unless the policy was given as text or there is none.
    pub fn path(&self) -> Option<&Path> {
        self.sources.paths().next()
    }

    /// Its files, as they were when they were read.
    pub fn sources(&self) -> &PolicySources {
        &self.sources
    }

    /// Checks that there is a model for this policy's `RewriteResponse` rules, if it has any.
    ///
    /// # Errors
    /// There is none. The policy still works, so front ends show this as a warning.
    pub fn check_rewriter(&self, rewriter: Option<&Rewriter>) -> Result<(), Error> {
        let unset = match rewriter {
            None => Some(URL_VARIABLE),
            Some(rewriter) => rewriter.model.is_none().then_some(MODEL_VARIABLE),
        };
        unset.filter(|_| self.rewrites_responses()).map_or(Ok(()), |name| {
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
        self.surroundings_in(Home::locate(env).ok().as_ref(), env.user_home())
    }

    pub(super) fn surroundings_in(
        &self,
        home: Option<&Home>,
        user_home: Option<&Path>,
    ) -> Surroundings {
        let text = |path: &Path| path.display().to_string();
        Surroundings {
            user_home: user_home.map(text),
            home: home.map(|home| text(home.path())),
            policy_path: self.path().map(text),
            included_paths: self.included_paths.to_vec(),
        }
    }
}

impl From<Policy> for LoadedPolicy {
    fn from(policy: Policy) -> Self {
        Self {
            policy,
            sources: Arc::default(),
            included_paths: Arc::default(),
        }
    }
}

impl Deref for LoadedPolicy {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.policy
    }
}
