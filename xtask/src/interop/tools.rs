//! Installs and runs other people's tools. All but Debian's packages stay under `target/interop`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::process::{self, command, root};

/// Cargo's build folder.
pub(crate) fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// A folder that lasts from one run to the next.
pub(crate) fn cache(name: &str) -> Result<PathBuf> {
    let folder = target().join("interop").join(name);
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Runs a command that must succeed, and shows its output.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Runs a command that must fail and print `reason`, so that a crash does not pass for a refusal.
pub(crate) fn refuses(command: &mut Command, reason: &str) -> Result<()> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {command:?}"))?;
    let printed = [output.stdout, output.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    ensure!(
        !output.status.success() && printed.contains(reason),
        "{command:?} should fail with {reason:?}, but gave {}:\n{printed}",
        output.status
    );
    Ok(())
}

/// The repository's files that match git pathspecs, whether or not they are committed yet.
pub(crate) fn files(patterns: &[&str]) -> Result<Vec<PathBuf>> {
    let list = [
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
        "--",
    ];
    let names = process::output(command("git").args(list).args(patterns))?;
    Ok(names
        .split_terminator('\0')
        .map(PathBuf::from)
        .filter(|file| root().join(file).is_file())
        .collect())
}

pub(crate) fn is_root() -> Result<bool> {
    Ok(process::output(command("id").arg("-u"))?.trim() == "0")
}

/// Installs those of these Debian packages that are missing. That alone needs root.
pub(crate) fn apt(packages: &[&str]) -> Result<()> {
    let is_installed = |package: &&str| {
        let mut query = command("dpkg-query");
        query
            .args(["--show", "--showformat=${db:Status-Status}", package])
            .stderr(Stdio::null());
        query
            .output()
            .is_ok_and(|output| output.stdout == b"installed")
    };
    if packages.iter().all(is_installed) {
        return Ok(());
    }
    let install = ["install", "-qq", "--yes", "--no-install-recommends"];
    run(command("apt-get").args(["update", "-qq"]))
        .and_then(|()| {
            run(command("apt-get")
                .args(install)
                .args(packages)
                .env("DEBIAN_FRONTEND", "noninteractive"))
        })
        .with_context(|| {
            format!(
                "install these packages as root, then run this again: {}",
                packages.join(" ")
            )
        })
}

/// A Python environment.
pub(crate) struct Venv(PathBuf);

impl Venv {
    /// The one for steps that have no conflicting needs.
    pub(crate) fn shared() -> Result<Self> {
        Self::new("venv", "xtask/src/interop/requirements.txt")
    }

    /// One that holds what a requirements file pins.
    pub(crate) fn new(name: &str, requirements: &str) -> Result<Self> {
        let venv = Self(cache(name)?);
        if !venv.0.join("bin/pip").exists() {
            run(command("python3").args(["-m", "venv"]).arg(&venv.0))?;
        }
        run(venv.command("pip").args([
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "-r",
            requirements,
        ]))?;
        Ok(venv)
    }

    /// `python`, or a program that a package installed.
    pub(crate) fn command(&self, program: &str) -> Command {
        command(self.0.join("bin").join(program))
    }
}

/// Copies the matching files to a mirror of the repository, and installs each `package.json` among
/// them there: Node finds packages only in or above a script's own folder. Gives the mirror's root.
pub(crate) fn node_mirror(patterns: &[&str]) -> Result<PathBuf> {
    let mirror = cache("node/repository")?;
    for file in files(patterns)? {
        let copy = mirror.join(&file);
        let folder = copy.parent().unwrap_or(&mirror);
        fs::create_dir_all(folder)?;
        fs::copy(root().join(&file), &copy)?;
        if file.ends_with("package.json") {
            npm_install(folder)?;
        }
    }
    Ok(mirror)
}

pub(crate) fn npm_install(folder: &Path) -> Result<()> {
    let install = [
        "install",
        "--no-audit",
        "--no-fund",
        "--ignore-scripts",
        "--loglevel=error",
    ];
    process::output(command("npm").args(install).current_dir(folder)).map(drop)
}
