//! Chromium signs in, enrols passkeys and approves. OpenSSL then checks each grant's assertion, by
//! the manual's own recipe. Chromium also follows an incident through the pages of the log, on SQLite
//! and on PostgreSQL, and leaves pictures of them in `target/interop/screenshots`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::home::{Home, alter, text_at};
use super::postgres::Cluster;
use super::tools;
use crate::process::{self, command, root};

const FOLDER: &str = "xtask/src/interop/browser";

pub(super) fn run() -> Result<()> {
    tools::apt(&["chromium", "faketime", "jq", "openssl", "sqlite3"])?;
    let home = Home::fresh()?;
    let folder = tools::node_mirror(&[FOLDER])?.join(FOLDER);
    let chromium = process::output(command("sh").args(["-c", "command -v chromium"]))?;
    let mut check = command("node");
    home.enter(&mut check)
        .arg(folder.join("check.mjs"))
        .arg(home.binary())
        .arg(chromium.trim())
        .arg(folder.join("policy.toml"));
    let grants = process::output(&mut check)?;
    ensure!(grants.lines().count() == 3, "expected three passkey grants");
    grants.lines().try_for_each(|id| audit(&home, id))?;
    println!(
        "Chromium approved with ES256, EdDSA and RS256 passkeys, and OpenSSL accepts each assertion"
    );
    pages(&folder, chromium.trim())
}

fn pages(folder: &Path, chromium: &str) -> Result<()> {
    let cluster = Cluster::start()?;
    // Some records are made with the clock set back, to before the server's certificate was valid.
    let postgres = cluster.create_database("pages")? + "&sslmode=disable";
    let databases = [("SQLite", String::new()), ("PostgreSQL", postgres)];
    for (name, url) in databases {
        let (home, mut check) = (Home::fresh()?, command("node"));
        home.enter(&mut check)
            .env("CRUX_JEV_DATABASE_URL", url)
            .arg(folder.join("pages.mjs"))
            .arg(home.binary())
            .arg(chromium)
            .arg(folder.join("pages.toml"))
            .arg(tools::cache("screenshots")?.join(name));
        process::output(&mut check).with_context(|| format!("the pages on {name}"))?;
        println!("Chromium followed an incident through every page of the log, on {name}");
    }
    Ok(())
}

fn audit(home: &Home, grant_id: &str) -> Result<()> {
    let manual = fs::read_to_string(root().join("docs/dashboard.md"))?;
    let recipe = manual
        .split("```bash\n")
        .nth(1)
        .and_then(|rest| rest.split("```").next());
    let mut bash = command("bash");
    bash.args(["-euxc", recipe.context("the manual has no recipe")?])
        .current_dir(home.path(""));

    let grant = home.text(&["audit", "show", grant_id])?;
    home.write("grant.json", &grant)?;
    let output = bash.output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let json = canon_hash::parse(grant.as_bytes())?;
    for (path, reason) in [
        (&["fingerprint"][..], "false"),
        (&["assertion", "nonce"], "false"),
        (&["assertion", "signature"], "Verification Failure"),
    ] {
        home.write("grant.json", alter(&grant, text_at(&json, path)?))?;
        tools::refuses(&mut bash, reason)?;
    }
    Ok(())
}
