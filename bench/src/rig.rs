//! Where the programs and files of a run are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

/// What every case is run with.
pub(crate) struct Rig {
    pub(crate) peers: Peers,
    /// The `crux-jev` program.
    pub(crate) program: PathBuf,
    /// Lasts from one run to the next.
    pub(crate) cache: PathBuf,
    /// Beside the cache, because the system's temporary folder may be in memory.
    scratch: TempDir,
}

/// The other programs. Each is needed only by its own cases.
#[derive(clap::Args)]
pub(crate) struct Peers {
    /// A Python with peers/requirements.txt
    #[arg(long)]
    python: Option<PathBuf>,
    /// Another build of crux-jev, to run `serve` beside
    #[arg(long)]
    pub(crate) baseline: Option<PathBuf>,
    /// The program in cedar/
    #[arg(long)]
    pub(crate) cedar: Option<PathBuf>,
    /// gitleaks
    #[arg(long)]
    pub(crate) gitleaks: Option<PathBuf>,
    /// The URL of an empty PostgreSQL database
    #[arg(skip = std::env::var("BENCH_DATABASE_URL").ok())]
    pub(crate) database: Option<String>,
    /// The URL of another, on a loopback port
    #[arg(skip = std::env::var("BENCH_FLEET_DATABASE_URL").ok())]
    pub(crate) fleet_database: Option<String>,
}

/// A file of the repository.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

impl Rig {
    pub(crate) fn new(target: &Path, peers: Peers) -> Result<Self> {
        let target = std::path::absolute(target)?;
        let cache = target.join("bench");
        fs::create_dir_all(&cache)?;
        Ok(Self {
            peers,
            program: target.join("dist/crux-jev"),
            scratch: tempfile::tempdir_in(&cache)?,
            cache,
        })
    }

    /// A path that lasts for this run.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(crate) fn file(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path(name);
        fs::write(&path, content)?;
        Ok(path)
    }

    /// Python, with one of the scripts in `peers/`.
    pub(crate) fn python(&self, script: &str) -> Result<Command> {
        let mut python = Command::new(self.peers.python.as_ref().context("--python is missing")?);
        python.arg(repository("bench/peers").join(script));
        Ok(python)
    }
}
