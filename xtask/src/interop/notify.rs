//! The `standardwebhooks` library accepts what `serve --notify` posts. The two servers are set up as
//! docs/deploy.md says: on one PostgreSQL database, with keys that were made ahead and are read-only.

use anyhow::Result;

use super::home::Home;
use super::postgres::Cluster;
use super::tools::{self, Venv};
use crate::process::root;

pub(super) fn run() -> Result<()> {
    let venv = Venv::new("notify", "xtask/src/interop/notify/requirements.txt")?;
    let (home, cluster) = (Home::fresh()?, Cluster::start()?);
    tools::run(
        home.enter(&mut venv.command("python"))
            .env("CRUX_JEV_DATABASE_URL", cluster.create_database("fleet")?)
            .env("EMPTY_DATABASE_URL", cluster.create_database("empty")?)
            .arg(root().join("xtask/src/interop/notify/check.py"))
            .arg(home.binary()),
    )
}
