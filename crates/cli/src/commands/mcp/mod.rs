//! `mcp`: runs a stdio server behind the gate.

mod pumps;
mod supervisor;

use std::ffi::OsString;
use std::process::{Command, Stdio};

use diagnostic::Error;
use engine::SECRET_VARIABLES;
use hosts::mcp::{Caller, Session};

use super::gate::GateArgs;
use crate::exit::Exit;
use crate::{Context, output};

#[derive(clap::Args)]
#[command(
    after_help = "Give this command to an MCP client in place of the server's own. It exits as the server does.

Example:
  crux-jev mcp --policy policies/starter.toml -- python3 server.py"
)]
pub(crate) struct Args {
    #[command(flatten)]
    gate: GateArgs,
    /// The server and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let gate = self.gate.options().open(&context.env, output::report)?;
        if let Err(warning) = gate.check_rewriter() {
            output::warn(&warning);
        }
        let cwd = std::env::current_dir().ok();
        let caller = Caller {
            approver: self.gate.approver(&context.env, &*gate),
            agent: self.gate.agent.unwrap_or("mcp".into()),
            session: format!("mcp_{}", uuid::Uuid::new_v4().simple()),
            cwd: cwd.map(|cwd| cwd.display().to_string()),
        };

        let mut words = self.command.into_iter();
        let program = words.next().unwrap_or_default();
        let mut server = Command::new(&program);
        server
            .args(words)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        for name in SECRET_VARIABLES {
            server.env_remove(name);
        }
        // A group of its own, so that what a launcher such as `npx` starts can be ended with it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut server, 0);
        let server = server.spawn().map_err(|error| {
            let message = format!("cannot start {}: {error}", program.display());
            Error::invalid("server_not_started", message)
                .with_fix("give the server's program after `--`, by a path that the client can use")
        })?;
        // The code is the server's, and a thread may still be waiting on the client's stdin.
        std::process::exit(supervisor::run(server, Session::new(gate, caller))?)
    }
}
