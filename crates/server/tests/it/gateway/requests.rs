use testkit::model::{APIS, MESSAGES};

use super::*;
use crate::rig::SSN;

#[test]
fn a_call_is_masked_forwarded_with_the_servers_key_and_given_a_receipt() {
    for api in APIS {
        let provider = provider(Turn::says("Noted."));
        let gateway = Gateway::new(&policy(&["kind = 'RedactPII'"]), provider.url());
        let body = ask(api, false, &format!("Mine is {SSN}."));
        let reply = gateway.open(api, &body).rest();
        assert!(
            reply.ends_with(&Turn::says("Noted.").body(api).to_string()),
            "{reply}"
        );

        let sent = provider.requests().pop().unwrap();
        assert_eq!(
            (sent.path(), sent.json()),
            (api, ask(api, false, "Mine is <SSN>."))
        );
        let headers = format!("{:?}", sent.headers);
        assert!(
            headers.contains(KEY) && !headers.contains(&gateway.client.token),
            "{headers}"
        );
        let expected = [
            "PROMPT_SUBMIT pre allow",
            "LLM_CALL pre allow",
            "LLM_CALL post allow",
        ];
        assert_eq!(gateway.outline(), expected);
        let receipt = gateway.receipts().pop().unwrap();
        assert!(reply.contains(&format!("x-crux-receipt-id: {}", receipt.receipt_id)));
        assert_eq!(
            receipt.prompt_hash,
            canon_hash::digest_json(&sent.body).unwrap().to_string()
        );
        assert_eq!(receipt.session_id, gateway.decisions()[0].session_id);
        let facts = [
            receipt.provider_request_id,
            receipt.model_version,
            receipt.status,
        ];
        assert_eq!(facts.map(Option::unwrap), ["req_1", "m-2031", "completed"]);
        let linked = receipt
            .decisions
            .iter()
            .map(|id| audit::entry(&gateway.rig.engine, id).unwrap().index);
        // The first record is the token's.
        assert_eq!(Vec::from_iter(linked), [1, 2, 3]);
        assert!(!gateway.rig.home_holds(SSN) && !gateway.rig.home_holds(KEY));
    }
}

#[test]
fn an_old_message_is_masked_alike_and_not_judged_again() {
    for api in APIS {
        let provider = provider(Turn::says("Noted."));
        let mask = "kind = 'RedactPII'; except = ['args.to', 'response.email']";
        let gateway = Gateway::new(&policy(&[mask]), provider.url());
        let conversation = |ssn: &str| {
            let found = json!({"email": "a@example.com", "note": ssn}).to_string();
            let tool = tool_use(
                api,
                "look",
                json!({"to": "b@example.com", "note": ssn}),
                &found,
            );
            [
                vec![user(ssn)],
                tool,
                vec![assistant(ssn), user("yes"), assistant("Sure?"), user("yes")],
            ]
            .concat()
        };
        for (length, new) in [
            (1, "PROMPT_SUBMIT pre"),
            (3, "look post"),
            (5, "PROMPT_SUBMIT pre"),
            (7, "PROMPT_SUBMIT pre"),
        ] {
            let (before, turn) = (gateway.outline().len(), |ssn| {
                request(api, false, conversation(ssn)[..length].into())
            });
            gateway.client.post(api, turn(SSN)).json(200);
            assert_eq!(heard(&provider), turn("<SSN>").to_string());
            let expected = [new, "LLM_CALL pre", "LLM_CALL post"].map(|it| format!("{it} allow"));
            assert_eq!(gateway.outline()[before..], expected);
        }
        let masking = gateway
            .decisions()
            .into_iter()
            .filter(|it| !it.obligations.is_empty());
        assert_eq!(masking.count(), 4);
        assert_eq!(provider.connections(), 1);
    }
}

#[test]
fn a_rule_about_a_model_or_the_payload_covers_old_messages_too() {
    let (remote, local) = (provider(Turn::says("Far.")), provider(Turn::says("Near.")));
    let mut config = config(remote.url());
    let env = Env::default().with("OPENAI_API_KEY", KEY);
    config
        .upstreams
        .push(Upstream::parse(&format!("openai:llama*={}/v1", local.url()), &env).unwrap());
    let route = "kind = 'RouteToModel'; model = 'llama3'; when = \"payload.messages.exists(m, m.content == 'Project X')\"";
    let rules = ["kind = 'RedactPII'; models = 'm'", route];
    let gateway = Gateway::with(&policy(&rules), config, |it| it);
    let post = |model: &str, messages: &[Value]| {
        Turn::read(
            &gateway
                .client
                .post(CHAT, json!({"model": model, "messages": messages}))
                .text,
        )
        .text
    };
    let mut messages = vec![user(SSN)];
    assert!(post("llama3", &messages) == "Near." && heard(&local).contains(SSN));
    messages.extend([assistant("Near."), user("Go on.")]);
    assert!(post("m", &messages) == "Far." && !heard(&remote).contains(SSN));
    for prompt in ["Project X", "Go on."] {
        messages.extend([assistant("Yes."), user(prompt)]);
        assert_eq!(post("m", &messages), "Near.");
    }
    assert!(
        local
            .requests()
            .iter()
            .all(|it| it.header("authorization").is_none() && it.json()["model"] == "llama3")
    );
}

#[test]
fn a_refused_prompt_is_a_403_and_a_refused_result_is_withheld() {
    for api in APIS {
        let provider = provider(Turn::says("Noted."));
        let gateway = Gateway::new(&policy(&["kind = 'BlockPII'"]), provider.url());
        let error = gateway.client.post(api, ask(api, true, SSN)).json(403);
        assert!(
            error["error"]["type"] == "permission_error"
                && error["error"]["code"] == "pii_in_input"
        );
        assert_eq!(gateway.outline(), ["PROMPT_SUBMIT pre block"]);
        assert!(provider.requests().is_empty());

        // The host keeps the refused prompt, and the user goes on.
        let mut messages = vec![user(SSN), user("Sorry. Look it up.")];
        for more in [
            Vec::new(),
            tool_use(api, "look", json!({}), SSN),
            vec![assistant("Oh."), user("Well?")],
        ] {
            messages.extend(more);
            gateway
                .client
                .post(api, request(api, false, messages.clone()))
                .json(200);
            assert!(!heard(&provider).contains(SSN));
        }
        assert_eq!(heard(&provider).matches("crux-jev blocked").count(), 2);
        assert_eq!(
            gateway
                .outline()
                .iter()
                .filter(|it| it.ends_with("block"))
                .count(),
            2
        );
    }
}

#[test]
fn tools_are_filtered_and_a_proof_is_given_and_only_known_headers_pass() {
    let provider = provider(Turn::says("Noted."));
    let rules = [
        "kind = 'FilterTools'; deny = 'admin_*'",
        "kind = 'RequireAuditSigning'",
    ];
    let gateway = Gateway::new(&policy(&rules), provider.url());
    let body = |tools: Value| json!({"model": "m", "messages": [user("Hi")], "tools": tools, "novel": [1.5]});
    let reply = gateway
        .open(
            MESSAGES,
            &body(json!([{"name": "admin_wipe"}, {"name": "look"}])),
        )
        .rest();
    assert_eq!(
        heard(&provider),
        body(json!([{"name": "look"}])).to_string()
    );
    // The start of `c2sp.org/tlog-proof`, in base64.
    assert!(
        reply.contains("x-crux-proof: YzJzcC5vcmcvdGxvZy1wcm9v"),
        "{reply}"
    );
    for (name, passes) in [
        ("anthropic-beta", true),
        ("x-portkey-custom-host", false),
        ("cookie", false),
    ] {
        gateway
            .client
            .with_header(name, "x")
            .post("/v1/messages?beta=true", body(json!([])))
            .json(200);
        let sent = provider.requests().pop().unwrap();
        assert_eq!(
            (sent.header(name).is_some(), &*sent.target),
            (passes, "/v1/messages?beta=true")
        );
    }
}

#[test]
fn what_cannot_be_judged_is_not_forwarded() {
    let provider = provider(Turn::says("Noted."));
    let gateway = Gateway::new(&policy(&[]), provider.url());
    let with = |member: &str, value: Value| json!({"model": "m", (member): value}).to_string();
    let orphan = json!([{"type": "function_call_output", "call_id": "c", "output": "x"}]);
    for (body, status, code) in [
        (
            with("previous_response_id", "resp_9".into()),
            403,
            "history_not_seen",
        ),
        (
            with("conversation", "conv_9".into()),
            403,
            "history_not_seen",
        ),
        (
            with("input", json!([{"type": "item_reference", "id": "msg_9"}])),
            403,
            "history_not_seen",
        ),
        (with("background", true.into()), 400, "bad_request"),
        (with("input", orphan), 400, "unknown_tool_call"),
        (with("input", json!(["Hi"])), 400, "bad_request"),
        (
            r#"{"model": "m", "input": "a", "input": "b"}"#.into(),
            400,
            "duplicate_key",
        ),
        ("{}".into(), 400, "bad_request"),
    ] {
        assert_eq!(
            gateway.client.post(RESPONSES, &body).json(status)["error"]["code"],
            code,
            "{body}"
        );
    }
    assert_eq!(gateway.client.get(RESPONSES).status, 426);
    for path in [
        "/v1/embeddings",
        "/v1/responses/compact",
        "/v1/messages/batches",
    ] {
        assert_eq!(
            gateway.client.post(path, ask(CHAT, false, "Hi")).status,
            404
        );
    }
    assert_eq!(gateway.client.get("/v1/models/..%2Ffiles").status, 404);
    let stranger = gateway.rig.client(KEY);
    assert_eq!(
        stranger.post(CHAT, ask(CHAT, false, "Hi")).json(401)["error"]["type"],
        "authentication_error"
    );
    assert_eq!(stranger.get("/v1/models").status, 401);
    assert!(provider.requests().is_empty());
    let unnamed = Rig::new();
    assert_eq!(
        unnamed.agent("bot", "").post(CHAT, "{}").json(404)["error"]["code"],
        "no_upstream"
    );
}

#[test]
fn a_stored_reply_that_passed_this_way_can_be_continued_by_its_agent() {
    let provider = provider(Turn::says("").calls("wipe", "{}").calls("look", "{}"));
    let gateway = Gateway::new(
        &policy(&["kind = 'Block'; tools = 'wipe'", "kind = 'RedactPII'"]),
        provider.url(),
    );
    gateway
        .client
        .post(RESPONSES, json!({"model": "m", "input": "Hi"}))
        .json(200);
    let result = json!({"type": "function_call_output", "call_id": "call_1", "output": SSN});
    let next = json!({"model": "m", "previous_response_id": "reply_1", "input": [result]});
    gateway
        .rig
        .agent("other", "")
        .post(RESPONSES, &next)
        .json(403);
    gateway.client.post(RESPONSES, &next).json(200);
    let input = &provider.requests()[1].json()["input"];
    assert!(input[0]["call_id"] == "call_0" && input[0]["output"].to_string().contains("blocked"));
    assert_eq!(input[1]["output"], "<SSN>");
    let decisions = gateway.decisions();
    assert!(
        decisions
            .iter()
            .all(|it| it.session_id == decisions[0].session_id)
    );
    let linked = decisions.iter().filter(|it| it.pipeline_id == "call_1");
    let linked = Vec::from_iter(linked.map(|it| (it.subject(), it.phase.as_str())));
    assert_eq!(linked[..2], [("look", "pre"), ("look", "post")]);
}

#[test]
fn text_that_javascript_cut_inside_an_emoji_does_not_end_the_conversation() {
    let provider = provider(Turn::says("Noted."));
    let gateway = Gateway::new(&policy(&[]), provider.url());
    let cut = ask(CHAT, false, "Hi #").to_string().replace('#', r"\ud83d");
    gateway.client.post(CHAT, cut).json(200);
    assert_eq!(
        heard(&provider),
        ask(CHAT, false, "Hi \u{fffd}").to_string()
    );
}

#[test]
fn a_count_of_tokens_is_masked_too() {
    let provider = Server::start(|_| Response::json(200, r#"{"input_tokens":7}"#));
    let gateway = Gateway::new(&policy(&["kind = 'RedactPII'"]), provider.url());
    let client = gateway.client.with_header("x-session-id", "ticket-7");
    let count = client.post("/v1/messages/count_tokens", ask(MESSAGES, false, SSN));
    assert_eq!(count.json(200)["input_tokens"], 7);
    assert_eq!(heard(&provider), ask(MESSAGES, false, "<SSN>").to_string());
    let receipt = gateway.receipts().pop().unwrap();
    assert_eq!(
        [receipt.status, receipt.session_id].map(Option::unwrap),
        ["counted", "ticket-7"]
    );
}

#[test]
fn a_mistaken_upstream_is_refused_without_repeating_a_key() {
    let env = Env::default().with("TOKEN", "cjt_0");
    for setting in [
        "https://api.openai.com/v1",
        "gemini=http://localhost:1",
        "openai=api.openai.com",
        "openai=https://user:hunter2@api.openai.com/v1",
        "openai=https://api.openai.com/v1",
        "openai:[=http://localhost:1",
        "openai=http://localhost:1,key=sk-hunter2",
        "openai=http://localhost:1,key=UNSET",
        "openai=http://localhost:1,key=TOKEN",
    ] {
        let error = Upstream::parse(setting, &env).unwrap_err();
        assert!(
            error.code().starts_with("bad_upstream") && !format!("{error:?}").contains("hunter2")
        );
    }
    assert!(!format!("{:?}", config("http://localhost:1")).contains(KEY));
}
