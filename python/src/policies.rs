//! Compiled policies, kept for as long as their files say the same.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use diagnostic::Error;
use engine::LoadedPolicy;
use home::{Env, text};

use verdict::Policy;

/// Past this many files, all are forgotten.
const MAX_POLICIES: usize = 64;

type Compiled = HashMap<Option<PathBuf>, (Arc<str>, Arc<LoadedPolicy>)>;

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
        if let Some((source, policy)) = known
            && read(policy.path()).as_deref() == Some(&*source)
        {
            return Ok(policy);
        }
        let policy = Arc::new(LoadedPolicy::find(env, named.as_deref())?);
        // The file may have been saved again between the two reads.
        let is_same = |source: &String| {
            Policy::parse(source).is_ok_and(|again| again.hash() == policy.hash())
        };
        if let Some(source) = read(policy.path()).filter(is_same) {
            let mut compiled = self.lock();
            if compiled.len() >= MAX_POLICIES {
                compiled.clear();
            }
            compiled.insert(named, (source.into(), Arc::clone(&policy)));
        }
        Ok(policy)
    }

    fn lock(&self) -> MutexGuard<'_, Compiled> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn read(path: Option<&Path>) -> Option<String> {
    text::read_file(path?).ok()
}
