use canon_hash::{Value, json};
use verdict::{HandlerError, Handlers, ObligationType, Observations, Trace, Verdict, prepare};

use crate::support::*;

const REWRITE: &str = "kind = 'RewriteResponse'; criterion = 'polite'";

fn kinds(verdict: &Verdict) -> Vec<&'static str> {
    verdict
        .obligations()
        .iter()
        .map(|obligation| obligation.kind().as_str())
        .collect()
}

fn rewriting_to(text: &'static str) -> Handlers {
    handling(ObligationType::RewriteResponse, move |_, _| {
        Ok(json!({"tool": "other", "response": text}))
    })
}

#[test]
fn obligations_accumulate_and_the_capability_names_what_runs() {
    let policy = policy(&[
        "kind = 'RedactPII'",
        "kind = 'RouteToModel'; model = 'local'; when = \"prompt.contains('@')\"",
        "kind = 'RouteToModel'; model = 'cloud'",
        "kind = 'FilterTools'; deny = ['drop*', 'web_search']",
        "kind = 'RequireAuditSigning'",
    ]);
    let tools = json!(["find", "drop", {"name": "drop_a"}, {"type": "function", "function": {"name": "drop_b"}}, {"type": "web_search"}, 7]);
    let verdict = judge(
        &policy,
        &behavior(
            "LLM_CALL",
            json!({"model": "frontier", "prompt": EMAIL, "tools": tools}),
        ),
    );
    assert_eq!(
        verdict.payload(),
        Some(&json!({"model": "local", "prompt": "<EMAIL>", "tools": ["find"]}))
    );
    assert_eq!(
        kinds(&verdict),
        [
            "redact",
            "route_to_model",
            "filter_tools",
            "requires_audit_signing"
        ]
    );
    assert_eq!(
        (verdict.capabilities(), verdict.wants_proof()),
        (vec![("llm", "call", "local".to_owned())], true)
    );
}

#[test]
fn a_tool_argument_is_rewritten_at_any_depth_and_its_pattern_kept_private() {
    let policy = policy(&[
        "kind = 'RedactToolArg'; arg = 'rows.note'; pattern = 'osprey|77(\\d)'; replacement = '#${1}'",
    ]);
    let verdict = judge(
        &policy,
        &call(
            "t",
            json!({"rows": [{"note": "an osprey", "id": 771}, {"note": [772]}], "note": "osprey"}),
        ),
    );
    let expected =
        json!({"rows": [{"note": "an #", "id": 771}, {"note": ["#2"]}], "note": "osprey"});
    assert_eq!(verdict.payload().unwrap()["args"], expected);
    assert!(!verdict.summary().to_string().contains("osprey"));
    assert_eq!(
        gist(&judge(&policy, &call("t", json!({"other": 1})))),
        "allow default_allow -"
    );
    assert_eq!(
        gist(&judge(&policy, &call("t", json!({"_arg0": "osprey"})))),
        "block policy_eval_failed r1"
    );
}

#[test]
fn a_hidden_tool_is_neither_shown_nor_callable() {
    let policy = policy(&[
        "kind = 'FilterTools'; allow = ['crm_*']; deny = ['crm_delete']; agents = ['bot']",
        "kind = 'FilterTools'; deny = ['*']; mode = 'shadow'",
    ]);
    let shown = |agent| {
        ["crm_get", "crm_delete", "shell", "a\nb"]
            .map(|tool| policy.shows_tool(agent, None, None, tool, false))
    };
    assert_eq!(
        (shown("bot"), shown("admin")),
        ([true, false, false, false], [true, true, true, false])
    );
    assert_eq!(
        gist(&judge(&policy, &call("crm_delete", json!({})))),
        "block blocked_tool:crm_delete r1"
    );
}

#[test]
fn a_rewritten_payload_is_judged_again() {
    let route = "kind = 'RouteToModel'; model = 'cheap'";
    let ask = behavior("LLM_CALL", json!({"model": "good", "prompt": SSN}));
    assert_eq!(
        gist(&judge(
            &policy(&[route, "kind = 'Block'; models = ['cheap']"]),
            &ask
        )),
        "block blocked_model:cheap r2"
    );
    assert_eq!(
        gist(&judge(
            &policy(&[route, "kind = 'Block'; models = ['good']"]),
            &ask
        )),
        "block blocked_model:good r2"
    );
    assert_eq!(
        gist(&judge(
            &policy(&[route, "kind = 'RequireApproval'; models = ['cheap']"]),
            &ask
        )),
        "escalate approval_required r2"
    );
    assert_eq!(
        gist(&judge(
            &allow_list(&[route, "kind = 'Allow'; models = ['good']"]),
            &ask
        )),
        "block default_block -"
    );
    let masked = judge(
        &policy(&[route, "kind = 'RedactPII'; models = ['cheap']"]),
        &ask,
    );
    assert_eq!(masked.payload().unwrap()["prompt"], "<SSN>");
    let limited = prepared(
        &policy(&[
            route,
            "kind = 'RateLimit'; models = ['cheap']; max = 1; window = 1",
        ]),
        &ask,
    );
    assert_eq!(needs(&limited, &Observations::default()).len(), 1);

    let stripping = policy(&[
        "kind = 'RedactToolArg'; arg = 'command'; pattern = 'echo '; replacement = ''",
        "kind = 'BlockDangerousCommands'",
    ]);
    assert_eq!(
        gist(&judge(
            &stripping,
            &call("Bash", json!({"command": "echo git reset --hard"}))
        )),
        "block dangerous_command r2"
    );
}

#[test]
fn a_handler_that_fails_panics_or_shirks_blocks() {
    let redact = ObligationType::Redact;
    for (handlers, cause) in [
        (
            handling(redact, |_, _| Err(HandlerError::new("offline"))),
            "offline",
        ),
        (
            handling(redact, |_, _| panic!("a bug")),
            "the handler panicked",
        ),
        (
            handling(redact, |_, payload| Ok(payload)),
            "the handler's result still needs it",
        ),
        (
            handling(redact, |_, _| Ok(Value::Null)),
            "in the result, `payload` is missing",
        ),
        (Handlers::empty(), "no handler is registered"),
    ] {
        let verdict = judge_with(
            &policy(&["kind = 'RedactPII'"]),
            &behavior("LLM_CALL", json!({"prompt": format!("ssn {SSN}")})),
            &handlers,
        );
        assert_eq!(
            (gist(&verdict).as_str(), verdict.payload()),
            ("block obligation_failed r1", None)
        );
        assert_eq!(
            verdict.details().evidence,
            json!({"obligation": "redact", "error": cause})
        );
    }
}

#[test]
fn empty_handlers_still_approve_and_sign_and_either_can_be_made_to_refuse() {
    let policy = policy(&[
        "kind = 'RedactPII'",
        "kind = 'RequireAuditSigning'",
        "kind = 'RequireApproval'",
    ]);
    let clean = call("pay", json!({}));
    assert_eq!(
        kinds(&judge_with(&policy, &clean, &Handlers::empty())),
        ["requires_audit_signing", "require_approval"]
    );
    for (kind, rule) in [
        (ObligationType::RequiresAuditSigning, "r2"),
        (ObligationType::RequireApproval, "r3"),
    ] {
        let verdict = judge_with(
            &policy,
            &clean,
            &handling(kind, |_, _| Err(HandlerError::new("down"))),
        );
        assert_eq!(gist(&verdict), format!("block obligation_failed {rule}"));
    }
}

#[test]
fn a_corrector_sees_only_masked_text_and_its_output_is_masked_and_judged() {
    let lookup = behavior(
        "TOOL_CALL",
        json!({"tool": "t", "args": {"q": SSN}, "response": SSN}),
    );
    let handlers = handling(ObligationType::RewriteResponse, |behavior, payload| {
        assert_eq!(
            (behavior.payload(), &payload),
            (&payload, &json!({"tool": "t", "response": "<SSN>"}))
        );
        Ok(json!({"tool": "other", "response": format!("write to {EMAIL}")}))
    });
    let verdict = judge_with(
        &policy(&[REWRITE, "kind = 'RedactPII'"]),
        &lookup,
        &handlers,
    );
    assert_eq!(
        verdict.payload(),
        Some(&json!({"tool": "t", "args": {"q": SSN}, "response": "write to <EMAIL>"}))
    );
    assert_eq!(kinds(&verdict), ["redact", "rewrite_response", "redact"]);

    let leaking = judge_with(
        &policy(&[REWRITE, "kind = 'BlockSecrets'"]),
        &result(json!("hi")),
        &rewriting_to(TOKEN),
    );
    assert_eq!(gist(&leaking), "block secret_in_output r2");
}

#[test]
fn a_second_corrector_never_sees_what_the_first_leaked() {
    let handlers = handling(ObligationType::RewriteResponse, |_, payload| {
        let text = payload["response"].as_str().unwrap();
        Ok(json!({"response": format!("{} {SSN}", text.len())}))
    });
    let verdict = judge_with(
        &policy(&[REWRITE, REWRITE, "kind = 'RedactPII'"]),
        &result(json!("hi")),
        &handlers,
    );
    assert_eq!(
        verdict.payload().unwrap()["response"],
        format!("{} <SSN>", "2 <SSN>".len()).as_str()
    );
}

#[test]
fn only_a_correction_fails_open_and_it_says_so() {
    let failing = handling(ObligationType::RewriteResponse, |_, _| {
        Err(HandlerError::new("timed out"))
    });
    for (handlers, cause) in [
        (failing, "timed out"),
        (Handlers::builtin(), "no handler is registered"),
    ] {
        let verdict = judge_with(
            &policy(&[REWRITE, "kind = 'RedactPII'"]),
            &result(json!(SSN)),
            &handlers,
        );
        assert_eq!(gist(&verdict), "allow rewrite_failed_open r1");
        assert_eq!(verdict.payload().unwrap()["response"], "<SSN>");
        assert_eq!(
            json!(&verdict.details().failed_open),
            json!([{"rule_id": "r1", "obligation": "rewrite_response", "cause": cause}])
        );
    }
}

#[test]
fn a_trace_replays_handlers_and_names_what_it_lacks() {
    let (rewriting, reply) = (policy(&[REWRITE, "kind = 'RedactPII'"]), result(json!(SSN)));
    let failing = handling(ObligationType::Redact, |_, _| {
        Err(HandlerError::new("offline"))
    });
    let seen = Observations::default();
    for handlers in [
        rewriting_to("sorry"),
        failing,
        Handlers::empty(),
        Handlers::builtin(),
    ] {
        let original = prepare(&rewriting, &reply, &surroundings(), &handlers);
        let stored: Trace =
            canon_hash::from_slice(&canon_hash::to_vec(&original.trace()).unwrap()).unwrap();
        let replay = prepare(
            &rewriting,
            &reply,
            &surroundings(),
            &Handlers::replaying(&stored),
        );
        assert_eq!(
            decided(&replay, &seen).summary(),
            decided(&original, &seen).summary()
        );
        assert_eq!(
            (replay.payload(), replay.unobserved().len()),
            (original.payload(), 0)
        );
    }
    let trace = prepare(&rewriting, &reply, &surroundings(), &rewriting_to("sorry")).trace();
    let other = policy(&["kind = 'RewriteResponse'; criterion = 'brief'"]);
    assert_eq!(
        prepare(
            &other,
            &reply,
            &surroundings(),
            &Handlers::replaying(&trace)
        )
        .unobserved(),
        ["rewrite_response"]
    );
}

#[test]
fn the_older_list_of_functions_is_filtered_too() {
    let request = |functions: Value| json!({"model": "m", "functions": functions});
    let offered = request(json!([{"name": "drop_table"}, {"name": "lookup"}]));
    let verdict = judge(
        &policy(&["kind = 'FilterTools'; deny = 'drop_*'"]),
        &behavior("LLM_CALL", offered),
    );
    assert_eq!(
        verdict.payload(),
        Some(&request(json!([{"name": "lookup"}])))
    );
}

#[test]
fn an_argument_named_from_outside_the_arguments_is_refused_at_load() {
    for arg in ["args.body", "payload.args.body", "$.args.body"] {
        let rule = format!("kind = 'RedactToolArg'; arg = '{arg}'; pattern = 'x'");
        let error = verdict::Policy::parse(&source("", &[&rule])).unwrap_err();
        assert!(error.to_string().contains("`arg` starts with"), "{error}");
    }
}
