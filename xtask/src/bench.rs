//! Installs the peers, builds the benchmark in `bench/`, and runs it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::interop::postgres::Cluster;
use crate::interop::tools::{self, Venv};
use crate::process::{self, command, root};

const CASES: [&str; 12] = [
    "digest", "receipts", "log", "rules", "detect", "decision", "session", "process", "serve",
    "postgres", "fleet", "scale",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The cases to run [default: all]
    #[arg(value_name = "CASE", value_parser = PossibleValuesParser::new(CASES))]
    cases: Vec<String>,
    /// Another build of crux-jev. `serve` must reach 80% of its Decisions a second
    #[arg(long, value_name = "PROGRAM")]
    baseline: Option<PathBuf>,
    /// Put the tables and the chart in docs/performance.md
    #[arg(long, conflicts_with = "cases")]
    write: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let wants = |case: &str| options.cases.is_empty() || options.cases.iter().any(|it| it == case);
    build_product()?;
    tools::apt(&["time"])?;

    let mut bench = command(tools::target().join("dist/cruxjev-bench"));
    bench.arg("--target").arg(tools::target());
    if ["digest", "receipts", "log", "detect"]
        .into_iter()
        .any(wants)
    {
        let venv = Venv::new("bench", "bench/peers/requirements.txt")?;
        bench
            .arg("--python")
            .arg(venv.command("python").get_program());
    }
    if let Some(baseline) = &options.baseline {
        bench.arg("--baseline").arg(std::path::absolute(baseline)?);
    }
    if wants("rules") {
        bench.arg("--cedar").arg(build_cedar()?);
    }
    if wants("detect") {
        match fetch_gitleaks() {
            Ok(program) => drop(bench.arg("--gitleaks").arg(program)),
            Err(error) => eprintln!("gitleaks will not be measured: {error:#}"),
        }
    }
    let cluster = (wants("postgres") || wants("fleet"))
        .then(Cluster::start)
        .transpose()?;
    if let Some(cluster) = &cluster {
        bench.env("BENCH_DATABASE_URL", cluster.create_database("bench")?);
        bench.env(
            "BENCH_FLEET_DATABASE_URL",
            cluster.create_database("fleet")?,
        );
    }
    bench.args(options.write.then_some("--write"));
    tools::run(bench.args(CASES.into_iter().filter(|case| wants(case))))
}

fn cargo_build(manifest: &str, profile: &str) -> Command {
    let mut cargo = command(env!("CARGO"));
    cargo.args(["build", "--profile", profile, "--manifest-path", manifest]);
    cargo
}

fn build_product() -> Result<()> {
    ensure!(
        profiles("Cargo.toml")? == profiles("bench/Cargo.toml")?,
        "bench/Cargo.toml must have the product's `release` and `dist` profiles"
    );
    fs::copy(root().join("Cargo.lock"), root().join("bench/Cargo.lock"))?;
    tools::run(
        cargo_build("bench/Cargo.toml", "dist")
            .args([
                "--package=crux-jev",
                "--package=cruxjev-bench",
                "--target-dir",
            ])
            .arg(tools::target()),
    )
}

/// The end of a manifest, from its `release` profile on.
fn profiles(manifest: &str) -> Result<Option<String>> {
    let text = fs::read_to_string(root().join(manifest))?;
    Ok(text
        .split_once("[profile.release]")
        .map(|(_, rest)| rest.into()))
}

fn build_cedar() -> Result<PathBuf> {
    let target = tools::target().join("cedar");
    tools::run(
        cargo_build("bench/cedar/Cargo.toml", "release")
            .args(["--locked", "--target-dir"])
            .arg(&target),
    )?;
    Ok(target.join("release/cedar-peer"))
}

/// Unpacks Debian 13's package, from this machine's mirror. The system's own lists are not touched.
fn fetch_gitleaks() -> Result<PathBuf> {
    let folder = tools::cache("gitleaks")?;
    let program = folder.join("usr/bin/gitleaks");
    if program.exists() {
        return Ok(program);
    }
    let mirrors = ["indextargets", "--format=$(REPO_URI)", "Label: Debian"];
    let mirrors = process::output(command("apt-get").args(mirrors))?;
    let mirror = mirrors
        .lines()
        .next()
        .context("apt knows no Debian mirror")?;

    let scratch = tempfile::tempdir()?;
    let keyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
    let source = format!("deb [signed-by={keyring}] {mirror} trixie main\n");
    fs::write(scratch.path().join("sources.list"), source)?;
    fs::create_dir(scratch.path().join("lists"))?;
    let here = scratch.path().display();
    for action in [["update", "-qq"], ["download", "gitleaks"]] {
        tools::run(
            Command::new("apt-get")
                .current_dir(&scratch)
                .args(action)
                .args([
                    format!("-oDir::Etc::SourceList={here}/sources.list"),
                    "-oDir::Etc::SourceParts=-".into(),
                    format!("-oDir::State::Lists={here}/lists"),
                    format!("-oDir::Cache={here}"),
                ]),
        )?;
    }
    let package = fs::read_dir(&scratch)?
        .filter_map(|entry| Some(entry.ok()?.path()))
        .find(|path| path.extension().is_some_and(|extension| extension == "deb"))
        .context("apt downloaded no package")?;
    tools::run(
        command("dpkg-deb")
            .arg("--extract")
            .arg(package)
            .arg(&folder),
    )?;
    Ok(program)
}
