//! Runs the `sh` blocks of each page, in order, with a fresh home and a copy of the samples.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::home::Home;
use super::tools;
use crate::process::{command, root};

pub(super) fn run() -> Result<()> {
    tools::apt(&["jq", "xxd", "openssl", "curl"])?;
    let mut blocks = 0;
    for page in tools::files(&["README.md", "docs/*.md"])? {
        let text = fs::read_to_string(root().join(&page))?;
        check_links(&text, &page)?;
        let script: Vec<&str> = text
            .split("\n```sh\n")
            .skip(1)
            .filter_map(|block| block.split("\n```").next())
            .collect();
        if !script.is_empty() {
            run_script(&script.join("\n")).with_context(|| format!("in {}", page.display()))?;
        }
        blocks += script.len();
    }
    ensure!(blocks > 0, "the docs have no `sh` block");
    println!("{blocks} blocks of commands ran");
    Ok(())
}

fn run_script(script: &str) -> Result<()> {
    let home = Home::fresh()?;
    tools::run(
        command("cp")
            .args(["-r", "examples", "policies", "fixtures"])
            .arg(home.path("")),
    )?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = [tools::target().join("debug")]
        .into_iter()
        .chain(std::env::split_paths(&path));
    // The README builds with Cargo; here that stands for the binary that is already built.
    let script = script
        .replace("cargo run --", "crux-jev")
        .replace("cargo test --workspace", "true");
    let output = home
        .enter(&mut command("bash"))
        .args(["-euxo", "pipefail", "-c", &script])
        .env("PATH", std::env::join_paths(path)?)
        .output()?;
    ensure!(
        output.status.success(),
        "a command failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}

/// Every relative link leads to a file.
fn check_links(text: &str, page: &std::path::Path) -> Result<()> {
    let targets = text
        .split("](")
        .skip(1)
        .filter_map(|rest| rest.split([')', '#']).next());
    for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
        let file = root().join(page).with_file_name(target);
        ensure!(
            file.exists(),
            "{} links to {target}, which does not exist",
            page.display()
        );
    }
    Ok(())
}
