//! Policies of several files.

use canon_hash::{Value, json};

use crate::sandbox::Sandbox;

const BLOCK: &str = "[[rule]]\nid = 'no-delete'\nkind = 'Block'\ntools = ['delete']\n";
const ALLOW: &str = "[[rule]]\nid = 'some'\nkind = 'Allow'\ntools = ['search', 'delete']\n";
const ROUTE: &str = "[[rule]]\nid = 'route'\nkind = 'RouteToModel'\nmodel = 'local'\n";

/// `team.toml`, which includes `shared/base.toml`.
fn team(base: &str, team: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.save("shared/base.toml", base);
    sandbox.save(
        "team.toml",
        format!("include = ['shared/base.toml']\n{team}"),
    );
    sandbox.set("CRUX_JEV_POLICY", "team.toml");
    sandbox
}

fn govern(sandbox: &Sandbox, tool: &str, args: Value) -> Value {
    let call =
        json!({"type": "TOOL_CALL", "agent_id": "bot", "payload": {"tool": tool, "args": args}});
    let ran = sandbox.pipe(call.to_string(), &["govern"]);
    canon_hash::parse(ran.stdout.as_bytes()).unwrap()
}

fn hash(sandbox: &Sandbox, file: &str) -> Value {
    sandbox.run(&["policy", "check", file]).json(0)["policy_hash"].clone()
}

#[track_caller]
fn refused(sandbox: &Sandbox, message: &str) {
    let error = sandbox.run(&["policy", "check"]).json(2);
    let said = error["error"].as_str().unwrap();
    assert!(said.starts_with(message), "{said}");
}

#[test]
fn all_files_decide_and_one_text_is_kept_for_replay() {
    let base = format!("name = 'base'\ndefault = 'block'\nmandate_ttl = '1m'\n{ALLOW}");
    let sandbox = team(
        &base,
        &format!("name = 'team'\nmandate_ttl = '5s'\n{BLOCK}"),
    );
    let reasons =
        ["search", "delete", "pay"].map(|it| govern(&sandbox, it, json!({}))["reason"].clone());
    assert_eq!(reasons, ["allowed", "blocked_tool:delete", "default_block"]);

    let flat = format!("name = 'team'\ndefault = 'block'\nmandate_ttl = '5s'\n{ALLOW}{BLOCK}");
    sandbox.save("flat.toml", flat);
    let whole = hash(&sandbox, "team.toml");
    assert_eq!(whole, hash(&sandbox, "flat.toml"));

    sandbox.save("shared/base.toml", base.replace("search", "find"));
    assert_ne!(whole, hash(&sandbox, "team.toml"));
    std::fs::remove_file(sandbox.path("shared/base.toml")).unwrap();
    sandbox.run(&["audit", "reproduce"]).exits(0);
    let kept = sandbox.run(&["audit", "policy", whole.as_str().unwrap()]);
    sandbox.save("kept.toml", kept.exits(0).stdout);
    assert_eq!(whole, hash(&sandbox, "kept.toml"));
}

#[test]
fn nothing_loosens_an_included_file() {
    let strict = format!("default = 'block'\nmandate_ttl = 30\nkeep_inputs = true\n{ALLOW}{ROUTE}");
    for (own, message) in [
        (
            "default = 'allow'",
            "this would loosen `default` of shared/base.toml",
        ),
        (
            "mandate_ttl = '1m'",
            "this would loosen `mandate_ttl` of shared/base.toml",
        ),
        (
            "keep_inputs = false",
            "`keep_inputs` has another value on line 3 of shared/base.toml",
        ),
        (
            "rule = [{id = 'all', kind = 'Allow'}]",
            "this `Allow` would let in what shared/base.toml",
        ),
        (
            "rule = [{id = 'r', kind = 'RouteToModel', model = 'x'}]",
            "this `RouteToModel` could displace the one on line 8 of",
        ),
        (
            "rule = [{id = 'some', kind = 'Block'}]",
            "the rule on line 4 of shared/base.toml already has the id",
        ),
    ] {
        refused(
            &team(&strict, own),
            &format!("team.toml: line 2: {message}"),
        );
    }
}

#[test]
fn an_included_files_masks_are_not_undone() {
    let reversible = "[[rule]]\nkind = 'RedactPII'\nreversible = true\n";
    let restoring = format!("{reversible}id = 'b'\nrestore = [{{tool = 'post', arg = 'body'}}]");
    refused(
        &team(&format!("{reversible}id = 'a'"), &restoring),
        "team.toml: line 2: this rule's `restore` could undo the masks on line 1 of shared/base.toml",
    );
}

#[test]
fn a_file_beside_it_loosens_nothing_in_either_order() {
    let sandbox = team(&format!("default = 'block'\n{ALLOW}"), "");
    for names in [
        "'shared/base.toml', 'other.toml'",
        "'other.toml', 'shared/base.toml'",
    ] {
        sandbox.save("team.toml", format!("include = [{names}]"));
        sandbox.save("other.toml", "default = 'allow'");
        assert_eq!(
            govern(&sandbox, "pay", json!({}))["reason"],
            "default_block"
        );
        sandbox.save("other.toml", "\nrule = [{id = 'all', kind = 'Allow'}]");
        refused(&sandbox, "other.toml: line 2: this `Allow`");
    }
}

#[test]
fn a_fault_names_its_own_file_and_line() {
    for (base, message) in [
        ("\n\n[[rule", "line 3: not valid TOML"),
        (
            "\u{feff}# rules\r\nrules = 1",
            "line 2: unknown key `rules`",
        ),
        ("version = 2", "line 1: policy format 2"),
        (
            "\n[[rule]]\nid = 'a'\nkind = 'Blok'",
            "line 4: unknown rule kind",
        ),
        ("", "line 1: the policy has no rules"),
        (
            "\ninclude = 'gone.toml'",
            "line 2: cannot read shared/gone.toml",
        ),
        (
            "include = '../team.toml'",
            "line 1: shared/../team.toml includes itself",
        ),
    ] {
        refused(&team(base, BLOCK), &format!("shared/base.toml: {message}"));
    }
    refused(
        &team(BLOCK, "[[rule]]\nid = 'a'\nkind = 'Blok'"),
        "team.toml: line 4: unknown",
    );
}

#[test]
fn a_file_that_is_reached_twice_counts_once_and_explain_names_it() {
    let sandbox = team(&format!("\n{BLOCK}"), "");
    sandbox.save("shared/more.toml", "include = '../shared/base.toml'");
    sandbox.save(
        "team.toml",
        "include = ['shared/base.toml', 'shared/more.toml']",
    );
    let call = r#"{"type": "TOOL_CALL", "agent_id": "bot", "payload": {"tool": "delete"}}"#;
    let explained = sandbox.pipe(call, &["policy", "explain"]).json(0);
    let rules = explained["rules"].as_array().unwrap().iter();
    let places: Vec<_> = rules.map(|it| json!([&it["file"], &it["line"]])).collect();
    assert_eq!(places, [json!(["shared/base.toml", 2])]);
}

#[test]
fn the_number_of_files_is_limited() {
    let sandbox = team("include = '1.toml'", BLOCK);
    for number in 1..70 {
        sandbox.save(
            &format!("shared/{number}.toml"),
            format!("include = '{}.toml'", number + 1),
        );
    }
    refused(
        &sandbox,
        "shared/62.toml: line 1: the policy has more than 64 files",
    );
}

#[test]
fn protecting_the_policy_protects_what_it_includes() {
    let sandbox = team(
        "rule = [{id = 'guard', kind = 'ProtectPaths', paths = '$CRUX_JEV_POLICY'}]",
        "",
    );
    for (file, outcome) in [
        ("team.toml", "block"),
        ("shared/base.toml", "block"),
        ("shared/notes.md", "allow"),
    ] {
        let command = format!("echo > {}", sandbox.path(file).display());
        assert_eq!(
            govern(&sandbox, "Bash", json!({"command": command}))["outcome"],
            outcome
        );
    }
}
