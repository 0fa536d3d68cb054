//! OpenAI's Responses. A reply is a list of items. A stream sends each in pieces, then whole, and
//! at its end all of them once more, so each text is written four times.

use canon_hash::{Value, json};

use crate::api::Dialect;
use crate::json::Members;
use crate::reply::{HeldCall, Place, Progress};
use crate::{Author, Call, Error, Part, Reply, Ruling};

/// Where the kinds of call keep their arguments.
const ARGUMENTS: [&str; 5] = ["arguments", "input", "action", "actions", "operation"];
/// The events that carry pieces of them.
const ARGUMENT_EVENTS: [&str; 3] = [
    "response.function_call_arguments.",
    "response.custom_tool_call_input.",
    "response.shell_call_command.",
];

pub(crate) struct Responses;

impl Dialect for Responses {
    fn conversation(&self) -> &'static [&'static str] {
        &["instructions", "input"]
    }

    fn parts<'a>(&self, item: &'a mut Value, parts: &mut Vec<Part<'a>>) -> Result<(), Error> {
        let kind = item.text("type");
        let (author, member) = match (call(item), item.text("role")) {
            (Some(call), _) => (Author::Call(call), arguments(item)),
            _ if item["tools"].as_array().is_some() => {
                let tools = item.items_mut("tools").iter_mut();
                parts.extend(tools.map(|tool| Part::new(Author::ToolDefinition, tool)));
                return Ok(());
            }
            _ if kind.ends_with("_call_output") => {
                let id = item["call_id"].as_str().unwrap_or(item.text("id"));
                (Author::Tool(id.into()), "output")
            }
            // It is the provider's own, and goes back as it came.
            _ if kind.ends_with("_call") || reference(item).is_some() => return Ok(()),
            (_, role) => {
                let author = match role {
                    "user" => Author::User,
                    "assistant" => Author::Model,
                    _ => Author::System,
                };
                match (role.is_empty(), item) {
                    (true, other) => Part::add_texts(&author, other, parts),
                    (false, message) => {
                        let content = message.get_mut("content").into_iter();
                        content.for_each(|it| Part::add_texts(&author, it, parts));
                    }
                }
                return Ok(());
            }
        };
        parts.extend(item.get_mut(member).map(|it| Part::new(author, it)));
        Ok(())
    }

    fn read(&self, response: &Value, reply: &mut Reply) -> Result<(), Error> {
        let items = response["output"].as_array();
        reply.note(response);
        let items = items.ok_or(Error::Malformed("the reply has no `output`"))?;
        (0..)
            .zip(items)
            .for_each(|(index, item)| read_item(index, item, reply));
        Ok(())
    }

    fn write(&self, response: &mut Value, reply: &mut Reply) {
        // Some servers add what the SDKs compute.
        response.remove("output_text");
        for (index, item) in (0..).zip(response.items_mut("output")) {
            write_item(index, item, reply);
        }
    }

    fn read_event(&self, event: &mut Value, reply: &mut Reply) -> Result<(), Error> {
        // Without an index, an event is about the item that is not yet done.
        if event["response"].is_null() && event["output_index"].is_null() {
            event.set("output_index", reply.items);
        }
        let (place, kind) = (place(event), event.text("type"));
        match kind.trim_start_matches("response.") {
            "output_item.added" if call(&event["item"]).is_some() => reply.reach(Progress::Holding),
            "output_item.done" => {
                read_item(place.0, &event["item"], reply);
                reply.items += 1;
            }
            "output_text.delta" | "refusal.delta" => reply.add_text(place, event.text("delta")),
            "output_text.done" | "refusal.done" => {
                reply.add_whole_text(place, event.text(text_member(event)));
            }
            "content_part.done" => read_part(place, &event["part"], reply),
            "completed" | "incomplete" => {
                let response = &event["response"];
                reply.note(response);
                (0..)
                    .zip(response.items("output"))
                    .for_each(|(at, it)| read_item(at, it, reply));
                reply.reach(Progress::Ended);
            }
            _ => reply.note(&event["response"]),
        }
        Ok(())
    }

    fn write_event(&self, mut event: Value, reply: &mut Reply) -> Vec<Value> {
        let (place, kind) = (place(&event), event.text("type").to_owned());
        if let Some(held) = reply.call_at((place.0, 0)) {
            return call_events(held);
        }
        // The start of a call that was never done.
        let is_argument = ARGUMENT_EVENTS.iter().any(|it| kind.starts_with(it));
        if is_argument || call(&event["item"]).is_some() || event.as_object().is_none() {
            return Vec::new();
        }
        if reply.is_changed {
            event.update("logprobs", json!([]));
        }
        let mut events = Vec::new();
        let member = text_member(&event);
        let mut inner = ["response", "item", "part"].into_iter();
        let inner = inner
            .find(|name| event.get(name).is_some())
            .unwrap_or_default();
        match (kind.trim_start_matches("response."), event.get_mut(inner)) {
            ("output_text.delta" | "refusal.delta", _) => {
                let text = reply.show(place, false);
                if text.is_empty() && event.items("logprobs").is_empty() {
                    return events;
                }
                event.set("delta", text);
            }
            ("output_text.done" | "refusal.done", _) => {
                let rest = reply.show(place, true);
                if !rest.is_empty() {
                    let mut delta = event.clone();
                    delta.remove(member);
                    delta.set("type", kind.replace(".done", ".delta"));
                    delta.set("delta", rest);
                    events.push(delta);
                }
                reply.show_whole(place, &mut event, member);
            }
            ("content_part.added", Some(part)) if is_text(part) => {
                part.update(text_member(part), "");
            }
            ("content_part.done", Some(part)) => write_part(place, part, reply),
            ("output_item.added", Some(item)) if item["type"] == "message" => {
                item.update("content", json!([]));
            }
            ("output_item.done", Some(item)) => write_item(place.0, item, reply),
            ("completed" | "incomplete", Some(response)) => self.write(response, reply),
            (_, Some(response)) if inner == "response" => response.update("output", json!([])),
            _ => {}
        }
        events.push(event);
        events
    }
}

/// Refuses a request whose messages or reply would never pass this way.
pub(crate) fn check_is_whole(request: &Value) -> Result<(), Error> {
    if request["background"] == true {
        return Err(Error::Malformed(
            "a `background` reply would not pass through the gateway",
        ));
    }
    let mut stored = ["conversation", "prompt"].into_iter();
    let stored = stored.find(|name| !request[*name].is_null());
    stored.map_or(Ok(()), |name| Err(Error::UnseenHistory(name)))
}

/// The id of the stored item that `item` stands for.
pub(crate) fn reference(item: &Value) -> Option<&str> {
    let is_bare = item["type"].is_null() && item["role"].is_null() && !item["id"].is_null();
    (is_bare || item["type"] == "item_reference").then(|| item.text("id"))
}

/// A tool's name in a policy. Codex's MCP tools are named as its hooks name them.
pub(crate) fn tool_name(namespace: &str, name: &str) -> String {
    match namespace.starts_with("mcp__") {
        true => format!("{}__{name}", namespace.trim_end_matches('_')),
        false => name.into(),
    }
}

/// The item that answers `call` with `text`.
pub(crate) fn result(call: &Value, text: &str) -> Value {
    let kind = format!("{}_output", call.text("type"));
    json!({"type": kind, "call_id": &call["call_id"], "output": text})
}

/// The call in `item`, if the client would run it. The provider's hosted tools have no `call_id`.
fn call(item: &Value) -> Option<Call> {
    let kind = item.text("type");
    let is_call = matches!(
        kind,
        "function_call" | "custom_tool_call" | "mcp_approval_request"
    ) || (kind.ends_with("_call")
        && !item["call_id"].is_null()
        && item["execution"] != "server");
    is_call.then(|| {
        let name = item["name"]
            .as_str()
            .unwrap_or(kind.trim_end_matches("_call"));
        let server = item["namespace"].as_str().or(item["server_label"].as_str());
        let member = arguments(item);
        Call {
            id: item["call_id"].as_str().unwrap_or(item.text("id")).into(),
            tool: tool_name(item.text("namespace"), name),
            server: server.map(Into::into),
            written: item[member].clone(),
            is_freeform: matches!(member, "input" | "actions"),
        }
    })
}

fn arguments(item: &Value) -> &'static str {
    let member = ARGUMENTS.into_iter().find(|name| !item[*name].is_null());
    member.unwrap_or_default()
}

fn place(event: &Value) -> Place {
    let item = event["output_index"].as_u64().unwrap_or(u64::MAX);
    (item, event["content_index"].as_u64().unwrap_or_default())
}

fn is_text(part: &Value) -> bool {
    matches!(part.text("type"), "output_text" | "refusal")
}

/// Where a part, or the event that ends one, has its text.
fn text_member(object: &Value) -> &'static str {
    match object.text("type").contains("refusal") {
        true => "refusal",
        false => "text",
    }
}

fn read_item(index: u64, item: &Value, reply: &mut Reply) {
    let id = item.text("id");
    if !reply.item_ids.iter().any(|known| known == id) {
        reply.item_ids.push(id.into());
    }
    if let Some(call) = call(item).filter(|_| reply.call_at((index, 0)).is_none()) {
        reply.add_call((index, 0), call, item.clone());
    }
    for (at, part) in (0..).zip(item.items("content")) {
        read_part((index, at), part, reply);
    }
}

fn read_part(place: Place, part: &Value, reply: &mut Reply) {
    if is_text(part) {
        reply.add_whole_text(place, part.text(text_member(part)));
    }
}

fn write_item(index: u64, item: &mut Value, reply: &mut Reply) {
    if let Some(held) = reply.call_at((index, 0)) {
        return *item = ruled(held);
    }
    for (at, part) in (0..).zip(item.items_mut("content")) {
        write_part((index, at), part, reply);
    }
}

fn write_part(place: Place, part: &mut Value, reply: &mut Reply) {
    if is_text(part) {
        reply.show_whole(place, part, text_member(part));
        if reply.is_changed {
            part.update("logprobs", json!([]));
        }
    }
}

/// The item that the client gets for a call.
fn ruled(held: &HeldCall) -> Value {
    let mut item = held.item.clone();
    match &held.ruling {
        Ruling::Allowed(written) => item.set(arguments(&item), written.clone()),
        Ruling::Refused(notice) => {
            let id = held.call.id.trim_start_matches("call_");
            let text = json!({"type": "output_text", "text": notice, "annotations": []});
            item = json!({"type": "message", "id": format!("msg_{id}"), "status": "completed",
                "role": "assistant", "content": [text]});
        }
    }
    item
}

/// All the events of that item, the first time that any is due.
fn call_events(held: &mut HeldCall) -> Vec<Value> {
    if std::mem::replace(&mut held.is_written, true) {
        return Vec::new();
    }
    let (item, index) = (ruled(held), held.place.0);
    let event = |kind: &str, member: &str, value: &Value| {
        let mut event = json!({"type": format!("response.{kind}"), "output_index": index});
        if member != "item" {
            event.set("item_id", item["id"].clone());
        }
        event.set(member, value.clone());
        event
    };
    let mut empty = item.clone();
    empty.update("status", "in_progress");
    let mut pieces = |kind: &str, member: &str| {
        empty.set(member, "");
        let delta = event(&format!("{kind}.delta"), "delta", &item[member]);
        let mut done = event(&format!("{kind}.done"), member, &item[member]);
        done.set("name", item["name"].clone());
        vec![delta, done]
    };
    let middle = match item.text("type") {
        "function_call" => pieces("function_call_arguments", "arguments"),
        "custom_tool_call" => pieces("custom_tool_call_input", "input"),
        "message" => {
            empty.set("content", json!([]));
            let part = item.items("content").first().cloned().unwrap_or_default();
            let blank = json!({"type": "output_text", "text": "", "annotations": []});
            let mut events = vec![
                event("content_part.added", "part", &blank),
                event("output_text.delta", "delta", &part["text"]),
                event("output_text.done", "text", &part["text"]),
                event("content_part.done", "part", &part),
            ];
            for event in &mut events {
                event.set("content_index", 0);
                if event.get("part").is_none() {
                    event.set("logprobs", json!([]));
                }
            }
            events
        }
        _ => Vec::new(),
    };
    let added = event("output_item.added", "item", &empty);
    [
        vec![added],
        middle,
        vec![event("output_item.done", "item", &item)],
    ]
    .concat()
}
