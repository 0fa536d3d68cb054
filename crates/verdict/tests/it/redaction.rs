use canon_hash::{Value, json};
use verdict::Verdict;

use crate::support::*;

fn redacted(behavior: &verdict::Behavior) -> Verdict {
    judge(
        &policy(&["kind = 'RedactPII'", "kind = 'RedactSecrets'"]),
        behavior,
    )
}

fn masked(args: Value) -> Value {
    redacted(&call("t", args)).payload().unwrap()["args"].clone()
}

#[test]
fn messages_and_the_json_inside_them_are_masked() {
    let messages = |pan: &str, owner: &str| {
        let function =
            json!({"name": "bill", "arguments": format!(r#"{{"o": [{{"pan": "{pan}"}}]}}"#)});
        json!({"model": "m", "messages": [
            {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": "c1", "content": format!("owner is {owner}")}
        ]})
    };
    let verdict = redacted(&behavior("LLM_CALL", messages(CARD, EMAIL)));
    assert_eq!(verdict.payload(), Some(&messages("<CARD>", "<EMAIL>")));
}

#[test]
fn numbers_are_masked_whole_and_others_kept() {
    let args = json!({"card_number": 5555555555554444_u64, "as_float": 5555555555554444.0, "ssn": [219099999], "qty": 2});
    assert_eq!(
        masked(args),
        json!({"card_number": "<CARD>", "as_float": "<CARD>", "ssn": ["<SSN>"], "qty": 2})
    );
}

#[test]
fn masked_keys_that_collide_lose_no_member() {
    let args = json!({"a@example.com": 1, "<EMAIL>": 2, "b@example.com": 3});
    assert_eq!(
        masked(args),
        json!({"<EMAIL>#2": 1, "<EMAIL>": 2, "<EMAIL>#3": 3})
    );
    assert_eq!(
        masked(Value::Object([(TOKEN, json!("revoked"))].into())),
        json!({"<SECRET>": "revoked"})
    );
}

#[test]
fn json_in_a_string_keeps_its_layout_and_hides_nothing() {
    for (text, expected) in [
        (
            r#"{ "n" : 5555555555554444 , "price": 1.50 }"#,
            r#"{ "n" : "<CARD>" , "price": 1.50 }"#,
        ),
        (
            r#"["\ud83d\ude00\u00e9\n ops\u0040example.com\t"]"#,
            r#"["\ud83d\ude00\u00e9\n <EMAIL>\t"]"#,
        ),
        (
            r#"{"a":"219-09-9999","a":"clean"}"#,
            r#"{"a":"<SSN>","a":"clean"}"#,
        ),
        (
            r#"{"a@example.com":1,"b@example.com":{"c@example.com":2}}"#,
            r#"{"<EMAIL>":1,"<EMAIL>#2":{"<EMAIL>":2}}"#,
        ),
        (
            r#"{"inner":"{\"n\":5555555555554444}"}"#,
            r#"{"inner":"{\"n\":\"<CARD>\"}"}"#,
        ),
        (
            r#"{"ssn":[{"n":1},"219099999"],"id":"219099999"}"#,
            r#"{"ssn":[{"n":1},"<SSN>"],"id":"219099999"}"#,
        ),
        ("{not json, 219-09-9999}", "{not json, <SSN>}"),
    ] {
        assert_eq!(masked(json!({"text": text}))["text"], expected);
    }
}

#[test]
fn json_nested_in_strings_past_the_limit_blocks() {
    let nested = |depth| {
        (0..depth).fold(Value::from(SSN), |inner, _| {
            json!([inner]).to_string().into()
        })
    };
    assert_eq!(
        redacted(&call("t", json!({"a": nested(8)}))).reason(),
        "pii_redacted"
    );
    assert_eq!(
        gist(&redacted(&call("t", json!({"a": nested(9)})))),
        "block policy_eval_failed r1"
    );
}

#[test]
fn the_whole_payload_is_covered_before_and_only_the_response_after() {
    let before = redacted(&behavior(
        "TOOL_CALL",
        json!({"tool": "t", "description": SSN, "extra": {"password": "tr0ub4dor&3x"}}),
    ));
    assert_eq!(
        before.payload(),
        Some(&json!({"tool": "t", "description": "<SSN>", "extra": {"password": "<SECRET>"}}))
    );
    let after = redacted(&behavior(
        "TOOL_CALL",
        json!({"tool": "t", "args": {"q": SSN}, "response": [TOKEN]}),
    ));
    assert_eq!(
        after.payload(),
        Some(&json!({"tool": "t", "args": {"q": SSN}, "response": ["<SECRET>"]}))
    );
    assert_eq!(gist(&after), "allow secrets_redacted r2");
}

#[test]
fn evidence_names_type_path_and_span() {
    let policy = policy(&[
        "kind = 'BlockPII'; types = ['CARD', 'ssn']",
        "kind = 'BlockSecrets'",
    ]);
    let verdict = judge(
        &policy,
        &behavior("LLM_CALL", json!({"prompt": format!("chargé {CARD}")})),
    );
    assert_eq!(gist(&verdict), "block pii_in_input r1");
    let evidence =
        json!({"findings": [{"type": "card", "path": "$.prompt", "span": [8, 27]}], "omitted": 0});
    assert_eq!(verdict.details().evidence, evidence);
    assert_eq!(
        judge(&policy, &result(json!(SSN))).reason(),
        "pii_in_output"
    );
    assert_eq!(
        judge(&policy, &result(json!(TOKEN))).reason(),
        "secret_in_output"
    );
    assert_eq!(
        judge(&policy, &call("t", json!({"to": EMAIL}))).reason(),
        "default_allow"
    );
}

#[test]
fn evidence_is_capped_and_redaction_is_not() {
    let verdict = redacted(&call("t", json!({"to": vec![EMAIL; 500]})));
    let evidence = &verdict.details().evidence;
    assert_eq!(
        (
            evidence["findings"].as_array().unwrap().len(),
            evidence["omitted"].as_u64()
        ),
        (20, Some(480))
    );
    assert_eq!(
        verdict.payload().unwrap()["args"],
        json!({"to": vec!["<EMAIL>"; 500]})
    );
}

#[test]
fn nothing_sensitive_reaches_a_verdict_even_of_kinds_the_policy_ignores() {
    let hidden_in_json = format!(r#"{{"password":"tr0ub4dor","n":"{SSN}"}}"#);
    let args = Value::Object(
        [
            (EMAIL, json!({"x": SSN})),
            (TOKEN, json!([SSN])),
            (&hidden_in_json, json!(SSN)),
        ]
        .into(),
    );
    let sensitive = with(
        &call(&format!("mail {EMAIL}"), args),
        "agent_id",
        EMAIL.into(),
    );
    for rule in [
        "kind = 'BlockPII'; types = ['ssn']",
        "kind = 'RedactPII'; types = ['ssn']",
        "kind = 'Block'",
        "kind = 'FilterTools'; allow = ['x']",
        "kind = 'RequireApproval'; when = \"agent_id == 'ops@example.com'\"",
        "kind = 'Block'; when = 'args.all(key, args[key] > 1)'",
    ] {
        let verdict = judge(&policy(&[rule]), &sensitive);
        let shown = verdict.summary().to_string();
        assert_eq!(verdict.rule_id(), Some("r1"));
        assert!(
            [SSN, EMAIL, TOKEN, "tr0ub4dor"]
                .iter()
                .all(|value| !shown.contains(value)),
            "{shown}"
        );
    }
}

#[test]
fn json_in_a_string_is_masked_as_json_however_many_values_it_holds() {
    let zeros = "0,".repeat(canon_hash::MAX_VALUES);
    let sent = call("t", json!({"body": format!("[{zeros}5555555555554444]")}));
    let verdict = judge(&policy(&["kind = 'RedactPII'"]), &sent);
    let body = verdict.payload().unwrap()["args"]["body"].as_str().unwrap();
    assert!(body.ends_with(r#"0,"<CARD>"]"#));
}

#[test]
fn a_value_is_labelled_by_a_sibling_its_parent_or_an_option() {
    let shapes = |ssn: Value, password: &str| {
        [
            json!({"field": "ssn", "old_value": &ssn, "new_value": [&ssn]}),
            json!({"name": "DB_PASSWORD", "value": password}),
            json!([{"Value": password, "Key": "password"}, {"Key": "colour", "Value": "green42x"}]),
            json!({"ssn": {"name": "main", "value": &ssn}, "order": {"value": "219099999"}}),
            json!([
                "mysql",
                "--password",
                password,
                "shop42db",
                "--password",
                "--verbose"
            ]),
        ]
    };
    let blocking = policy(&["kind = 'BlockPII'", "kind = 'BlockSecrets'"]);
    let password = concat!("hunter2", "Xy9");
    for ssn in [json!("219099999"), json!(219099999)] {
        for (raw, clean) in shapes(ssn, password)
            .into_iter()
            .zip(shapes(json!("<SSN>"), "<SECRET>"))
        {
            let embedded = (Value::from(raw.to_string()), Value::from(clean.to_string()));
            for (raw, clean) in [(raw, clean), embedded] {
                let (raw, clean) = (json!({"x": raw}), json!({"x": clean}));
                assert!(
                    judge(&blocking, &call("t", raw.clone()))
                        .payload()
                        .is_none(),
                    "{raw}"
                );
                assert!(
                    judge(&blocking, &call("t", clean.clone()))
                        .payload()
                        .is_some(),
                    "{clean}"
                );
                assert_eq!(masked(raw), clean);
            }
        }
    }
    let write = |new: &str| json!({"target": "crm", "field": "password", "new_value": new});
    let verdict = redacted(&behavior("SYSTEM_OF_RECORD_WRITE", write(password)));
    assert_eq!(verdict.payload(), Some(&write("<SECRET>")));
}
