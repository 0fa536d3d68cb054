//! Auditing a long log, and what its length costs everything else.

use anyhow::{Context, Result, ensure};
use engine::LoadedPolicy;
use fastrand::Rng;
use rusqlite::{Connection, OpenFlags};

use super::{decision, receipts};
use crate::home::{self, Home};
use crate::measure::{self, Usage};
use crate::report::Figure::{Bytes, PerSecond, Seconds};
use crate::report::Row;
use crate::rig::Rig;

const SHORT: usize = 10_000;
const LONG: usize = 1_000_000;
const ROUNDS: usize = 2000;

pub(super) fn run(rig: &Rig) -> Result<Vec<Row>> {
    let usage = audit(rig, LONG, "audit verify")?;
    let ours = usage.seconds / LONG as f64;
    let signed = audit(rig, SHORT, "audit verify --signatures")?.seconds / SHORT as f64;
    let python = receipts::python(rig, SHORT)? / SHORT as f64;
    let mut rows = vec![
        Row::faster("`audit verify`, each record", ours, "Python", python).target(30.0),
        Row::faster("The same with `--signatures`", signed, "Python", python),
        Row::alone("`audit verify`, records", PerSecond(1.0 / ours)).target(200_000.0),
        Row::alone("`audit verify`, memory", Bytes(usage.bytes)).target(100e6),
    ];
    rows.extend(operations(rig)?);
    Ok(rows)
}

/// What it takes to verify a log of this many records.
pub(super) fn audit(rig: &Rig, records: usize, words: &str) -> Result<Usage> {
    let usage = measure::process(rig, 3, &Home::filled(rig, records)?.command(words))?;
    home::expect_verified(&canon_hash::parse(&usage.stdout)?, records)?;
    Ok(usage)
}

fn operations(rig: &Rig) -> Result<Vec<Row>> {
    let (long, short) = (Log::copy(rig, LONG)?, Log::copy(rig, SHORT)?);
    let policy = LoadedPolicy::read(&home::starter())?;
    let behaviors = decision::behaviors(ROUNDS)?;
    let append =
        |log: &Log, round: usize| decision::govern(&log.engine, &policy, behaviors.get(round));
    let compare = |work: &str, operation: &dyn Fn(&Log, usize) -> Result<()>| {
        let (at_long, at_short) = measure::by_turns(
            ROUNDS,
            |round| operation(&long, round),
            |round| operation(&short, round),
        )?;
        Ok(Row::cost(work, Seconds(at_long), "at 10,000", at_short).target(1.5))
    };
    [
        compare("Look up and verify a record", &Log::look_up),
        compare("Prove a record", &Log::prove),
        compare("Append a Decision", &append),
    ]
    .into_iter()
    .collect()
}

struct Log {
    engine: engine::Engine,
    /// Of random records. Proofs take other ones than lookups, which would have warmed their pages.
    ids: Vec<String>,
}

impl Log {
    fn copy(rig: &Rig, records: usize) -> Result<Self> {
        let home = Home::filled(rig, records)?.copy(rig)?;
        let db = Connection::open_with_flags(
            home.path.join("ledger.db"),
            OpenFlags::SQLITE_OPEN_READ_WRITE,
        )?;
        let mut rng = Rng::with_seed(1);
        let id = |_| {
            db.query_row(
                "SELECT id FROM records WHERE seq = ?1",
                [rng.i64(0..records as i64)],
                |row| row.get(0),
            )
        };
        let ids = (0..2 * ROUNDS).map(id).collect::<Result<_, _>>()?;
        drop(db);
        Ok(Self {
            engine: home.engine()?,
            ids,
        })
    }

    fn look_up(&self, round: usize) -> Result<()> {
        let entry = audit::entry(&self.engine, self.ids.get(round).context("no id")?)?;
        ensure!(entry.verified, "a record does not verify");
        Ok(())
    }

    fn prove(&self, round: usize) -> Result<()> {
        Ok(audit::prove(&self.engine, self.ids.get(ROUNDS + round).context("no id")?).map(drop)?)
    }
}
