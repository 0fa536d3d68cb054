//! Checks that need more than Rust: other people's tools, run against what we build.
//!
//! To add one, write `interop/NAME.rs` with a `run` function and list it in [`STEPS`]. Its scripts
//! go in `interop/NAME/`. [`tools`] installs things, and [`home`] runs the command line.

mod agentdojo;
mod auditor;
mod browser;
mod corecrux;
mod cose;
mod docs;
mod gateway;
mod go;
mod home;
mod hosts;
mod install;
mod limits;
mod lint;
mod mcp;
mod network;
mod notify;
mod openapi;
mod openssl;
pub(crate) mod postgres;
mod python;
mod served;
mod standalone;
mod tappass;
mod teams;
pub(crate) mod tools;
mod typesafe;
mod typescript;
mod upkeep;
mod verifiers;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;

type Step = (&'static str, fn() -> Result<()>);

const STEPS: &[Step] = &[
    ("lint", lint::run),
    ("docs", docs::run),
    ("verifiers", verifiers::run),
    ("openssl", openssl::run),
    ("go", go::run),
    ("cose", cose::run),
    ("standalone", standalone::run),
    ("network", network::run),
    ("mcp", mcp::run),
    ("typesafe", typesafe::run),
    ("hosts", hosts::run),
    ("gateway", gateway::run),
    ("managed", hosts::run_managed),
    ("openapi", openapi::run),
    ("typescript", typescript::run),
    ("notify", notify::run),
    ("tappass", tappass::run),
    ("corecrux", corecrux::run),
    ("agentdojo", agentdojo::run),
    ("python", python::run),
    ("browser", browser::run),
    ("auditor", auditor::run),
    ("postgres", postgres::run),
    ("teams", teams::run),
    ("limits", limits::run),
    ("upkeep", upkeep::run),
    ("gateway-speed", gateway::speed::run),
    ("install", install::run),
];

/// These need an optimised build, and two have time limits that a busy machine would miss.
const ONLY_BY_NAME: [&str; 4] = ["limits", "upkeep", "gateway-speed", "install"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The steps to run [default: all but limits, upkeep, gateway-speed and install]
    #[arg(value_name = "STEP", value_parser = PossibleValuesParser::new(STEPS.iter().map(|(name, _)| *name)))]
    steps: Vec<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut failed = Vec::new();
    for (name, step) in STEPS {
        let by_default = options.steps.is_empty() && !ONLY_BY_NAME.contains(name);
        if !by_default && !options.steps.iter().any(|wanted| wanted == name) {
            continue;
        }
        println!("== {name}");
        if let Err(error) = step() {
            eprintln!("error: {error:#}");
            failed.push(*name);
        }
    }
    ensure!(failed.is_empty(), "failed steps: {}", failed.join(", "));
    Ok(())
}
