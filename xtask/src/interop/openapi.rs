//! The OpenAPI document is what the handlers' types give, and a TypeScript client that is generated
//! from it compiles and works.

use anyhow::Result;

use super::home::Home;
use super::served::{Served, isolated, token_file};
use super::tools;
use crate::process::command;

const FOLDER: &str = "xtask/src/interop/openapi";

pub(super) fn run() -> Result<()> {
    let is_current = "test --quiet --package cruxjev-server --features schema --lib openapi";
    tools::run(command(env!("CARGO")).args(is_current.split(' ')))?;

    let folder = tools::node_mirror(&[FOLDER])?.join(FOLDER);
    let home = Home::fresh()?;
    let agent = token_file(&home, "agent", &["--agent", "support-bot"])?;
    let operator = token_file(&home, "operator", &["--operator", "on-call"])?;
    let served = Served::start(&home)?;
    let tool = |name: &str| {
        let mut tool = isolated(
            command(folder.join("node_modules/.bin").join(name)),
            &folder,
        );
        tool.current_dir(&folder);
        tool
    };
    let document = format!("{}/openapi.json", served.url);
    tools::run(tool("openapi-typescript").args([&document, "--output", "api.ts"]))?;
    let strict = "--strict --target es2022 --module nodenext --types node client.ts";
    tools::run(tool("tsc").args(strict.split(' ')))?;
    tools::run(
        isolated(command("node"), &folder)
            .arg(folder.join("client.js"))
            .arg(&served.url)
            .args([agent, operator]),
    )
}
