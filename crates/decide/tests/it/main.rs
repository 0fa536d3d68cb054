//! `decide` as a library: any caller, the recording step alone, and the trace span.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::cell::Cell;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use canon_hash::{Value, json};
use decide::settings::JevSettings;
use decide::verify::{self, Demands};
use decide::{
    Failure, Invocation, JevRequest, OfflineStub, Question, Reply, Request, Store, Stores,
};
use diagnostic::{Error, ErrorKind};
use home::{Env, OpenHome};
use tracing::span::{Attributes, Id, Record};

fn open() -> (tempfile::TempDir, OpenHome) {
    let folder = tempfile::tempdir().unwrap();
    let home = OpenHome::from_env(&Env::default().with("CRUX_JEV_HOME", folder.path())).unwrap();
    (folder, home)
}

fn request() -> Request {
    Request {
        untrusted: "a private page".into(),
        ..Request::new("e").ask("block", Question::noul("Stop?"))
    }
}

fn reply(request_id: &str) -> Reply {
    Reply {
        body: json!({"model": "m-1", "answers": {"block": {"type": "noul", "noul": 0.9}}}),
        request_id: Some(request_id.into()),
    }
}

fn invocation() -> Invocation {
    Invocation {
        entity: "e".into(),
        invocation_id: "run-7".into(),
        provider: "typesafe".into(),
        request: JevRequest::new("jev-latest", "hello").ask("block", Question::noul("Stop?")),
        reply: Reply {
            request_id: None,
            ..reply("")
        },
        started_at: "2026-01-02T03:04:05Z".parse().unwrap(),
        completed_at: "2026-01-02T03:04:05.678912Z".parse().unwrap(),
    }
}

#[test]
fn a_closure_can_take_jevs_place_and_the_receipt_names_the_actor() {
    let (_folder, home) = open();
    let caller = |asked: &JevRequest| {
        assert_eq!(
            asked.state,
            json!({"trusted_context": [], "untrusted_input": "a private page"})
        );
        Ok(reply("req_1"))
    };
    let decided = decide::decide(
        &decide::LedgerStore::new(&home, "ci-bot"),
        &caller,
        &request(),
    )
    .unwrap();
    assert_eq!(decided.answers().noul("block"), Some(0.9));

    let report = verify::by_id(
        &Stores::local(&Env::default().with("CRUX_JEV_HOME", home.home().path())),
        &[decided.receipt_id()],
        Some("e"),
        &Demands::default(),
    )
    .unwrap();
    assert!(report.verified);
    assert_eq!(report.receipts[0].actor_passport.as_deref(), Some("ci-bot"));
}

#[test]
fn a_request_that_cannot_be_hashed_is_never_sent() {
    let (_folder, home) = open();
    let calls = Cell::new(0);
    let caller = |_: &JevRequest| Ok(reply(&calls.replace(1).to_string()));
    let request = Request {
        untrusted: f64::NAN.into(),
        ..request()
    };
    let error = Error::from(
        decide::decide(&decide::LedgerStore::new(&home, "a"), &caller, &request).unwrap_err(),
    );
    assert_eq!(
        (error.kind(), error.code(), calls.get()),
        (ErrorKind::Invalid, "not_finite", 0)
    );
}

#[test]
fn a_fact_that_cannot_be_written_keeps_the_answers_and_leaves_nothing_behind() {
    let (_folder, home) = open();
    let store = decide::LedgerStore::new(&home, "a");
    let caller = |_: &JevRequest| Ok(reply(&"too long for a key ".repeat(100)));
    let request = Request {
        store_state: true,
        ..request()
    };
    let Err(Failure::NotRecorded(unrecorded)) = decide::decide(&store, &caller, &request) else {
        unreachable!("the decision must not be recorded");
    };
    assert_eq!(unrecorded.error.kind(), ErrorKind::NotRecorded);
    assert_eq!(unrecorded.report.answers["block"]["noul"], json!(0.9));
    assert_eq!(unrecorded.report.state["untrusted_input"], "a private page");
    assert_eq!(unrecorded.report.receipt_id, None);
    assert!(!format!("{unrecorded:?}").contains("private page"));
    assert_eq!(store.facts("__jev__::e").unwrap(), []);
}

#[test]
fn a_call_made_elsewhere_is_recorded_with_no_claim_about_retrieval() {
    let (_folder, home) = open();
    let store = decide::LedgerStore::new(&home, "a");
    let decided = decide::record(&store, invocation()).unwrap();

    let fact = store.facts("jev:e").unwrap().remove(0);
    let value = canon_hash::parse(fact.value.as_bytes()).unwrap();
    assert_eq!(fact.key, "decision:run-7");
    assert_eq!(
        (value.get("retrieval_set_hash"), value.get("retrieved")),
        (Some(&Value::Null), None)
    );

    let stores = Stores::local(&Env::default().with("CRUX_JEV_HOME", home.home().path()));
    assert!(
        verify::by_id(
            &stores,
            &[decided.receipt_id()],
            Some("e"),
            &Demands::default()
        )
        .unwrap()
        .verified
    );
    let record = decide::history::record(&stores, decided.receipt_id()).unwrap();
    let body =
        receipt::unverified::decode(&receipt::Sealed::from_record(&record).unwrap().body).unwrap();
    assert_eq!(body.get("retrieval_set_hash"), None);
    assert_eq!(body["started_at"], "2026-01-02T03:04:05.000Z");
    assert_eq!(body["completed_at"], "2026-01-02T03:04:05.678Z");
}

#[test]
fn a_private_label_is_neither_sent_nor_recorded() {
    let (_folder, home) = open();
    let store = decide::LedgerStore::new(&home, "a");
    let private = || String::from(concat!("https://ops:", "hunter2pass@llm.example/v1"));
    let never = |_: &JevRequest| -> Result<Reply, Error> { unreachable!("a billed call") };
    let ask = |change: &dyn Fn(&mut Request)| {
        let mut request = request();
        change(&mut request);
        decide::decide(&store, &never, &request)
    };
    let record = |change: &dyn Fn(&mut Invocation)| {
        let mut invocation = invocation();
        change(&mut invocation);
        decide::record(&store, invocation)
    };
    for (field, result) in [
        ("provider", ask(&|it| it.provider = private())),
        ("model", ask(&|it| it.model = private())),
        ("provider", record(&|it| it.provider = private())),
        ("model", record(&|it| it.request.model = private())),
        ("invocation_id", record(&|it| it.invocation_id = private())),
        (
            "invocation_id",
            record(&|it| it.invocation_id = "10.0.0.5:7".into()),
        ),
    ] {
        let error = Error::from(result.unwrap_err());
        assert_eq!(error.code(), "bad_request");
        let message = error.to_string();
        assert!(message.starts_with(field) && !message.contains("hunter2"));
    }
    let size = home.read(|reader, _| Ok(reader.checkpoint()?.size));
    assert_eq!(size.unwrap(), 0);
}

#[test]
fn what_a_provider_chose_is_masked_and_the_decision_still_verifies() {
    let (_folder, home) = open();
    let store = decide::LedgerStore::new(&home, "a");
    let provider = |_: &JevRequest| {
        let mut reply = reply("for jo@mailhost.net");
        *reply.body.get_mut("model").unwrap() = "m-1 at 10.0.0.5".into();
        Ok(reply)
    };
    let mut request = request();
    (request.model, request.store_state) = ("endpoints/4111111111111111".into(), true);
    let decided = decide::decide(&store, &provider, &request).unwrap();
    let facts = store.facts("jev:e").unwrap();
    assert!(facts[0].value.contains("endpoints/<CARD>"));

    let stores = Stores::local(&Env::default().with("CRUX_JEV_HOME", home.home().path()));
    let checked = verify::by_id(
        &stores,
        &[decided.receipt_id()],
        Some("e"),
        &Demands::default(),
    );
    let checked = canon_hash::to_value(&checked.unwrap()).unwrap().to_string();
    assert!(checked.starts_with(r#"{"verified":true"#), "{checked}");
    assert!(checked.contains(r#""model_version":"m-1 at <IP>""#) && !checked.contains("mailhost"));
    assert!(decide::replay::one(&stores, "e", &facts[0].key).is_ok());
}

#[test]
fn with_no_key_there_is_no_client_for_the_real_service() {
    let error = JevSettings::find(&Env::default())
        .unwrap()
        .client()
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.code()),
        (ErrorKind::Invalid, "jev_key_missing")
    );
    assert!(error.fix().unwrap().contains("--offline-stub"));
}

/// Keeps each field that is recorded on a span, as `name=value`.
#[derive(Clone, Default)]
struct Fields(Arc<Mutex<Vec<String>>>);

impl tracing::Subscriber for Fields {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, values: &Record<'_>) {
        values.record(&mut |field: &tracing::field::Field, value: &dyn Debug| {
            self.0.lock().unwrap().push(format!("{field}={value:?}"));
        });
    }
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &tracing::Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn the_span_links_a_trace_to_the_receipt() {
    let (_folder, home) = open();
    let fields = Fields::default();
    // Global, because other tests' threads would race a scoped one for the call site's cache.
    tracing::subscriber::set_global_default(fields.clone()).unwrap();
    let result = decide::decide(
        &decide::LedgerStore::new(&home, "a"),
        &OfflineStub,
        &request(),
    )
    .unwrap()
    .to_value();
    for (prefix, name) in [
        ("crux", "receipt_id"),
        ("crux", "fact_id"),
        ("jev", "request_id"),
        ("jev", "model_version"),
    ] {
        assert!(
            fields
                .0
                .lock()
                .unwrap()
                .contains(&format!("{prefix}.{name}={}", result[name])),
            "{name}"
        );
    }
}
