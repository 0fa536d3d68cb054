//! Remembering which mandates have been used.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Mutex;

/// Why a [`Spent`] store could not answer. The mandate is then refused.
pub type StoreError = Box<dyn std::error::Error + Send + Sync>;

/// The ids of used mandates, for [`Mandate::spend`](crate::Mandate::spend).
///
/// Executors that accept the same mandates must share one, such as a table with a unique key.
pub trait Spent {
    /// Records `id` and says whether it is certainly new. Of racing calls, at most one gets `true`.
    /// The id must be kept until `expires_at`. Times are in Unix seconds.
    ///
    /// # Errors
    ///
    /// If the id could not be recorded.
    fn insert(&self, id: &str, expires_at: i64, now: i64) -> Result<bool, StoreError>;
}

/// A [`Spent`] for every process that shares a folder, which holds one empty file for each id.
///
/// Nothing is removed. A file may be deleted once its mandate has expired.
#[derive(Debug)]
pub struct SpentInFolder(PathBuf);

impl SpentInFolder {
    /// The folder is made on first use.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }
}

impl Spent for SpentInFolder {
    fn insert(&self, id: &str, _expires_at: i64, _now: i64) -> Result<bool, StoreError> {
        // An id is any text, so it cannot name a file itself.
        let name = canon_hash::digest(id)?.to_string().replace(':', "-");
        fs::create_dir_all(&self.0)?;
        // The file system lets only one of any number of processes create a name.
        match File::create_new(self.0.join(name)) {
            Ok(file) => Ok(file.sync_all().map(|()| true)?),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

/// A [`Spent`] for one process. It forgets an id when its mandate expires, and all ids on restart.
#[derive(Debug, Default)]
pub struct SpentInMemory(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    ids: HashSet<String>,
    by_expiry: BTreeSet<(i64, String)>,
    /// The latest expiry among forgotten ids.
    forgotten_through: Option<i64>,
}

impl Spent for SpentInMemory {
    fn insert(&self, id: &str, expires_at: i64, now: i64) -> Result<bool, StoreError> {
        let mut state = self
            .0
            .lock()
            .map_err(|_| "a thread panicked while recording a mandate")?;
        state.forget_expired(now);
        // A clock that steps back, or a slow thread, may bring back a mandate already forgotten.
        if Some(expires_at) <= state.forgotten_through || !state.ids.insert(id.to_owned()) {
            return Ok(false);
        }
        state.by_expiry.insert((expires_at, id.to_owned()));
        Ok(true)
    }
}

impl State {
    fn forget_expired(&mut self, now: i64) {
        while self
            .by_expiry
            .first()
            .is_some_and(|(expiry, _)| *expiry <= now)
            && let Some((expiry, id)) = self.by_expiry.pop_first()
        {
            self.ids.remove(&id);
            self.forgotten_through = Some(expiry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_holds_only_live_mandates() {
        let spent = SpentInMemory::default();
        for now in 0..1000 {
            assert!(spent.insert(&format!("m_{now}"), now + 60, now).unwrap());
        }
        let state = spent.0.lock().unwrap();
        assert_eq!((state.ids.len(), state.by_expiry.len()), (60, 60));
    }

    #[test]
    fn a_clock_stepping_back_revives_nothing() {
        let spent = SpentInMemory::default();
        assert!(spent.insert("m_1", 60, 0).unwrap());
        assert!(spent.insert("m_2", 160, 100).unwrap());
        assert!(!spent.insert("m_1", 60, 30).unwrap());
        assert!(spent.insert("m_3", 90, 30).unwrap());
    }
}
