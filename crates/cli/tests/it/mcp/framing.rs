//! Lines that a lenient peer would read otherwise than the gate does.

use hosts::mcp::{MAX_LINE_BYTES, lines};

use super::*;

#[test]
fn all_else_passes_byte_for_byte() {
    let rig = Rig::new();
    let passes = |to_server: bool, line: &str| {
        let action = match to_server {
            true => rig.session.client_line(line.as_bytes()),
            false => rig.session.server_line(line.as_bytes()),
        };
        assert_eq!(String::from_utf8(action.forward.unwrap()).unwrap(), line);
    };
    passes(
        true,
        "{ \"id\": 1, \"method\": \"initialize\", \"params\": [1.10, \"\\u00e9\"] }\r\n",
    );
    passes(false, "{\"id\": 1, \"method\": \"roots/list\"}\n");
    passes(true, "{\"id\": 1, \"result\": {\"roots\": []}}\n");
    passes(
        false,
        "{\"result\": {\"n\": 1E2}, \"id\": 1, \"extension\": true}\n",
    );
    passes(true, "[ {\"method\": \"notifications/initialized\"} ]\n");
    rig.passes(call(2, "find", json!({})));
    passes(
        false,
        "{\"jsonrpc\": \"2.0\", \"id\": 2, \"result\": {\"content\": [], \"n\": 1.50}}\n",
    );
    assert_eq!(rig.client(" \r\n"), Action::default());
}

#[test]
fn nothing_ambiguous_reaches_the_server() {
    let rig = Rig::new();
    let hidden = call(2, "truncate", json!({}));
    let calling = |params: &str| format!(r#"{{"id":1,"method":"tools/call","params":{params}}}"#);
    let answered_by_id = [
        r#"{"id":1,"method":"tools/call","method":"ping"}"#.into(),
        r#"{"id":1,"method":"ping","Method":"tools/call"}"#.into(),
        r#"{"id":1,"method":"ping","method\u0000":"tools/call"}"#.into(),
        r#"{"id":1,"method":"ping","paramſ":{}}"#.into(),
        r#"{"id":1,"method":"Tools/Call"}"#.into(),
        r#"{"id":1,"method":"tools/call "}"#.into(),
        r#"{"id":1,"method":["tools/call"]}"#.into(),
        format!("{{\"id\":1,\"method\":\"ping\",\"params\":\r{hidden}\r}}"),
        calling(r#"{"name":"truncate","name":"find"}"#),
        calling(r#"{"name":"find","Name":"truncate"}"#),
        calling(r#"{"name":"find","ARGUMENTS":{}}"#),
        calling(r#"{"name":"find","arguments":{"amount":1,"Amount":900}}"#),
        calling(r#"{"name":"find","arguments":"{}"}"#),
        calling(r#"{"name":"find","arguments":{"n":NaN}}"#),
        calling(r#"["truncate"]"#),
    ];
    for line in answered_by_id {
        let answer = rig.stops(&line);
        assert!(
            answer["id"] == 1 && !answer["error"].is_null(),
            "{line}: {answer}"
        );
    }
    let anonymous = [
        "{".into(),
        "[]".into(),
        format!("{hidden}{hidden}"),
        r#"{"id":1,"result":{},"method":"tools/call"}"#.into(),
        call(Value::Null, "find", json!({})).to_string(),
        call(1.0, "find", json!({})).to_string(),
    ];
    for line in anonymous {
        let answer = rig.stops(&line);
        assert!(
            answer["id"].is_null() && !answer["error"].is_null(),
            "{line}: {answer}"
        );
    }
    refusal(&rig.stops(call(1, "truncate\0", json!({}))));
}

#[test]
fn a_look_alike_id_cannot_carry_a_result_past_the_mask() {
    let rig = Rig::new();
    rig.passes(call(1, "find", json!({})));
    rig.passes(call(9_007_199_254_740_993_u64, "find", json!({})));
    for id in [
        json!(1),
        json!(1.0),
        json!("1"),
        json!(" 1e0"),
        json!(9_007_199_254_740_992_u64),
    ] {
        assert_eq!(rig.stops(request(id, "ping", json!({})))["id"], Value::Null);
    }
    assert_eq!(rig.server(result("1", text(SSN))), result(1, text("<SSN>")));
}

#[test]
fn an_unsolicited_or_unclear_reply_is_no_result() {
    let rig = Rig::new();
    assert_eq!(rig.server(result(1, text(SSN))), Value::Null);
    assert_eq!(rig.server(format!("log: found {SSN}")), Value::Null);
    for line in [
        format!(r#"{{"id":1,"result":"{SSN}","result":{{}}}}"#),
        format!(r#"{{"id":1,"result":{{}},"Result":"{SSN}"}}"#),
        format!(r#"{{"id":1,"result":"{SSN}","method":"ping"}}"#),
        format!(r#"{{"id":1,"result":{{}},"error":"{SSN}"}}"#),
        format!(r#"{{"id":1,"result":[NaN,"{SSN}"]}}"#),
    ] {
        rig.passes(call(1, "find", json!({})));
        let reply = rig.server(line);
        assert!(reply["id"] == 1 && refusal(&reply).contains("withheld"));
        assert!(!reply.to_string().contains(SSN));
        assert_eq!(rig.server(result(1, text(SSN))), Value::Null);
    }
    rig.passes(call(1, "find", json!({})));
    let padded = json!({"id": 1, "result": {}, "extra": SSN});
    assert_eq!(rig.server(padded), result(1, json!({})));
}

#[test]
fn a_result_cut_in_half_a_surrogate_pair_is_masked() {
    let rig = Rig::new();
    rig.passes(call(1, "find", json!({})));
    let cut = result(1, text(&format!("{SSN} HALF"))).to_string();
    let reply = rig.server(cut.replace("HALF", r"\ud83d"));
    assert_eq!(reply, result(1, text("<SSN> \u{fffd}")));
}

#[test]
fn a_result_past_a_limit_is_withheld_with_advice() {
    let rig = Rig::new();
    let row = format!(r#"{{"ssn":"{SSN}","note":"\"}}]\\","n":[1,2,3,4,5,6,7]}},"#);
    let rows = format!("[{}0]", row.repeat(60_000));
    let long = format!("\"{}\"", "x".repeat(MAX_LINE_BYTES));
    let deep = "[".repeat(600) + &"]".repeat(600);
    for (body, is_batch) in [
        (&rows, false),
        (&rows, true),
        (&long, false),
        (&deep, false),
    ] {
        rig.passes(call(1, "find", json!({})));
        // The TypeScript SDK writes the id last.
        let reply = format!(r#"{{"result":{body},"jsonrpc":"2.0","id":1}}"#);
        let stream = if is_batch {
            format!("[{reply}]\n")
        } else {
            reply + "\n"
        };
        let [line] = Vec::from_iter(lines(stream.as_bytes())).try_into().unwrap();
        let reply = parsed(rig.session.server_line(&line).forward);
        let advice = refusal(if is_batch { &reply[0] } else { &reply });
        assert!(
            advice.contains("withheld") && advice.contains("less"),
            "{advice}"
        );
    }
}

fn cancel(id: u32) -> Value {
    json!({"method": "notifications/cancelled", "params": {"requestId": id}})
}

#[test]
fn cancelled_requests_are_not_waited_for() {
    let rig = Rig::new();
    for id in 0..10_001 {
        rig.passes(request(id, "tools/list", json!({})));
        rig.passes(cancel(id));
    }
    assert!(!rig.session.is_waiting());
    rig.passes(request("last", "ping", json!({})));
}

#[test]
fn a_late_reply_to_a_cancelled_call_cannot_pass_as_another() {
    let rig = Rig::new();
    rig.passes(call(1, "find", json!({})));
    rig.passes(cancel(1));
    assert_eq!(rig.stops(request(1, "ping", json!({})))["id"], 1);
    let late = rig.server(result(1, text(SSN)));
    assert_eq!(
        late["error"]["message"],
        "crux-jev: the request was cancelled"
    );
    rig.passes(request(1, "ping", json!({})));
}

#[test]
fn cancelled_ids_are_bounded_and_none_is_forgotten() {
    let rig = Rig::new();
    for id in 0..100_000 {
        let ping = format!(r#"{{"id":{id},"method":"ping"}}"#);
        assert!(rig.client(ping).forward.is_some());
        rig.client(cancel(id));
    }
    let refused = rig.stops(request("next", "ping", json!({})));
    assert_eq!(
        refused["error"]["message"],
        "crux-jev: 100000 requests were cancelled; start a new session"
    );
    assert!(rig.server(result(0, text(SSN)))["result"].is_null());
    rig.passes(request("next", "ping", json!({})));
}
