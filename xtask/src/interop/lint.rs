//! Lints all Python and JavaScript in the repository, and checks the types of all but tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::python;
use super::tools::{self, Venv};
use crate::process::{command, root};

const CONFIGURATION: &str = "xtask/src/interop/lint";
const NO_TESTS: &str = ":(exclude,glob)**/tests/**";

pub(super) fn run() -> Result<()> {
    python().and(javascript())
}

fn python() -> Result<()> {
    let (venv, all) = (Venv::shared()?, tools::files(&["*.py", "*.pyi"])?);
    tools::run(
        venv.command("ruff")
            .args(["check", "--no-cache"])
            .args(&all),
    )?;

    // One run for each program, since two programs may have modules of the same name.
    let mut programs = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
    for file in tools::files(&["*.py", "*.pyi", NO_TESTS])? {
        let is_outside_package = |folder: &&Path| !root().join(folder).join("__init__.py").exists();
        let folder = file
            .ancestors()
            .skip(1)
            .find(is_outside_package)
            .unwrap_or(Path::new(""));
        programs
            .entry(folder.to_owned())
            .or_default()
            .push(file.clone());
    }
    for (folder, files) in &programs {
        let mut mypy = venv.command("mypy");
        mypy.args([
            "--strict",
            "--ignore-missing-imports",
            "--no-error-summary",
            "--cache-dir",
        ]);
        mypy.arg(tools::cache("mypy")?);
        if folder == Path::new(python::PACKAGE) {
            let interpreter = python::dependencies()?.command("python");
            mypy.arg("--python-executable")
                .arg(interpreter.get_program());
        }
        tools::run(mypy.args(files))?;
    }
    Ok(())
}

fn javascript() -> Result<()> {
    // The linters sit above the mirror, where each script in it finds their type declarations.
    let linters = tools::cache("node")?;
    for name in ["package.json", "eslint.config.js"] {
        fs::copy(root().join(CONFIGURATION).join(name), linters.join(name))?;
    }
    tools::npm_install(&linters)?;
    let not_configuration = format!(":(exclude){CONFIGURATION}");
    let scripts = |more| ["*.js", "*.mjs", &not_configuration, more];
    let mirror = tools::node_mirror(&scripts("*package.json"))?;
    let run = |linter: &str, options: &str, files: Vec<PathBuf>| {
        let mut linter = command(linters.join("node_modules/.bin").join(linter));
        tools::run(
            linter
                .current_dir(&mirror)
                .args(options.split(' '))
                .args(files),
        )
    };
    run(
        "eslint",
        "--max-warnings 0",
        tools::files(&scripts("*.js"))?,
    )?;
    let strict = "--noEmit --allowJs --checkJs --strict --skipLibCheck --target es2024 --module nodenext --types node";
    run("tsc", strict, tools::files(&scripts(NO_TESTS))?)
}
