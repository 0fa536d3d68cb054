//! An auditor with only Chromium, `verify.html`, a bundle and the keyring totals a period's refunds.
//! The page, the command line and both verifiers must then refuse each altered copy with one code.

use anyhow::Result;

use super::home::Home;
use super::tools::{self, Venv};
use crate::process::{self, command, root};

const FOLDER: &str = "xtask/src/interop/auditor";

pub(super) fn run() -> Result<()> {
    tools::apt(&["chromium"])?;
    let home = Home::fresh()?;
    let folder = tools::node_mirror(&[FOLDER])?.join(FOLDER);
    let chromium = process::output(command("sh").args(["-c", "command -v chromium"]))?;
    tools::run(
        home.enter(&mut command("node"))
            .arg(folder.join("check.mjs"))
            .arg(home.binary())
            .arg(chromium.trim())
            .arg(Venv::shared()?.command("python").get_program())
            .arg(root())
            .arg(tools::cache("screenshots")?),
    )
}
