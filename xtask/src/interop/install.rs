//! Each way to get the command gives one that does its main job, far from the checkout.
//!
//! All builds share the workspace's target folder, so each dependency is optimised once.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::home::Home;
use super::{standalone, tools};
use crate::dist;
use crate::process::{self, command, root};

pub(super) fn run() -> Result<()> {
    from_archive().context("the archive")?;
    from_git().context("cargo install")?;
    packages().context("cargo package")
}

fn from_archive() -> Result<()> {
    let archive = dist::archive(&dist::binary()?)?;
    let mut check = command("sha256sum");
    check.current_dir(archive.with_file_name("")).arg("--check");
    tools::run(check.arg(archive.with_added_extension("sha256")))?;

    let folder = tempfile::tempdir()?;
    let mut tar = command("tar");
    tar.current_dir(&folder).arg("--strip-components=1");
    tools::run(tar.arg("-xzf").arg(archive))?;
    for file in ["LICENSE", "policies/starter.toml", "man/man1/crux-jev.1"] {
        ensure!(folder.path().join(file).exists(), "it has no {file}");
    }
    let completes = "source completions/crux-jev.bash && complete -p crux-jev";
    tools::run(command("bash").current_dir(&folder).args(["-c", completes]))?;
    main_job(&folder.path().join("crux-jev"))
}

fn from_git() -> Result<()> {
    let url = format!("file://{}", standalone::snapshot()?.display());
    let folder = tempfile::tempdir()?;
    let mut install = cargo(&["install", "--locked", "--git", &url, "crux-jev"]);
    tools::run(install.current_dir(&folder).arg("--root=."))?;
    main_job(&folder.path().join("bin/crux-jev"))
}

/// Cargo builds each crate from its own package, which shows that nothing was left out.
fn packages() -> Result<()> {
    let package = ["package", "--workspace", "--locked", "--allow-dirty"];
    // Checking the last package leaves its binary here.
    let binary = tools::target().join("debug/crux-jev");
    if binary.exists() {
        fs::remove_file(&binary)?;
    }
    tools::run(&mut cargo(&package))?;
    let version = env!("CARGO_PKG_VERSION");
    let command_line = tools::target().join(format!("package/crux-jev-{version}"));
    ensure!(command_line.join("LICENSE").is_file(), "it has no licence");
    main_job(&binary)
}

fn cargo(args: &[&str]) -> Command {
    let mut cargo = command(env!("CARGO"));
    cargo.args(args).env("CARGO_TARGET_DIR", tools::target());
    cargo
}

fn main_job(binary: &Path) -> Result<()> {
    let home = Home::of(binary)?;
    let run = |args: &[&str]| process::output(home.command(args).current_dir(home.path("")));
    let action = fs::read(root().join("examples/send-email.json"))?;
    home.write("action.json", action)?;
    run(&["policy", "init"])?;
    let decision = run(&["govern", "action.json"])?;
    ensure!(decision.contains("SSN <SSN>"), "not masked: {decision}");
    run(&["verify", &super::home::receipt_id(&decision)?])?;
    run(&["audit", "verify", "--signatures"]).map(drop)
}
