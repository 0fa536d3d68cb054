//! The TypeScript package is packed, and installed outside the checkout. There its tests and the
//! manual's examples are compiled against its types, and run against a server.

use std::fs;

use anyhow::{Result, ensure};

use super::home::Home;
use super::served::{ANY_PORT, Served, isolated, token_file};
use super::tools;
use crate::process::{self, command, root};

const PACKAGE: &str = "clients/typescript";

pub(super) fn run() -> Result<()> {
    let home = Home::fresh()?;
    let outside = home.path("project");
    let tests = root().join(PACKAGE).join("tests");
    tools::run(command("cp").arg("-r").arg(&tests).arg(&outside))?;

    let no_tests = format!(":(exclude){PACKAGE}/tests");
    let mirror = tools::node_mirror(&[PACKAGE, "fixtures/verifiers/js", &no_tests])?;
    let mut pack = command("npm");
    pack.args(["pack", "--silent", "--pack-destination"]);
    let packed = process::output(pack.arg(&outside).current_dir(mirror.join(PACKAGE)))?;
    let install = "install --no-audit --no-fund --ignore-scripts --loglevel=error";
    let mut npm = command("npm");
    npm.args(install.split(' ')).current_dir(&outside);
    tools::run(npm.arg(outside.join(packed.trim())))?;

    let manual = fs::read_to_string(root().join("docs/typescript.md"))?;
    let blocks = manual.split("\n```ts\n").skip(1);
    let blocks: Vec<_> = blocks.filter_map(|it| it.split("\n```").next()).collect();
    ensure!(!blocks.is_empty(), "docs/typescript.md has no `ts` block");
    fs::write(outside.join("manual.test.ts"), blocks.join("\n"))?;
    tools::run(command(outside.join("node_modules/.bin/tsc")).current_dir(&outside))?;

    let jev = testkit::jev::answering(0.25);
    let mut serve = home.command(&["serve", "--policy", "policies/starter.toml"]);
    serve.env("TYPESAFE_BASE_URL", jev.url());
    let scope = ["--agent", "support-bot", "--scope", "decide:run"];
    let agent = token_file(&home, "agent", &scope)?;
    let operator = token_file(&home, "operator", &["--operator", "on-call"])?;
    home.save("project/jwks.json", &["key", "show", "--jwks"])?;
    home.save("project/keyring.json", &["key", "show", "--keyring"])?;
    let served = Served::listening(serve, ANY_PORT, &home)?;
    tools::run(
        isolated(command("node"), &outside)
            .args(["--test", "--test-reporter=spec", "--test-concurrency=1"])
            .current_dir(&outside)
            .env("CRUX_JEV_URL", &served.url)
            .env("CRUX_JEV_TOKEN_FILE", agent)
            .env("OPERATOR_TOKEN_FILE", operator)
            .env("VECTORS", root().join("fixtures/vectors")),
    )
}
