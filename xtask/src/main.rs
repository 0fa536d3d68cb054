//! Development tasks, run as `cargo xtask`.

mod deps;
mod differential;
mod process;

use clap::Parser;

/// Development tasks for this repository.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Fail if a crate depends on something that its job rules out
    Deps,
    /// Compare canon-hash with CPython on generated JSON texts
    Differential(differential::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Deps => deps::run(),
        Task::Differential(options) => differential::run(&options),
    }
}
