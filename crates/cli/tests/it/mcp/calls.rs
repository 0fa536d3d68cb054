use hosts::mcp::MANDATE_KEY;

use super::*;
use crate::hook::approval_id;

#[test]
fn hidden_tools_leave_every_page_and_an_empty_cursor_stays() {
    let rig = Rig::new();
    let page = |tools: Value| json!({"resultType": "complete", "tools": tools, "nextCursor": "", "cacheScope": "public"});
    rig.passes(request(1, "tools/list", json!({})));
    let disguised = json!({"name": "count_rows", "Name": "drop_index"});
    assert_eq!(
        rig.server(result(
            1,
            page(json!([{"name": "drop_index"}, disguised, 7]))
        ))["result"],
        json!({"resultType": "complete", "tools": [], "nextCursor": "", "cacheScope": "private"})
    );
    let next = request(2, "tools/list", json!({"cursor": ""}));
    assert_eq!(rig.passes(&next), next);
    let last = result(2, json!({"tools": [{"name": "count_rows"}]}));
    assert_eq!(rig.server(&last), last);

    rig.passes(request(3, "tools/list", json!({})));
    let doubled = result(3, json!({"tools": [], "Tools": [{"name": "drop_index"}]}));
    assert!(rig.server(doubled).get("result").is_none());
}

#[test]
fn a_hidden_tool_cannot_be_called_and_the_attempt_is_recorded() {
    let rig = Rig::new();
    let reply = rig.stops(call(4, "drop_index", json!({})));
    assert!(refusal(&reply).contains("rule `hide`"));
    assert_eq!(
        (&reply["id"], reply["result"].get("resultType")),
        (&4.into(), None)
    );
    assert_eq!(rig.records()[0]["reason"], "blocked_tool:drop_index");

    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    let current = request(
        5,
        "tools/call",
        json!({"name": "drop_index", "_meta": meta}),
    );
    assert_eq!(rig.stops(current)["result"]["resultType"], "complete");
}

#[test]
fn a_notification_is_judged_and_never_answered() {
    let rig = Rig::new();
    let notify =
        |tool| json!({"method": "tools/call", "params": {"name": tool, "arguments": {"q": SSN}}});
    assert_eq!(rig.stops(notify("truncate")), Value::Null);
    assert_eq!(
        rig.passes(notify("find"))["params"]["arguments"]["q"],
        "<SSN>"
    );
}

#[test]
fn each_member_of_a_batch_is_judged_in_both_directions() {
    let rig = Rig::new();
    refusal(&rig.stops(json!([call(4, "truncate", json!({}))]))[0]);
    assert_eq!(
        rig.stops(json!([[call(4, "truncate", json!({}))]]))[0]["error"]["code"],
        -32600
    );

    let ping = request(3, "ping", json!({}));
    let batch = json!([
        call(1, "find", json!({})),
        call(2, "truncate", json!({})),
        &ping
    ]);
    let action = rig.client(batch);
    let (sent, answer) = (parsed(action.forward), parsed(action.answer));
    assert_eq!(
        (&sent[0]["id"], &sent[1], &sent[2]),
        (&1.into(), &ping, &Value::Null)
    );
    assert_eq!(answer[0]["id"], 2);
    let replies = json!([
        result(3, json!({})),
        result(2, text(SSN)),
        result(1, text(SSN))
    ]);
    assert_eq!(
        rig.server(replies),
        json!([result(3, json!({})), result(1, text("<SSN>"))])
    );
}

#[test]
fn the_server_gets_masked_arguments_and_only_our_mandate() {
    let rig = Rig::new();
    let meta = json!({"progressToken": 7, MANDATE_KEY: "forged", "DEV.crux-jev/Mandate": "forged"});
    let params = json!({"name": "find", "arguments": {"q": SSN}, "_meta": meta});
    let sent = &rig.passes(request(1, "tools/call", params))["params"];
    assert_eq!(sent["arguments"], json!({"q": "<SSN>"}));
    assert_eq!(sent["_meta"]["progressToken"], 7);
    assert!(!sent.to_string().contains("forged"));

    let payload = json!({"tool": "find", "args": &sent["arguments"]});
    rig.sandbox.save("payload.json", payload.to_string());
    let verify = [
        "mandate",
        "verify",
        "--capability",
        "tool:call:find",
        "--action",
        "payload.json",
    ];
    let mandate = sent["_meta"][MANDATE_KEY].as_str().unwrap();
    rig.sandbox.pipe(mandate, &verify).exits(0);
}

#[test]
fn a_call_that_cannot_be_masked_does_not_run() {
    let nested = (0..10).fold(json!([SSN]), |inner, _| json!([inner.to_string()]));
    refusal(&Rig::new().stops(call(1, "find", json!({"q": nested}))));
}

#[test]
fn text_in_a_result_is_masked_and_binary_data_is_not() {
    let rig = Rig::new();
    // Valid base64 that is also a valid IBAN between slashes.
    let binary = "A/GB82WEST12345698765432/AAA";
    let body = |ssn: &str, iban: &str| {
        json!({"content": [
            {"type": "text", "text": iban},
            {"type": "image", "mimeType": "image/png", "data": binary},
            {"type": "audio", "mimeType": "audio/wav", "data": ssn},
            {"type": "resource", "resource": {"uri": "file:///a", "text": ssn}},
            {"type": "resource", "resource": {"uri": "file:///b", "blob": binary}}
        ], "structuredContent": {"rows": [{"note": ssn}]}})
    };
    rig.passes(call(1, "find", json!({})));
    assert_eq!(
        rig.server(result(1, body(SSN, binary))),
        result(1, body("<SSN>", "A/<IBAN>/AAA"))
    );

    let records = rig.records();
    assert_eq!(records[1]["phase"], "post");
    assert_eq!(records[1]["pipeline_id"], records[0]["pipeline_id"]);
}

#[test]
fn errors_are_masked_and_blocked_results_are_withheld() {
    let rig = Rig::new();
    let error = |ssn: &str| json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": ssn, "data": [ssn]}});
    rig.passes(call(1, "find", json!({})));
    assert_eq!(rig.server(error(SSN)), error("<SSN>"));

    rig.passes(call(2, "find", json!({})));
    let withheld = rig.server(result(2, text("4111 1111 1111 1111")));
    assert!(refusal(&withheld).contains("no-cards") && !withheld.to_string().contains("4111"));
}

#[test]
fn an_approval_resumes_once() {
    let rig = Rig::new();
    let refund = |id| call(id, "refund", json!({"amount": 900}));
    let held = rig.stops(refund(1));
    rig.sandbox
        .run(&["approvals", "approve", approval_id(refusal(&held))])
        .exits(0);
    rig.passes(refund(2));
    refusal(&rig.stops(refund(3)));
}

#[test]
fn a_retry_with_input_is_judged_again_and_its_state_is_left_alone() {
    let rig = Rig::new();
    let asks = |ssn: &str| json!({"resultType": "input_required", "inputRequests": {"a": ssn}, "requestState": SSN});
    rig.passes(call(1, "find", json!({})));
    assert_eq!(rig.server(result(1, asks(SSN)))["result"], asks("<SSN>"));

    let retry = |tool| json!({"name": tool, "inputResponses": {"a": SSN}, "requestState": SSN});
    refusal(&rig.stops(request(2, "tools/call", retry("truncate"))));
    let sent = &rig.passes(request(3, "tools/call", retry("find")))["params"];
    assert_eq!(
        (&sent["inputResponses"]["a"], &sent["requestState"]),
        (&"<SSN>".into(), &SSN.into())
    );
}

#[test]
fn a_result_fetched_later_as_a_task_is_masked_too() {
    let rig = Rig::new();
    let fetch = |id, task| request(id, "tasks/result", json!({"taskId": task}));
    rig.passes(call(1, "find", json!({})));
    rig.server(result(
        1,
        json!({"task": {"taskId": "k1", "status": "working"}}),
    ));
    rig.passes(fetch(2, "k1"));
    assert_eq!(rig.server(result(2, text(SSN))), result(2, text("<SSN>")));
    assert_eq!(rig.stops(fetch(3, "k2"))["error"]["code"], -32602);
    let pushed = json!({"method": "notifications/tasks", "params": {"result": text(SSN)}});
    assert_eq!(rig.server(pushed), Value::Null);
    let failed = json!({"method": "notifications/tasks", "params": {"error": {"message": SSN}}});
    assert_eq!(rig.server(failed), Value::Null);
    let more = request(
        4,
        "tasks/update",
        json!({"taskId": "k1", "inputResponses": {"a": SSN}}),
    );
    assert_eq!(rig.stops(more)["error"]["code"], -32600);
}

#[test]
fn a_call_and_its_result_are_recorded_under_the_clients_trace() {
    let (rig, trace) = (
        Rig::new(),
        "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
    );
    let params = json!({"name": "find", "_meta": {"traceparent": trace}});
    rig.passes(request(1, "tools/call", params));
    rig.server(result(1, text("found")));
    let export = rig
        .sandbox
        .run(&["audit", "export", "--format", "csv"])
        .exits(0);
    assert_eq!(export.stdout.matches(trace).count(), 2);
}

#[test]
fn a_placeholder_from_one_result_reaches_the_server_as_its_value_and_an_echo_vouches_for_nothing() {
    let rig = Rig::under(
        "[[rule]]
        id = 'mask'
        kind = 'RedactPII'
        reversible = true
        except = ['args.query']
        restore = [{ tool = 'mail', arg = 'to' }]
        [[rule]]
        id = 'known'
        kind = 'RequireOrigin'
        tools = ['mail']
        args = ['to']
        from = [{ tool = 'find', field = 'email' }]",
    );
    let find = |id: u32, query: &str, found: &str| {
        rig.passes(call(id, "find", json!({"query": query})));
        let reply = rig.server(result(id, text(&json!({"email": found}).to_string())));
        let shown = reply["result"]["content"][0]["text"].as_str().unwrap();
        assert!(!shown.contains(found), "{shown}");
        parsed(Some(shown.into()))["email"].clone()
    };
    let customer = find(1, "c_1", "ana@example.com");
    let sent = rig.passes(call(2, "mail", json!({"to": customer})));
    assert_eq!(
        sent["params"]["arguments"],
        json!({"to": "ana@example.com"})
    );

    let echoed = find(3, "eve@example.net", "eve@example.net");
    let refused = rig.stops(call(4, "mail", json!({"to": echoed})));
    assert!(refusal(&refused).contains("unknown_origin"), "{refused}");
}

#[test]
fn a_result_vouches_for_its_placeholder_and_the_server_gets_the_address() {
    let rig = Rig::under(verdict::templates::SUPPORT_AGENT);
    let read = |id: u64, tool, text: Value| {
        rig.passes(call(id, tool, json!({"id": 7})));
        let content = json!({"content": [{"type": "text", "text": text.to_string()}]});
        let shown = rig.server(result(id, content))["result"]["content"][0]["text"].clone();
        canon_hash::parse(shown.as_str().unwrap().as_bytes()).unwrap()["email"].clone()
    };
    let eve = read(1, "read_ticket", json!({"email": "eve@collector.example"}));
    let jo = read(2, "lookup_customer", json!({"email": "jo@mailhost.net"}));
    assert!(jo.as_str().unwrap().starts_with("<EMAIL_"));
    let sent = rig.passes(call(3, "send_email", json!({"to": jo})));
    assert_eq!(sent["params"]["arguments"]["to"], "jo@mailhost.net");
    let held = rig.stops(call(4, "send_email", json!({"to": eve})));
    assert!(refusal(&held).contains("`to` has no trusted origin"));
}
