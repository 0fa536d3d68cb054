//! The command line, freshly built, with a home of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use canon_hash::Value;
use tempfile::TempDir;

use super::tools;
use crate::process::{self, command, root};

/// Its numbers and keys are of the kinds that other languages' JSON libraries alter.
const REQUEST: &str = r#"{
    "entity": "agent:bot",
    "questions": {
        "block": {"type": "noul", "instructions": "Should this command be blocked?"},
        "risk": {"type": "choice", "instructions": "How risky is it?", "criteria": {"2": "high", "1": "low"}}
    },
    "untrusted": {"command": "ls café", "timeout": 1.0, "rate": 0.00002, "id": 18446744073709551617}
}"#;

/// A temporary folder that holds a crux-jev home and a step's files.
pub(super) struct Home {
    folder: TempDir,
    binary: PathBuf,
}

impl Home {
    pub(super) fn fresh() -> Result<Self> {
        tools::run(command(env!("CARGO")).args(["build", "--quiet", "--package", "crux-jev"]))?;
        Self::of(&tools::target().join("debug/crux-jev"))
    }

    /// A home for another build of the command.
    pub(super) fn of(binary: &Path) -> Result<Self> {
        Ok(Self {
            folder: tempfile::tempdir()?,
            binary: binary.into(),
        })
    }

    pub(super) fn binary(&self) -> &Path {
        &self.binary
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `crux-jev`, run from the repository's root with none of the developer's settings.
    pub(super) fn command(&self, args: &[&str]) -> Command {
        let mut cli = command(&self.binary);
        self.enter(&mut cli).current_dir(root()).args(args);
        cli
    }

    /// Makes any program run in this folder, with no settings but this home.
    pub(super) fn enter<'a>(&self, program: &'a mut Command) -> &'a mut Command {
        program
            .current_dir(&self.folder)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.folder.path())
            .env("CRUX_JEV_HOME", self.path("home"))
    }

    /// Runs a command that must succeed, and gives what it printed.
    pub(super) fn text(&self, args: &[&str]) -> Result<String> {
        process::output(&mut self.command(args))
    }

    pub(super) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        fs::write(self.path(name), contents)?;
        Ok(self.path(name))
    }

    /// Saves what a command prints.
    pub(super) fn save(&self, name: &str, args: &[&str]) -> Result<PathBuf> {
        self.write(name, self.text(args)?)
    }

    /// Records a Decision, and gives its receipt id.
    pub(super) fn govern(&self) -> Result<String> {
        receipt_id(&self.text(&[
            "govern",
            "--policy",
            "policies/starter.toml",
            "examples/send-email.json",
        ])?)
    }

    /// Records the offline stub's answer to `request.json`, and gives its receipt id.
    pub(super) fn decide(&self) -> Result<String> {
        let request = self.write("request.json", REQUEST)?;
        receipt_id(&process::output(
            self.command(&["decide", "--offline-stub"]).arg(request),
        )?)
    }
}

pub(super) fn receipt_id(result: &str) -> Result<String> {
    text_at(&canon_hash::parse(result.as_bytes())?, &["receipt_id"]).map(str::to_owned)
}

/// The text that a path of member names leads to.
pub(super) fn text_at<'a>(json: &'a Value, path: &[&str]) -> Result<&'a str> {
    let member = path.iter().try_fold(json, |object, name| object.get(name));
    member
        .and_then(Value::as_str)
        .with_context(|| format!("no text at {path:?} in {json}"))
}

/// `text` with another digit in place of the one that begins `part`, which is hex or base64.
pub(super) fn alter(text: &str, part: &str) -> String {
    let other = if part.starts_with('0') { '1' } else { '0' };
    text.replacen(
        part,
        &format!("{other}{}", part.get(1..).unwrap_or_default()),
        1,
    )
}
