//! Compares `canon_hash` with CPython on generated JSON texts.

mod generate;

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{ChildStdin, Stdio};

use anyhow::{Context, Result, ensure};
use canon_hash::{Digest, Error};

use self::generate::Documents;
use crate::process;

const ORACLE: &str = "xtask/src/differential/oracle.py";
const REFUSED: &str = "refused";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many documents to compare
    #[arg(long, default_value_t = 20_000)]
    count: usize,
    /// The same seed gives the same documents
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let documents = || Documents::new(options.seed).take(options.count);
    let mut python = process::command("python3")
        .arg(ORACLE)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start python3")?;
    let (stdin, stdout) = python
        .stdin
        .take()
        .zip(python.stdout.take())
        .context("no pipes to python3")?;
    let compared = std::thread::scope(|scope| {
        // A failed write shows up as a missing answer.
        scope.spawn(|| send(documents(), stdin));
        compare(documents(), BufReader::new(stdout))
    });
    let status = python.wait()?;
    let refused = compared?;
    ensure!(status.success(), "{ORACLE} failed: {status}");
    let Options { count, seed } = options;
    println!("{count} documents agree with CPython (seed {seed}); both refused {refused}");
    Ok(())
}

fn send(documents: impl Iterator<Item = Vec<u8>>, stdin: ChildStdin) -> std::io::Result<()> {
    let mut stdin = BufWriter::new(stdin);
    for document in documents {
        writeln!(stdin, "{}", document.len())?;
        stdin.write_all(&document)?;
    }
    stdin.flush()
}

/// Checks each document against a line of `answers`, and counts those refused.
fn compare(documents: impl Iterator<Item = Vec<u8>>, answers: impl BufRead) -> Result<usize> {
    let mut answers = answers.lines();
    let mut refused = 0;
    for (index, document) in documents.enumerate() {
        let expected = answers.next().context("CPython stopped answering")??;
        for (path, result) in our_answers(&document) {
            let ours = result
                .as_ref()
                .map_or(REFUSED.to_owned(), Digest::to_string);
            ensure!(
                ours == expected,
                "document {index}: CPython gives {expected}, but {path} gives {result:?}\n{}",
                document.escape_ascii()
            );
        }
        refused += usize::from(expected == REFUSED);
    }
    Ok(refused)
}

fn our_answers(document: &[u8]) -> [(&'static str, Result<Digest, Error>); 2] {
    let tree = canon_hash::parse(document);
    [
        ("the text path", canon_hash::digest_json(document)),
        (
            "the Value path",
            tree.and_then(|value| canon_hash::digest(&value)),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_different_or_missing_answer_fails() {
        let check = |document: &str, answer: &str| {
            compare([document.into()].into_iter(), answer.as_bytes()).ok()
        };
        let digest = "sha256:0841d9c183f1f58bbf01efdc438a65bd62449a2e86ba57dc998d1a7508b13580";
        assert_eq!(check(r#""approver: dana""#, digest), Some(0));
        assert_eq!(check("[1,]", REFUSED), Some(1));
        assert_eq!(check("1", digest), None);
        assert_eq!(check("1", REFUSED), None);
        assert_eq!(check("[1,]", digest), None);
        assert_eq!(check("1", ""), None);
    }
}
