//! What a settings file was before `hook install`, kept in the home so that undoing is exact.

use std::fs;
use std::path::{Path, PathBuf};

use diagnostic::Error;
use home::{Home, text};
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

/// The place for one settings file's entry.
pub(super) struct Journal(PathBuf);

#[derive(Serialize, Deserialize)]
pub(super) struct Original {
    /// `None` if there was no file.
    pub(super) text: Option<String>,
    pub(super) had_folder: bool,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u64,
    original: Original,
    /// The digest of the text that was written.
    installed: String,
}

impl Journal {
    pub(super) fn of(settings: &Path, home: &Home) -> Result<Self, Error> {
        let name = digest(&settings.display().to_string())?.replace("sha256:", "");
        Ok(Self(home.path().join(format!("hooks/{name}.json"))))
    }

    /// The original, unless the file has been edited since and is no longer `current`'s source.
    pub(super) fn original(&self, current: Option<&str>) -> Option<Original> {
        let entry: Entry = canon_hash::from_slice(&fs::read(&self.0).ok()?).ok()?;
        let is_current = entry.version == VERSION && entry.installed == digest(current?).ok()?;
        is_current.then_some(entry.original)
    }

    pub(super) fn keep(&self, original: Original, installed: &str) -> Result<(), Error> {
        let entry = Entry {
            version: VERSION,
            original,
            installed: digest(installed)?,
        };
        let folder = self.0.parent().unwrap_or(&self.0);
        fs::create_dir_all(folder).map_err(|error| Error::cannot_write(folder, error))?;
        text::write_file(&self.0, &canon_hash::to_vec(&entry)?)
    }

    /// An entry that stays behind matches no file, so a failure here does no harm.
    pub(super) fn forget(&self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn digest(text: &str) -> Result<String, Error> {
    Ok(canon_hash::digest(text)?.to_string())
}
