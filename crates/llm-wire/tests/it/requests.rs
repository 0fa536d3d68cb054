use canon_hash::{Value, json};
use llm_wire::{Api, Author, Request};

fn parse(api: Api, body: &Value) -> Request {
    Request::parse(api, body.to_string().as_bytes()).unwrap()
}

/// Every `X` is read by a policy, and no `O` is.
#[test]
fn every_text_is_a_part_and_all_else_is_kept_as_it_came() {
    let cached = json!({"type": "text", "text": "X", "cache_control": {"type": "O"}});
    let image = json!({"type": "image", "source": {"type": "base64", "data": "O"}});
    let pdf = json!({"type": "document", "source": {"type": "base64", "data": "O"}, "title": "X", "context": "X"});
    let messages = json!({"model": "m", "novel": 1, "messages": [
        {"role": "user", "content": [&cached, &image, pdf, {"type": "novel", "words": "X"}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "O", "signature": "O"},
            {"type": "tool_use", "id": "O", "name": "O", "input": {"a": "X"}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "O", "content": [&cached, image, &cached]}]},
        {"role": "system", "content": "X", "output_config": "O"}],
        "system": [cached], "tools": [{"name": "t", "description": "X"}]});
    let chat = json!({"model": "m", "messages": [
        {"role": "developer", "name": "X", "content": "X"},
        {"role": "user", "content": [{"type": "file", "file": {"filename": "X", "file_data": "O"}}]},
        {"role": "user", "content": [{"type": "text", "text": "X"}, {"type": "image_url", "image_url": {"url": "O"}}]},
        {"role": "assistant", "content": null, "tool_calls": [{"id": "O", "function": {"name": "O", "arguments": "X"}}]},
        {"role": "tool", "tool_call_id": "O", "content": "X"}]});
    let responses = json!({"model": "m", "instructions": "X", "input": [
        {"type": "additional_tools", "role": "developer", "tools": [{"name": "t", "description": "X"}]},
        {"role": "user", "content": [{"type": "input_text", "text": "X"}, {"type": "input_image", "image_url": "O"}]},
        {"role": "user", "content": [{"type": "input_file", "filename": "X", "file_data": "O"}]},
        {"type": "reasoning", "summary": [], "encrypted_content": "O"},
        {"type": "custom_tool_call", "call_id": "O", "name": "O", "input": "X"},
        {"type": "custom_tool_call_output", "call_id": "O", "output": [{"type": "input_text", "text": "X"}]}]});
    for (api, body) in [
        (Api::Messages, messages),
        (Api::Chat, chat),
        (Api::Responses, responses),
    ] {
        let mut request = parse(api, &body);
        for mut part in request.parts().unwrap() {
            let masked = part.read().to_string().replace(['X', 'O'], "#");
            part.write(canon_hash::parse(masked.as_bytes()).unwrap());
        }
        assert_eq!(
            request.body().to_string(),
            body.to_string().replace('X', "#")
        );
    }
}

#[test]
fn a_name_and_a_files_label_are_no_prompt_and_a_masked_name_has_no_brackets() {
    let file = json!({"type": "file", "file": {"filename": "a.pdf"}});
    let body =
        json!({"model": "m", "messages": [{"role": "user", "name": "a", "content": [file]}]});
    let mut request = parse(Api::Chat, &body);
    for mut part in request.parts().unwrap() {
        assert_eq!(part.author, Author::System);
        part.write("<EMAIL>".into());
    }
    let expected = body.to_string().replace("a.pdf", "<EMAIL>");
    assert_eq!(
        request.body().to_string(),
        expected.replace("\"a\"", "\"EMAIL\"")
    );
}

#[test]
fn a_hidden_tool_is_removed_wherever_it_is_offered() {
    let space = |name, tools: Value| json!({"type": "namespace", "name": name, "tools": tools});
    let (look, wipe) = (json!({"name": "look"}), json!({"name": "wipe"}));
    let offer = |tools: Value| json!([{"type": "additional_tools", "tools": tools}]);
    let body = json!({"model": "m", "tool_choice": "auto", "tools": [{"type": "web_search"}],
        "input": offer(json!([space("a", json!([&look, &wipe])), space("mcp__crm__", json!([wipe]))]))});
    let mut request = parse(Api::Responses, &body);
    assert_eq!(
        request.tools(),
        ["look", "wipe", "mcp__crm__wipe", "web_search"]
    );
    request.keep_tools(|name| name == "look");
    let expected = json!({"model": "m", "input": offer(json!([space("a", json!([look]))]))});
    assert_eq!(*request.body(), expected);
}
