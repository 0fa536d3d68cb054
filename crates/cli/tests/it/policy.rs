use crate::sandbox::{Sandbox, repository};

#[test]
fn init_writes_the_policy_in_force_and_keeps_an_edited_one() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run(&["policy", "check"]).json(2)["code"],
        "no_policy"
    );
    assert_eq!(sandbox.run(&["policy", "init"]).json(0)["written"], true);
    assert_eq!(
        sandbox.run(&["policy", "init", "starter"]).json(0)["written"],
        false
    );
    assert_eq!(
        sandbox.run(&["policy", "init", "coding-agent"]).json(2)["code"],
        "policy_exists"
    );
    assert_eq!(sandbox.run(&["policy", "check"]).json(0)["name"], "starter");

    sandbox
        .run(&["policy", "init", "coding-agent", "--force"])
        .exits(0);
    assert_eq!(
        sandbox.run(&["policy", "check"]).json(0)["name"],
        "coding-agent"
    );
    assert_eq!(sandbox.run(&["policy", "test"]).json(0)["failed"], 0);
}

#[test]
fn init_follows_a_named_policy_and_leaves_the_home_alone() {
    let mut sandbox = Sandbox::new();
    sandbox.set("CRUX_JEV_POLICY", "~/from-env.toml");
    sandbox.run(&["policy", "init"]).exits(0);
    sandbox
        .run(&["policy", "init", "--policy", "named.toml"])
        .exits(0);
    assert!(sandbox.path("from-env.toml").exists() && sandbox.path("named.toml").exists());
    assert!(!sandbox.home().exists());
}

#[test]
fn check_points_at_the_line_and_warns_of_an_idle_allow() {
    let sandbox = Sandbox::new();
    sandbox.save(
        "bad.toml",
        "\u{feff}[[rule]]\r\nid = 'a'\r\n\r\nkind = 'Blokc'\r\n",
    );
    let stderr = sandbox
        .run(&["policy", "check", "bad.toml"])
        .exits(2)
        .stderr;
    assert_eq!(
        stderr,
        "error[invalid_policy]: bad.toml: line 4: unknown rule kind `Blokc`\n  fix: did you mean `Block`?\n"
    );

    sandbox.save(
        "idle.toml",
        "\n[[rule]]\nid = 'a'\nkind = 'Allow'\ntools = ['search']\n",
    );
    assert_eq!(
        sandbox
            .run(&["policy", "check", "--policy", "idle.toml"])
            .json(0)["warnings"][0]["line"],
        2
    );
}

#[test]
fn a_failing_case_or_none_at_all_fails_the_test() {
    let sandbox = Sandbox::new();
    sandbox.save("none.toml", "default = 'allow'");
    assert_eq!(
        sandbox.run(&["policy", "test", "none.toml"]).json(2)["code"],
        "no_tests"
    );
    sandbox.save(
        "p.toml",
        "default = 'allow'\n[[test]]\nname = 'n'\ntool = 'drop'\nexpect = 'block'",
    );
    let result = sandbox.run(&["policy", "test", "p.toml"]).json(4);
    assert_eq!(
        result["cases"][0]["failure"],
        "expected block, got allow (default_allow) from the default"
    );
}

#[test]
fn explain_accounts_for_a_verdict_and_records_nothing() {
    let sandbox = Sandbox::new();
    let (policy, refund) = (
        repository("policies/starter.toml"),
        repository("examples/big-refund.json"),
    );
    let result = sandbox
        .run(&["policy", "explain", "--policy", &policy, &refund])
        .json(0);
    assert_eq!(result["outcome"], "escalate");
    let decided = result["rules"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|rule| rule["part"] == "decided");
    assert_eq!(
        decided
            .map(|rule| rule["rule_id"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["big-refunds"]
    );

    let approved = sandbox
        .run(&[
            "policy",
            "explain",
            "--approved",
            "--policy",
            &policy,
            &refund,
        ])
        .json(0);
    assert_eq!(approved["reason"], "approval_granted");
    assert!(approved.get("mandate").is_none() && !sandbox.home().exists());
}

#[test]
fn schema_prints_the_shipped_file() {
    let shipped = std::fs::read_to_string(repository("policies/policy.schema.json")).unwrap();
    assert_eq!(
        Sandbox::new().run(&["policy", "schema"]).exits(0).stdout,
        shipped
    );
}

#[test]
fn a_rewrite_rule_with_no_model_is_warned_of_by_the_variables_name() {
    let mut sandbox = Sandbox::new();
    let policy = "rule = [{id = 'polite', kind = 'RewriteResponse', criterion = 'Be polite.'}]";
    sandbox.save("home/policy.toml", policy);
    let said = |sandbox: &Sandbox| {
        [
            sandbox.run(&["policy", "check"]).exits(0).stderr,
            sandbox.run(&["doctor"]).exits(0).stdout,
            sandbox.run(&["govern", "--lines"]).exits(0).stderr,
            sandbox.run(&["mcp", "--", "no-such-server"]).stderr,
        ]
    };
    for name in ["CRUX_JEV_REWRITE_URL", "CRUX_JEV_REWRITE_MODEL"] {
        for text in said(&sandbox) {
            assert!(text.contains(&format!("{name} is not set")), "{text}");
        }
        sandbox.set(name, "unused");
    }
    assert!(!said(&sandbox).concat().contains("REWRITE"));
}
