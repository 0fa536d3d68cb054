//! One durable, signed Decision, beside the least that SQLite does for any durable write.

use anyhow::{Context, Result, ensure};
use engine::{Engine, LoadedPolicy};
use rusqlite::Connection;
use verdict::{Behavior, Outcome};

use crate::home::{self, Home};
use crate::report::{Figure, Row};
use crate::rig::Rig;
use crate::{inputs, measure};

const ROUNDS: usize = 3000;

pub(super) fn run(rig: &Rig) -> Result<Vec<Row>> {
    let home = Home::empty(rig)?;
    let (engine, policy) = (home.engine()?, LoadedPolicy::read(&home::starter())?);
    let behaviors = behaviors(ROUNDS)?;

    let bare = Connection::open(rig.path("bare.db"))?;
    bare.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (text TEXT)",
    )?;
    let mut insert = bare.prepare("INSERT INTO rows VALUES ('one short row')")?;

    let (ours, commit) = measure::by_turns(
        ROUNDS,
        |round| govern(&engine, &policy, behaviors.get(round)),
        |_| Ok(insert.execute([]).map(drop)?),
    )?;
    home::expect_records(&home, ROUNDS)?;
    let ours = Figure::Seconds(ours);
    Ok(vec![
        Row::cost(
            "Judge, sign and commit",
            ours,
            "a bare SQLite commit",
            commit,
        )
        .target(4.0),
    ])
}

pub(super) fn behaviors(count: usize) -> Result<Vec<(Behavior, Outcome)>> {
    let calls = (0..count).map(inputs::behavior);
    calls
        .map(|(json, outcome)| Ok((Behavior::from_value(json)?, outcome)))
        .collect()
}

pub(super) fn govern(
    engine: &Engine,
    policy: &LoadedPolicy,
    call: Option<&(Behavior, Outcome)>,
) -> Result<()> {
    let (behavior, expected) = call.context("no Behavior")?;
    ensure!(
        engine.govern(policy, behavior)?.outcome() == *expected,
        "a Decision is wrong"
    );
    Ok(())
}
