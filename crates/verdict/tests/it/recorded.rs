//! `RecordFields`, and the masked form of a Behavior.

use canon_hash::{Value, json};
use verdict::{ObligationType, Outcome, Policy};

use crate::support::{EMAIL, SSN, behavior, call, handling, judge, judge_with, policy, source};

fn recorded(rules: &[&str], args: Value) -> Value {
    let verdict = judge(&policy(rules), &call("refund", args));
    verdict.details().recorded.clone().into()
}

#[test]
fn fields_are_recorded_by_path_whatever_the_outcome() {
    let rule = "kind = 'RecordFields'; fields = ['args.order', 'args.amount', 'args.absent']";
    let action = call(
        "refund",
        json!({"order": "A-17", "amount": 19.99, "note": "late"}),
    );
    for (other, outcome, reason) in [
        (
            "kind = 'Block'; tools = 'other'",
            Outcome::Allow,
            "default_allow",
        ),
        ("kind = 'Block'", Outcome::Block, "blocked_tool:refund"),
    ] {
        let verdict = judge(&policy(&[rule, other]), &action);
        assert_eq!((verdict.outcome(), verdict.reason()), (outcome, reason));
        assert_eq!(
            verdict.summary()["details"]["recorded"],
            json!({"args.order": "A-17", "args.amount": 19.99})
        );
    }
}

#[test]
fn a_rule_that_does_not_apply_records_nothing() {
    for key in [
        "tools = 'other'",
        "when = 'args.amount > 5'",
        "mode = 'shadow'",
        "phase = 'post'",
    ] {
        let rule = format!("kind = 'RecordFields'; fields = 'args.amount'; {key}");
        assert_eq!(recorded(&[&rule], json!({"amount": 1})), json!({}), "{key}");
    }
}

#[test]
fn recorded_values_are_masked_with_what_their_place_reveals() {
    let rules = [
        "kind = 'RecordFields'; fields = ['args.to', 'args.ssn', 'args.env.value', 'args.last_name', 'args.badge']",
        "kind = 'RedactPII'; types = ['name']; except = 'args.to'",
        "kind = 'RedactToolArg'; arg = 'badge'; pattern = 'E-[0-9]+'",
    ];
    let args = json!({"to": EMAIL, "ssn": 219_099_999, "last_name": "Okafor", "badge": "E-41",
        "env": {"name": "DB_PASSWORD", "value": "k9Tq2vLx7Rw"}});
    assert_eq!(
        recorded(&rules, args),
        json!({"args.to": "<EMAIL>", "args.ssn": "<SSN>", "args.env.value": "<SECRET>",
            "args.last_name": "<NAME>", "args.badge": "<REDACTED>"})
    );
}

#[test]
fn any_value_fits_a_signed_body() {
    let args = format!(
        r#"{{"items":[{{"sku":"a"}},{{"sku":7}}],"big":{},"deep":{}1{},"long":"{} {SSN}"}}"#,
        "7".repeat(30),
        "[".repeat(40),
        "]".repeat(40),
        "word ".repeat(49),
    );
    let rule =
        "kind = 'RecordFields'; fields = ['args.items.sku', 'args.big', 'args.deep', 'args.long']";
    let values = recorded(&[rule], canon_hash::parse(args.as_bytes()).unwrap());
    assert_eq!(values["args.items.sku"], json!(["a", 7]));
    assert_eq!(values["args.big"], *"7".repeat(30));
    assert!(
        values["args.deep"].as_array().unwrap()[0]
            .as_str()
            .is_some()
    );
    assert!(values["args.long"].as_str().unwrap().ends_with(" <SSN>"));
}

#[test]
fn a_path_that_could_never_match_is_refused() {
    for fields in ["'amount'", "'response.id'", "'args.items[0]'", "[]"] {
        let rule = format!("kind = 'RecordFields'; fields = {fields}");
        assert!(Policy::parse(&source("", &[&rule])).is_err(), "{fields}");
    }
}

#[test]
fn a_result_is_shown_with_its_arguments_masked_too() {
    let policy = policy(&["kind = 'RedactToolArg'; arg = 'badge'; pattern = 'E-[0-9]+'"]);
    let payload = json!({"tool": "t", "args": {"to": EMAIL, "badge": "E-41"}, "response": SSN});
    assert_eq!(
        policy
            .masked(&behavior("TOOL_CALL", payload), &Default::default())
            .unwrap()["payload"],
        json!({"tool": "t", "args": {"to": "<EMAIL>", "badge": "<REDACTED>"}, "response": "<SSN>"})
    );
}

#[test]
fn a_policys_own_words_are_masked_in_what_is_recorded() {
    let source = "
        rule = [
          { id = 'no-10.0.0.5', kind = 'Block', tools = ['a'], reason = 'ask ops@example.com' },
          { id = 'no-10.0.0.6', kind = 'Block', tools = ['pay'] },
          { id = 'polite', kind = 'RewriteResponse', criterion = 'Sign as ops@example.com' },
        ]
        test = [{ name = 't', tool = 'a', expect = 'block', rule = 'no-10.0.0.5', reason = 'ask ops@example.com' }]";
    let policy = Policy::parse(source).unwrap();
    assert_eq!(policy.run_tests()[0].failure, None);
    let warned = policy.warnings().into_iter().map(|it| it.line());
    assert_eq!(Vec::from_iter(warned), [3, 4]);
    let verdict = judge(&policy, &call("pay", json!({})));
    assert_eq!(verdict.rule_id(), Some("no-<IP>#2"));

    let result = behavior("TOOL_CALL", json!({"tool": "b", "response": "Hi"}));
    let handlers = handling(ObligationType::RewriteResponse, |_, _| {
        Ok(json!({"response": "Hello"}))
    });
    let verdict = judge_with(&policy, &result, &handlers);
    assert!(format!("{:?}", verdict.obligations()).contains(EMAIL));
    assert_eq!(
        verdict.recorded_obligations()[0]["criterion"],
        "Sign as <EMAIL>"
    );
}

#[test]
fn a_placeholder_does_not_load_but_a_word_in_its_shape_does() {
    let loads = |rule: &str| Policy::parse(&source("", &[rule])).is_ok();
    assert!(!loads("kind = 'Block'; agents = ['<EMAIL_3kf9x2ab>']"));
    assert!(loads(
        "kind = 'Block'; when = 'args.to == \"<EMAIL_redacted>\"'"
    ));
    assert!(loads(
        "kind = 'RedactToolArg'; arg = 'a'; pattern = 'b'; replacement = '<SSN_00000000>'"
    ));
}
