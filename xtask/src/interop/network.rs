//! Proxies and TLS: our choice of proxy against curl's, and each client through real proxies.

use anyhow::Result;

use super::home::Home;
use super::tools;
use crate::process::command;

pub(super) fn run() -> Result<()> {
    tools::apt(&["curl", "openssl", "python3", "microsocks", "tinyproxy-bin"])?;
    let test = "test --quiet --package cruxjev-http-agent --lib -- --include-ignored";
    tools::run(command(env!("CARGO")).args(test.split(' ')))?;
    let home = Home::fresh()?;
    let check = crate::process::root().join("xtask/src/interop/network/check.py");
    tools::run((home.enter(&mut command("python3")).arg(check)).arg(home.binary()))
}
