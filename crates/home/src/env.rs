use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use diagnostic::Error;

/// The environment variables that configure a run. An empty variable counts as unset.
#[derive(Clone, Default)]
pub struct Env {
    variables: BTreeMap<OsString, OsString>,
    user_home: Option<PathBuf>,
    data_folder: Option<PathBuf>,
}

impl Env {
    /// This process's variables and its user's folders. [`Env::default`] has neither.
    pub fn from_process() -> Self {
        Self {
            variables: std::env::vars_os().collect(),
            user_home: dirs::home_dir(),
            data_folder: dirs::data_local_dir(),
        }
    }

    /// The same, with one variable set.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// A variable as text.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name)?.to_string_lossy().into())
    }

    /// A variable as a path, with a leading `~` expanded.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        Some(self.expand(Path::new(self.get(name)?)))
    }

    /// `path` with a leading `~` expanded.
    pub fn expand(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), &self.user_home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.into(),
        }
    }

    /// The user's own folder, which `~` stands for.
    pub fn user_home(&self) -> Option<&Path> {
        self.user_home.as_deref()
    }

    /// How long to wait for another service: `CRUX_JEV_TIMEOUT`, else 30 seconds.
    ///
    /// # Errors
    /// The variable is not a number of seconds.
    pub fn timeout(&self) -> Result<Duration, Error> {
        let Some(seconds) = self.text("CRUX_JEV_TIMEOUT") else {
            return Ok(Duration::from_secs(30));
        };
        let seconds = seconds
            .trim()
            .parse()
            .ok()
            .filter(|seconds| (0.001..=3600.0).contains(seconds));
        seconds.map(Duration::from_secs_f64).ok_or_else(|| {
            Error::invalid(
                "bad_timeout",
                "CRUX_JEV_TIMEOUT is not a number of seconds from 0.001 to 3600",
            )
            .with_fix("set it to a number such as 10, or unset it")
        })
    }

    pub(crate) fn data_folder(&self) -> Option<&Path> {
        self.data_folder.as_deref()
    }

    fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }
}
