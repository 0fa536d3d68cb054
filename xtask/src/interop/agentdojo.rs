//! Replays AgentDojo's reference calls, and its attacks, under a policy of origin rules.

use anyhow::Result;

use super::home::Home;
use super::tools::{self, Venv};

pub(super) fn run() -> Result<()> {
    let venv = Venv::new("agentdojo", "xtask/src/interop/agentdojo/requirements.txt")?;
    let home = Home::fresh()?;
    let mut replay = venv.command("python");
    replay
        .arg("xtask/src/interop/agentdojo/replay.py")
        .arg(home.binary())
        .env("CRUX_JEV_HOME", home.path("home"));
    tools::run(&mut replay)
}
