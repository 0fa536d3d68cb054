//! `hook`: answers one event of a coding agent, or registers itself to be asked.

pub(super) mod doctor;
mod install;
mod journal;
mod settings_file;
mod watchdog;

use std::io;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use engine::gate::Gate;
use engine::{Env, Error, text};
use hosts::hook::{Event, HOST_TIMEOUT_SECONDS, Host, Reply};

use super::gate::GateArgs;
use crate::Context;
use crate::exit::Exit;
use crate::output;

/// Exit 2, the one refusal that every host obeys.
const REFUSED: Exit = Exit::Invalid;

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    after_help = r#"The host runs `crux-jev hook HOST` with an event on stdin. Every failure is exit 2, a refusal.

Examples:
  crux-jev hook install claude
  echo '{"hook_event_name": "PreToolUse", "tool_name": "Bash",
         "tool_input": {"command": "git reset --hard"}}' | crux-jev hook claude"#
)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<install::Command>,
    /// The host that sends the event
    #[arg(required = true, value_parser = host_parser())]
    host: Option<Host>,
    #[command(flatten)]
    gate: GateArgs,
    /// Refuse if there is no Decision after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..HOST_TIMEOUT_SECONDS - 4))]
    timeout: u64,
}

impl Args {
    pub(crate) fn run(mut self, context: &Context) -> Result<Exit, Error> {
        match (self.command.take(), self.host) {
            (Some(command), _) => command.run(context),
            (None, Some(host)) => Ok(self.answer(host, &context.env).unwrap_or_else(|error| {
                output::note(hosts::failure(&error));
                REFUSED
            })),
            (None, None) => Err(Error::invalid("no_host", "name the host")),
        }
    }

    /// A host gets no JSON but its own.
    pub(crate) fn success_flag(&self) -> Option<&'static str> {
        self.command.as_ref().map(|_| "ok")
    }

    fn answer(&self, host: Host, env: &Env) -> Result<Exit, Error> {
        let limit = Duration::from_secs(self.timeout);
        let watchdog = watchdog::start(limit)?;
        let reply = self.judge(host, &impatient(env, limit));
        watchdog.claim();
        let Reply { json, refusal } = reply?;
        if let Some(reason) = &refusal {
            output::note(reason);
        }
        if let Some(json) = json {
            check_stdout()?;
            output::write(format!("{json}\n").as_bytes())?;
        }
        Ok(refusal.map_or(Exit::Success, |_| REFUSED))
    }

    fn judge(&self, host: Host, env: &Env) -> Result<Reply, Error> {
        let stdin = text::read(io::stdin(), "stdin")?;
        let event = Event::parse(host, self.gate.agent.as_deref(), stdin.as_bytes())?;
        let gate = Gate::open(env, &self.gate.options())?.with_notices(output::report);
        let decision = gate.govern(event.behavior(), event.rewrite())?;
        Ok(event.reply(&decision, &self.gate.approver(env, &gate)))
    }
}

fn host_parser() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::ALL.map(Host::name))
        .try_map(|name| Host::named(&name).ok_or("no such host"))
}

/// Gives up on Jev before the watchdog gives up on us, so that the block is recorded.
fn impatient(env: &Env, limit: Duration) -> Env {
    let patience = env.text("CRUX_JEV_TIMEOUT");
    let patience = patience.unwrap_or_else(|| (limit.as_secs_f64() * 0.8).to_string());
    env.clone().with("CRUX_JEV_TIMEOUT", patience)
}

/// Rust opens `/dev/null` in place of a closed stdout, where a reply would be lost without error.
fn check_stdout() -> Result<(), Error> {
    #[cfg(unix)]
    {
        use std::io::IsTerminal;
        use std::os::fd::AsFd;
        use std::os::unix::fs::FileTypeExt;

        let stdout = io::stdout().as_fd().try_clone_to_owned();
        let metadata = stdout.and_then(|stdout| std::fs::File::from(stdout).metadata());
        let kind = metadata.map_err(Error::cannot_output)?.file_type();
        if kind.is_char_device() && !io::stdout().is_terminal() {
            return Err(Error::unavailable("closed_pipe", "stdout is closed"));
        }
    }
    Ok(())
}
