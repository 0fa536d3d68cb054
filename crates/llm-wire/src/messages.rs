//! Anthropic's Messages. A reply is a list of blocks, and a stream sends one after another.

use canon_hash::{Value, json};

use crate::api::Dialect;
use crate::json::Members;
use crate::reply::{Place, Progress};
use crate::{Author, Call, Error, Part, Reply, Ruling};

pub(crate) struct Messages;

impl Dialect for Messages {
    fn conversation(&self) -> &'static [&'static str] {
        &["system", "messages"]
    }

    fn parts<'a>(&self, message: &'a mut Value, parts: &mut Vec<Part<'a>>) -> Result<(), Error> {
        let author = match message.text("role") {
            "user" => Author::User,
            "assistant" => Author::Model,
            _ => Author::System,
        };
        let blocks = match message.get_mut("content") {
            Some(Value::Array(blocks)) => blocks.as_mut_slice(),
            Some(text) => std::slice::from_mut(text),
            None => &mut [],
        };
        for block in blocks {
            let (author, member) = match block.text("type") {
                "tool_use" => (Author::Call(call(block)), "input"),
                "tool_result" => (Author::Tool(block.text("tool_use_id").into()), "content"),
                _ => {
                    Part::add_texts(&author, block, parts);
                    continue;
                }
            };
            parts.extend(block.get_mut(member).map(|it| Part::new(author, it)));
        }
        Ok(())
    }

    fn read(&self, message: &Value, reply: &mut Reply) -> Result<(), Error> {
        let blocks = message["content"].as_array();
        reply.note(message);
        for block in blocks.ok_or(Error::Malformed("the reply has no `content`"))? {
            read_block(block, reply);
        }
        Ok(())
    }

    fn write(&self, message: &mut Value, reply: &mut Reply) {
        for (index, block) in (0..).zip(message.items_mut("content")) {
            match reply.call_at((index, 0)).map(|held| &held.ruling) {
                Some(Ruling::Allowed(input)) => block.set("input", input.clone()),
                Some(Ruling::Refused(notice)) => *block = json!({"type": "text", "text": notice}),
                None if block["type"] == "text" => reply.show_whole((index, 0), block, "text"),
                None => {}
            }
        }
        correct_stop_reason(message, reply);
    }

    fn read_event(&self, event: &mut Value, reply: &mut Reply) -> Result<(), Error> {
        let (place, delta) = (place(event), &event["delta"]);
        match event.text("type") {
            "message_start" => {
                self.read(&event["message"], reply)?;
                if reply.items > 0 {
                    reply.reach(Progress::Holding);
                }
            }
            // The SDKs number blocks themselves, so they would give a delta to another block.
            "content_block_start" if place.0 != reply.items => {
                return Err(Error::Malformed("the reply's blocks are out of order"));
            }
            "content_block_start" => read_block(&event["content_block"], reply),
            "content_block_delta" if place.0 >= reply.items => {
                return Err(Error::Malformed("the reply's blocks are out of order"));
            }
            "content_block_delta" => match (reply.call_at(place), delta.text("partial_json")) {
                (None, _) => reply.add_text(place, delta.text("text")),
                (Some(_), "") => {}
                (Some(held), piece) => match &mut held.call.written {
                    Value::String(json) => json.push_str(piece),
                    initial => *initial = piece.into(),
                },
            },
            "message_delta" => {
                reply.note(event);
                reply.reach(Progress::Holding);
            }
            "message_stop" => reply.reach(Progress::Ended),
            _ => {}
        }
        Ok(())
    }

    fn write_event(&self, mut event: Value, reply: &mut Reply) -> Vec<Value> {
        let place = place(&event);
        let ruling = reply.call_at(place).map(|held| held.ruling.clone());
        let mut events = Vec::new();
        match (event.text("type"), ruling) {
            ("message_start", _) => {
                if let Some(message) = event.get_mut("message") {
                    self.write(message, reply);
                }
            }
            ("content_block_start", Some(Ruling::Allowed(input))) => {
                let json = input.as_str().map_or_else(|| input.to_string(), Into::into);
                if let Some(block) = event.get_mut("content_block") {
                    block.set("input", json!({}));
                }
                let input = json!({"type": "input_json_delta", "partial_json": json});
                return vec![event, delta(place, input)];
            }
            ("content_block_start", Some(Ruling::Refused(notice))) => {
                event.set("content_block", json!({"type": "text", "text": ""}));
                return [event].into_iter().chain(text(place, notice)).collect();
            }
            ("content_block_start", None) => {
                if let Some(block) = event.get_mut("content_block") {
                    block.update("text", "");
                }
            }
            ("content_block_delta", Some(_)) => return events,
            ("content_block_delta", None) if event["delta"]["type"] == "text_delta" => {
                return Vec::from_iter(text(place, reply.show(place, false)));
            }
            ("content_block_stop", None) => events.extend(text(place, reply.show(place, true))),
            ("message_delta", _) => {
                for place in reply.open_texts() {
                    events.extend(text(place, reply.show(place, true)));
                }
                if let Some(delta) = event.get_mut("delta") {
                    correct_stop_reason(delta, reply);
                }
            }
            _ => {}
        }
        events.push(event);
        events
    }
}

fn call(block: &Value) -> Call {
    Call {
        id: block.text("id").into(),
        tool: block.text("name").into(),
        written: block["input"].clone(),
        ..Call::default()
    }
}

fn read_block(block: &Value, reply: &mut Reply) {
    let place = (reply.items, 0);
    reply.items += 1;
    match block.text("type") {
        "text" => reply.add_text(place, block.text("text")),
        "tool_use" => reply.add_call(place, call(block), Value::Null),
        _ => {}
    }
}

fn place(event: &Value) -> Place {
    (event["index"].as_u64().unwrap_or(u64::MAX), 0)
}

fn delta(place: Place, delta: Value) -> Value {
    json!({"type": "content_block_delta", "index": place.0, "delta": delta})
}

fn text(place: Place, text: String) -> Option<Value> {
    (!text.is_empty()).then(|| delta(place, json!({"type": "text_delta", "text": text})))
}

/// With every call refused, the client has nothing to run.
fn correct_stop_reason(object: &mut Value, reply: &Reply) {
    let mut rulings = reply.calls.iter().map(|held| &held.ruling);
    if object["stop_reason"] == "tool_use" && rulings.all(|it| matches!(it, Ruling::Refused(_))) {
        object.set("stop_reason", "end_turn");
    }
}
