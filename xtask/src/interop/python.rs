//! Builds the wheel, runs the README's example from a clean install, then runs the package's tests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::home::Home;
use super::tools::{self, Venv};
use crate::process::{command, root};

pub(super) const PACKAGE: &str = "python";
const MANIFEST: [&str; 2] = ["--manifest-path", "python/Cargo.toml"];

/// What the package's tests, and its optional parts, import.
pub(super) fn dependencies() -> Result<Venv> {
    Venv::new("python", "python/tests/requirements.txt")
}

pub(super) fn run() -> Result<()> {
    let (venv, outside) = (dependencies()?, tempfile::tempdir()?);
    let wheel = build(&venv, outside.path())?;
    run_readme(&wheel, outside.path())?;
    tools::run(install(&mut venv.command("pip"), &wheel))?;
    tools::run(
        venv.command("pytest")
            .arg("--quiet")
            .arg(root().join("python/tests"))
            .env("CRUX_JEV_BINARY", Home::fresh()?.binary())
            .current_dir(outside.path()),
    )?;
    lint()
}

fn build(venv: &Venv, folder: &Path) -> Result<PathBuf> {
    let mut maturin = venv.command("maturin");
    maturin
        .args(["build", "--locked", "--profile", "dev"])
        .args(MANIFEST)
        .arg("--out")
        .arg(folder)
        .env("CARGO_TARGET_DIR", tools::target());
    tools::run(&mut maturin).context(
        "if a crate's dependencies changed, run `cargo update --workspace` in python/ and commit its lock file",
    )?;
    file_named(folder, "-cp310-abi3-")
}

fn install<'a>(pip: &'a mut Command, wheel: &Path) -> &'a mut Command {
    pip.args(["install", "--quiet", "--disable-pip-version-check"])
        .args(["--no-index", "--force-reinstall"])
        .arg(wheel)
}

/// With the wheel, the sample policies and nothing else.
fn run_readme(wheel: &Path, folder: &Path) -> Result<()> {
    let readme = fs::read_to_string(root().join("README.md"))?;
    let (example, _) = readme
        .split_once("\n```python\n")
        .and_then(|(_, rest)| rest.split_once("\n```"))
        .context("the README has no `python` block")?;
    let venv = folder.join("venv");
    tools::run(command("python3").args(["-m", "venv"]).arg(&venv))?;
    tools::run(install(&mut command(venv.join("bin/pip")), wheel))?;
    tools::run(command("cp").args(["-r", "policies"]).arg(folder))?;
    tools::run(
        command(venv.join("bin/python"))
            .args(["-I", "-c", example])
            .env_clear()
            .env("HOME", folder)
            .current_dir(folder),
    )
}

/// The root's `cargo fmt` and `cargo clippy` do not reach this crate.
fn lint() -> Result<()> {
    let cargo = || command(env!("CARGO"));
    tools::run(cargo().args(["fmt", "--check"]).args(MANIFEST))?;
    // Under any other settings than maturin's, each of the two would build PyO3 again after the other.
    let settings = file_named(&tools::target().join("maturin"), "pyo3-config-")?;
    tools::run(
        cargo()
            .args(["clippy", "--locked"])
            .args(MANIFEST)
            .args(["--", "--deny", "warnings"])
            .env("CARGO_TARGET_DIR", tools::target())
            .env("PYO3_CONFIG_FILE", settings)
            .env("PYO3_BUILD_EXTENSION_MODULE", "1"),
    )
}

fn file_named(folder: &Path, part: &str) -> Result<PathBuf> {
    fs::read_dir(folder)?
        .flatten()
        .find(|file| file.file_name().to_string_lossy().contains(part))
        .map(|file| file.path())
        .with_context(|| format!("maturin left no *{part}* in {}", folder.display()))
}
