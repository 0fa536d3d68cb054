//! Homes to measure in: empty ones, and cached ones that the real engine has filled.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use canon_hash::Value;
use engine::{Engine, LoadedPolicy};
use home::Env;
use verdict::Behavior;

use crate::rig::{Rig, repository};
use crate::{inputs, measure};

/// Writers that share commits while a home is filled.
const WRITERS: usize = 50;

/// One `CRUX_JEV_HOME`.
pub(crate) struct Home {
    pub(crate) path: PathBuf,
    pub(crate) program: PathBuf,
}

/// The policy that [`inputs::behavior`] is judged by.
pub(crate) fn starter() -> PathBuf {
    repository("policies/starter.toml")
}

impl Home {
    pub(crate) fn empty(rig: &Rig) -> Result<Self> {
        let path = tempfile::tempdir_in(rig.path(""))?.keep();
        Ok(Self::at(rig, path))
    }

    /// A cached home with this many Decisions. Only a [`copy`](Self::copy) may be written to.
    pub(crate) fn filled(rig: &Rig, records: usize) -> Result<Self> {
        let path = rig.cache.join(format!("home-{records}"));
        if !path.exists() {
            eprintln!("Making {records} Decisions, once, in {}", path.display());
            let draft = Self::empty(rig)?;
            draft.fill(&LoadedPolicy::read(&starter())?, records)?;
            fs::rename(draft.path, &path)?;
        }
        Ok(Self::at(rig, path))
    }

    pub(crate) fn copy(&self, rig: &Rig) -> Result<Self> {
        let copy = Self::empty(rig)?;
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let to = copy.path.join(entry.file_name());
            fs::copy(entry.path(), &to)?;
            // Or the first commit that is timed would wait for all of it.
            File::open(to)?.sync_all()?;
        }
        Ok(copy)
    }

    fn at(rig: &Rig, path: PathBuf) -> Self {
        let program = rig.program.clone();
        Self { path, program }
    }

    pub(crate) fn env(&self) -> Env {
        Env::default().with("CRUX_JEV_HOME", &self.path)
    }

    pub(crate) fn engine(&self) -> Result<Engine> {
        Ok(Engine::from_env(&self.env())?)
    }

    /// `crux-jev` with these words, and none of the caller's settings.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(words.split(' '))
            .env_clear()
            .env("HOME", self.path.with_file_name("user"))
            .env("CRUX_JEV_HOME", &self.path);
        command
    }

    pub(crate) fn keyring(&self) -> PathBuf {
        self.path.join("keyring.json")
    }

    /// A cached file of all the records, one a line.
    pub(crate) fn records_file(&self) -> Result<PathBuf> {
        let path = self.path.with_extension("jsonl");
        if !path.exists() {
            let draft = path.with_extension("draft");
            self.export(&draft)?;
            fs::rename(draft, &path)?;
        }
        Ok(path)
    }

    fn export(&self, to: &Path) -> Result<()> {
        let mut export = self
            .command("audit export")
            .stdout(Stdio::piped())
            .spawn()?;
        let bundle = BufReader::new(export.stdout.take().context("no stdout")?);
        let mut file = BufWriter::new(File::create(to)?);
        for line in bundle.lines().skip(1) {
            writeln!(file, "{}", canon_hash::parse(line?.as_bytes())?["record"])?;
        }
        ensure!(export.wait()?.success(), "the export failed");
        Ok(file.flush()?)
    }

    /// Adds this many Decisions.
    pub(crate) fn fill(&self, policy: &LoadedPolicy, records: usize) -> Result<()> {
        let engine = self.engine()?;
        let write = |first| {
            (first..records).step_by(WRITERS).try_for_each(|number| {
                let behavior = Behavior::from_value(inputs::behavior(number).0)?;
                engine.govern(policy, &behavior).map(drop)
            })
        };
        thread::scope(|scope| {
            let writers =
                Vec::from_iter((0..WRITERS).map(|first| scope.spawn(move || write(first))));
            writers.into_iter().try_for_each(|writer| {
                Ok(writer.join().map_err(|_| anyhow!("a writer panicked"))??)
            })
        })
    }
}

/// Fails unless `verified`, the output of `audit verify`, covers this many records.
pub(crate) fn expect_verified(verified: &Value, records: usize) -> Result<()> {
    ensure!(
        verified["verified"] == true && verified["records"].as_u64() == Some(records as u64),
        "the log should hold {records} sound records: {verified}"
    );
    Ok(())
}

/// Fails unless the home's log verifies, with this many records.
pub(crate) fn expect_records(home: &Home, records: usize) -> Result<()> {
    expect_verified(&measure::json(&mut home.command("audit verify"))?, records)
}
