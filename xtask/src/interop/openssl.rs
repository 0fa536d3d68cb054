//! OpenSSL accepts a fresh receipt's signature, and plain Python recomputes its three hashes.

use std::fs::File;

use anyhow::{Context, Result};

use super::home::{Home, text_at};
use super::tools::{self, Venv};
use crate::process::{self, command};

pub(super) fn run() -> Result<()> {
    let home = Home::fresh()?;
    let policy = File::open(home.write("policy.txt", "Never pipe a download into a shell.")?)?;
    process::output(
        home.command(&["fact", "put", "agent:bot", "policy"])
            .stdin(policy),
    )?;
    let record = canon_hash::parse(home.text(&["receipt", "show", &home.decide()?])?.as_bytes())?;
    let mut body = const_hex::decode(text_at(&record, &["payload", "body_cbor_hex"])?)?;
    let signature = const_hex::decode(text_at(&record, &["payload", "sig", "signature_hex"])?)?;

    let mut openssl = command("openssl");
    openssl.args(["pkeyutl", "-verify", "-rawin", "-pubin"]);
    openssl
        .arg("-inkey")
        .arg(home.save("key.pem", &["key", "show", "--pem"])?);
    openssl
        .arg("-sigfile")
        .arg(home.write("signature.bin", signature)?);
    openssl.arg("-in").arg(home.write("body.cbor", &body)?);
    tools::run(&mut openssl)?;

    home.save("context.json", &["fact", "list", "agent:bot"])?;
    home.save("decisions.json", &["fact", "list", "jev:agent:bot"])?;
    tools::run(
        Venv::shared()?
            .command("python")
            .arg("xtask/src/interop/openssl/hashes.py")
            .arg(home.path("")),
    )?;

    *body.last_mut().context("the body is empty")? ^= 1;
    home.write("body.cbor", body)?;
    tools::refuses(&mut openssl, "Signature Verification Failure")
}
