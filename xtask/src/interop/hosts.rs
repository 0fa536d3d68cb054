//! The real Claude Code, Codex CLI and Gemini CLI obey the hook, as docs/hooks.md says they do.
//!
//! Each talks to a scripted model in a network namespace, with a scratch home and a dummy key.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::home::Home;
use super::tools;
use crate::process::{command, root};

const HOSTS: [&str; 3] = ["claude", "codex", "gemini"];
const PACKAGES: [(&str, &str); 3] = [
    ("@anthropic-ai/claude-code", "2.1.358"),
    ("@openai/codex", "0.177.4"),
    ("@google/gemini-cli", "0.72.0"),
];

/// Installs the hosts, and gives the `node_modules` that holds them.
pub(super) fn install() -> Result<PathBuf> {
    tools::apt(&["iproute2", "tmux"])?;
    let manual = fs::read_to_string(root().join("docs/hooks.md"))?;
    for (package, version) in PACKAGES {
        let is_named = manual.contains(version);
        ensure!(is_named, "docs/hooks.md does not name {package} {version}");
    }
    let packages = tools::cache("hosts")?;
    let pins = PACKAGES.map(|(package, version)| (package, version.into()));
    let manifest =
        canon_hash::json!({"dependencies": canon_hash::Value::Object(pins.into_iter().collect())});
    fs::write(packages.join("package.json"), manifest.to_string())?;
    tools::npm_install(&packages)?;
    Ok(packages.join("node_modules"))
}

/// Runs a script of `hosts/` with no network, so that all that it starts ends with it.
pub(super) fn in_namespace(script: &str) -> Result<Command> {
    let mut python = command("unshare");
    python
        .args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
        .args(["--mount", "--propagation=private"])
        .args((!tools::is_root()?).then_some("--map-root-user"))
        .args([
            "python3",
            "-B",
            &format!("xtask/src/interop/hosts/{script}"),
        ]);
    Ok(python)
}

pub(super) fn run() -> Result<()> {
    check_each("check.py")
}

/// The hook as an administrator deploys it, in an `/etc` that only the namespace sees.
pub(super) fn run_managed() -> Result<()> {
    check_each("managed.py")
}

fn check_each(script: &str) -> Result<()> {
    let packages = install()?;
    // They run side by side, since each spends half a minute waiting for a hook that hangs.
    let home = Home::fresh()?;
    let checks = HOSTS.map(|host| {
        let mut check = in_namespace(script)?;
        check
            .arg(host)
            .arg(home.binary())
            .arg(&packages)
            .arg(home.path(host));
        anyhow::Ok(check.spawn()?)
    });
    let mut failed = Vec::new();
    for (host, check) in HOSTS.into_iter().zip(checks) {
        failed.extend((!check?.wait()?.success()).then_some(host));
    }
    ensure!(failed.is_empty(), "failed hosts: {}", failed.join(", "));
    Ok(())
}
