//! `verify --file`, beside its signature checks alone and a Python loop that makes the same checks.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use canon_hash::{Value, json};
use ed25519_dalek::{Signature, VerifyingKey};
use rayon::prelude::*;

use crate::home::Home;
use crate::measure::{self, Usage};
use crate::report::{Figure, Row};
use crate::rig::Rig;

const RECORDS: usize = 100_000;

/// Edits that each break one check: of an echo, the record's signature, and the body's.
const FORGERIES: [(&str, &str); 3] = [
    ("\"principal\":\"a", "\"principal\":\"b"),
    ("\"ts\":\"2", "\"ts\":\"3"),
    ("6c6f63616c", "6c6f63616d"),
];

pub(super) fn run(rig: &Rig) -> Result<Vec<Row>> {
    let home = Home::filled(rig, RECORDS)?;
    expect_same_refusals(rig, &home)?;
    let file = home.records_file()?;
    let (key, signed) = (public_key(&home)?, signed_messages(&file)?);
    ensure!(signed.len() == 2 * RECORDS, "a record has two signatures");
    let (whole, signatures) = measure::by_turns(
        3,
        |_| measure::output(&mut verify(&home, &file)).and_then(|it| expect_all(&it, RECORDS)),
        |_| {
            let check = |(message, signature): &Signed| key.verify_strict(message, signature);
            Ok(signed.par_iter().try_for_each(check)?)
        },
    )?;
    let work = "Verify 100,000 receipts";
    Ok(vec![
        Row::cost(
            work,
            Figure::Seconds(whole),
            "the signatures alone",
            signatures,
        )
        .target(1.5),
        Row::faster(work, whole, "Python", python(rig, RECORDS)?),
    ])
}

type Signed = (Vec<u8>, Signature);

fn public_key(home: &Home) -> Result<VerifyingKey> {
    let keys = measure::json(&mut home.command("key show"))?;
    Ok(unhex(&keys["public_key_hex"])?.as_slice().try_into()?)
}

/// Each record's body and hash, with their signatures.
fn signed_messages(file: &Path) -> Result<Vec<Signed>> {
    let mut signed = Vec::new();
    for line in BufReader::new(File::open(file)?).lines() {
        let record = canon_hash::parse(line?.as_bytes())?;
        let (payload, receipt) = (&record["payload"], &record["receipt"]);
        for (message, signature) in [
            (&payload["body_cbor_hex"], &payload["sig"]["signature_hex"]),
            (&receipt["body_hash"], &receipt["signature"]),
        ] {
            signed.push((unhex(message)?, Signature::from_slice(&unhex(signature)?)?));
        }
    }
    Ok(signed)
}

fn unhex(value: &Value) -> Result<Vec<u8>> {
    let text = value.as_str().context("a hex string is missing")?;
    Ok(const_hex::decode(text.trim_start_matches("blake3:"))?)
}

fn expect_all(stdout: &[u8], records: usize) -> Result<()> {
    // The whole output has more values than one document may, so it is not parsed.
    let count = format!("\"records\":{records},\"failed\":0,");
    ensure!(
        str::from_utf8(stdout)?.contains(&count),
        "we did not verify every record"
    );
    Ok(())
}

/// What it takes us to verify a file of this many sound records.
pub(super) fn ours(rig: &Rig, records: usize) -> Result<Usage> {
    let home = Home::filled(rig, records)?;
    let usage = measure::process(rig, 3, &verify(&home, &home.records_file()?))?;
    expect_all(&usage.stdout, records)?;
    Ok(usage)
}

/// The time that Python takes for the same.
pub(super) fn python(rig: &Rig, records: usize) -> Result<f64> {
    let home = Home::filled(rig, records)?;
    let (seconds, result) = python_on(rig, &home, &home.records_file()?)?;
    ensure!(
        result == json!({"records": records, "failed": []}),
        "Python did not verify every record"
    );
    Ok(seconds)
}

fn verify(home: &Home, file: &Path) -> Command {
    let mut verify = home.command("verify --file");
    verify.arg(file).arg("--keyring").arg(home.keyring());
    verify
}

fn python_on(rig: &Rig, home: &Home, file: &Path) -> Result<(f64, Value)> {
    measure::peer(rig.python("receipts.py")?.arg(home.keyring()).arg(file))
}

/// Agreeing on sound records would also be true of a verifier that checked nothing.
fn expect_same_refusals(rig: &Rig, home: &Home) -> Result<()> {
    let mut lines = BufReader::new(File::open(home.records_file()?)?).lines();
    let mut forged = String::new();
    for (line, (from, to)) in lines.by_ref().take(FORGERIES.len()).zip(FORGERIES) {
        forged += &(line?.replacen(from, to, 1) + "\n");
    }
    forged += &lines.next().transpose()?.unwrap_or_default();
    let file = rig.file("forged.jsonl", forged)?;

    let report = canon_hash::parse(&verify(home, &file).output()?.stdout)?;
    let entries = report["receipts"].as_array().into_iter().flatten();
    let failed = entries.filter(|entry| entry["verified"] == false);
    let ours: Value = failed.map(|entry| entry["line"].clone()).collect();
    let theirs = python_on(rig, home, &file)?.1["failed"].clone();
    ensure!(
        ours == json!([1, 2, 3]) && ours == theirs,
        "of the forged lines 1 to 3, we refuse {ours} and Python {theirs}"
    );
    Ok(())
}
