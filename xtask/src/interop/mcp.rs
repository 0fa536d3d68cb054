//! The official MCP SDK's client talks through each form of the gate to a server built with that SDK.

use anyhow::Result;

use super::home::Home;
use super::tools::{self, Venv};

/// The client's mode, the gate, and the form of an HTTP server's replies.
const RUNS: [[&str; 3]; 9] = [
    ["legacy", "stdio", "sse"],
    ["2026-07-28", "stdio", "sse"],
    ["auto", "stdio", "sse"],
    ["legacy", "upstream", "sse"],
    ["auto", "upstream", "sse"],
    ["legacy", "serve", "sse"],
    ["legacy", "serve", "json"],
    ["2026-07-28", "serve", "sse"],
    ["auto", "serve", "json"],
];

pub(super) fn run() -> Result<()> {
    let venv = Venv::new("mcp", "xtask/src/interop/mcp/requirements.txt")?;
    for run in RUNS {
        let home = Home::fresh()?;
        let mut client = venv.command("python");
        client
            .arg("xtask/src/interop/mcp/client.py")
            .arg(home.binary())
            .arg(home.path("home"))
            .args(run);
        tools::run(&mut client)?;
        home.text(&["audit", "verify"])?;
    }
    Ok(())
}
