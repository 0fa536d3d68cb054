//! Where a host keeps its hooks, and how that file is read and replaced.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use diagnostic::Error;
use home::{Env, text};
use hosts::hook::{Host, Settings};

use super::machine::ThisMachine;

pub(super) struct SettingsFile {
    pub(super) host: &'static Host,
    pub(super) path: PathBuf,
    /// `None` if there is no such file. A byte order mark is part of it.
    pub(super) text: Option<String>,
}

impl SettingsFile {
    /// The user's own settings, or those of the project in the working directory.
    pub(super) fn locate(host: &'static Host, project: bool, env: &Env) -> Result<PathBuf, Error> {
        let path = host.settings_path(project, &ThisMachine(env));
        let path = path.and_then(|path| std::path::absolute(path).ok());
        path.ok_or_else(|| {
            Error::invalid("no_settings", "there is no folder for the host's settings")
                .with_fix("set HOME, or use --project in the project's folder")
        })
    }

    pub(super) fn read(host: &'static Host, path: PathBuf) -> Result<Self, Error> {
        let is_absent = |error: &std::io::Error| {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        };
        let text = match fs::read_to_string(&path) {
            Ok(text) => Some(text),
            Err(error) if is_absent(&error) && !path.is_symlink() => None,
            Err(error) => {
                return Err(Error::invalid("bad_settings", error)
                    .at(path.display())
                    .with_fix("make it a readable file in UTF-8; it was not changed"));
            }
        };
        Ok(Self { host, path, text })
    }

    pub(super) fn parse(&self) -> Result<Settings, Error> {
        Settings::parse(self.host, self.text.as_deref().unwrap_or("{}\n"))
            .map_err(|error| error.at(self.path.display()))
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Replaces the text in one step. A link stays a link, and the file keeps its mode and owner.
    pub(super) fn write(&self, text: &str) -> Result<(), Error> {
        let failed = |error| Error::cannot_write(&self.path, error);
        if self.text.is_none() {
            fs::create_dir_all(self.folder()).map_err(failed)?;
            return text::write_file(&self.path, text.as_bytes());
        }
        let target = self.path.canonicalize().map_err(failed)?;
        let before = target.metadata().map_err(failed)?;
        if before.permissions().readonly() {
            return Err(failed(ErrorKind::PermissionDenied.into()).with_fix("make it writable"));
        }
        text::write_file(&target, text.as_bytes())?;
        fs::set_permissions(&target, before.permissions()).map_err(failed)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, chown};
            // Only root may give a file away, and only root's edit would lock its owner out.
            let _ = chown(&target, Some(before.uid()), Some(before.gid()));
        }
        Ok(())
    }
}
