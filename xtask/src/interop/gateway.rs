//! Unmodified SDKs, Claude Code and Codex call scripted providers through the gateway.

pub(super) mod speed;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::home::Home;
use super::hosts;
use super::served::{ANY_PORT, Served, isolated, token_file};
use super::tools::{self, Venv};
use crate::process::command;

const FOLDER: &str = "xtask/src/interop/gateway";
const PROVIDER_KEY: &str = "only-the-gateway-has-this-key";

/// A process that ends with this value.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub(super) fn run() -> Result<()> {
    let home = Home::fresh()?;
    sdks(&home)?;
    let packages = hosts::install()?;
    let mut check = hosts::in_namespace("gateway.py")?;
    tools::run(
        check
            .arg(home.binary())
            .arg(packages)
            .arg(home.path("hosts")),
    )
}

fn sdks(home: &Home) -> Result<()> {
    let venv = Venv::new("gateway", &format!("{FOLDER}/requirements.txt"))?;
    let mirror = tools::node_mirror(&[FOLDER])?;
    let mut provider = command("python3");
    provider.args(["-B", &format!("{FOLDER}/provider.py"), PROVIDER_KEY]);
    let mut provider = Running(provider.stdout(Stdio::piped()).spawn()?);
    let said = provider.0.stdout.take().map(BufReader::new);
    let url = said
        .and_then(|it| it.lines().next())
        .context("the provider did not start")??;

    let token = fs::read_to_string(token_file(home, "agent", &["--agent", "support-bot"])?)?;
    let mut serve = home.command(&["serve", "--policy", &format!("{FOLDER}/policy.toml")]);
    serve
        .args(["--upstream", &format!("openai={url}/v1")])
        .args(["--upstream", &format!("anthropic={url}")])
        .envs(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|name| (name, PROVIDER_KEY)));
    let served = Served::listening(serve, ANY_PORT, home)?;
    let client = |program: Command| {
        let mut client = isolated(program, &home.path(""));
        client
            .env("OPENAI_BASE_URL", format!("{}/v1", served.url))
            .envs(["ANTHROPIC_BASE_URL", "TAPPASS_URL"].map(|name| (name, &served.url)))
            .envs(["OPENAI", "ANTHROPIC", "TAPPASS"].map(|it| (format!("{it}_API_KEY"), &token)))
            // Otherwise these two report to their makers.
            .envs([
                ("OPENAI_AGENTS_DISABLE_TRACING", "1"),
                ("TAPPASS_DISABLE_TELEMETRY", "1"),
            ])
            .env("TAPPASS_TELEMETRY", "0");
        client
    };
    tools::run(client(venv.command("python")).args(["-B", &format!("{FOLDER}/sdks.py")]))?;
    tools::run(client(command("node")).arg(mirror.join(FOLDER).join("sdks.mjs")))?;
    home.text(&["audit", "verify"]).map(drop)
}
