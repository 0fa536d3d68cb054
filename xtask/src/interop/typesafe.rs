//! Jev's official SDK asks a scripted Jev through `serve`, and gets the cookbook's receipts.

use anyhow::Result;

use super::home::Home;
use super::tools::{self, Venv};

pub(super) fn run() -> Result<()> {
    let venv = Venv::new("typesafe", "xtask/src/interop/typesafe/requirements.txt")?;
    let home = Home::fresh()?;
    let mut check = venv.command("python");
    check
        .arg("xtask/src/interop/typesafe/check.py")
        .arg(home.binary())
        .arg(home.path("home"));
    tools::run(&mut check)?;
    home.text(&["audit", "verify"]).map(drop)
}
