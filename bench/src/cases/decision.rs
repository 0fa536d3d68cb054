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
        under_a_limit(rig, &behaviors)?,
    ])
}

/// One home holds both limits, so that only the number of calls in the window differs.
fn under_a_limit(rig: &Rig, behaviors: &[(Behavior, Outcome)]) -> Result<Row> {
    const FULL: usize = 100_000;
    let home = Home::empty(rig)?;
    let engine = home.engine()?;
    let limited = |id: &str| {
        let rule = format!(
            "\n[[rule]]\nid = '{id}'\nkind = 'RateLimit'\nmax = 1000000\nwindow = '1d'\nper = 'all'\n"
        );
        let text = std::fs::read_to_string(home::starter())? + &rule;
        anyhow::Ok(LoadedPolicy::read(&rig.file("limited.toml", text)?)?)
    };
    let (full, few) = (limited("full")?, limited("few")?);
    // One call in ten is blocked, and is not counted.
    home.fill(&full, FULL * 10 / 9 + 1)?;
    home.fill(&few, 100 * 10 / 9)?;
    let (ours, base) = measure::by_turns(
        100,
        |round| govern(&engine, &full, behaviors.get(round)),
        |round| govern(&engine, &few, behaviors.get(round)),
    )?;
    let work = "Under a limit with 100,000 calls in its window";
    Ok(Row::cost(work, Figure::Seconds(ours), "one with 100", base).target(1.5))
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
