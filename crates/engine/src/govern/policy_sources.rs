use std::path::{Path, PathBuf};

use diagnostic::Error;
use home::text;
use verdict::PolicyFile;

/// The files that loading a policy read or tried to read, each with its text if it had one.
///
/// Texts are compared because an edit need change neither a file's size nor its timestamp.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PolicySources(Vec<(PathBuf, Option<String>)>);

impl PolicySources {
    /// The same files as they are now.
    #[must_use]
    pub fn read_again(&self) -> Self {
        let look = |path: &Path| text::read_file(path).ok();
        Self(self.paths().map(|path| (path.into(), look(path))).collect())
    }

    /// Whether there are files, and none of them has changed.
    pub fn are_current(&self) -> bool {
        !self.0.is_empty() && *self == self.read_again()
    }

    /// The policy's own file first, and then those that it includes.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(path, _)| path.as_path())
    }

    pub(super) fn read(&mut self, path: &Path) -> Result<PolicyFile, Error> {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let text = text::read_file(path);
        self.0.push((absolute.clone(), text.as_ref().ok().cloned()));
        Ok(PolicyFile {
            path: path.into(),
            // A pipe has no real path.
            identity: path.canonicalize().unwrap_or(absolute),
            text: text?,
        })
    }
}
