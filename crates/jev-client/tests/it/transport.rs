use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use jev_client::{ApiKey, Client, Clock, Error, Question, Request};
use testkit::{Response, Server, jev};

const KEY: &str = concat!("test-", "key-0123456789");
const STATE: &str = "the taxpayer is 219-09-9999";

/// Notes each wait instead of sleeping.
#[derive(Clone, Default)]
struct Waits(Arc<Mutex<Vec<u128>>>);

impl Clock for Waits {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }

    fn sleep(&self, wait: Duration) {
        self.0.lock().unwrap().push(wait.as_millis());
    }
}

fn client(url: &str, waits: &Waits) -> Client {
    Client::new(url, Some(ApiKey::new(KEY).unwrap()), waits.clone()).unwrap()
}

fn request() -> Request {
    Request::new("jev-latest", STATE).ask("irreversible", Question::noul("?"))
}

fn good() -> Response {
    Response::json(200, jev::RECORDED_NOUL_AND_CHOICE).header("x-typesafe-request-id", "req_1")
}

/// The error when `first` is followed by a good reply, which must never be fetched.
fn fails_without_retry(first: Response, timeout: Duration) -> Error {
    let server = Server::scripted([first, good()]);
    let client = client(server.url(), &Waits::default()).with_timeout(timeout);
    let error = client.send(&request()).unwrap_err();
    assert_eq!(server.requests().len(), 1, "{error}");
    error
}

fn refusal(first: Response) -> String {
    fails_without_retry(first, jev_client::DEFAULT_TIMEOUT).to_string()
}

#[test]
fn sends_canonical_bytes_with_the_key_below_the_base_path() {
    let server = Server::scripted([good()]);
    let client = client(&format!("{}/typesafe//", server.url()), &Waits::default());
    let reply = client.send(&request()).unwrap();
    assert_eq!(reply.request_id.as_deref(), Some("req_1"));
    assert_eq!(reply.model(), Some("jev-1.13.0"));

    let sent = &server.requests()[0];
    assert_eq!(
        (&*sent.method, &*sent.target),
        ("POST", "/typesafe/v1/systemone")
    );
    assert_eq!(
        sent.header("authorization"),
        Some(&*format!("Bearer {KEY}"))
    );
    assert_eq!(sent.header("content-type"), Some("application/json"));
    assert_eq!(sent.body, request().to_value().to_string().as_bytes());
}

#[test]
fn retries_wait_as_asked_and_share_one_connection() {
    let slow_down = Response::json(429, "{}").header("retry-after-ms", "20");
    let server = Server::scripted([slow_down, Response::json(529, "{}"), good(), good()]);
    let waits = Waits::default();
    let client = client(server.url(), &waits);
    client.send(&request()).unwrap();
    client.send(&request()).unwrap();
    assert_eq!(*waits.0.lock().unwrap(), [20, 1000]);
    assert_eq!((server.requests().len(), server.connections()), (4, 1));
}

#[test]
fn gives_up_after_three_attempts() {
    let server = Server::start(|_| Response::text(503, "busy"));
    let waits = Waits::default();
    let error = client(server.url(), &waits).send(&request()).unwrap_err();
    assert_eq!(error.to_string(), "Jev answered HTTP 503");
    assert_eq!(*waits.0.lock().unwrap(), [500, 1000]);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_call_that_may_have_been_billed_is_sent_once() {
    for status in [500, 502, 504] {
        let response = Response::text(status, "").header("retry-after", "0");
        assert_eq!(refusal(response), format!("Jev answered HTTP {status}"));
    }
    assert!(refusal(Response::close()).contains("not repeated"));
    for slow in [Response::stall(), good().drip(Duration::from_millis(200))] {
        let error = fails_without_retry(slow, Duration::from_secs(1));
        assert_eq!(error.code(), "jev_timeout");
    }
}

#[test]
fn a_pooled_connection_that_closes_after_reading_is_not_resent_on() {
    let server = Server::scripted([good(), Response::close(), good()]);
    let client = client(server.url(), &Waits::default());
    client.send(&request()).unwrap();
    assert_eq!(
        client.send(&request()).unwrap_err().code(),
        "jev_unreachable"
    );
    assert_eq!((server.requests().len(), server.connections()), (2, 1));
}

#[test]
fn a_long_wait_is_an_error_at_once() {
    let response = Response::text(429, "").header("retry-after", "61");
    assert_eq!(refusal(response), "Jev answered HTTP 429");
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Server::scripted([good()]);
    for status in [301, 302, 307, 308] {
        let response = Response::text(status, "").header("location", elsewhere.url());
        assert_eq!(refusal(response), format!("Jev answered HTTP {status}"));
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn an_oversized_or_html_reply_is_refused() {
    let huge = " ".repeat(canon_hash::MAX_DOCUMENT_BYTES + 1);
    assert!(refusal(Response::json(200, huge)).contains("larger than"));
    assert!(refusal(Response::html(200)).contains("not JSON"));
}

#[test]
fn errors_explain_without_quoting_the_state_or_the_key() {
    let violation = format!(
        r#"{{"detail":[{{"loc":["body","questions","q",0],"type":"missing","msg":"{STATE}","input":"{STATE}"}},
            {{"loc":["body","state","219-09"],"type":"too_deep"}}]}}"#
    );
    for (status, body, expected) in [
        (
            422,
            violation,
            ": missing at body.questions.q.0; too_deep at body.state",
        ),
        (422, r#"{"detail":"bad 219"}"#.to_owned(), ""),
        (
            400,
            r#"{"detail":"Too many\u001b options"}"#.to_owned(),
            ": Too many  options",
        ),
        (
            400,
            r#"{"error":{"message":"upstream: got '219-09-9999'"}}"#.to_owned(),
            "",
        ),
        (
            400,
            r#"{"message":"no such model"}"#.to_owned(),
            ": no such model",
        ),
        (400, STATE.to_owned(), ""),
        (
            401,
            jev::RECORDED_BAD_KEY.to_owned(),
            ": authentication_error: ...",
        ),
        (
            401,
            format!(r#"{{"detail":{{"error_type":"auth","message":"{KEY}?"}}}}"#),
            ": auth",
        ),
    ] {
        let shown = refusal(Response::json(status, body));
        assert_eq!(shown, format!("Jev answered HTTP {status}{expected}"));
    }
}

#[test]
fn the_key_is_checked_and_never_printed() {
    for bad in ["", " \r\n", "two words", "a\r\nx-evil: 1", "clé"] {
        assert_eq!(ApiKey::new(bad).unwrap_err().code(), "jev_bad_key");
    }
    let key = ApiKey::new(&format!("{KEY}\r\n")).unwrap();
    let printed = format!(
        "{key:?} {:?}",
        client("http://localhost:1", &Waits::default())
    );
    assert!(!printed.contains(KEY));
}

/// Building a client sends nothing, so none of these hosts is contacted.
#[test]
fn only_a_loopback_url_needs_no_key() {
    let code = |url| {
        Client::new(url, None, Waits::default())
            .err()
            .map(|error| error.code())
    };
    for url in [
        "http://127.0.0.1:1",
        "http://LOCALHOST/x",
        "https://[::1]:1/",
    ] {
        assert_eq!(code(url), None, "{url}");
    }
    for url in [
        "https://jev.invalid",
        "http://127.0.0.1.invalid",
        "http://localhost.invalid",
    ] {
        assert_eq!(code(url), Some("jev_key_missing"), "{url}");
    }
    for url in [
        "",
        "localhost:1",
        "ftp://localhost",
        "http://u:p@localhost",
        "http://localhost/?a",
    ] {
        assert_eq!(code(url), Some("jev_bad_base_url"), "{url}");
    }
}
