//! Finding processes and stopping them.

use super::Call;
use crate::danger::{BROAD_KILL, SHUTDOWN};
use crate::options::Options;
use crate::shell::Shell;
use crate::text::{PROCESSES, UNKNOWN, listed};

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    let has = |flags| call.args.iter().any(|arg| listed(flags, arg));
    // These choose a process by its id, by its parent's id, or by the one port that it holds.
    let is_narrow = match call.program {
        "pgrep" | "pkill" => has("-P* --parent* -F --pidfile*") && !has("-PIPE -PROF -PWR -POLL"),
        "ps" => has("-p* -q --pid* --ppid*"),
        "lsof" => has("-p") || call.args.iter().any(|arg| names_port(arg)),
        "fuser" => call
            .args
            .iter()
            .any(|arg| listed("*/tcp */udp tcp udp", arg)),
        "pidof" | "killall" | "jps" | "kill" => false,
        _ => return None,
    };
    match call.program {
        "kill" => kill(shell, call.args),
        _ if is_narrow || has("-0 --help --version -V") => {}
        "killall" if has("-l --list") => {}
        "pkill" | "killall" => shell.report(BROAD_KILL, call.program),
        "fuser" if Options::parse(call.args, "").has("-k --kill") => {
            shell.report(BROAD_KILL, "fuser -k")
        }
        _ => return Some(format!("{UNKNOWN}{PROCESSES}")),
    }
    Some(UNKNOWN.to_owned())
}

/// Whether `arg` ends as `-ti:3000` or `tcp:$PORT` does.
fn names_port(arg: &str) -> bool {
    arg.rsplit_once(':').is_some_and(|(_, port)| {
        port == UNKNOWN || port.split(',').all(|port| port.parse::<u16>().is_ok())
    })
}

fn kill(shell: &mut Shell, args: &[String]) {
    // The first argument may be a signal such as `-1`; a later `-1` is every process.
    let (signal, targets) = match args {
        [option, signal, targets @ ..] if listed("-s -n --signal", option) => (&**signal, targets),
        [signal, targets @ ..] if signal.starts_with('-') => {
            (signal.trim_start_matches('-'), targets)
        }
        targets => ("", targets),
    };
    if matches!(signal, "0" | "l") {
        return;
    }
    if targets.iter().any(|target| target == "-1" || target == "1") {
        shell.report(SHUTDOWN, "kill");
    } else if targets.iter().any(|target| target.contains(PROCESSES)) {
        shell.report(BROAD_KILL, "kill");
    }
}
