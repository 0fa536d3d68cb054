//! Compiled policies, kept for as long as their files say the same.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use diagnostic::Error;
use engine::LoadedPolicy;
use home::{Env, text};

/// Past this many files, all are forgotten.
const MAX_POLICIES: usize = 64;

type Compiled = HashMap<Option<PathBuf>, Arc<LoadedPolicy>>;

#[derive(Default)]
pub(crate) struct Policies(Mutex<Compiled>);

impl Policies {
    /// As [`LoadedPolicy::find`]. The file is read each time, since an edit need change neither its
    /// size nor its timestamp.
    pub(crate) fn find(
        &self,
        env: &Env,
        named: Option<PathBuf>,
    ) -> Result<Arc<LoadedPolicy>, Error> {
        let known = self.lock().get(&named).cloned();
        if let Some(policy) = known.filter(|policy| is_current(policy)) {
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

fn is_current(policy: &LoadedPolicy) -> bool {
    let text = policy.path().and_then(|path| text::read_file(path).ok());
    text.is_some_and(|text| policy.source() == Some(&text))
}
