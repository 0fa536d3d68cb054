//! The real Claude Code, Codex CLI and Gemini CLI obey the hook, as docs/hooks.md says they do.
//!
//! Each talks to a scripted model in a network namespace, with a scratch home and a dummy key.

use std::fs;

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

pub(super) fn run() -> Result<()> {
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

    // They run side by side, since each spends half a minute waiting for a hook that hangs.
    let home = Home::fresh()?;
    let is_root = tools::is_root()?;
    let checks = HOSTS.map(|host| {
        command("unshare")
            .args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
            .args((!is_root).then_some("--map-root-user"))
            .args(["python3", "-B", "xtask/src/interop/hosts/check.py", host])
            .arg(home.binary())
            .arg(packages.join("node_modules"))
            .arg(home.path(host))
            .spawn()
    });
    let mut failed = Vec::new();
    for (host, check) in HOSTS.into_iter().zip(checks) {
        failed.extend((!check?.wait()?.success()).then_some(host));
    }
    ensure!(failed.is_empty(), "failed hosts: {}", failed.join(", "));
    Ok(())
}
