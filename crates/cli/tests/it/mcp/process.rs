#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;
use crate::sandbox::Ran;

fn serve(stdin: impl AsRef<[u8]>, script: &str) -> Ran {
    governed(POLICY).pipe(stdin, &["mcp", "--", "sh", "-c", script])
}

fn lines(ran: &Ran) -> Vec<Value> {
    ran.stdout
        .lines()
        .map(|line| parsed(Some(line.into())))
        .collect()
}

#[test]
fn calls_are_in_flight_together_and_answered_after_the_client_is_done() {
    let calls = [call(1, "find", json!({})), call(2, "find", json!({}))];
    let replies = [result(2, text("two")), result(1, text(SSN))];
    let script = format!(
        "cat >/dev/null; echo '{}'; echo '{}'",
        replies[0], replies[1]
    );
    let ran = serve(format!("{}\n{}\n", calls[0], calls[1]), &script).exits(0);
    assert_eq!(
        lines(&ran),
        [result(2, text("two")), result(1, text("<SSN>"))]
    );
}

#[test]
fn a_client_may_write_far_more_than_a_pipe_holds_before_it_reads() {
    let sandbox = governed(POLICY);
    let mut command = sandbox.command(&["mcp", "--", "sh", "-c", "cat >/dev/null"]);
    let mut gate = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    let refused = format!("{}\n", request("x".repeat(200), "Tools/Call", json!({})));
    gate.stdin
        .take()
        .unwrap()
        .write_all(refused.repeat(2000).as_bytes())
        .unwrap();
    let output = gate.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), output.stdout.lines().count()),
        (Some(0), 2000)
    );
}

#[test]
fn large_lines_cross_and_one_past_the_limit_is_dropped_whole() {
    let note = |size| {
        format!(
            "{{\"method\":\"note\",\"params\":\"{}\"}}\n",
            "x".repeat(size)
        )
    };
    let smuggled = " ".repeat(33 << 20) + &note(1);
    let ran = serve(note(300_000).repeat(3) + &smuggled + &note(2), "cat").exits(0);
    let (errors, echoed): (Vec<_>, Vec<_>) = ran
        .stdout
        .split_inclusive('\n')
        .partition(|line| line.contains("32 MiB"));
    assert_eq!(errors.len(), 1);
    assert!(echoed.concat() == note(300_000).repeat(3) + &note(2));
}

#[test]
fn the_server_inherits_none_of_our_secrets() {
    let mut sandbox = governed(POLICY);
    for name in [
        "TYPESAFE_API_KEY",
        "CRUX_JEV_TOKEN",
        "CRUX_AGENT_TOKEN",
        "CRUX_JEV_REWRITE_API_KEY",
    ] {
        sandbox.set(name, "ours");
    }
    sandbox.set("SHOP_TOKEN", "theirs");
    let ran = sandbox
        .run(&["mcp", "--home", "home", "--", "sh", "-c", "env >&2"])
        .exits(0);
    assert!(
        ran.stderr.contains("=theirs") && !ran.stderr.contains("=ours"),
        "{ran:#?}"
    );
}

#[test]
fn a_server_that_dies_fails_its_calls_and_gives_its_code() {
    let sandbox = governed(POLICY);
    let mut command = sandbox.command(&["mcp", "--", "sh", "-c", "read line; exit 7"]);
    let mut gate = command.spawn().unwrap();
    let mut still_open = gate.stdin.take().unwrap();
    writeln!(still_open, "{}", call(1, "find", json!({}))).unwrap();
    let output = gate.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    assert_eq!(parsed(Some(output.stdout))["error"]["code"], -32603);
    serve("", "kill -9 $$").exits(137);
}

#[test]
fn a_server_that_will_not_end_is_ended() {
    for signal in [None, Some(Signal::SIGTERM)] {
        let sandbox = governed(POLICY);
        let stubborn = "trap '' TERM; echo $$ >&2; echo '{\"method\":\"ready\"}'; exec sleep 600";
        let mut gate = sandbox
            .command(&["mcp", "--", "sh", "-c", stubborn])
            .spawn()
            .unwrap();
        let mut stdout = BufReader::new(gate.stdout.take().unwrap());
        stdout.read_line(&mut String::new()).unwrap();
        let _open = gate.stdin.take().filter(|_| signal.is_some());
        kill(Pid::from_raw(gate.id().try_into().unwrap()), signal).unwrap();
        let output = gate.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(signal.map_or(0, |_| 143)));
        let server = String::from_utf8(output.stderr)
            .unwrap()
            .trim()
            .parse()
            .unwrap();
        assert!(kill(Pid::from_raw(server), None).is_err());
    }
}

#[test]
fn what_a_launcher_started_is_ended_too() {
    // The gate's stderr stays open, and the test waits, for as long as the server lives.
    let server = "(trap '' TERM; sleep 60; echo survived >&2)";
    for launcher in [format!("{server}; true"), format!("{server} &")] {
        assert!(!serve("", &launcher).exits(0).stderr.contains("survived"));
    }
}

#[test]
fn no_server_starts_without_a_policy_and_a_missing_one_is_named() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&["mcp", "--", "touch", "started"]).exits(2);
    assert!(ran.stdout.is_empty() && !sandbox.path("started").exists());
    let ran = governed(POLICY).run(&["mcp", "--", "./absent"]).exits(2);
    assert!(ran.stderr.contains("./absent"));
}
