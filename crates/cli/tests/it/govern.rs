use std::fs;

use canon_hash::{Value, json};

use crate::sandbox::{Sandbox, repository};

pub(crate) const REFUND: &str =
    r#"{"type":"TOOL_CALL","agent_id":"bot","payload":{"tool":"refund","args":{"amount":900}}}"#;
pub(crate) const SEARCH: &str =
    r#"{"type":"TOOL_CALL","agent_id":"bot","payload":{"tool":"search","args":{"q":"rust"}}}"#;

/// A sandbox under the starter policy.
pub(crate) fn starter() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("CRUX_JEV_POLICY", repository("policies/starter.toml"));
    sandbox
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The exit codes of `count` processes that all judge `behavior` at once, sorted.
pub(crate) fn race(sandbox: &Sandbox, behavior: &str, count: usize) -> Vec<i32> {
    let mut codes: Vec<i32> = std::thread::scope(|scope| {
        let runs: Vec<_> = (0..count)
            .map(|_| scope.spawn(|| sandbox.pipe(behavior, &["govern"]).code))
            .collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    codes.sort_unstable();
    codes
}

#[test]
fn the_first_command_masks_signs_and_verifies() {
    let sandbox = Sandbox::new();
    let args = [
        "govern",
        "--policy",
        &repository("policies/starter.toml"),
        &repository("examples/send-email.json"),
    ];
    let decision = sandbox.run(&args).json(0);
    assert_eq!(decision["payload"]["args"]["body"], "SSN <SSN>");
    assert_eq!(
        sandbox
            .run(&["verify", text(&decision["receipt_id"])])
            .json(0)["verified"],
        true
    );

    let executor = Sandbox::new();
    executor.save(
        "jwks.json",
        sandbox.run(&["key", "show", "--jwks"]).exits(0).stdout,
    );
    executor.save("action.json", decision["payload"].to_string());
    executor.save("other.json", "{}");
    let check = |capability, more: &[&str]| {
        let args = [
            &[
                "mandate",
                "verify",
                "--jwks",
                "jwks.json",
                "--capability",
                capability,
            ],
            more,
        ]
        .concat();
        executor
            .pipe(format!("{}\r\n", text(&decision["mandate"])), &args)
            .code
    };
    assert_eq!(
        check("tool:call:send_email", &["--action", "action.json"]),
        0
    );
    assert_eq!(
        check("tool:call:send_email", &["--action", "other.json"]),
        4
    );
    assert_eq!(check("tool:call:refund", &[]), 4);
    assert_eq!(
        [(); 2].map(|()| check("tool:call:send_email", &["--once", "spent"])),
        [0, 4]
    );
    assert_eq!(check("tool:call:send_email", &["--once", "other.json"]), 1);
    assert!(!executor.home().exists());
}

#[test]
fn a_policy_in_the_working_directory_is_never_read() {
    let sandbox = Sandbox::new();
    sandbox.save("policy.toml", "default = 'allow'");
    assert_eq!(
        sandbox.pipe(SEARCH, &["govern"]).json(5)["reason"],
        "no_policy_compiled"
    );
    sandbox.save("home/policy.toml", "default = 'allow'");
    sandbox.pipe(SEARCH, &["govern"]).exits(0);
    assert_eq!(sandbox.run(&["audit", "reproduce"]).json(0)["matched"], 2);
}

#[test]
fn bad_input_is_exit_2_and_writes_nothing() {
    let sandbox = starter();
    sandbox.save("broken.toml", "[[rule]]\nid = 'a'\nkind = 'Blok'");
    let cases = [
        (
            &*SEARCH.replace("agent_id", "agent"),
            &["govern"][..],
            "agent",
        ),
        ("{\"type\":", &["govern"], "stdin"),
        (" \r\n", &["govern"], "the document is empty"),
        (
            &*REFUND.replace("refund", " refund "),
            &["govern"],
            "payload.tool",
        ),
        (
            SEARCH,
            &["govern", "--policy", "absent.toml"],
            "absent.toml",
        ),
        (SEARCH, &["govern", "--policy", "broken.toml"], "line 3"),
    ];
    for (stdin, args, named) in cases {
        let failure = sandbox.pipe(stdin, args).json(2);
        assert!(
            text(&failure["error"]).contains(named) && failure["fix"] != Value::Null,
            "{failure}"
        );
    }
    assert!(!sandbox.home().exists());
}

#[test]
fn a_bad_line_keeps_its_place_among_the_results() {
    let ran = starter()
        .pipe(
            format!("\u{feff}{SEARCH}\r\n\r\nnonsense\r\n{REFUND}"),
            &["govern", "--lines"],
        )
        .exits(2);
    let outcomes: Vec<_> = ran
        .stdout
        .lines()
        .map(|line| canon_hash::parse(line.as_bytes()).unwrap()["outcome"].clone())
        .collect();
    assert_eq!(outcomes, [json!("allow"), Value::Null, json!("escalate")]);
    assert!(ran.stderr.contains("line 3"));
}

#[test]
fn sixteen_first_runs_make_one_home_and_keep_to_a_rate_limit() {
    let mut sandbox = Sandbox::new();
    let policy = sandbox.save(
        "p.toml",
        "rule = [{id = 'l', kind = 'RateLimit', max = 5, window = '1h'}]",
    );
    sandbox.set("CRUX_JEV_POLICY", policy.display());
    assert_eq!(
        race(&sandbox, SEARCH, 16),
        [[0; 5].as_slice(), &[5; 11]].concat()
    );
    assert_eq!(
        sandbox.run(&["audit", "verify", "--signatures"]).json(0)["records"],
        16
    );
}

#[test]
fn sixteen_resubmissions_of_one_approved_action_get_one_allow() {
    let sandbox = starter();
    let held = sandbox.pipe(REFUND, &["govern"]).json(6);
    let id = text(&held["approval"]["request_id"]);
    assert_eq!(
        sandbox.run(&["approvals", "list"]).json(0)["approvals"][0]["request_id"],
        id
    );
    assert_eq!(
        sandbox.run(&["approvals", "show", id]).json(0)["action"]["payload"]["args"]["amount"],
        900
    );
    let grant = sandbox
        .run(&["approvals", "approve", id, "--by", "reviewer"])
        .json(0);
    sandbox
        .run(&["verify", text(&grant["receipt_id"])])
        .exits(0);

    assert_eq!(
        race(&sandbox, REFUND, 16),
        [[0].as_slice(), &[6; 15]].concat()
    );
    sandbox.pipe(REFUND, &["govern"]).exits(6);
    sandbox.run(&["approvals", "approve", id]).exits(2);
}

#[test]
fn a_lost_file_is_reported_and_never_replaced() {
    for (file, code) in [("keys.json", 2), ("keyring.json", 2), ("ledger.db", 1)] {
        let sandbox = starter();
        sandbox.pipe(SEARCH, &["govern"]).exits(0);
        fs::remove_file(sandbox.home().join(file)).unwrap();
        assert!(
            sandbox
                .pipe(SEARCH, &["govern"])
                .exits(code)
                .stderr
                .contains(file)
        );
        assert!(!sandbox.home().join(file).exists());
    }
}

#[test]
#[cfg(unix)]
fn the_home_is_private_and_exposed_keys_are_refused() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = starter();
    sandbox.pipe(SEARCH, &["govern"]).exits(0);
    for path in fs::read_dir(sandbox.home())
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([sandbox.home()])
    {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
    fs::set_permissions(
        sandbox.home().join("keys.json"),
        fs::Permissions::from_mode(0o644),
    )
    .unwrap();
    assert_eq!(
        sandbox.pipe(SEARCH, &["govern"]).json(2)["code"],
        "keys_exposed"
    );
}

#[test]
fn input_in_the_wrong_layout_gets_one_error_that_names_the_fix() {
    let sandbox = starter();
    let indented = fs::read_to_string(repository("examples/send-email.json")).unwrap();
    for command in ["govern", "digest"] {
        for (stdin, flags, said) in [
            (format!("{SEARCH}\r\n{REFUND}\n"), &[][..], "add --lines"),
            (indented.clone(), &["--lines"], "leave out --lines"),
            (format!("{SEARCH}\r{REFUND}\r"), &["--lines"], "CR alone"),
            (
                "\n{\"type\":\r\n".into(),
                &["--lines"],
                "a value at column 9",
            ),
        ] {
            let ran = sandbox.pipe(stdin, &[&[command], flags].concat()).exits(2);
            assert_eq!(ran.stderr.matches("error[").count(), 1, "{ran:#?}");
            assert!(ran.stderr.contains(said), "{ran:#?}");
        }
    }
    assert!(!sandbox.home().exists());
}

#[test]
fn verifying_a_file_of_another_kind_names_the_command_for_it() {
    let sandbox = starter();
    let decision = sandbox.pipe(SEARCH, &["govern"]).json(0);
    let bundle = sandbox.run(&["audit", "export"]).exits(0).stdout;
    for (file, command) in [
        (decision.to_string(), "crux-jev verify ID"),
        (bundle, "audit verify --bundle"),
    ] {
        let report = sandbox.pipe(file, &["verify", "--file", "-"]).json(4);
        for entry in report["receipts"].as_array().unwrap() {
            assert!(text(&entry["error"]).contains(command), "{entry}");
        }
    }
}

#[test]
fn sixteen_processes_never_pass_one_budget() {
    let sandbox = Sandbox::new();
    sandbox.run(&["policy", "init", "support-agent"]).exits(0);
    let refund = r#"{"type": "TOOL_CALL", "agent_id": "bot", "payload": {"tool": "refund", "args": {"amount": 95.25}}}"#;
    let codes = [race(&sandbox, refund, 16), race(&sandbox, refund, 16)].concat();
    // Twenty make 1,905, and the next would make 2,000.25.
    assert_eq!(codes.iter().filter(|code| **code == 0).count(), 20);
    assert_eq!(codes.iter().filter(|code| **code == 5).count(), 12);
    sandbox.run(&["audit", "verify"]).exits(0);
}
