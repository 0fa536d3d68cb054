//! The Python and JavaScript verifiers pass the vectors, accept fresh evidence and refuse altered copies.

use anyhow::{Context, Result, ensure};

use super::home::{Home, alter, text_at};
use super::tools::{self, Venv};
use crate::process::{self, command, root};
use crate::vectors;

const PYTHON: &str = "fixtures/verifiers/python";
const JAVASCRIPT: &str = "fixtures/verifiers/js";

pub(super) fn run() -> Result<()> {
    let (venv, mirror) = (
        Venv::shared()?,
        tools::node_mirror(&[JAVASCRIPT])?.join(JAVASCRIPT),
    );
    let verifiers = |python: &str, javascript: &str| {
        let mut commands = [venv.command("python"), command("node")];
        let scripts = [root().join(PYTHON).join(python), mirror.join(javascript)];
        for (command, script) in commands.iter_mut().zip(scripts) {
            command.arg(script);
        }
        commands
    };
    for mut verifier in verifiers("run_vectors.py", "run-vectors.js") {
        tools::run(verifier.arg(vectors::FOLDER))?;
    }

    let home = Home::fresh()?;
    let before_rotation = [home.decide()?, home.govern()?];
    home.text(&["key", "rotate"])?;
    let keyring = home.save("keyring.json", &["key", "show", "--keyring"])?;
    for id in before_rotation.into_iter().chain([home.govern()?]) {
        for (evidence, expect) in evidence(&home, &id)? {
            let file = home.write("evidence", evidence)?;
            for mut verifier in verifiers("verify.py", "verify.js") {
                verifier.arg(&keyring).arg(&file);
                if let Err(code) = expect {
                    tools::refuses(&mut verifier, &format!("\"{code}\""))?;
                } else {
                    let result = canon_hash::parse(process::output(&mut verifier)?.as_bytes())?;
                    ensure!(
                        text_at(&result, &["body", "receipt_id"])? == id,
                        "{verifier:?} verified another body"
                    );
                }
            }
        }
    }
    println!("both accept fresh records and proofs, and refuse altered copies");
    Ok(())
}

/// A file, and the code that it must be refused with.
type Evidence = (String, Result<(), &'static str>);

fn evidence(home: &Home, id: &str) -> Result<[Evidence; 6]> {
    let (record, proof) = (
        home.text(&["receipt", "show", id])?,
        home.text(&["audit", "prove", id])?,
    );
    let json = canon_hash::parse(record.as_bytes())?;
    let sibling = proof.lines().nth(3).context("the proof has no path")?;
    let root = proof
        .lines()
        .nth_back(2)
        .context("the proof has no checkpoint")?;
    Ok([
        (
            alter(&record, text_at(&json, &["payload", "body_cbor_hex"])?),
            Err("signature_invalid"),
        ),
        (
            alter(&record, text_at(&json, &["ts"])?),
            Err("record_hash_mismatch"),
        ),
        (alter(&proof, sibling), Err("not_included")),
        (alter(&proof, root), Err("log_signature_invalid")),
        (record, Ok(())),
        (proof, Ok(())),
    ])
}
