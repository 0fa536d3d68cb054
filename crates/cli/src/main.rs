//! The `crux-jev` command: arguments in, one result out, and an exit code that can be trusted.

mod commands;
mod doctor;
mod exit;
mod input;
mod output;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use home::Env;

use crate::commands::{Command, decide};
use crate::output::Output;

/// Decide what an AI agent may do, and prove it offline.
#[derive(Parser)]
#[command(name = "crux-jev", version, after_help = decide::HELP)]
struct Cli {
    /// Print JSON even on a terminal
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten, next_help_heading = "With no command, as for decide")]
    decide: decide::Args,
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
    let command = cli
        .decide
        .or_command(cli.command, Cli::command)
        .unwrap_or_else(|usage| usage.exit());
    let flag = command.success_flag();
    let exit = command
        .run(&context)
        .unwrap_or_else(|error| context.output.failure(flag, &error));
    ExitCode::from(exit as u8)
}
