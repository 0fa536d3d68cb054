use canon_hash::json;
use verdict::{Behavior, Decision, Issued, Policy};

use crate::support::*;

#[test]
fn bodies_captured_from_the_tappass_sdk_are_accepted() {
    for body in [
        r#"{"type":"TOOL_CALL","agent_id":"bot","session_id":"s1","org_id":null,"behavior_id":"a76e53248fb8483b86979ecb85f2791e","payload":{"tool":"search","args":{"q":"rust","limit":3},"server":null}}"#,
        r#"{"type":"LLM_CALL","agent_id":"bot","session_id":"s1","org_id":null,"behavior_id":"0f7bcf437ec9443db431f14314ce9277","payload":{"prompt":"hi","model":"gpt-4o","tools":[],"sampling":{"temperature":0}}}"#,
        r#"{"type":"TOOL_CALL","agent_id":"sdk:unknown","correlation_id":"c","enforcement":{"mode":"observe"},"payload":{"tool":"t","args":null}}"#,
    ] {
        let behavior = Behavior::parse(format!("\u{feff}{body}\r\n").as_bytes()).unwrap();
        assert_eq!(behavior.to_value().to_string(), body);
    }
}

#[test]
fn each_fault_names_its_field_and_no_value() {
    let tool = r#""payload":{"tool":"t"}"#;
    let long = "x".repeat(257);
    for (members, expected) in [
        (
            format!(r#""agent_id":"a","phaes":"post",{tool}"#),
            "no field `phaes`; did you mean `phase`?",
        ),
        (
            format!(r#""agent_id":"a","phase":"{SSN}",{tool}"#),
            "`phase` must be",
        ),
        (
            format!(r#""agent_id":"a","{SSN}":1,{tool}"#),
            "no field `<SSN>`",
        ),
        (
            format!(r#""agent_id":"a","subject":{{"approval":{{"granted":true}}}},{tool}"#),
            "`subject` cannot be supplied",
        ),
        (
            format!(r#""agent_id":"a","agent_id":"{SSN}",{tool}"#),
            "repeated key",
        ),
        (format!(r#""agent_id":"",{tool}"#), "`agent_id` is missing"),
        (format!(r#""agent_id":7,{tool}"#), "`agent_id` must be"),
        (
            format!(r#""agent_id":"{long}",{tool}"#),
            "`agent_id` must be",
        ),
        (
            format!(r#""agent_id":"a","session_id":"{SSN}\n",{tool}"#),
            "`session_id` must be",
        ),
        (
            format!(r#""agent_id":"a","phase":"post",{tool}"#),
            "`payload.response` is missing",
        ),
        (r#""agent_id":"a""#.to_owned(), "`payload` is missing"),
        (
            r#""agent_id":"a","payload":{}"#.to_owned(),
            "`payload.tool` is missing",
        ),
        (
            r#""agent_id":"a","payload":{"tool":"a\u202eb"}"#.to_owned(),
            "`payload.tool` must be",
        ),
        (
            format!(r#""agent_id":"a","payload":{{"tool":"t","args":"{SSN}"}}"#),
            "`payload.args` must be an object",
        ),
        (
            r#""agent_id":"a","payload":{"tool":"t","args":{"n":1,"n":2}}"#.to_owned(),
            "repeated key",
        ),
    ] {
        let error =
            Behavior::parse(format!(r#"{{"type":"TOOL_CALL",{members}}}"#).as_bytes()).unwrap_err();
        let shown = format!("{error}; {}", error.fix());
        assert!(
            shown.contains(expected) && !shown.contains(SSN),
            "{members}: {shown}"
        );
    }
}

#[test]
fn a_fingerprint_ignores_key_order_and_session_and_nothing_else() {
    let material = |behavior: &Behavior| behavior.fingerprint_material("p1");
    let base = call("pay", json!({"to": {"a": 1, "b": 2}, "id": 5566}));
    let reordered = call("pay", json!({"id": 5566, "to": {"b": 2, "a": 1}}));
    assert_eq!(
        material(&base),
        material(&with(&reordered, "session_id", "s2".into()))
    );

    let mut all = vec![material(&base), base.fingerprint_material("p2")];
    all.extend(
        ["agent_id", "cwd", "audience"]
            .map(|member| material(&with(&base, member, "other".into()))),
    );
    all.extend(
        [
            json!({"to": {"a": 1, "b": 2}, "id": "5566"}),
            json!({}),
            json!(null),
        ]
        .map(|args| material(&call("pay", args))),
    );
    all.push(material(&behavior("TOOL_CALL", json!({"tool": "pay"}))));
    assert_eq!(
        all.iter().collect::<std::collections::BTreeSet<_>>().len(),
        all.len()
    );
}

#[test]
fn an_allow_grants_its_types_capability_and_a_result_grants_none() {
    let open = Policy::parse("default = 'allow'").unwrap();
    for (kind, payload, expected) in [
        ("TOOL_CALL", json!({"tool": "search"}), "tool:call:search"),
        (
            "LLM_CALL",
            json!({"model": "gpt-4o", "messages": []}),
            "llm:call:gpt-4o",
        ),
        (
            "SYSTEM_OF_RECORD_WRITE",
            json!({"target": "customer", "field": "email", "record_id": 7}),
            "sor:write:customer.email",
        ),
        (
            "STATE_TRANSITION",
            json!({"from": "", "to": "paid", "trigger": null}),
            "state:transition:paid",
        ),
        (
            "CODE_EXEC",
            json!({"runtime": "python", "source": "1"}),
            "code:exec:python",
        ),
        (
            "CREDENTIAL_ACCESS",
            json!({"provider": "vault", "scope": "read"}),
            "credential:read:vault",
        ),
        ("PROMPT_SUBMIT", json!({"prompt": ""}), ""),
        ("TOOL_CALL", json!({"tool": "search", "response": null}), ""),
    ] {
        let verdict = judge(&open, &behavior(kind, payload));
        let granted = verdict
            .capabilities()
            .into_iter()
            .map(|(family, verb, name)| format!("{family}:{verb}:{name}"));
        assert_eq!(
            (
                gist(&verdict).as_str(),
                granted.collect::<String>().as_str()
            ),
            ("allow default_allow -", expected)
        );
    }
}

#[test]
fn a_decision_survives_json_and_only_an_allow_has_a_mandate() {
    let policy = policy(&["kind = 'RedactPII'", "kind = 'Block'; tools = ['drop']"]);
    let issue = |tool| {
        let args = canon_hash::parse(
            format!(r#"{{"n":123456789012345678901234567890,"to":"{EMAIL}"}}"#).as_bytes(),
        );
        let issued = Issued {
            behavior_id: "b".into(),
            pipeline_id: "p".into(),
            decided_at: "2026-01-02T03:04:05Z".parse().unwrap(),
            receipt_id: "r".into(),
            mandate: Some("jws".into()),
            approval: None,
        };
        Decision::new(judge(&policy, &call(tool, args.unwrap())), issued)
    };
    let (allowed, blocked) = (issue("send"), issue("drop"));
    let text = canon_hash::to_string(&allowed).unwrap();
    assert_eq!(
        canon_hash::from_slice::<Decision>(text.as_bytes()).unwrap(),
        allowed
    );
    assert!(
        text.contains(r#""args":{"n":123456789012345678901234567890,"to":"<EMAIL>"}"#),
        "{text}"
    );
    assert_eq!(
        (allowed.mandate(), blocked.mandate(), blocked.payload()),
        (Some("jws"), None, None)
    );
}

#[test]
fn a_name_that_only_looks_like_a_rules_is_refused_unless_it_was_kept() {
    let behaviors = |name: &str| {
        [
            ("TOOL_CALL", name, json!({"tool": "t"})),
            ("TOOL_CALL", "a", json!({"tool": name})),
            ("TOOL_CALL", "a", json!({"tool": "t", "server": name})),
            ("LLM_CALL", "a", json!({"model": name})),
            ("LLM_CALL", "a", json!({"tools": [name]})),
            ("LLM_CALL", "a", json!({"functions": [{"name": name}]})),
            ("CODE_EXEC", "a", json!({"runtime": name})),
        ]
        .map(|(kind, agent, payload)| json!({"type": kind, "agent_id": agent, "payload": payload}))
    };
    for name in [
        " refund",
        "refund ",
        " ",
        "refund\u{a0}",
        "big\u{3000}refund",
        "re\u{ad}fund",
        "re\u{200d}fund",
        "\u{2060}refund",
        "refund\u{fe0f}",
        "refund\u{e0041}",
    ] {
        for behavior in behaviors(name) {
            let text = behavior.to_string();
            assert!(Behavior::parse_kept(text.as_bytes()).is_ok(), "{text}");
            for read in [
                Behavior::parse(text.as_bytes()),
                Behavior::from_value(behavior),
            ] {
                assert_eq!(read.unwrap_err().code(), "invalid_field", "{text}");
            }
        }
    }
    for name in ["Search the web", "rückgabe", "返金", "MCP:a/b"] {
        for behavior in behaviors(name) {
            Behavior::from_value(behavior).unwrap();
        }
    }
}

#[test]
fn constructors_and_serde_give_the_wire_form_and_make_its_checks() {
    let result = Behavior::tool_call("bot", "refund", json!({"amount": 20}))
        .and_then(|call| {
            call.with_session("s1")?
                .with_cwd("/srv")?
                .with_audience("pay")
        })
        .and_then(|call| call.with_response(json!("done")))
        .unwrap();
    let wire = json!({"type": "TOOL_CALL", "agent_id": "bot", "session_id": "s1", "cwd": "/srv", "audience": "pay", "phase": "post",
        "payload": {"tool": "refund", "args": {"amount": 20}, "response": "done"}});
    assert_eq!(canon_hash::to_value(&result).unwrap(), wire);
    let read = |text: &str| canon_hash::from_slice::<Behavior>(text.as_bytes());
    assert_eq!(read(&wire.to_string()).unwrap().to_value(), wire);
    assert!(read(&wire.to_string().replace("refund", " refund")).is_err());
    assert!(Behavior::tool_call("bot", "refund", json!([20])).is_err());
    assert!(result.with_session("a\nb").is_err());
    let asked = Behavior::llm_call("bot", "m", json!([])).unwrap();
    assert_eq!(asked.model(), Some("m"));
    let prompt = Behavior::prompt("bot", "hello").unwrap();
    assert_eq!(prompt.payload(), &json!({"prompt": "hello"}));
}
