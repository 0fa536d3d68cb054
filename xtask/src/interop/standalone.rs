//! Crates outside the checkout take only the hasher or only the verifier by git URL, get no HTTP,
//! TLS or SQL with it, and pass the vectors.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::tools;
use crate::process::{self, command, root};
use crate::vectors;

/// Parts of package names that mean HTTP, TLS or SQL.
const UNWANTED: [&str; 9] = [
    "http", "hyper", "ureq", "reqwest", "tls", "ssl", "sql", "postgres", "tokio",
];

pub(super) fn run() -> Result<()> {
    let repository = snapshot()?;
    check(
        &repository,
        "hasher",
        "cruxjev-canon-hash",
        "canon-hash.v1.json",
    )?;
    check(&repository, "verifier", "cruxjev-receipt", "record.v1.json")
}

/// Commits the working tree to a repository of its own, so that uncommitted work is tested too.
pub(super) fn snapshot() -> Result<PathBuf> {
    let repository = tools::cache("snapshot.git")?;
    tools::run(
        command("git")
            .args(["init", "--quiet", "--bare"])
            .arg(&repository),
    )?;
    for step in [
        "add --all",
        "commit --quiet --allow-empty --no-gpg-sign --no-verify --message snapshot",
    ] {
        let mut git = command("git");
        git.args([
            "-c",
            "user.name=xtask",
            "-c",
            "user.email=xtask@example.invalid",
            "--work-tree=.",
        ]);
        tools::run(git.arg("--git-dir").arg(&repository).args(step.split(' ')))?;
    }
    Ok(repository)
}

fn check(repository: &Path, program: &str, package: &str, vector_file: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let manifest = format!(
        "[package]\nname = '{program}'\nedition = '2024'\n\n[dependencies]\n{package} = {{ git = 'file://{}' }}\n",
        repository.display()
    );
    fs::write(scratch.path().join("Cargo.toml"), manifest)?;
    // The lock file only pins versions: cargo drops from it whatever the crate does not need.
    fs::copy(root().join("Cargo.lock"), scratch.path().join("Cargo.lock"))?;
    fs::create_dir(scratch.path().join("src"))?;
    fs::copy(
        root().join(format!("xtask/src/interop/standalone/{program}.rs")),
        scratch.path().join("src/main.rs"),
    )?;
    let build_folder = tools::cache("standalone")?;
    let cargo = |args: &str| {
        let mut cargo = command(env!("CARGO"));
        cargo
            .current_dir(&scratch)
            .env("CARGO_TARGET_DIR", &build_folder)
            .args(args.split(' '));
        cargo
    };

    let tree = process::output(&mut cargo("tree --quiet --prefix none"))?;
    let packages = tree.lines().filter_map(|line| line.split(' ').next());
    let unwanted: Vec<_> = packages
        .filter(|name| UNWANTED.iter().any(|part| name.contains(part)))
        .collect();
    ensure!(unwanted.is_empty(), "{package} brings in {unwanted:?}");
    tools::run(cargo("run --quiet --").arg(root().join(vectors::FOLDER).join(vector_file)))
}
