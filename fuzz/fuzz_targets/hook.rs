//! What is judged is what the host sent, and only an unchanged allow gets the reply that lets it run.
#![no_main]

use canon_hash::json;
use diagnostic::Error;
use gate::Rewrite;
use hosts::Approver;
use hosts::hook::{Event, HOSTS, Machine, Reply};
use verdict::Handlers;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for host in HOSTS {
        if let Ok(event) = Event::parse(host, None, bytes) {
            check(&event, bytes);
        }
        let error = Error::unavailable("timed_out", "there was no answer");
        assert!(!lets_it_run(&Reply::failure(host, bytes, &error)));
    }
});

fn check(event: &Event, bytes: &[u8]) {
    let sent = event.behavior().payload();
    if let Ok(other) = serde_json::from_slice::<serde_json::Value>(bytes)
        && let Some(tool) = sent["tool"].as_str()
    {
        assert_eq!(other["tool_name"], tool);
        if let Some(command) = other["tool_input"]["command"].as_str() {
            assert_eq!(sent["args"]["command"], command);
        }
    }

    // A server rewrites even when the host cannot take the result.
    let mut handlers = vec![Handlers::builtin()];
    handlers.extend((event.rewrite(&Bare) == Rewrite::Impossible).then(Handlers::empty));
    for handlers in handlers {
        let decision = cruxjev_fuzz::decide(event.behavior(), &handlers);
        let reply = event.reply(&decision, &Approver::Terminal { home: None }, &Bare);
        assert_eq!(lets_it_run(&reply), decision.payload() == Some(sent));
    }
}

fn lets_it_run(reply: &Reply) -> bool {
    let consents = [
        json!({}),
        json!({"permission": "allow"}),
        json!({"continue": true}),
    ];
    reply.refusal.is_none() && reply.json.iter().all(|json| consents.contains(json))
}

/// A machine with no variables and no files.
struct Bare;

impl Machine for Bare {}
