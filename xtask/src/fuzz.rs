//! Builds the targets in `fuzz/` for libFuzzer, and runs them two at a time.

mod seeds;

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::PossibleValuesParser;

use crate::interop::tools;
use crate::process::{command, root};

const TARGETS: [&str; 11] = [
    "json", "cbor", "keyring", "mandate", "proof", "bundle", "shell", "hook", "mcp", "model",
    "policy",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The targets to run [default: all]
    #[arg(value_name = "TARGET", value_parser = PossibleValuesParser::new(TARGETS))]
    targets: Vec<String>,
    /// How long to run each
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Run the targets as they were last built
    #[arg(long)]
    no_build: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let wanted = |target: &&str| options.targets.iter().any(|name| name == target);
    let targets: Vec<&str> = TARGETS
        .into_iter()
        .filter(|target| options.targets.is_empty() || wanted(target))
        .collect();
    if !options.no_build {
        build(&targets)?;
    }
    let programs = &root().join("fuzz/target/debug");

    let mut failed = Vec::new();
    for pair in targets.chunks(2) {
        thread::scope(|scope| {
            let start = |target| scope.spawn(move || fuzz(target, programs, options.seconds));
            let runs: Vec<_> = pair.iter().copied().map(start).collect();
            for (target, run) in pair.iter().zip(runs) {
                match run.join().unwrap_or_else(|_| bail!("its thread panicked")) {
                    Ok(summary) => println!("{target:<8} {summary}"),
                    Err(error) => {
                        eprintln!("{target:<8} error: {error:#}");
                        failed.push(*target);
                    }
                }
            }
        });
    }
    ensure!(failed.is_empty(), "failed targets: {}", failed.join(", "));
    Ok(())
}

fn build(targets: &[&str]) -> Result<()> {
    if command("c++").arg("--version").output().is_err() {
        tools::apt(&["g++"])?;
    }
    // The product is fuzzed with the dependencies that it ships with.
    fs::copy(root().join("Cargo.lock"), root().join("fuzz/Cargo.lock"))?;
    tools::run(
        command(env!("CARGO"))
            .current_dir(root().join("fuzz"))
            .env("RUSTC_WRAPPER", root().join("fuzz/instrument.sh"))
            .args(["build", "--target-dir=target"])
            .args(targets.iter().map(|target| format!("--bin={target}"))),
    )
}

/// Runs one target, and says how far it got.
fn fuzz(target: &str, programs: &Path, seconds: u32) -> Result<String> {
    let (corpus, findings) = (folder("corpus", target)?, folder("artifacts", target)?);
    for (number, seed) in seeds::of(target)?.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed)?;
    }
    let output = command(programs.join(target))
        .arg(corpus)
        .arg(format!("-artifact_prefix={}/", findings.display()))
        .arg(format!("-max_total_time={seconds}"))
        .args(["-timeout=10", "-rss_limit_mb=512"])
        .output()
        .context("cannot start it")?;
    let log = String::from_utf8_lossy(&output.stderr);
    let is_progress = |line: &&str| line.starts_with(['#', '\t']);
    let (progress, rest): (Vec<_>, Vec<_>) = log.lines().partition(is_progress);
    ensure!(output.status.success(), "\n{}", rest.join("\n"));

    // Such as `#4096 DONE cov: 210 ft: 512 corp: 80/2Kb …`.
    let last = progress.iter().rfind(|line| line.contains("DONE"));
    let words: Vec<_> = last.iter().flat_map(|it| it.split_whitespace()).collect();
    let [runs, _, "cov:", edges, _, _, "corp:", corpus, ..] = words[..] else {
        bail!("it printed no summary:\n{log}");
    };
    let runs = runs.trim_start_matches('#');
    Ok(format!(
        "{runs:>10} runs {edges:>6} edges   corpus {corpus}"
    ))
}

fn folder(kind: &str, target: &str) -> Result<PathBuf> {
    let folder = root().join("fuzz").join(kind).join(target);
    fs::create_dir_all(&folder)?;
    Ok(folder)
}
