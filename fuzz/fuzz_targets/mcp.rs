//! No call reaches the server unless it was allowed with just those arguments, and the client gets
//! no more replies than it is owed. A line that begins with `<` is the server's.
#![no_main]

use std::cell::RefCell;

use canon_hash::{Value, json};
use diagnostic::Error;
use gate::{ToolQuery, VisibleTools};
use hosts::Approver;
use hosts::mcp::{Caller, Judge, ServerName, Session};
use verdict::{Behavior, Decision, Handlers, Phase};

/// Notes each call that it allows.
struct Starter<'a>(&'a RefCell<Vec<Value>>);

impl Judge for Starter<'_> {
    fn judge(&self, behavior: &Behavior) -> Result<Decision, Error> {
        let decision = cruxjev_fuzz::decide(behavior, &Handlers::builtin());
        if let (Phase::Pre, Some(payload)) = (behavior.phase(), decision.payload()) {
            let call = call(&payload["tool"], &payload["args"]);
            self.0.borrow_mut().push(call);
        }
        Ok(decision)
    }

    fn visible(&self, _: &Caller, query: &ToolQuery) -> Result<VisibleTools, Error> {
        let shown = query.tools.iter().filter(|tool| *tool != "hidden");
        Ok(VisibleTools {
            tools: shown.cloned().collect(),
            changed: Vec::new(),
        })
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let allowed = RefCell::default();
    let caller = Caller {
        agent: "mcp".into(),
        session: "s1".into(),
        server: ServerName::Derived("server".into()),
        cwd: None,
        approver: Approver::Terminal { home: None },
    };
    let session = Session::new(Starter(&allowed), caller);
    let (mut owed, mut cancelled) = (0_usize, 0);
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        if let Some(line) = line.strip_prefix(b"<") {
            let passed = messages(session.server_line(line).forward);
            let replies = passed.iter().filter(|it| it.get("method").is_none());
            owed = owed.checked_sub(replies.count()).unwrap();
            continue;
        }
        let action = session.client_line(line);
        messages(action.answer);
        let mut allowed = allowed.take().into_iter();
        for message in messages(action.forward) {
            let method = message["method"].as_str();
            owed += usize::from(method.is_some() && message.get("id").is_some());
            cancelled += usize::from(method == Some("notifications/cancelled"));
            if method.is_some_and(|method| method.trim().eq_ignore_ascii_case("tools/call")) {
                let params = &message["params"];
                let sent = call(&params["name"], &params["arguments"]);
                assert!(allowed.any(|call| call == sent));
            }
        }
    }
    let errors = session.abandon();
    let failed = errors.iter().filter(|byte| **byte == b'\n').count();
    assert!((owed.saturating_sub(cancelled)..=owed).contains(&failed));
});

fn call(tool: &Value, args: &Value) -> Value {
    let args = args.as_object().cloned().unwrap_or_default();
    json!([tool, Value::Object(args)])
}

/// The messages on what must be exactly one line of JSON.
fn messages(line: Option<Vec<u8>>) -> Vec<Value> {
    let Some(line) = line else {
        return Vec::new();
    };
    let text = line.strip_suffix(b"\n").unwrap();
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    assert!(!text.contains(&b'\n') && !text.contains(&b'\r'));
    match canon_hash::parse_strict(text).unwrap() {
        Value::Array(batch) => batch,
        message => vec![message],
    }
}
