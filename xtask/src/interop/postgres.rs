//! The ledger on a real PostgreSQL server: its conformance suite, the move, a fleet, and TLS.

mod cluster;
mod connecting;
mod fleet;
mod moving;

use std::process::Command;

use anyhow::{Context, Result};
use canon_hash::Value;

pub(crate) use self::cluster::Cluster;
use super::home::Home;
use super::tools;
use crate::process::{self, command};

pub(super) fn run() -> Result<()> {
    let cluster = Cluster::start()?;
    run_tests(
        &cluster,
        "ledger",
        "ledger",
        "--lib --test it -- --include-ignored",
    )?;
    run_tests(
        &cluster,
        "engine",
        "trips",
        "--test it -- --ignored round_trips",
    )?;
    run_tests(
        &cluster,
        "engine",
        "sessions",
        "--test it -- --ignored sessions",
    )?;
    moving::first_use(&cluster).context("first use")?;
    moving::run(&cluster).context("the move")?;
    fleet::run(&cluster).context("the fleet")?;
    // Last, since it turns TLS off.
    connecting::run(&cluster).context("connecting")
}

/// Runs tests of one crate against an empty database.
fn run_tests(cluster: &Cluster, name: &str, database: &str, which: &str) -> Result<()> {
    cluster.create_database(database)?;
    let test = format!("test --quiet --package cruxjev-{name} --features postgres {which}");
    let url = cluster.url("127.0.0.1", database);
    tools::run(
        command(env!("CARGO"))
            .args(test.split(' '))
            .env("CRUX_JEV_TEST_DATABASE_URL", url),
    )
}

/// One machine: a home, and the URL that it is given. An empty URL counts as none.
#[derive(Clone, Copy)]
struct Node<'a> {
    home: &'a Home,
    url: &'a str,
}

impl Node<'_> {
    /// `crux-jev` with these words, run beside the home.
    fn command(&self, words: &str) -> Command {
        let mut cli = self.home.command(&words.split(' ').collect::<Vec<_>>());
        cli.current_dir(self.home.path(""))
            .env("CRUX_JEV_DATABASE_URL", self.url);
        cli
    }

    fn text(&self, words: &str) -> Result<String> {
        process::output(&mut self.command(words))
    }

    fn json(&self, words: &str) -> Result<Value> {
        Ok(canon_hash::parse(self.text(words)?.as_bytes())?)
    }

    fn save(&self, name: &str, words: &str) -> Result<()> {
        self.home.write(name, self.text(words)?).map(drop)
    }

    fn refuses(&self, words: &str, reason: &str) -> Result<()> {
        tools::refuses(&mut self.command(words), reason)
    }

    /// The Decision on one call, under the `policy.toml` beside the home.
    fn govern(&self, tool: &str, order: usize) -> Result<Value> {
        self.home.write("call.json", call(tool, order))?;
        self.json("govern --policy policy.toml --lines call.json")
    }

    /// Has a refund escalate, and grants it.
    fn grant_refund(&self, order: usize) -> Result<()> {
        let decision = self.govern("refund", order)?;
        let request = super::home::text_at(&decision, &["approval", "request_id"])?;
        self.text(&format!("approvals approve {request}")).map(drop)
    }
}

fn call(tool: &str, order: usize) -> String {
    let payload = canon_hash::json!({"tool": tool, "args": {"order": order}});
    canon_hash::json!({"type": "TOOL_CALL", "agent_id": "bot", "payload": payload}).to_string()
}

/// A new home with a policy beside it: `refund` needs approval, and `send` has a limit.
fn home_with_limit(sends: usize) -> Result<Home> {
    let home = Home::fresh()?;
    let policy = format!(
        "name = 'fleet'\ndefault = 'allow'\n\
         [[rule]]\nid = 'refunds'\nkind = 'RequireApproval'\ntools = ['refund']\n\
         [[rule]]\nid = 'sends'\nkind = 'RateLimit'\ntools = ['send']\nmax = {sends}\nwindow = '1h'\n"
    );
    home.write("policy.toml", policy)?;
    Ok(home)
}

/// Copies what the manual says that servers share.
fn share_keys(from: &Home, to: &Home) -> Result<()> {
    std::fs::create_dir_all(to.path("home"))?;
    for file in ["home/keyring.json", "home/jwks.json", "home/keys.json"] {
        std::fs::copy(from.path(file), to.path(file))?;
    }
    Ok(())
}
