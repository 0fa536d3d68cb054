//! The `crux-jev` command: arguments in, one result out, and an exit code that can be trusted.

mod commands;
mod exit;
mod input;
mod output;

use std::process::ExitCode;

use clap::Parser;
use engine::Env;

use crate::commands::Command;
use crate::output::Output;

/// Decide what an AI agent may do, and prove it offline.
#[derive(Parser)]
#[command(name = "crux-jev", version)]
struct Cli {
    /// Print JSON even on a terminal
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

/// What every command is run with.
struct Context {
    env: Env,
    output: Output,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let context = Context {
        env: Env::from_process(),
        output: Output::new(cli.json),
    };
    let flag = cli.command.success_flag();
    let exit = cli
        .command
        .run(&context)
        .unwrap_or_else(|error| context.output.failure(flag, &error));
    ExitCode::from(exit as u8)
}
