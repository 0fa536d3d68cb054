//! `verify --file`, beside a Python loop that makes the same checks.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use canon_hash::{Value, json};

use crate::home::Home;
use crate::measure::{self, Usage};
use crate::report::Row;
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
    let (ours, theirs) = (ours(rig, RECORDS)?.seconds, python(rig, RECORDS)?);
    Ok(vec![
        Row::faster("Verify 100,000 receipts", ours, "Python", theirs).target(5.0),
    ])
}

/// What it takes us to verify a file of this many sound records.
pub(super) fn ours(rig: &Rig, records: usize) -> Result<Usage> {
    let home = Home::filled(rig, records)?;
    let usage = measure::process(rig, 3, &verify(&home, &home.records_file()?))?;
    // The whole output has more values than one document may.
    let count = format!("\"records\":{records},\"failed\":0,");
    ensure!(
        str::from_utf8(&usage.stdout)?.contains(&count),
        "we did not verify every record"
    );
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
