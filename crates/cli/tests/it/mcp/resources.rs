//! Resources and prompts are judged as calls.

use super::*;

fn read(id: u8, uri: &str) -> Value {
    request(id, "resources/read", json!({"uri": uri}))
}

#[track_caller]
fn error(reply: &Value) -> &str {
    reply["error"]["message"].as_str().unwrap()
}

#[test]
fn a_protected_file_cannot_be_read_as_a_resource() {
    let rig = Rig::new();
    for uri in ["file:///app/.env", "FILE://localhost/app/%2Eenv"] {
        assert!(error(&rig.stops(read(1, uri))).contains("rule `keep-out`"));
    }
    assert_eq!(rig.records()[0]["tool"], "resources/read");
    let disguised = json!({"uri": "file:///a", "URI": "file:///app/.env"});
    error(&rig.stops(request(1, "resources/read", disguised)));
    error(&rig.stops(request(1, "Resources/Read", json!({}))));
    error(&rig.stops(request(1, "resources/read", json!({"uri": ["file:///a"]}))));
}

#[test]
fn a_resource_is_masked_or_withheld_and_its_blob_is_left_alone() {
    let rig = Rig::new();
    let contents = |text: &str| {
        let blob = json!({"uri": "crm://b", "blob": "A/GB82WEST12345698765432/AAA"});
        json!({"contents": [{"uri": "crm://a", "text": text}, blob]})
    };
    let sent = rig.passes(read(1, &format!("crm://people/{SSN}")));
    assert_eq!(sent["params"]["uri"], "crm://people/<SSN>");
    assert_eq!(
        rig.server(result(1, contents(SSN)))["result"],
        contents("<SSN>")
    );

    rig.passes(read(2, "file:///app/cards.txt"));
    let withheld = rig.server(result(2, contents("4111 1111 1111 1111")));
    assert!(error(&withheld).contains("no-cards") && !withheld.to_string().contains("4111"));
}

#[test]
fn a_prompt_and_its_arguments_are_masked() {
    let rig = Rig::new();
    let get = |id, about: &str| {
        let params = json!({"name": "summary", "arguments": {"about": about}});
        request(id, "prompts/get", params)
    };
    let messages = |text: &str| {
        let image = json!({"type": "image", "data": "A/GB82WEST12345698765432/AAA"});
        json!({"messages": [
            {"role": "user", "content": {"type": "text", "text": text}},
            {"role": "user", "content": image}
        ]})
    };
    let sent = &rig.passes(get(1, SSN))["params"];
    assert_eq!(
        json!([&sent["name"], &sent["arguments"]]),
        json!(["summary", {"about": "<SSN>"}])
    );
    assert_eq!(
        rig.server(result(1, messages(SSN)))["result"],
        messages("<SSN>")
    );
    assert!(error(&rig.stops(get(2, "4111 1111 1111 1111"))).contains("no-cards"));
}
