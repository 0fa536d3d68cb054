//! The code behind Go's checksum database accepts our checkpoints and proofs, and refuses altered copies.

use anyhow::{Context, Result};

use super::home::{Home, alter};
use super::tools;
use crate::process::{self, command};

pub(super) fn run() -> Result<()> {
    tools::apt(&["golang-go", "golang-golang-x-mod-dev"])?;
    let checker = tools::cache("go")?.join("check");
    let mut build = command("go");
    build
        .env("GO111MODULE", "off")
        .env("GOPATH", "/usr/share/gocode")
        .env("GOCACHE", tools::cache("go/cache")?);
    tools::run(
        build
            .args(["build", "-o"])
            .arg(&checker)
            .arg("xtask/src/interop/go/check.go"),
    )?;

    let home = Home::fresh()?;
    let mut ids = vec![home.govern()?, home.decide()?, home.govern()?];
    let old = home.text(&["audit", "checkpoint"])?;
    let old_file = home.write("old.checkpoint", &old)?;
    for _ in 0..4 {
        ids.push(home.govern()?);
    }
    let keyring = home.save("keyring.json", &["key", "show", "--keyring"])?;
    let check = |what: &str, evidence: &str| {
        let mut check = command(&checker);
        check
            .arg(what)
            .arg(&keyring)
            .arg(home.write("evidence", evidence)?)
            .arg(&old_file);
        anyhow::Ok(check)
    };
    let accepts_but_not_altered = |what: &str, evidence: &str, part: Option<&str>, reason: &str| {
        tools::run(&mut check(what, evidence)?)?;
        let part = part.with_context(|| format!("the {what} has no hash to alter"))?;
        tools::refuses(&mut check(what, &alter(evidence, part))?, reason)
    };

    accepts_but_not_altered("checkpoint", &old, old.lines().nth(2), "invalid signature")?;
    for id in &ids {
        let proof = home.text(&["audit", "prove", id])?;
        accepts_but_not_altered(
            "inclusion",
            &proof,
            proof.lines().nth(3),
            "invalid transparency proof",
        )?;
    }
    let growth = process::output(
        home.command(&["audit", "prove", "--checkpoint"])
            .arg(&old_file),
    )?;
    let json = canon_hash::parse(growth.as_bytes())?;
    let first_hash = json
        .get("path")
        .and_then(|path| path.as_array()?.first()?.as_str());
    accepts_but_not_altered(
        "consistency",
        &growth,
        first_hash,
        "invalid transparency proof",
    )?;
    println!(
        "Go accepts a checkpoint, {} inclusion proofs and a consistency proof, and refuses altered copies",
        ids.len()
    );
    Ok(())
}
