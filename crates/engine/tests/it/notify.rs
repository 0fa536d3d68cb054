use std::sync::{Arc, Barrier};

use canon_hash::json;
use engine::notify::{Notifier, Webhook};
use home::Env;
use testkit::{Response, Server};

use crate::rig::{Rig, call};

const ASK: &str = "[[rule]]\nid = 'ask'\nkind = 'RequireApproval'\nexpires_in = '10m'\n";
const SECRET: &str = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX";

fn notifier(receiver: &Server) -> Notifier {
    let env = Env::default().with("CRUX_JEV_NOTIFY_SECRET", SECRET);
    let url = format!("{}/hook/s3cret", receiver.url());
    let webhook = Webhook::from_env(&env, Some(url)).unwrap().unwrap();
    Notifier::new(webhook, "https://gate.example.com")
}

fn ask(rig: &Rig, tool: &str) -> String {
    let decision = rig.govern(&call(tool, json!({"note": "a private note"})));
    decision.approval().unwrap().request_id.clone()
}

fn tool_of(request: &testkit::Request) -> String {
    let message = request.json();
    let tool = message.get("data").and_then(|data| data.get("tool"));
    tool.unwrap().as_str().unwrap().into()
}

fn tools(receiver: &Server) -> Vec<String> {
    let requests = receiver.requests().into_iter();
    requests.map(|it| tool_of(&it)).collect()
}

#[test]
fn a_request_is_announced_once_with_a_link_and_no_arguments() {
    let (rig, receiver) = (Rig::new(ASK), Server::start(|_| Response::text(200, "ok")));
    let id = ask(&rig, "`<!channel> ann@example.com");
    ask(&rig, "`<!channel> ann@example.com");
    for _restart in 0..3 {
        notifier(&receiver).deliver_due(&rig.engine).unwrap();
        rig.wait(100);
    }
    let [request] = &receiver.requests()[..] else {
        panic!("{:?}", tools(&receiver))
    };
    let message = request.json();
    let (text, url) = (message["text"].as_str().unwrap(), &message["data"]["url"]);
    assert_eq!(
        *url,
        format!("https://gate.example.com/approvals/{id}").as_str()
    );
    assert!(
        text.contains("for `'&lt;!channel&gt; &lt;EMAIL&gt;#"),
        "{text}"
    );
    let whole = message.to_string();
    assert!(
        !whole.contains("private") && !whole.contains("ann@"),
        "{whole}"
    );
}

#[test]
fn a_refused_message_backs_off_holds_up_no_other_and_ends_with_its_request() {
    let rig = Rig::new(ASK);
    let receiver = Server::start(|request| match request.json()["data"]["tool"].as_str() {
        Some("refused") => Response::text(500, "no"),
        _ => Response::text(200, "ok"),
    });
    let mut notifier = notifier(&receiver);
    ask(&rig, "refused");
    ask(&rig, "taken");
    let error = notifier.deliver_due(&rig.engine).unwrap_err();
    assert!(!error.to_string().contains("s3cret"), "{error}");

    let mut failed_at = Vec::new();
    for second in 1..800 {
        rig.wait(1);
        failed_at.extend(notifier.deliver_due(&rig.engine).err().map(|_| second));
    }
    assert_eq!(failed_at[..8], [1, 3, 7, 15, 31, 63, 123, 183]);
    assert_eq!(failed_at.last(), Some(&543));
    assert_eq!(
        tools(&receiver)[..4],
        ["refused", "taken", "refused", "refused"]
    );
    let requests = receiver.requests();
    assert_eq!(
        requests[0].header("webhook-id"),
        requests[2].header("webhook-id")
    );
    assert_ne!(
        requests[0].header("webhook-id"),
        requests[1].header("webhook-id")
    );
}

#[test]
fn a_post_under_way_delays_no_decision_and_is_repeated_only_once_its_claim_lapses() {
    let rig = Rig::new(ASK);
    let barrier = Arc::new(Barrier::new(2));
    let (held, first) = (Arc::clone(&barrier), std::sync::Once::new());
    let receiver = Server::start(move |_| {
        let mut is_first = false;
        first.call_once(|| is_first = true);
        if is_first {
            held.wait();
            held.wait();
        }
        Response::text(200, "ok")
    });
    ask(&rig, "first");
    let mut other = notifier(&receiver);
    let seen = std::thread::scope(|scope| {
        scope.spawn(|| notifier(&receiver).deliver_due(&rig.engine));
        barrier.wait();
        ask(&rig, "second");
        let seen = [0, 31].map(|seconds| {
            rig.wait(seconds);
            other.deliver_due(&rig.engine).ok();
            tools(&receiver).join(" ")
        });
        barrier.wait();
        seen
    });
    assert_eq!(seen, ["first second", "first second first"]);
}

#[test]
fn unusable_settings_are_refused_without_being_shown() {
    for (variable, secret, url, code) in [
        ("", SECRET, "hooks.example.com/s3cret", "bad_notify_url"),
        ("", SECRET, "ftp://example.com/s3cret", "bad_notify_url"),
        ("", "", "http://127.0.0.1/s3cret", "bad_notify_secret"),
        (
            "",
            "whsec_s3cretAA",
            "http://127.0.0.1/",
            "bad_notify_secret",
        ),
        ("_FILE", "whsec_s3cret", "http://127.0.0.1/", "cannot_read"),
    ] {
        let env = Env::default().with(&format!("CRUX_JEV_NOTIFY_SECRET{variable}"), secret);
        let error = Webhook::from_env(&env.with("CRUX_JEV_NOTIFY_URL", url), None).unwrap_err();
        assert_eq!(error.code(), code);
        assert!(!format!("{error:?}").contains("s3cret"), "{error:?}");
    }
}
