//! Two servers that share a PostgreSQL database, which is a round trip of 2 ms away.

use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, anyhow};
use testkit::Link;

use super::serve::{Server, load, request};
use crate::home::{self, Home};
use crate::measure;
use crate::report::Figure::PerSecond;
use crate::report::Row;
use crate::rig::Rig;

/// Neither rule blocks a call of the load, but every Decision reads a count and its session.
const STATEFUL: &str = "
[[rule]]
id = 'limit'
kind = 'RateLimit'
max = 1000000
window = '1h'

[[rule]]
id = 'taint'
kind = 'BlockAfter'
after = ['read_inbox']
";

pub(super) fn run(rig: &Rig) -> Result<Vec<Row>> {
    let url = rig.peers.fleet_database.as_ref();
    let url = url.context("BENCH_FLEET_DATABASE_URL is missing")?;
    let (home, link) = (Home::empty(rig)?, Link::to(url, Duration::from_millis(2)));
    let command = |words, url: &str| {
        let mut command = home.command(words);
        command.env("CRUX_JEV_DATABASE_URL", url);
        command
    };
    let token = measure::json(&mut command("token create --agent load", url))?;
    let token = token["token"].as_str().context("no token")?;
    let requests = Vec::from_iter((0..1000).map(|number| request(number, token)));

    // The first record is the token's.
    let (mut rows, mut records) = (Vec::new(), 1);
    for (work, rules, target) in [
        ("Decisions, at 32 connections to each", "", 1500.0),
        ("… under `RateLimit` and `BlockAfter`", STATEFUL, 1000.0),
    ] {
        let policy = rig.file("fleet.toml", fs::read_to_string(home::starter())? + rules)?;
        let serve = "serve --listen 127.0.0.1:0 --policy";
        let start = || Server::start(command(serve, link.url()).arg(&policy));
        let ((_first, here), (_second, there)) = (start()?, start()?);
        let (seconds, decisions) = measure::timed(|| {
            thread::scope(|scope| {
                let other = scope.spawn(|| load(&there, &requests, false));
                let own = load(&here, &requests, false)?;
                let other = other.join().map_err(|_| anyhow!("a client panicked"))??;
                anyhow::Ok(own.len() + other.len())
            })
        });
        let decisions = decisions?;
        records += decisions;
        rows.push(Row::alone(work, PerSecond(decisions as f64 / seconds)).target(target));
    }
    home::expect_verified(&measure::json(&mut command("audit verify", url))?, records)?;
    Ok(rows)
}
