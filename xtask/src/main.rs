//! Development tasks, run as `cargo xtask`.

mod bench;
mod deps;
mod differential;
mod dist;
mod fuzz;
mod interop;
mod process;
mod vectors;

use clap::Parser;

/// Development tasks for this repository.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Fail if a crate depends on something that its job rules out
    Deps,
    /// Compare canon-hash with CPython on generated JSON texts
    Differential(differential::Options),
    /// Regenerate the golden vectors under fixtures/
    Vectors(vectors::Options),
    /// Check our output with other languages' tools, installing them as needed
    Interop(interop::Options),
    /// Measure the product beside its peers, installing them as needed
    Bench(bench::Options),
    /// Fuzz the parsers of outside bytes
    Fuzz(fuzz::Options),
    /// Build the release archive, under target/dist
    Dist,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Deps => deps::run(),
        Task::Differential(options) => differential::run(&options),
        Task::Vectors(options) => vectors::run(&options),
        Task::Interop(options) => interop::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Dist => dist::run(),
    }
}
