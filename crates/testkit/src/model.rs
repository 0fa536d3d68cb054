//! One turn of a model as each API writes it, and what a client reads out of that.
//!
//! An API is named by its path: [`CHAT`], [`RESPONSES`] or [`MESSAGES`].

use canon_hash::{Value, json};

/// OpenAI's Chat Completions.
pub const CHAT: &str = "/v1/chat/completions";
/// OpenAI's Responses.
pub const RESPONSES: &str = "/v1/responses";
/// Anthropic's Messages.
pub const MESSAGES: &str = "/v1/messages";
/// All three.
pub const APIS: [&str; 3] = [CHAT, RESPONSES, MESSAGES];

/// Text, and then calls as their tools and their arguments in JSON. It always uses 15 tokens.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    /// What the model says.
    pub text: String,
    /// What it calls.
    pub calls: Vec<(String, String)>,
}

impl Turn {
    /// A turn of text alone.
    pub fn says(text: &str) -> Self {
        Self {
            text: text.into(),
            calls: Vec::new(),
        }
    }

    /// The same, and one more call.
    pub fn calls(mut self, tool: &str, arguments: &str) -> Self {
        self.calls.push((tool.into(), arguments.into()));
        self
    }

    /// The reply that is not streamed.
    pub fn body(&self, api: &str) -> Value {
        let calls = self.calls.iter().enumerate();
        let calls = calls.map(|(n, (name, arguments))| {
            let id = format!("call_{n}");
            match api {
                CHAT => json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}),
                RESPONSES => json!({"type": "function_call", "id": format!("fc_{n}"), "call_id": id, "name": name, "arguments": arguments}),
                _ => json!({"type": "tool_use", "id": id, "name": name, "input": parse(arguments)}),
            }
        });
        let (text, ends) = (&self.text, self.calls.is_empty());
        match api {
            CHAT => {
                let message = json!({"role": "assistant", "content": text, "tool_calls": Value::from_iter(calls)});
                let stop = if ends { "stop" } else { "tool_calls" };
                json!({"id": "reply_1", "model": "m-2031", "choices": [{"index": 0, "message": message, "finish_reason": stop}],
                    "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}})
            }
            RESPONSES => {
                let message = json!({"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
                json!({"id": "reply_1", "model": "m-2031", "error": null, "output": Value::from_iter([message].into_iter().chain(calls)),
                    "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}})
            }
            _ => {
                let blocks = [json!({"type": "text", "text": text})]
                    .into_iter()
                    .chain(calls);
                let stop = if ends { "end_turn" } else { "tool_use" };
                json!({"id": "reply_1", "model": "m-2031", "content": Value::from_iter(blocks), "stop_reason": stop,
                    "usage": {"input_tokens": 4, "cache_read_input_tokens": 6, "output_tokens": 5}})
            }
        }
    }

    /// The events of the stream, with texts and arguments in pieces of as many characters as `size` says.
    pub fn events(&self, api: &str, mut size: impl FnMut() -> usize) -> Vec<String> {
        let mut pieces = |text: &str| {
            let mut rest = text.chars();
            let pieces = std::iter::repeat_with(|| String::from_iter(rest.by_ref().take(size())));
            Vec::from_iter(pieces.take_while(|piece| !piece.is_empty()))
        };
        let (body, mut events) = (self.body(api), Vec::new());
        let texts = [&self.text]
            .into_iter()
            .chain(self.calls.iter().map(|it| &it.1));
        let texts = texts.map(|text| (text, pieces(text))).enumerate();
        let start =
            json!({"id": "reply_1", "model": "m-2031", "content": [], "usage": &body["usage"]});
        match api {
            CHAT => {
                let chunk = |delta: Value, stop: &Value| json!({"id": "reply_1", "model": "m-2031", "choices": [{"index": 0, "delta": delta, "finish_reason": stop}]});
                let mut deltas = vec![json!({"role": "assistant", "content": ""})];
                for (n, (_, pieces)) in texts {
                    let Some(n) = n.checked_sub(1) else {
                        deltas.extend(pieces.iter().map(|it| json!({"content": it})));
                        continue;
                    };
                    let function = json!({"name": &self.calls[n].0, "arguments": ""});
                    deltas.push(json!({"tool_calls": [{"index": n, "id": format!("call_{n}"), "type": "function", "function": function}]}));
                    deltas.extend(pieces.iter().map(
                        |it| json!({"tool_calls": [{"index": n, "function": {"arguments": it}}]}),
                    ));
                }
                events.extend(deltas.into_iter().map(|it| chunk(it, &Value::Null)));
                events.push(chunk(json!({}), &body["choices"][0]["finish_reason"]));
                events.push(json!({"id": "reply_1", "choices": [], "usage": &body["usage"]}));
            }
            RESPONSES => {
                events.push(json!({"type": "response.created", "response": {"id": "reply_1", "output": []}}));
                for (n, (text, pieces)) in texts {
                    let (kind, member) = if n == 0 {
                        ("output_text", "text")
                    } else {
                        ("function_call_arguments", "arguments")
                    };
                    let mut empty = body["output"][n].as_object().unwrap().clone();
                    empty.extend([if n == 0 {
                        ("content".into(), json!([]))
                    } else {
                        (member.into(), json!(""))
                    }]);
                    let event = |kind: &str, name: &str, value: Value| json!({"type": format!("response.{kind}"), "output_index": n, (name): value});
                    events.push(event("output_item.added", "item", empty.into()));
                    events.extend(
                        pieces
                            .iter()
                            .map(|it| event(&format!("{kind}.delta"), "delta", it.into())),
                    );
                    events.push(event(&format!("{kind}.done"), member, text.into()));
                    events.push(event("output_item.done", "item", body["output"][n].clone()));
                }
                events.push(json!({"type": "response.completed", "response": body}));
            }
            _ => {
                events.push(json!({"type": "message_start", "message": start}));
                for (n, (_, pieces)) in texts {
                    let (block, kind, member) = match n.checked_sub(1) {
                        None => (json!({"type": "text", "text": ""}), "text_delta", "text"),
                        Some(n) => (
                            json!({"type": "tool_use", "id": format!("call_{n}"), "name": &self.calls[n].0, "input": {}}),
                            "input_json_delta",
                            "partial_json",
                        ),
                    };
                    events.push(
                        json!({"type": "content_block_start", "index": n, "content_block": block}),
                    );
                    events.extend(pieces.iter().map(|it| json!({"type": "content_block_delta", "index": n, "delta": {"type": kind, (member): it}})));
                    events.push(json!({"type": "content_block_stop", "index": n}));
                }
                events.push(json!({"type": "message_delta", "delta": {"stop_reason": &body["stop_reason"]}, "usage": {"output_tokens": 5}}));
                events.push(json!({"type": "message_stop"}));
            }
        }
        let events = events.iter().map(|event| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        });
        events
            .chain((api == CHAT).then(|| "data: [DONE]\n\n".into()))
            .collect()
    }

    /// What a client makes of a body, or of a stream's deltas. Blank lines are left out of the text.
    pub fn read(reply: &str) -> Self {
        let mut turn = Self::default();
        let events = reply.lines().filter_map(|line| line.strip_prefix("data: "));
        for event in events.map(parse).chain([parse(reply)]) {
            turn.add(&event);
        }
        turn.text = turn.text.replace("\n\n", "");
        turn
    }

    fn add(&mut self, part: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let kind = part["type"].as_str().unwrap_or_default();
        let mut add_arguments = |piece| self.calls.last_mut().unwrap().1 += &text(piece);
        match kind {
            "input_json_delta" => add_arguments(&part["partial_json"]),
            "response.function_call_arguments.delta" => add_arguments(&part["delta"]),
            "text" | "text_delta" | "output_text" => self.text += &text(&part["text"]),
            "response.output_text.delta" => self.text += &text(&part["delta"]),
            "function" => self.calls.push((
                text(&part["function"]["name"]),
                text(&part["function"]["arguments"]),
            )),
            "function_call" => self
                .calls
                .push((text(&part["name"]), text(&part["arguments"]))),
            "tool_use" => {
                let input = Some(part["input"].to_string()).filter(|it| it != "{}");
                self.calls
                    .push((text(&part["name"]), input.unwrap_or_default()));
            }
            "response.output_item.added" => self.add(&part["item"]),
            _ if kind.starts_with("response.") => {}
            _ => {
                self.text += &text(&part["content"]);
                for name in [
                    "choices",
                    "message",
                    "delta",
                    "content_block",
                    "content",
                    "output",
                    "tool_calls",
                ] {
                    match &part[name] {
                        Value::Array(parts) => parts.iter().for_each(|it| self.add(it)),
                        inner @ Value::Object(_) => self.add(inner),
                        _ => {}
                    }
                }
            }
        }
    }
}

fn parse(json: &str) -> Value {
    canon_hash::parse(json.as_bytes()).unwrap_or_default()
}
