//! Regenerates the golden vectors with the Python generator, which runs none of our Rust, and
//! `verify.html` from the JavaScript verifier.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::interop::tools::{self, Venv};
use crate::process;

pub(crate) const FOLDER: &str = "fixtures/vectors";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Write nothing, and fail if the vectors or verify.html would change
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let committed = process::root().join(FOLDER);
    let scratch = tempfile::tempdir()?;
    let folder = if options.check {
        scratch.path()
    } else {
        &committed
    };
    tools::run(
        Venv::shared()?
            .command("python")
            .arg("fixtures/generator/generate.py")
            .arg(folder),
    )?;

    let (fresh, committed) = (contents(folder)?, contents(&committed)?);
    let names = fresh.keys().chain(committed.keys());
    let different: BTreeSet<_> = names
        .filter(|name| fresh.get(*name) != committed.get(*name))
        .collect();
    ensure!(
        different.is_empty(),
        "{FOLDER} differs from the generator's output in {different:?}; run `cargo xtask vectors`"
    );
    println!("{} files of vectors are up to date", fresh.len());
    page(options.check)
}

fn page(check: bool) -> Result<()> {
    let path = process::root().join("verify.html");
    let fresh =
        process::output(process::command("node").arg("fixtures/verifiers/js/page/build.js"))?;
    if !check {
        fs::write(&path, &fresh)?;
    }
    ensure!(
        fs::read_to_string(path)? == fresh,
        "verify.html differs from its sources; run `cargo xtask vectors`"
    );
    Ok(())
}

fn contents(folder: &Path) -> Result<BTreeMap<OsString, Vec<u8>>> {
    let read = |entry: fs::DirEntry| Ok((entry.file_name(), fs::read(entry.path())?));
    fs::read_dir(folder)?.map(|entry| read(entry?)).collect()
}
