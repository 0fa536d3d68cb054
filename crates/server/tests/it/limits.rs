use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use canon_hash::{Value, json};
use decide::OfflineStub;
use server::Limits;
use verdict::{Behavior, Handler, HandlerError, Obligation, ObligationType};

use crate::rig::{Gate, PATIENCE, POLICY, Rig, call, call_with, eventually, limits};

const SHORT: Duration = Duration::from_millis(200);

fn rig(limits: Limits) -> Rig {
    Rig::with(Some(POLICY), limits, OfflineStub)
}

fn open(rig: &Rig, sent: &str) -> TcpStream {
    let mut socket = TcpStream::connect(rig.address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(sent.as_bytes()).unwrap();
    socket
}

/// A request to `/v1/decisions`, as far as `rest`.
fn begin(rig: &Rig, rest: &str) -> TcpStream {
    let token = rig.agent("bot", "").token;
    open(
        rig,
        &format!(
            "POST /v1/decisions HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token}\r\n{rest}"
        ),
    )
}

/// All that the server says before it closes the connection.
fn until_closed(mut socket: TcpStream) -> String {
    let mut said = String::new();
    socket.read_to_string(&mut said).unwrap();
    said
}

fn padded(bytes: usize) -> String {
    format!("{:bytes$}", call("search").to_string())
}

#[test]
fn a_body_past_the_limit_is_refused_whether_announced_or_chunked() {
    let rig = rig(Limits {
        body_bytes: 1000,
        ..limits()
    });
    let bot = rig.agent("bot", "");
    assert_eq!(
        bot.post("/v1/govern", padded(1000)).json(200)["outcome"],
        "allow"
    );
    bot.post("/v1/govern", padded(1001))
        .refused(413, "body_too_large");
    // The refusal must outlive the megabytes that were never read.
    let large = call_with("search", json!({"text": "x".repeat(4 << 20)}));
    rig.client(&bot.token)
        .post("/v1/govern", large)
        .refused(413, "body_too_large");

    let announced = begin(&rig, "content-length: 99999999999\r\n\r\n");
    assert!(until_closed(announced).starts_with("HTTP/1.1 413"));
    let chunk = format!("200\r\n{}\r\n", " ".repeat(0x200));
    let chunked = begin(
        &rig,
        &format!("transfer-encoding: chunked\r\n\r\n{chunk}{chunk}"),
    );
    assert!(until_closed(chunked).starts_with("HTTP/1.1 413"));
    let head = begin(&rig, &format!("x: {}", "x".repeat(100_000)));
    assert!(until_closed(head).starts_with("HTTP/1.1 431"));
}

#[test]
fn an_ordinary_body_needs_none_of_the_budget() {
    let rig = rig(Limits {
        buffered_bytes: 0,
        ..limits()
    });
    let bot = rig.agent("bot", "");
    bot.post("/v1/decisions", padded(16_000)).json(200);
    bot.post("/v1/decisions", padded(17_000))
        .refused(429, "overloaded");
}

#[test]
fn large_bodies_share_one_budget_until_they_are_answered() {
    let (gate, jev) = Gate::around_jev();
    let rig = Rig::with(
        Some(POLICY),
        Limits {
            buffered_bytes: 100_000,
            ..limits()
        },
        jev,
    );
    let bot = rig.agent("bot", "");
    let large = || {
        rig.client(&bot.token)
            .post("/v1/decisions", padded(60_000) + &" ".repeat(30_000))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            bot.post(
                "/v1/decisions",
                call("ask").to_string() + &" ".repeat(90_000),
            )
            .json(200)
        });
        gate.await_call();
        large().refused(429, "overloaded");
        drop(gate);
    });
    large().json(200);
}

#[test]
fn silent_slow_and_idle_clients_are_dropped() {
    let rig = rig(Limits {
        idle: SHORT,
        ..limits()
    });
    assert_eq!(until_closed(open(&rig, "")), "");
    assert!(!until_closed(open(&rig, "GET /healthz HTTP/1.1\r\nhost")).contains("200"));
    let kept_alive = open(&rig, "GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n");
    assert!(until_closed(kept_alive).starts_with("HTTP/1.1 200"));
}

#[test]
fn a_body_that_stalls_is_refused() {
    let rig = rig(Limits {
        body_time: SHORT,
        ..limits()
    });
    let said = until_closed(begin(&rig, "content-length: 100\r\n\r\n{"));
    assert!(
        said.starts_with("HTTP/1.1 408") && said.contains("body_too_slow"),
        "{said}"
    );
}

#[test]
fn a_refusal_that_leaves_a_body_unread_says_that_the_connection_ends() {
    let rig = rig(Limits {
        govern_time: SHORT,
        ..limits()
    });
    for token in ["unknown".into(), rig.agent("bot", "").token] {
        let head =
            format!("POST /v1/govern HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token}\r\n");
        let said = until_closed(open(&rig, &format!("{head}content-length: 9\r\n\r\n")));
        assert!(said.contains("\r\nconnection: close\r\n"), "{said}");
    }
}

#[test]
fn a_client_that_never_reads_loses_its_place() {
    let rig = rig(Limits {
        idle: SHORT,
        connections: 1,
        ..limits()
    });
    let _deaf = open(
        &rig,
        &"GET /openapi.json HTTP/1.1\r\nhost: x\r\n\r\n".repeat(1000),
    );
    eventually(|| rig.client("").get("/healthz").status == 200);
}

#[test]
fn a_connection_past_the_limit_is_told_so() {
    let rig = rig(Limits {
        connections: 2,
        ..limits()
    });
    let held = [open(&rig, ""), open(&rig, "")];
    let bot = rig.agent("bot", "");
    bot.post("/v1/govern", call("search"))
        .refused(429, "overloaded");
    drop(held);
    eventually(|| bot.post("/v1/govern", call("search")).status == 200);
}

#[test]
fn with_every_worker_busy_a_request_is_refused_not_queued() {
    let (gate, jev) = Gate::around_jev();
    let rig = Rig::with(
        Some(POLICY),
        Limits {
            workers: 1,
            ..limits()
        },
        jev,
    );
    let bot = rig.agent("bot", "");
    std::thread::scope(|scope| {
        scope.spawn(|| bot.judge("ask"));
        gate.await_call();
        bot.post("/v1/govern", call("search"))
            .refused(429, "overloaded");
        assert_eq!(bot.get("/healthz").status, 200);
        drop(gate);
    });
    assert_eq!(bot.judge("search")["outcome"], "allow");
}

/// A handler that runs a function, and then fails.
struct Slow<F>(F);

impl<F: Fn() + Send + Sync> Handler for Slow<F> {
    fn discharge(&self, _: &Obligation, _: &Behavior, _: Value) -> Result<Value, HandlerError> {
        self.0();
        Err(HandlerError::new("it gave up"))
    }
}

#[test]
fn requests_that_wait_on_a_model_hold_up_no_others() {
    let rewrite = "[[rule]]\nid = 'polite'\nkind = 'RewriteResponse'\ncriterion = 'Be polite.'\n\
                   when = 'has(args.rude)'";
    let rude = json!({"type": "TOOL_CALL", "phase": "post", "payload": {"tool": "t", "args": {"rude": 1}, "response": "No."}});
    let question = json!({"entity": "agent:slow", "questions": {"q": {"type": "noul", "instructions": "Is it?"}}});
    for (path, body) in [
        ("/v1/decisions", call("ask")),
        ("/v1/decisions", rude),
        ("/v1/decide", question),
    ] {
        let ((jev_gate, jev), (gate, pass)) = (Gate::around_jev(), Gate::new());
        let is_rewrite = body["payload"].get("response").is_some();
        let rig = Rig::around(Some(&format!("{POLICY}{rewrite}")), limits(), |engine| {
            (engine.with_jev(jev)).with_handler(ObligationType::RewriteResponse, Slow(pass))
        });
        let gate = if is_rewrite { gate } else { jev_gate };
        let (slow, other) = (rig.agent("slow", "decide:run"), rig.agent("other", ""));
        std::thread::scope(|scope| {
            for _ in 0..limits().model_calls {
                scope.spawn(|| slow.post(path, &body).json(200));
                gate.await_call();
            }
            slow.post(path, &body).refused(429, "overloaded");
            assert_eq!(other.judge("search")["outcome"], "allow");
            assert_eq!(other.judge("limited")["outcome"], "allow");
            other.get("/v1/me/approvals").json(200);
            assert_eq!(rig.records(), 2);
            drop(gate);
        });
    }
}

#[test]
fn requests_that_are_slow_to_judge_hold_up_no_others() {
    let (gate, pass) = Gate::new();
    let rig = Rig::around(Some(POLICY), limits(), |engine| {
        engine.with_handler(ObligationType::Redact, Slow(pass))
    });
    let bot = rig.agent("bot", "");
    let slow = call_with("send", json!({"body": "SSN 219-09-9999"}));
    std::thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| bot.post("/v1/decisions", &slow).json(200));
            gate.await_call();
        }
        assert_eq!(bot.judge("search")["outcome"], "allow");
        drop(gate);
    });
    assert_eq!(rig.records(), 21);
}

#[test]
fn a_stop_answers_what_is_under_way_and_takes_nothing_new() {
    let (gate, jev) = Gate::around_jev();
    let mut rig = Rig::with(Some(POLICY), limits(), jev);
    let bot = rig.agent("bot", "");
    let idle = open(&rig, "");
    std::thread::scope(|scope| {
        let under_way = scope.spawn(|| bot.judge("ask"));
        gate.await_call();
        rig.stopper.stop();
        assert_eq!(until_closed(idle), "");
        eventually(|| TcpStream::connect(rig.address).is_err());
        drop(gate);
        assert_eq!(under_way.join().unwrap()["outcome"], "allow");
    });
    rig.stop();
    assert_eq!(rig.records(), 2);
}

#[test]
fn an_agent_past_its_quota_gets_429_and_no_record_while_others_carry_on() {
    let rig = rig(Limits {
        quota_bytes: 100_000,
        quota_period: Duration::from_secs(100_000),
        ..limits()
    });
    let (bot, other) = (rig.agent("bot", "facts:write"), rig.agent("other", ""));
    let large = |tool| call_with(tool, json!({"text": "word ".repeat(8000)}));
    for _ in 0..2 {
        assert_eq!(
            bot.post("/v1/decisions", large("delete")).json(200)["outcome"],
            "block"
        );
    }
    let records = rig.records();
    for path in ["/v1/decisions", "/v1/govern"] {
        bot.post(path, large("read")).refused(429, "quota_exceeded");
    }
    bot.send("PUT", "/v1/facts", large("read"))
        .refused(429, "QUOTA_EXCEEDED");
    assert_eq!(rig.records(), records);

    // This is a new token for the same agent. The quota refills by a byte a second.
    let body = large("read").to_string();
    let rest = format!(
        "connection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let reply = until_closed(begin(&rig, &rest));
    let (_, wait) = reply.split_once("retry-after: ").unwrap();
    let wait: u64 = wait.lines().next().unwrap().parse().unwrap();
    assert!((23_000..23_400).contains(&wait), "{reply}");
    assert_eq!(
        other.post("/v1/decisions", body).json(200)["outcome"],
        "allow"
    );
}
