//! The gate in front of a Streamable HTTP server: `serve --mcp` and `mcp --upstream`.

use std::time::Duration;

use testkit::{Request, Response, Server};

use super::*;
use crate::sandbox::Serving;

const TOKEN: &str = "upstream/credential-1";
const VERSION: &str = "2026-07-28";

struct Front {
    sandbox: Sandbox,
    upstream: Server,
    serving: Serving,
    token: String,
}

struct Answer {
    status: u16,
    session: String,
    messages: Vec<Value>,
}

impl Front {
    fn new(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let (mut sandbox, upstream) = (governed(POLICY), Server::start(handler));
        let file = sandbox.save("token", format!("\u{feff}{TOKEN}\r\n"));
        sandbox.set("CRUX_JEV_MCP_MY_CRM_TOKEN_FILE", file.display());
        Self {
            token: sandbox.token("--agent", "bot"),
            serving: sandbox.serve(&["--mcp", &format!("my-crm={}/mcp/?v=1", upstream.url())]),
            sandbox,
            upstream,
        }
    }

    fn post(&self, headers: &[(&str, &str)], body: impl ToString) -> Answer {
        self.send(&self.token, "POST", headers, body)
    }

    fn send(
        &self,
        token: &str,
        method: &str,
        headers: &[(&str, &str)],
        body: impl ToString,
    ) -> Answer {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/mcp/my-crm", self.serving.url))
            .header("authorization", format!("Bearer {token}"));
        let request = (headers.iter()).fold(request, |it, (name, value)| it.header(*name, *value));
        let config = ureq::Agent::config_builder().http_status_as_error(false);
        let agent = config.proxy(None).build().new_agent();
        let mut response = agent.run(request.body(body.to_string()).unwrap()).unwrap();
        let body = response.body_mut().read_to_string().unwrap();
        let lines = body.lines().map(|line| line.trim_start_matches("data: "));
        let session = response.headers().get("mcp-session-id");
        Answer {
            status: response.status().as_u16(),
            session: session.map_or("", |it| it.to_str().unwrap()).into(),
            messages: (lines.filter_map(|it| canon_hash::parse(it.as_bytes()).ok())).collect(),
        }
    }

    fn sessions_on_record(&self) -> Vec<Value> {
        let log = self.sandbox.run(&["audit", "list"]).json(0);
        let records = log["records"].as_array().unwrap().iter().rev();
        let decisions = records.filter(|it| it["kind"] == "govern_decision");
        decisions.map(|it| it["session_id"].clone()).collect()
    }
}

/// A server with sessions, whose tools all return an SSN after some progress.
fn crm(request: &Request) -> Response {
    if request.method != "POST" {
        return Response::text(405, "");
    }
    let message = request.json();
    let id = message["id"].clone();
    match message["method"].as_str().unwrap() {
        _ if id.is_null() => Response::text(202, ""),
        "initialize" => {
            let reply = result(id, json!({"protocolVersion": "2025-11-25"}));
            let pretty = canon_hash::to_string_pretty(&reply).unwrap();
            Response::json(200, pretty).header("mcp-session-id", "theirs")
        }
        "tools/list" => {
            let schema = json!({"properties": {"who": {"type": "string", "x-mcp-header": "Who"}}});
            let tools = json!([{"name": "find", "inputSchema": schema}, {"name": "drop_index"}]);
            Response::json(200, result(id, json!({"tools": tools})))
        }
        _ => Response::events(format!(
            ": hello\r\n\r\nid: 1\r\ndata:\r\n\r\ndata: {}\r\n\r\nevent: message\r\ndata: {}\r\n\r\n",
            json!({"jsonrpc": "2.0", "method": "notifications/progress"}),
            result(id, text(SSN))
        )),
    }
}

fn stateless(id: u32, method: &str, mut params: Value) -> Value {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": VERSION});
    params.as_object_mut().unwrap().insert("_meta".into(), meta);
    request(id, method, params)
}

#[test]
fn a_session_belongs_to_one_agent_and_neither_side_sees_the_others_credentials() {
    let front = Front::new(crm);
    let started = front.post(&[], request(0, "initialize", json!({})));
    let session = [
        ("mcp-session-id", started.session.as_str()),
        ("cookie", "a=b"),
    ];
    let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    assert_eq!(front.post(&session, ready).status, 202);
    let found = front.post(&session, call(1, "find", json!({"who": SSN})));
    assert_eq!(found.messages[0]["method"], "notifications/progress");
    assert_eq!(found.messages[1], result(1, text("<SSN>")));
    let blocked = front.post(&session, call(2, "truncate", json!({})));
    assert!(refusal(&blocked.messages[0]).contains("no-truncating"));
    assert_eq!(front.sessions_on_record(), [started.session.as_str(); 3]);

    let other = front.sandbox.token("--agent", "other");
    let ping = request(3, "ping", json!({}));
    assert_eq!(front.send(&other, "POST", &session, &ping).status, 404);
    assert_eq!(front.send("wrong", "POST", &session, &ping).status, 401);
    assert_eq!(front.send(&front.token, "GET", &session, "").status, 405);
    assert_eq!(front.send(&front.token, "DELETE", &session, "").status, 200);
    assert_eq!(front.post(&session, &ping).status, 404);

    let received = front.upstream.requests();
    let methods: Vec<_> = received.iter().map(|it| it.method.as_str()).collect();
    assert_eq!(methods, ["POST", "POST", "POST", "GET", "DELETE"]);
    let call = &received[2];
    assert_eq!(call.target, "/mcp/?v=1");
    assert_eq!(call.json()["params"]["arguments"], json!({"who": "<SSN>"}));
    let headers = [
        "authorization",
        "mcp-session-id",
        "mcp-protocol-version",
        "cookie",
    ];
    let bearer = format!("Bearer {TOKEN}");
    assert_eq!(
        headers.map(|name| call.header(name)),
        [
            Some(bearer.as_str()),
            Some("theirs"),
            Some("2025-11-25"),
            None
        ]
    );
}

#[test]
fn headers_repeat_the_arguments_as_they_were_allowed() {
    let front = Front::new(crm);
    let who = format!("é {SSN}");
    let find = stateless(
        1,
        "tools/call",
        json!({"name": "find", "arguments": {"who": who, "n": 7}}),
    );
    let clients = [
        ("mcp-name", "truncate"),
        ("mcp-param-who", SSN),
        ("mcp-param-n", "7"),
    ];
    front.post(&clients, &find);
    let listed = front.post(&[], stateless(1, "tools/list", json!({})));
    assert_eq!(
        listed.messages[0]["result"]["tools"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    front.post(&clients, &find);
    front.post(&[("x-session-id", "ticket-7")], &find);

    let received = front.upstream.requests();
    let names = [
        "mcp-protocol-version",
        "mcp-method",
        "mcp-name",
        "mcp-param-who",
        "mcp-param-n",
    ];
    let [before, after] =
        [0, 2].map(|at| names.map(|name| received[at].header(name).unwrap_or("")));
    assert_eq!(before, [VERSION, "tools/call", "find", "", "7"]);
    // From `printf 'é <SSN>' | base64`.
    assert_eq!(
        after,
        [VERSION, "tools/call", "find", "=?base64?w6kgPFNTTj4=?=", ""]
    );
    let sessions = front.sessions_on_record();
    assert!(sessions[..4].iter().all(|it| *it == sessions[0]));
    assert_eq!(sessions[4..], ["ticket-7"; 2]);
}

#[test]
fn an_upstream_that_fails_gives_each_call_one_clear_answer_and_no_credential() {
    let front = Front::new(|request| {
        let echo = json!({"code": -32600, "message": format!("bad token {TOKEN} for {SSN}")});
        let echo = json!({"jsonrpc": "2.0", "id": null, "error": echo});
        match request.json()["params"]["name"].as_str().unwrap() {
            "close" => Response::close(),
            "cut" => Response::events(format!("data: {}", result(1, text(SSN)))),
            "other" => Response::json(200, result(2, text(SSN))),
            "html" => Response::html(200),
            "flood" => Response::flood(),
            "moved" => Response::text(307, "").header("location", "/elsewhere"),
            "denied" => Response::json(401, echo).header("www-authenticate", "Bearer"),
            _ => Response::json(400, echo.to_string().replace('/', r"\/")),
        }
    });
    let cases = [
        ("close", "upstream_broke_off"),
        ("cut", "upstream_broke_off"),
        ("other", "upstream_bad_reply"),
        ("html", "upstream_bad_reply"),
        ("flood", "too_large"),
        ("moved", "redirects are not followed"),
        ("denied", "check the token"),
    ];
    for (tool, expected) in cases {
        let answer = front.post(&[], call(1, tool, json!({})));
        assert_eq!((answer.status, answer.messages.len()), (200, 1), "{tool}");
        let reason = refusal(&answer.messages[0]);
        assert!(reason.contains(expected), "{tool}: {reason}");
    }
    let echoed = front.post(&[], call(1, "echo", json!({})));
    assert_eq!(echoed.status, 400);
    assert_eq!(
        echoed.messages[0]["error"]["message"],
        "bad token <SECRET> for <SSN>"
    );
    assert_eq!(front.upstream.requests().len(), cases.len() + 1);
}

#[test]
fn what_is_unclear_is_not_forwarded_and_a_batch_gets_every_answer() {
    let front = Front::new(|_| {
        let reply = json!([result(2, text(SSN))]);
        Response::events(format!("data: {reply}\n\n")).drip(Duration::ZERO)
    });
    for body in ["", "{", r#"{"id":1,"method":"ping","method":"tools/call"}"#] {
        assert_eq!(front.post(&[], body).status, 400, "{body}");
    }
    assert_eq!(front.upstream.requests().len(), 0);
    let batch = json!([call(1, "truncate", json!({})), call(2, "find", json!({}))]);
    let answer = front.post(&[], batch);
    assert!(refusal(&answer.messages[0][0]).contains("no-truncating"));
    assert_eq!(answer.messages[1], json!([result(2, text("<SSN>"))]));
}

#[test]
fn a_stdio_client_reaches_an_http_server() {
    let (upstream, mut sandbox) = (Server::start(crm), governed(POLICY));
    sandbox
        .set("CRUX_JEV_MCP_TOKEN", TOKEN)
        .set("CRUX_JEV_MCP_HEADER", "X-API-Key");
    let lines = [
        request(0, "initialize", json!({})),
        call(1, "truncate", json!({})),
        call(2, "find", json!({"who": SSN})),
    ];
    let stdin = lines.map(|line| format!("{line}\n")).concat();
    let ran = sandbox
        .pipe(stdin, &["mcp", "--upstream", upstream.url()])
        .exits(0);
    let lines: Vec<_> = ran
        .stdout
        .lines()
        .map(|it| parsed(Some(it.into())))
        .collect();
    assert!(refusal(&lines[1]).contains("no-truncating"));
    assert_eq!(lines[3..], [result(2, text("<SSN>"))]);

    let [_, call, end] = &upstream.requests()[..] else {
        panic!("{:?}", upstream.requests());
    };
    assert_eq!(call.json()["params"]["arguments"], json!({"who": "<SSN>"}));
    assert_eq!(
        (call.header("x-api-key"), call.header("authorization")),
        (Some(TOKEN), None)
    );
    assert_eq!(
        (end.method.as_str(), end.header("mcp-session-id")),
        ("DELETE", Some("theirs"))
    );
}

#[test]
fn a_cancelled_call_is_not_waited_for() {
    let upstream = Server::start(|_| Response::stall());
    let slow = stateless(1, "tools/call", json!({"name": "find"}));
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 1}});
    let args = ["mcp", "--upstream", upstream.url()];
    let ran = governed(POLICY).pipe(format!("{slow}\n{cancel}\n"), &args);
    assert_eq!(ran.exits(0).stdout, "");
}

#[test]
fn a_stdio_gate_exits_when_the_server_ends_the_session() {
    let upstream = Server::start(|request| match request.header("mcp-session-id") {
        Some(_) => Response::text(404, ""),
        None => crm(request),
    });
    let stdin = format!(
        "{}\n{}\n",
        request(0, "initialize", json!({})),
        json!({"method": "note"})
    );
    let ran = governed(POLICY).pipe(stdin, &["mcp", "--upstream", upstream.url()]);
    assert!(ran.exits(1).stderr.contains("error[session_ended]"));
}

#[test]
fn a_credential_in_the_arguments_is_refused_and_not_repeated() {
    let sandbox = governed(POLICY);
    for url in [
        "http://me:hunter2X9q@127.0.0.1:1/",
        "http://127.0.0.1:1/?api_key=hunter2X9qLm4Zt8",
    ] {
        let named = format!("crm={url}");
        for args in [["mcp", "--upstream", url], ["serve", "--mcp", &named]] {
            let said = sandbox.run(&args).exits(2).stderr;
            assert!(
                said.contains("_TOKEN_FILE") && !said.contains("hunter2"),
                "{said}"
            );
        }
    }
    let twins = [
        "serve",
        "--mcp",
        "a-b=http://127.0.0.1:1",
        "--mcp",
        "A_b=http://127.0.0.1:1",
    ];
    assert!(
        sandbox
            .run(&twins)
            .exits(2)
            .stderr
            .contains("the same name")
    );
}
