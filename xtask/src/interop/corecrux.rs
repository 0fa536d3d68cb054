//! `serve` in a Crux daemon's place: for Crux's own client, for curl, jq and openssl, and for our
//! command line's daemon tests.

use anyhow::{Result, ensure};

use super::home::{Home, text_at};
use super::served::{Served, isolated, token_file};
use super::tools::{self, Venv};
use crate::process::{self, command};

const SCOPES: &str = "query:read,facts:write,sessions:write,receipts:read";

pub(super) fn run() -> Result<()> {
    tools::apt(&["curl", "jq", "openssl", "xxd"])?;
    let venv = Venv::new("corecrux", "xtask/src/interop/corecrux/requirements.txt")?;
    let (server, client) = (Home::fresh()?, Home::fresh()?);
    let token = token_file(
        &server,
        "token",
        &["--agent", "build-bot", "--scope", SCOPES],
    )?;
    let served = Served::start(&server)?;
    let daemon = [
        ("CRUX_BASE_URL", served.url.as_ref()),
        ("CRUX_TOKEN_FILE", token.as_os_str()),
    ];
    let cli = |args: &[&str]| process::output(client.command(args).envs(daemon));

    cli(&["pin-key"])?;
    let decided = cli(&["decide", "--offline-stub", "examples/decide-ci-triage.json"])?;
    let decided = canon_hash::parse(decided.as_bytes())?;
    let (id, prompt_hash) = (
        text_at(&decided, &["receipt_id"])?,
        text_at(&decided, &["prompt_hash"])?,
    );
    let mut recipe = isolated(command("bash"), &client.path(""));
    tools::run(
        recipe
            .args(["xtask/src/interop/corecrux/recipe.sh", id, prompt_hash])
            .envs(daemon),
    )?;

    let mut tests = command(env!("CARGO"));
    tests.args([
        "test",
        "--quiet",
        "--package",
        "crux-jev",
        "--test",
        "it",
        "any_daemon",
    ]);
    let ran = process::output(
        tests
            .env("CRUX_FIXTURE_URL", &served.url)
            .env("CRUX_TOKEN_FILE", &token),
    )?;
    ensure!(!ran.contains("running 0 tests"), "no daemon test ran");
    println!("{}", ran.trim());

    let mut check = isolated(venv.command("python"), &client.path(""));
    tools::run(
        check
            .arg("xtask/src/interop/corecrux/check.py")
            .envs(daemon),
    )?;
    cli(&["verify", id])?;
    println!("the first receipt still verifies from behind 2,100 newer ones");
    server.text(&["audit", "verify"]).map(drop)
}
