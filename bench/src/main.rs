//! Measures crux-jev beside its peers. `cargo xtask bench` installs them and runs this.
//!
//! A missed target is reported. Results that differ from a peer's fail the run.

#![expect(
    clippy::indexing_slicing,
    reason = "only JSON values are indexed, which gives null where a member is absent"
)]

mod cases;
mod chart;
mod home;
mod inputs;
mod measure;
mod report;
mod rig;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

use crate::report::Table;
use crate::rig::Rig;

#[derive(Parser)]
struct Options {
    /// The cases to run
    #[arg(required = true)]
    cases: Vec<String>,
    /// Put the tables and the chart in docs/performance.md
    #[arg(long)]
    write: bool,
    /// Cargo's build folder
    #[arg(long)]
    target: PathBuf,
    #[command(flatten)]
    peers: rig::Peers,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let rig = Rig::new(&options.target, options.peers)?;
    let machine = report::machine()?;
    println!("{machine}");

    let mut tables = Vec::new();
    for wanted in &options.cases {
        let case = cases::ALL.iter().find(|(name, ..)| name == wanted);
        let (name, title, run) = case.with_context(|| format!("there is no case {wanted:?}"))?;
        let rows = run(&rig).with_context(|| format!("the case `{name}` failed"))?;
        let table = Table { title, rows };
        println!("\n{table}");
        tables.push(table);
    }
    println!("{}", report::tally(&tables));
    if options.write {
        report::publish(&machine, &tables)?;
    }
    Ok(())
}
