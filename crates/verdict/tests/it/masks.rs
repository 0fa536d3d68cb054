//! A mask never turns a call into another, and reaches values that only their place gives away.

use std::sync::LazyLock;

use canon_hash::{Value, json};
use verdict::{Behavior, Policy, templates};

use crate::support::*;

static STARTER: LazyLock<Policy> = LazyLock::new(|| Policy::parse(templates::STARTER).unwrap());
const PASSWORD: &str = concat!("Tr4m", "poline-Ox9");

fn after(policy: &Policy, behavior: &Behavior, member: &str) -> Value {
    let verdict = judge(policy, behavior);
    verdict
        .payload()
        .unwrap_or_else(|| panic!("{}", verdict.summary()))[member]
        .clone()
}

#[test]
fn under_starter_a_recipient_is_learnt_and_reached() {
    for contact in [
        json!("jo@mailhost.net"),
        json!("Jo Park <jo@mailhost.net>, al@mailhost.net"),
        json!(["jo@mailhost.net"]),
        json!("+44 20 7946 0958"),
        json!("DE89 3704 0044 0532 0130 00"),
        json!("GB82WEST12345698765432"),
    ] {
        let sent = |ssn| json!({"to": &contact, "body": format!("SSN {ssn}")});
        assert_eq!(
            after(&STARTER, &call("send", sent(SSN)), "args"),
            sent("<SSN>")
        );
        for found in [
            json!({"contact": &contact}),
            json!(format!("Reach Jo at {contact}")),
        ] {
            assert_eq!(after(&STARTER, &result(found.clone()), "response"), found);
        }
    }
}

#[test]
fn a_file_a_command_or_a_query_is_refused_and_never_masked() {
    let masking = policy(&["kind = 'RedactSecrets'"]);
    for value in [PASSWORD, "<SECRET>"] {
        let line = format!("DB_PASSWORD={value}");
        let line = line.as_str();
        for action in [
            call("write_file", json!({"path": ".env", "content": line})),
            call("write_file", json!({"_arg0": ".env", "_arg1": line})),
            call(
                "write_file",
                json!({"input": format!("{{'file_path': '.env', 'text': '{line}'}}")}),
            ),
            call(
                "Edit",
                json!({"file_path": ".env", "old_string": "a", "new_string": line}),
            ),
            call(
                "mcp__fs__edit_file",
                json!({"path": "a", "edits": [{"oldText": "a", "newText": line}]}),
            ),
            call(
                "str_replace_editor",
                json!({"command": "create", "path": "a", "file_text": line}),
            ),
            call(
                "mcp__github__push_files",
                json!({"files": [{"path": "a", "content": line}]}),
            ),
            call(
                "apply_patch",
                json!({"input": format!("*** Begin Patch\n*** Add File: a\n+{line}\n*** End Patch")}),
            ),
            call("store", json!({"path": "a", "content": line})),
            call("upload_file", json!({"name": "a", "data": line})),
            call("put_object", json!({"key": "a", "body": line})),
            call("Bash", json!({"command": format!("echo '{line}' > .env")})),
            call("run", json!({"command": "env", "args": [line]})),
            call("python", json!({"code": format!("password = '{value}'")})),
            call(
                "execute_sql",
                json!({"query": format!("UPDATE u SET password = '{value}' WHERE id = 1")}),
            ),
            behavior(
                "CODE_EXEC",
                json!({"runtime": "python", "source": format!("password = '{value}'")}),
            ),
        ] {
            let verdict = judge(&masking, &action);
            assert_eq!(
                gist(&verdict),
                "block cannot_mask r1",
                "{}",
                action.payload()
            );
            assert!(!verdict.summary().to_string().contains(PASSWORD));
        }
    }
    let text = format!("DB_PASSWORD={PASSWORD}");
    for action in [
        call(
            "create_ticket",
            json!({"text": &text, "source": "mail", "attachment_path": "a.pdf"}),
        ),
        call("edit_message", json!({"content": &text})),
        call("http", json!({"path": "/notes", "body": &text})),
        call("run_agent", json!({"input": &text})),
        call("Bash", json!({"command": "ls", "description": &text})),
    ] {
        assert_eq!(
            gist(&judge(&masking, &action)),
            "allow secrets_redacted r1",
            "{}",
            action.payload()
        );
    }
    let intact = json!({"path": "AUTHORS", "content": "Jo <jo@mailhost.net>, +44 20 7946 0958"});
    assert_eq!(
        after(&STARTER, &call("write_file", intact.clone()), "args"),
        intact
    );
}

#[test]
fn under_starter_a_whole_argument_is_refused_and_never_masked() {
    for args in [
        json!({"card": CARD}),
        json!({"card": "<CARD>"}),
        json!({"card_number": 5555555555554444_u64}),
        json!({"customer": {"ssn": SSN}}),
        json!({"user": "jo", "password": PASSWORD}),
        json!({"url": format!("https://api.example.com/?access_token={TOKEN}")}),
    ] {
        assert_eq!(
            judge(&STARTER, &call("t", args.clone())).reason(),
            "cannot_mask",
            "{args}"
        );
    }
    let masked = after(
        &STARTER,
        &call("t", json!({"text": TOKEN, "memo": format!("card {CARD}")})),
        "args",
    );
    assert_eq!(masked, json!({"text": "<SECRET>", "memo": "card <CARD>"}));
}

#[test]
fn an_exception_leaves_its_paths_alone_for_its_own_rule() {
    let excepting = policy(&[
        "kind = 'RedactPII'; except = ['args.to', 'args.people.mail', 'response.*.email']",
        "kind = 'RedactPII'; types = 'ssn'",
    ]);
    let args = |other: &str, ssn: &str| json!({"to": [EMAIL, ssn], "tox": other, "people": [{"mail": EMAIL, "to": other}], "body": other});
    assert_eq!(
        after(&excepting, &call("t", args(EMAIL, SSN)), "args"),
        args("<EMAIL>", "<SSN>")
    );
    let found = |other: &str| json!({"user": {"email": EMAIL, "note": other}, "email": other});
    assert_eq!(
        after(&excepting, &result(found(EMAIL)), "response"),
        found("<EMAIL>")
    );
    let as_text = |other| Value::from(found(other).to_string());
    assert_eq!(
        after(&excepting, &result(as_text(EMAIL)), "response"),
        as_text("<EMAIL>")
    );

    let blocking = policy(&["kind = 'BlockSecrets'; except = 'args.token'"]);
    assert_eq!(
        judge(&blocking, &call("t", json!({"token": TOKEN}))).reason(),
        "default_allow"
    );
    assert_eq!(
        judge(&blocking, &call("t", json!({"other": TOKEN}))).reason(),
        "secret_in_input"
    );
    for path in ["to", "args..to", "args.to[0]", "args.t*"] {
        let rule = format!("kind = 'RedactPII'; except = '{path}'");
        assert!(Policy::parse(&source("", &[&rule])).is_err(), "{path}");
    }
}

#[test]
fn a_column_or_a_secrets_data_is_masked_in_every_layout() {
    let shapes = |ssn: Value, secret: &str| {
        let rows = || json!([["Ada", &ssn, "219099990"], [null, &ssn, "219099991"]]);
        [
            json!({"columns": ["who", "ssn", "order"], "rows": rows()}),
            json!({"rows": rows(), "fields": [{"name": "who"}, {"type": "text", "name": "ssn"}]}),
            json!({"description": [["who", "text"], ["ssn", "text"]], "data": rows()}),
            json!({"columns": [null, "password"], "row": [1, secret]}),
            json!({"schema": {"fields": [{"name": "who"}, {"name": "ssn"}]}, "rows": rows()}),
            json!({"headers": [["Accept", "*/*"], ["X-Api-Key", secret]]}),
            json!({"values": [["who", "SSN"], ["Ada", &ssn], ["Bo", &ssn]]}),
            json!({"items": [{"data": {"URL": secret, "empty": ""}, "kind": "Secret"}, {"data": {"URL": "eA=="}, "kind": "ConfigMap"}]}),
        ]
    };
    for ssn in [json!("219099999"), json!(219099999)] {
        let clean = shapes(json!("<SSN>"), "<SECRET>");
        for (raw, clean) in shapes(ssn, PASSWORD).into_iter().zip(clean) {
            let as_text = after(&STARTER, &result(raw.to_string().into()), "response");
            assert_eq!(as_text, clean.to_string().as_str());
            assert_eq!(after(&STARTER, &result(raw), "response"), clean);
        }
    }
}

#[test]
fn encoded_data_is_unchanged_under_every_rule() {
    let cases = crate::shipped::cases();
    let image = cases
        .iter()
        .find(|case| case["id"] == "redact-base64-image-03");
    let image = image.unwrap()["behavior"]["payload"]["response"]["file"]["base64"]
        .as_str()
        .unwrap();
    let rules = policy(&[
        "kind = 'RedactPII'",
        "kind = 'RedactSecrets'",
        "kind = 'RedactToolArg'; arg = 'mail'; pattern = '[0-9]{4}'",
    ]);
    let mail = |pin: &str| json!({"mail": {"text": format!("PIN {pin} data:image/png;base64,{image}"), "image": image}});
    assert_eq!(
        after(&rules, &call("send", mail("9382")), "args"),
        mail("<REDACTED>")
    );
}
