//! `hook`: answers one event of a coding agent, or registers itself to be asked.

pub(super) mod doctor;
mod install;
mod journal;
mod machine;
mod settings_file;
mod watchdog;

use std::io::{self, Read};
use std::sync::OnceLock;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use diagnostic::Error;
use gate::Ruling;
use home::{Env, text};
use hosts::hook::{Event, HOST_TIMEOUT_SECONDS, HOSTS, Host, Reply};

use self::machine::ThisMachine;
use super::gate::GateArgs;
use crate::exit::Exit;
use crate::{Context, output};

/// Exit 2, the one refusal that every host obeys.
const REFUSED: Exit = Exit::Invalid;
/// More than can be judged, because an event must be read to its end for its result to be withheld.
const MAX_EVENT_BYTES: u64 = 256 << 20;

/// The event, where the watchdog's thread can see it.
static STDIN: OnceLock<Vec<u8>> = OnceLock::new();

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    after_help = r#"The host runs `crux-jev hook HOST` with an event on stdin. Every failure is a refusal.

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
    host: Option<&'static Host>,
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
            (None, Some(host)) => Ok(self.answer(host, &context.env)),
            (None, None) => Err(Error::invalid("no_host", "name the host")),
        }
    }

    /// A host gets no JSON but its own.
    pub(crate) fn success_flag(&self) -> Option<&'static str> {
        self.command.as_ref().map(|_| "ok")
    }

    fn answer(&self, host: &'static Host, env: &Env) -> Exit {
        let failure = move |error: &Error| {
            Reply::failure(host, STDIN.get().map_or(&[], Vec::as_slice), error)
        };
        let limit = Duration::from_secs(self.timeout);
        let watchdog = match watchdog::start(limit, move |error| send(failure(error))) {
            Ok(watchdog) => watchdog,
            Err(error) => return send(failure(&error)),
        };
        // After the claim, a time-out can only exit 2, which hides no result. So the reply comes first.
        let reply = self.judge(host, &impatient(env, limit));
        let reply = reply.unwrap_or_else(|error| failure(&error));
        watchdog.claim();
        send(reply)
    }

    fn judge(&self, host: &'static Host, env: &Env) -> Result<Reply, Error> {
        let mut stdin = Vec::new();
        let read = io::stdin().take(MAX_EVENT_BYTES).read_to_end(&mut stdin);
        read.map_err(|error| Error::invalid("cannot_read", error).at("stdin"))?;
        let json = text::read(STDIN.get_or_init(|| stdin).as_slice(), "stdin")?;
        let event = Event::parse(host, self.gate.agent.as_deref(), json.as_bytes())?;

        let (options, machine) = (self.gate.options(), ThisMachine(env));
        let gate = options.open(env, output::report)?;
        let decision = gate.govern(event.behavior(), event.rewrite(&machine))?;
        let reply = event.reply(&decision, &self.gate.approver(env, &*gate), &machine);
        if let Some(request) = &reply.superseded_request {
            let by = format!("{}'s own prompt", host.name);
            gate.rule_on(request, Ruling::Cancel, &by, None)?;
        }
        Ok(reply)
    }
}

/// Prints a reply, and gives the status to exit with.
fn send(reply: Reply) -> Exit {
    reply.refusal.iter().for_each(output::note);
    let print = |json| check_stdout().and_then(|()| output::write(format!("{json}\n").as_bytes()));
    match reply.json.map_or(Ok(()), print) {
        Ok(()) if reply.refusal.is_none() => return Exit::Success,
        Ok(()) => {}
        Err(error) => output::note(hosts::failure(&error)),
    }
    REFUSED
}

fn host_parser() -> impl TypedValueParser<Value = &'static Host> {
    PossibleValuesParser::new(HOSTS.iter().map(|host| host.name))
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
