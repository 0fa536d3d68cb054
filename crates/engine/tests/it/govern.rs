use audit::{Auditor, Filter};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use canon_hash::{Value, json};
use engine::{Engine, GovernOptions};
use home::Env;
use mandate::{Capability, Expected};
use testkit::{Response, Server, jev};
use verdict::{Behavior, Decision, Handler, HandlerError, Obligation, ObligationType};

use crate::rig::{Rig, call, call_by};

const MASK: &str = "[[rule]]\nid = 'mask'\nkind = 'RedactPII'\n";
const LIMIT: &str = "[[rule]]\nid = 'limit'\nkind = 'RateLimit'\nmax = 2\nwindow = '1m'\n";
const ASK: &str = "[[rule]]\nid = 'risky'\nkind = 'AskJev'\nquestion = 'Is it risky?'\n";
const REWRITE: &str =
    "[[rule]]\nid = 'polite'\nkind = 'RewriteResponse'\ncriterion = 'Be polite.'\n";

fn with_ssn() -> Behavior {
    call("send", json!({"body": "SSN 219-09-9999"}))
}

fn result(response: &str) -> Behavior {
    let payload = json!({"tool": "t", "response": response});
    Behavior::from_value(
        json!({"type": "TOOL_CALL", "phase": "post", "agent_id": "bot", "payload": payload}),
    )
    .unwrap()
}

fn reproduces(rig: &Rig) -> bool {
    let report = audit::reproduce(&rig.engine, &Filter::default(), &|_, _| {}).unwrap();
    report.matched > 0 && report.mismatched + report.indeterminate == 0
}

#[test]
fn the_mandate_names_the_masked_call_for_sixty_seconds() {
    let rig = Rig::new(MASK);
    let decision = rig.govern(&with_ssn());
    let check = |action: &Value, age: i64| {
        let action_hash = Some(canon_hash::digest(action).unwrap());
        let expected = Expected {
            capability: Capability::tool_call("send"),
            audience: None,
            action_hash,
        };
        let now = rig.engine.now().as_second() + age;
        mandate::verify(
            decision.mandate().unwrap(),
            &rig.engine.jwks().unwrap(),
            &expected,
            now,
        )
        .is_ok()
    };
    let masked = json!({"tool": "send", "args": {"body": "SSN <SSN>"}});
    assert!(check(&masked, 59));
    assert!(!check(&masked, 60));
    assert!(!check(with_ssn().payload(), 0));
}

#[test]
fn caller_and_auditor_see_the_same_evidence() {
    let rig = Rig::new("[[rule]]\nid = 'no-pii'\nkind = 'BlockPII'");
    let decision = rig.govern(&with_ssn());
    let (told, recorded) = (
        canon_hash::to_value(&decision).unwrap(),
        audit::entry(&rig.engine, decision.receipt_id()).unwrap(),
    );
    assert_eq!(decision.reason(), "pii_in_input");
    for field in [
        "outcome",
        "reason",
        "details",
        "obligations",
        "behavior_id",
        "pipeline_id",
        "decided_at",
        "policy_hash",
    ] {
        assert_eq!(told[field], recorded.fields[field], "{field}");
    }
}

#[test]
fn pii_in_an_id_stays_out_of_the_log_and_can_still_be_searched_for() {
    let rig = Rig::new(LIMIT);
    for agent in ["ann@example.com", "ann@example.com", "bob@example.com"] {
        assert_eq!(
            rig.outcome(&call_by(agent, "219-09-9999", "t", json!({}))),
            "allow"
        );
    }
    assert!(!rig.holds("@example.com") && !rig.holds("219-09-9999"));
    let filter = Filter {
        actor: Some("ann@example.com".into()),
        ..Filter::default()
    };
    assert_eq!(audit::entries(&rig.engine, &filter, 9).unwrap().len(), 2);
}

#[test]
fn a_rate_limit_slides_and_a_clock_that_steps_back_frees_nothing() {
    let (rig, action) = (Rig::new(LIMIT), call("t", json!({})));
    assert_eq!(
        [(); 3].map(|()| rig.outcome(&action)),
        ["allow", "allow", "block"]
    );
    rig.wait(-3600);
    assert_eq!(rig.outcome(&action), "block");
    rig.wait(3659);
    assert_eq!(rig.outcome(&action), "block");
    rig.wait(1);
    assert_eq!(rig.outcome(&action), "allow");
    assert!(reproduces(&rig));
}

#[test]
fn racing_threads_never_exceed_a_rate_limit() {
    let rig = Rig::new(LIMIT);
    let allowed = std::thread::scope(|scope| {
        let threads = [(); 24].map(|()| scope.spawn(|| rig.outcome(&call("t", json!({})))));
        threads
            .into_iter()
            .filter_map(|thread| thread.join().ok())
            .filter(|outcome| *outcome == "allow")
            .count()
    });
    assert_eq!(allowed, 2);
}

#[test]
fn a_session_that_read_secrets_cannot_send() {
    let rig = Rig::new(
        "[[rule]]\nid = 'taint'\nkind = 'BlockAfter'\ntools = ['send']\nafter = ['read_*']",
    );
    let outcomes = [
        ("s1", "send"),
        ("s1", "read_vault"),
        ("s1", "send"),
        ("s2", "send"),
    ]
    .map(|(session, tool)| rig.outcome(&call_by("bot", session, tool, json!({}))));
    assert_eq!(outcomes, ["allow", "allow", "block", "allow"]);
}

#[test]
fn a_repeated_idempotency_key_gets_the_first_decision_and_spends_nothing() {
    let rig = Rig::new(LIMIT);
    let keyed = |key, behavior: &Behavior| {
        rig.engine.govern_with(
            &rig.policy,
            behavior,
            GovernOptions {
                idempotency_key: Some(key),
                ..GovernOptions::default()
            },
        )
    };
    let first: Decision = keyed("k", &with_ssn()).unwrap();
    assert_eq!(
        [(); 3].map(|()| keyed("k", &with_ssn()).unwrap()),
        [(); 3].map(|()| first.clone())
    );
    assert_eq!(
        keyed("k", &call("other", json!({}))).unwrap_err().code(),
        "idempotency_key_reused"
    );
    assert_ne!(
        keyed("k", &call_by("other", "s1", "t", json!({})))
            .unwrap()
            .receipt_id(),
        first.receipt_id()
    );
    assert_eq!(rig.outcome(&with_ssn()), "allow");
    assert!(!rig.holds("219-09-9999"));
}

#[test]
fn a_failing_handler_is_a_recorded_block() {
    struct Broken;
    impl Handler for Broken {
        fn discharge(&self, _: &Obligation, _: &Behavior, _: Value) -> Result<Value, HandlerError> {
            Err(HandlerError::new("out of order"))
        }
    }
    let rig = Rig::new(MASK).change(|engine| engine.with_handler(ObligationType::Redact, Broken));
    let decision = rig.govern(&with_ssn());
    assert_eq!(
        (
            decision.outcome().as_str(),
            decision.payload(),
            decision.mandate()
        ),
        ("block", None, None)
    );
    assert!(reproduces(&rig));
}

#[test]
fn jev_sees_only_redacted_input_and_its_receipt_is_linked() {
    for (probability, outcome) in [(0.9, "block"), (0.1, "allow")] {
        let jev = jev::answering(probability);
        let rig = Rig::with_env(
            &[MASK, ASK].concat(),
            Env::default().with("TYPESAFE_BASE_URL", jev.url()),
        );
        let decision = rig.govern(&with_ssn());
        assert_eq!(decision.outcome().as_str(), outcome);

        let asked = &audit::entries(&rig.engine, &Filter::default(), 9).unwrap()[1];
        assert_eq!(asked.fields["kind"].as_str().unwrap(), "model_invocation");
        assert!(
            decision.details().jev[0]
                .to_string()
                .contains(asked.fields["receipt_id"].as_str().unwrap())
        );
        assert!(reproduces(&rig));
        let [request] = &jev.requests()[..] else {
            unreachable!("Jev is asked once")
        };
        let content = request.json()["state"]["untrusted_inputs"]["content"].to_string();
        assert!(
            content.contains("SSN <SSN>") && !content.contains("9999"),
            "{content}"
        );
    }
}

#[test]
fn jev_is_not_asked_once_a_rule_blocks() {
    let jev = jev::answering(0.0);
    let rig = Rig::with_env(
        &[ASK, LIMIT].concat(),
        Env::default().with("TYPESAFE_BASE_URL", jev.url()),
    );
    assert_eq!(
        [(); 3].map(|()| rig.outcome(&with_ssn())),
        ["allow", "allow", "block"]
    );
    assert_eq!(jev.requests().len(), 2);
}

#[test]
fn any_jev_failure_blocks() {
    let out_of_range = r#"{"model":"m","answers":{"risky":{"type":"noul","noul":-1}}}"#;
    for reply in [
        Response::text(500, ""),
        Response::close(),
        jev::reply(r#"{"model":"m","answers":{}}"#),
        jev::reply(out_of_range),
    ] {
        let jev = Server::scripted([reply]);
        let rig = Rig::with_env(ASK, Env::default().with("TYPESAFE_BASE_URL", jev.url()));
        assert_eq!(rig.outcome(&with_ssn()), "block");
    }
}

fn rewriting(reply: Response) -> (Server, Rig) {
    let model = Server::scripted([reply]);
    let env = Env::default()
        .with("CRUX_JEV_REWRITE_URL", format!("{}/v1/", model.url()))
        .with("CRUX_JEV_REWRITE_MODEL", "small")
        .with("CRUX_JEV_REWRITE_API_KEY", "k");
    (model, Rig::with_env(&[MASK, REWRITE].concat(), env))
}

fn completion(content: &str, finish_reason: &str) -> Response {
    Response::json(
        200,
        json!({"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}),
    )
}

#[test]
fn a_rewrite_sees_redacted_text_and_is_redacted_again() {
    let (model, rig) = rewriting(completion("Please write to ops@example.com", "stop"));
    let decision = rig.govern(&result("No. SSN 219-09-9999"));
    assert_eq!(
        decision.payload().unwrap()["response"],
        "Please write to <EMAIL>"
    );
    assert!(reproduces(&rig));
    let [request] = &model.requests()[..] else {
        unreachable!("the model is called once")
    };
    assert_eq!(
        (request.path(), request.header("authorization")),
        ("/v1/chat/completions", Some("Bearer k"))
    );
    assert_eq!(request.json()["messages"][1]["content"], "No. SSN <SSN>");
}

#[test]
fn a_failed_rewrite_fails_open_says_so_and_still_redacts() {
    for reply in [
        Response::text(500, ""),
        Response::html(200),
        completion("Pl", "length"),
    ] {
        let (_model, rig) = rewriting(reply);
        let decision = rig.govern(&result("No. SSN 219-09-9999"));
        assert_eq!(decision.payload().unwrap()["response"], "No. SSN <SSN>");
        assert!(!decision.details().failed_open.is_empty());
    }
}

#[test]
fn audit_signing_puts_a_proof_in_the_decision() {
    let rig = Rig::new("[[rule]]\nid = 'signed'\nkind = 'RequireAuditSigning'\ntools = ['send']");
    assert_eq!(rig.govern(&call("other", json!({}))).proof(), None);
    let decision = rig.govern(&with_ssn());
    let auditor = Auditor::new(&Env::default(), Some(&rig.engine.home().keyring())).unwrap();
    let entry = auditor.verify_proof(decision.proof().unwrap()).unwrap();
    assert_eq!(
        (entry.index, entry.fields["receipt_id"].as_str().unwrap()),
        (1, decision.receipt_id())
    );
}

#[test]
fn a_running_engine_follows_a_rotation_made_elsewhere() {
    let rig = Rig::new(MASK);
    let before = rig.govern(&with_ssn());
    let other = Engine::open(rig.engine.config().clone()).unwrap();
    other.rotate_keys("admin").unwrap();
    other.govern(&rig.policy, &with_ssn()).unwrap();

    let after = rig.govern(&with_ssn());
    let key_of = |decision: &Decision| {
        audit::entry(&rig.engine, decision.receipt_id())
            .unwrap()
            .fields["key_id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert_eq!(key_of(&after), other.public_key().unwrap().key_id());
    assert_ne!(key_of(&after), key_of(&before));
    assert_eq!(
        audit::verify_log(&rig.engine, None, true, &|_, _| {})
            .unwrap()
            .records,
        4
    );
    assert!(reproduces(&rig));
}

#[test]
fn the_first_mandate_after_a_rotation_needs_only_the_new_key() {
    let rig = Rig::new(MASK);
    let other = Engine::open(rig.engine.config().clone()).unwrap();
    rig.govern(&with_ssn());
    other.rotate_keys("admin").unwrap();
    let decision = rig.govern(&with_ssn());

    let header = decision.mandate().unwrap().split('.').next().unwrap();
    let header = canon_hash::parse(&BASE64_URL_SAFE_NO_PAD.decode(header).unwrap()).unwrap();
    assert_eq!(header["kid"], other.describe_keys().unwrap().mandate_key_id);
}

#[test]
#[cfg(unix)]
fn a_running_engine_decides_nothing_once_its_ledger_is_deleted() {
    let rig = Rig::new(MASK);
    rig.govern(&with_ssn());
    std::fs::remove_file(rig.engine.home().ledger()).unwrap();
    let error = rig.engine.govern(&rig.policy, &with_ssn()).unwrap_err();
    assert_eq!(error.code(), "ledger_missing");
}

#[test]
fn a_jev_receipt_does_not_confirm_a_guess_at_the_action() {
    let jev = jev::answering(0.0);
    let rig = Rig::with_env(ASK, Env::default().with("TYPESAFE_BASE_URL", jev.url()));
    assert_eq!([(); 2].map(|()| rig.outcome(&with_ssn())), ["allow"; 2]);
    let entries = audit::entries(&rig.engine, &Filter::default(), 9).unwrap();
    assert_ne!(
        entries[1].fields["prompt_hash"].as_str().unwrap(),
        entries[3].fields["prompt_hash"].as_str().unwrap()
    );
}

#[test]
fn a_kept_input_with_a_name_that_is_now_refused_still_reproduces() {
    let rig = Rig::new("rule = [{id = 'no', kind = 'Block', tools = ['refund']}]");
    let kept = br#"{"type":"TOOL_CALL","agent_id":"bot ","payload":{"tool":" refund "}}"#;
    assert_eq!(rig.outcome(&Behavior::parse_kept(kept).unwrap()), "allow");
    assert!(reproduces(&rig));
}
