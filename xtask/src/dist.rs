//! The release archive: the binary, its manual in three forms, the policies and the licence.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::interop::tools;
use crate::process::{self, command, root};

/// The manual, and all that it links to.
const TEXTS: [&str; 9] = [
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
    "crates/cli/examples",
    "docs",
    "examples",
    "fixtures",
    "policies",
    "verify.html",
];

const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "crux-jev.bash"),
    ("zsh", "_crux-jev"),
    ("fish", "crux-jev.fish"),
    ("powershell", "crux-jev.ps1"),
];

pub(crate) fn run() -> Result<()> {
    println!("{}", archive(&binary()?)?.display());
    Ok(())
}

/// The file that `CRUX_JEV_BINARY` names, else a fresh build with the `dist` profile.
pub(crate) fn binary() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os("CRUX_JEV_BINARY") {
        return Ok(std::path::absolute(path)?);
    }
    let build = [
        "build",
        "--profile=dist",
        "--locked",
        "--package",
        "crux-jev",
    ];
    tools::run(command(env!("CARGO")).args(build))?;
    Ok(tools::target().join("dist").join(file_name()))
}

/// Writes the archive, with its checksum beside it, and gives its path.
pub(crate) fn archive(binary: &Path) -> Result<PathBuf> {
    let host = process::output(command("rustc").args(["--print", "host-tuple"]))?;
    let name = format!("crux-jev-{}-{}", env!("CARGO_PKG_VERSION"), host.trim());
    let scratch = tempfile::tempdir()?;
    fill(&scratch.path().join(&name), binary)?;

    let folder = tools::target().join("dist");
    fs::create_dir_all(&folder)?;
    let file = format!("{name}.tar.gz");
    // Without an owner the archive would hold the name of whoever built it.
    let create = ["--owner=0", "--group=0", "--numeric-owner", "-czf", &file];
    let mut tar = command("tar");
    tar.current_dir(&folder).args(create);
    tools::run(tar.arg("-C").arg(scratch.path()).arg(name))?;
    let checksum = process::output(command("sha256sum").current_dir(&folder).arg(&file))?;
    fs::write(folder.join(format!("{file}.sha256")), checksum)?;
    Ok(folder.join(file))
}

fn fill(folder: &Path, binary: &Path) -> Result<()> {
    for file in tools::files(&TEXTS)? {
        let copy = folder.join(&file);
        fs::create_dir_all(copy.parent().unwrap_or(folder))?;
        fs::copy(root().join(file), copy)?;
    }
    fs::copy(binary, folder.join(file_name()))?;
    tools::run(command(binary).arg("man").arg(folder.join("man/man1")))?;
    fs::create_dir(folder.join("completions"))?;
    for (shell, file) in COMPLETIONS {
        let script = process::output(command(binary).args(["completions", shell]))?;
        fs::write(folder.join("completions").join(file), script)?;
    }
    Ok(())
}

fn file_name() -> String {
    format!("crux-jev{}", std::env::consts::EXE_SUFFIX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_links_only_to_what_the_archive_holds() {
        let root = root().canonicalize().unwrap();
        let docs = fs::read_dir(root.join("docs")).unwrap();
        let mut pages: Vec<_> = docs.map(|entry| entry.unwrap().path()).collect();
        pages.retain(|page| page.extension().is_some_and(|it| it == "md"));
        pages.extend(["README.md", "CHANGELOG.md", "fixtures/README.md"].map(|it| root.join(it)));
        for page in pages {
            for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
                let link = rest.split([')', '#']).next().unwrap();
                if link.is_empty() || link.contains("://") {
                    continue;
                }
                let is_held =
                    |file: PathBuf| TEXTS.iter().any(|it| file.starts_with(root.join(it)));
                let target = page.with_file_name(link).canonicalize();
                assert!(target.is_ok_and(is_held), "{page:?} links to {link}");
            }
        }
    }
}
