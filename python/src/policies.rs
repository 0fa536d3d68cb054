//! Compiled policies, kept for as long as their files say the same.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use diagnostic::Error;
use engine::LoadedPolicy;
use home::Env;

/// Past this many files, all are forgotten.
const MAX_POLICIES: usize = 64;

type Compiled = HashMap<Option<PathBuf>, Arc<LoadedPolicy>>;

#[derive(Default)]
pub(crate) struct Policies(Mutex<Compiled>);

impl Policies {
    /// As [`LoadedPolicy::find`]. The files are read each time, and compiled only if one changed.
    pub(crate) fn find(
        &self,
        env: &Env,
        named: Option<PathBuf>,
    ) -> Result<Arc<LoadedPolicy>, Error> {
        let known = self.lock().get(&named).cloned();
        if let Some(policy) = known.filter(|policy| policy.sources().are_current()) {
            return Ok(policy);
        }
        let policy = Arc::new(LoadedPolicy::find(env, named.as_deref())?);
        let mut compiled = self.lock();
        if compiled.len() >= MAX_POLICIES {
            compiled.clear();
        }
        compiled.insert(named, Arc::clone(&policy));
        Ok(policy)
    }

    fn lock(&self) -> MutexGuard<'_, Compiled> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
