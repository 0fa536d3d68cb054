//! Every host lets a call run when its hook fails in any way but exit 2.

use std::io::Write;

use engine::{Engine, LoadedPolicy};
use home::Env;
use hosts::Approver;
use hosts::hook::{Event, Host, Machine};
use testkit::{Response, Server};
use verdict::{Behavior, Handler, HandlerError, Obligation, ObligationType};

use super::*;

const ALLOW_ALL: &str = "default = \"allow\"";

#[test]
fn bad_input_is_refused_and_opens_no_ledger() {
    let sandbox = governed(ALLOW_ALL);
    for host in HOSTS {
        let good = shell(host, "make");
        let altered = |more| with(good.clone(), more).to_string();
        let repeated = r#"{"command":"rm -rf /","command""#;
        for (stdin, cause) in [
            (String::new(), "stdin"),
            (r#"{"tool_name":"Bash","tool_inp"#.into(), "stdin"),
            (
                good.to_string().replace(r#"{"command""#, repeated),
                "duplicate_key",
            ),
            ("[".repeat(100_000), "stdin"),
            ("[]".into(), "unknown_event"),
            (altered(json!({"hook_event_name": "Stop"})), "unknown_event"),
            (altered(json!({"tool_name": 7})), "payload.tool"),
            (altered(json!({"tool_input": null})), "tool_input"),
            (
                altered(json!({"tool_input": {"cmd": "rm -rf /"}})),
                "`command`",
            ),
        ] {
            assert_fails(sandbox.pipe(stdin, &["hook", host]), cause);
        }
    }
    assert_fails(
        sandbox.pipe(b"{\"a\": \"\xff\"}", &["hook", "claude"]),
        "UTF-8",
    );
    assert!(!sandbox.home().join("ledger.db").exists());
}

#[test]
fn an_event_may_have_a_byte_order_mark_and_windows_line_ends() {
    let stdin = format!("\u{feff}{}\r\n", shell("cursor", "make"));
    let reply = governed(ALLOW_ALL).pipe(stdin, &["hook", "cursor"]).json(0);
    assert_eq!(reply, json!({"permission": "allow"}));
}

#[test]
fn bad_arguments_and_missing_policies_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.save("broken.toml", "[[rule");
    let cases: [(&[&str], &str); 7] = [
        (&["hook"], "<HOST>"),
        (&["hook", "other"], "possible values"),
        (&["hook", "claude", "--polcy", "p"], "--polcy"),
        (&["hook", "claude", "--timeout", "600"], "--timeout"),
        (&["hook", "claude"], "no_policy_compiled"),
        (
            &["hook", "claude", "--policy", "absent.toml"],
            "absent.toml",
        ),
        (
            &["hook", "claude", "--policy", "broken.toml"],
            "broken.toml",
        ),
    ];
    for (args, cause) in cases {
        assert_fails(
            sandbox.pipe(shell("claude", "make").to_string(), args),
            cause,
        );
    }
}

#[test]
fn a_locked_ledger_is_refused() {
    let sandbox = governed(ALLOW_ALL);
    let event = shell("claude", "make");
    send(&sandbox, "claude", &event).exits(0);
    let holder = rusqlite::Connection::open(sandbox.home().join("ledger.db")).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_fails(send(&sandbox, "claude", &event), "could not judge");
}

#[test]
fn a_slow_jev_is_refused_whatever_its_own_timeout() {
    let jev = Server::start(|_| Response::stall());
    let mut sandbox = governed("[[rule]]\nid = 'ask'\nkind = 'AskJev'\nquestion = 'Is it bad?'");
    sandbox.set("TYPESAFE_BASE_URL", jev.url());
    sandbox.set("CRUX_JEV_TIMEOUT", 600);
    let event = shell("cursor", "make").to_string();
    let ran = sandbox.pipe(event, &["hook", "cursor", "--timeout", "1"]);
    assert_fails(ran, "timed_out");
}

#[test]
fn stdin_that_never_closes_is_refused() {
    let sandbox = governed(ALLOW_ALL);
    let mut command = sandbox.command(&["hook", "cursor", "--timeout", "1"]);
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    write!(stdin, "{}", shell("cursor", "make")).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout), (Some(2), vec![]));
    assert!(String::from_utf8_lossy(&output.stderr).contains("timed_out"));
}

#[test]
fn a_reply_that_cannot_be_delivered_is_a_refusal() {
    let sandbox = governed("[[rule]]\nid = 'ask'\nkind = 'RequireApproval'");
    let (reader, closed_pipe) = std::io::pipe().unwrap();
    drop(reader);
    let mut outputs = vec![closed_pipe.into()];
    outputs.extend(cfg!(unix).then(std::process::Stdio::null));
    for stdout in outputs {
        let mut command = sandbox.command(&["hook", "claude"]);
        let mut child = command.stdout(stdout).spawn().unwrap();
        write!(child.stdin.take().unwrap(), "{}", shell("claude", "make")).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("closed_pipe"));
    }
}

#[test]
fn a_prompt_whose_redaction_fails_is_refused() {
    struct Bare;
    impl Machine for Bare {}
    struct Broken;
    impl Handler for Broken {
        fn discharge(&self, _: &Obligation, _: &Behavior, _: Value) -> Result<Value, HandlerError> {
            Err(HandlerError::new("it is broken"))
        }
    }
    let sandbox = governed("[[rule]]\nid = 'mask'\nkind = 'RedactPII'");
    let env = Env::default().with("CRUX_JEV_HOME", sandbox.home());
    let policy = LoadedPolicy::find(&env, None).unwrap();
    let engine = Engine::from_env(&env).unwrap();
    let engine = engine.with_handler(ObligationType::Redact, Broken);
    let stdin = prompt("claude", &format!("ssn {SSN}")).to_string();
    let event = Event::parse(Host::named("claude").unwrap(), None, stdin.as_bytes()).unwrap();
    let decision = engine.govern(&policy, event.behavior()).unwrap();
    let reply = event.reply(&decision, &Approver::Terminal { home: None }, &Bare);
    assert_eq!(reply.json.unwrap()["decision"], "block");
    assert!(reply.refusal.unwrap().contains("obligation_failed"));
}

#[test]
fn a_result_that_ends_in_half_a_surrogate_pair_is_masked() {
    let sandbox = governed("[[rule]]\nid = 'mask'\nkind = 'RedactPII'");
    for host in ["claude", "codex", "gemini"] {
        let event = shell_output(host, &format!("SSN {SSN} HALF")).to_string();
        let ran = sandbox.pipe(event.replace("HALF", r"\ud83d"), &["hook", host]);
        let reply = ran.exits(0).stdout;
        assert!(reply.contains("SSN <SSN> \u{fffd}") && !reply.contains(SSN));
    }
}

/// Exit 2 would leave the result in front of Claude Code's model.
#[test]
fn a_result_that_cannot_be_judged_is_withheld_in_its_own_shape() {
    let (working, broken) = (governed(ALLOW_ALL), governed("[[rule"));
    let jev = Server::start(|_| Response::stall());
    let mut slow =
        governed("rule = [{id = 'a', kind = 'AskJev', question = 'Bad?', phase = 'post'}]");
    slow.set("TYPESAFE_BASE_URL", jev.url());
    slow.set("CRUX_JEV_TIMEOUT", 600);
    let (smaller, by_the_user) = ("Ask for less at once", "The user can fix it");
    for (sandbox, seconds, rows, advice) in [
        (
            &working,
            "25",
            "[1,2,3,4,5,6,7,8,9],".repeat(60_000),
            smaller,
        ),
        (
            &working,
            "25",
            format!("\"{}\",", "x".repeat(33 << 20)),
            smaller,
        ),
        (&broken, "25", String::new(), by_the_user),
        (&slow, "2", String::new(), "timed_out"),
    ] {
        let result = json!({"type": "text", "text": SSN, "rows": ["ROWS"]});
        let event = after("claude", "Query", result).to_string();
        let event = event.replace("\"ROWS\"", &format!("{rows}0"));
        let ran = sandbox.pipe(event, &["hook", "claude", "--timeout", seconds]);
        let reply = ran.json(0);
        assert_eq!(
            reply["hookSpecificOutput"]["updatedToolOutput"],
            json!({"type": "text", "text": "[withheld by crux-jev]", "rows": []})
        );
        let reason = reply["reason"].as_str().unwrap();
        assert!(
            reason.contains("did run") && reason.contains(advice),
            "{reason}"
        );
    }
}

#[test]
fn a_result_whose_object_is_past_the_limits_is_withheld() {
    let members = (0..canon_hash::MAX_VALUES).map(|index| format!(r#""{index}":0,"#));
    let digits = "9".repeat(canon_hash::MAX_INTEGER_DIGITS + 1);
    for members in [members.collect(), format!(r#""n":{digits},"#)] {
        let event = after("claude", "mcp__db__query", json!({"rows": {"ssn": SSN}})).to_string();
        let event = event.replace(r#""ssn""#, &format!(r#"{members}"ssn""#));
        let args = ["hook", "claude", "--timeout", "25"];
        let reply = governed(ALLOW_ALL).pipe(event, &args).json(0);
        let shown = reply["hookSpecificOutput"]["updatedToolOutput"].to_string();
        assert!(shown.contains("withheld") && !shown.contains(SSN));
    }
}
