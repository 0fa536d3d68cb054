//! TapPass's own SDK, unmodified, against `serve`.

use anyhow::Result;

use super::home::Home;
use super::served::{ANY_PORT, Served, isolated, token_file};
use super::tools::{self, Venv};

pub(super) fn run() -> Result<()> {
    let venv = Venv::new("tappass", "xtask/src/interop/tappass/requirements.txt")?;
    let home = Home::fresh()?;
    let agent = token_file(&home, "agent", &["--agent", "support-bot"])?;
    let operator = token_file(&home, "operator", &["--operator", "on-call"])?;
    let starter = std::fs::read_to_string(crate::process::root().join("policies/starter.toml"))?;
    let keep_out =
        "[[rule]]\nid = 'keep-out'\nkind = 'ProtectPaths'\npaths = ['.env']\nreads = true";
    let mut serve = home.command(&["serve", "--policy"]);
    serve.arg(home.write("policy.toml", format!("{starter}\n{keep_out}"))?);
    let served = Served::listening(serve, ANY_PORT, &home)?;
    tools::run(
        isolated(venv.command("python"), &home.path(""))
            .arg("xtask/src/interop/tappass/check.py")
            .args([agent, operator])
            .env("TAPPASS_URL", &served.url)
            .env("TAPPASS_DISABLE_TELEMETRY", "1")
            .env("TAPPASS_TELEMETRY", "0")
            // The setting under which a mistake of ours would let a tool run.
            .env("TAPPASS_FAIL_OPEN", "1"),
    )?;
    home.text(&["audit", "verify"]).map(drop)
}
