//! The official MCP SDK's client talks through the gate to a server built with that SDK.

use anyhow::Result;

use super::home::Home;
use super::tools::{self, Venv};

pub(super) fn run() -> Result<()> {
    let venv = Venv::new("mcp", "xtask/src/interop/mcp/requirements.txt")?;
    for mode in ["legacy", "2026-07-28", "auto"] {
        let home = Home::fresh()?;
        let mut client = venv.command("python");
        client
            .arg("xtask/src/interop/mcp/client.py")
            .arg(home.binary())
            .arg(home.path("home"))
            .arg(mode);
        tools::run(&mut client)?;
        home.text(&["audit", "verify"])?;
    }
    Ok(())
}
