//! This machine, as the `hosts` crate asks about it.

use std::fs;
use std::path::{Path, PathBuf};

use home::{Env, text};
use hosts::hook::Machine;

pub(super) struct ThisMachine<'a>(pub(super) &'a Env);

impl Machine for ThisMachine<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        self.0.text(name)
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.path(name)
    }

    fn user_home(&self) -> Option<PathBuf> {
        self.0.user_home().map(Into::into)
    }

    fn read(&self, path: &Path) -> Option<String> {
        text::read_file(path).ok()
    }

    fn real_path(&self, path: &Path) -> PathBuf {
        path.canonicalize().unwrap_or_else(|_| path.into())
    }

    fn has_terminal(&self) -> bool {
        fs::File::open("/dev/tty").is_ok()
    }
}
