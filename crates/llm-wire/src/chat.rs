//! OpenAI's Chat Completions. A reply has choices, each with one message, and a stream sends that
//! message as deltas of the same shape.

use std::collections::BTreeSet;

use canon_hash::{Value, json};

use crate::api::Dialect;
use crate::json::Members;
use crate::reply::{DONE, Progress};
use crate::{Author, Call, Error, Part, Reply, Ruling};

/// A message's texts, in the order of their places.
const TEXTS: [(u64, &str); 2] = [(0, "content"), (1, "refusal")];
/// The place of the older `function_call`, of which a message has at most one.
const FUNCTION_CALL: u64 = u64::MAX;

pub(crate) struct Chat;

impl Dialect for Chat {
    fn conversation(&self) -> &'static [&'static str] {
        &["messages"]
    }

    fn parts<'a>(&self, message: &'a mut Value, parts: &mut Vec<Part<'a>>) -> Result<(), Error> {
        let author = match message.text("role") {
            "user" => Author::User,
            "assistant" => Author::Model,
            "tool" => Author::Tool(message.text("tool_call_id").into()),
            "function" => Author::Tool(message.text("name").into()),
            _ => Author::System,
        };
        for (name, member) in message.members_mut() {
            match (name, member) {
                ("content", result) if matches!(author, Author::Tool(_)) => {
                    parts.push(Part::new(author.clone(), result));
                }
                ("content" | "refusal", text) => Part::add_texts(&author, text, parts),
                ("name", name) if !matches!(author, Author::Tool(_)) => {
                    parts.push(Part::name(name));
                }
                ("tool_calls", Value::Array(entries)) => {
                    parts.extend(entries.iter_mut().filter_map(|entry| {
                        let author = Author::Call(call(entry));
                        Some(Part::new(author, arguments(entry)?))
                    }));
                }
                ("function_call", function) => {
                    let call = call(&json!({"id": &function["name"], "function": &*function}));
                    let arguments = function.get_mut("arguments");
                    parts.extend(arguments.map(|it| Part::new(Author::Call(call), it)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read(&self, body: &Value, reply: &mut Reply) -> Result<(), Error> {
        let choices = body["choices"].as_array();
        reply.note(body);
        let choices = choices.ok_or(Error::Malformed("the reply has no `choices`"))?;
        (0..)
            .zip(choices)
            .try_for_each(|(index, it)| read_message(index, &it["message"], reply))
    }

    fn write(&self, body: &mut Value, reply: &mut Reply) {
        for (index, choice) in (0..).zip(body.items_mut("choices")) {
            if let Some(message) = choice.get_mut("message") {
                for (place, name) in TEXTS {
                    reply.show_whole((index, place), message, name);
                }
                write_calls(index, message, false, reply);
            }
            end_choice(index, choice, reply);
        }
    }

    fn read_event(&self, chunk: &mut Value, reply: &mut Reply) -> Result<(), Error> {
        reply.note(chunk);
        if *chunk == DONE {
            reply.reach(Progress::Ended);
        }
        for choice in chunk.items("choices") {
            read_message(index(choice), &choice["delta"], reply)?;
            if !choice.text("finish_reason").is_empty() {
                reply.reach(Progress::Stopped);
            }
        }
        Ok(())
    }

    fn write_event(&self, mut chunk: Value, reply: &mut Reply) -> Vec<Value> {
        if chunk == DONE {
            return [last_words(reply), vec![chunk]].concat();
        }
        let (mut closings, mut says_something) = (Vec::new(), false);
        for choice in chunk.items_mut("choices") {
            let (index, ends) = (index(choice), !choice.text("finish_reason").is_empty());
            // Some servers repeat the message so far beside its delta.
            choice.remove("message");
            let mut delta = choice["delta"]
                .as_object()
                .cloned()
                .unwrap_or_default()
                .into();
            write_delta(index, &mut delta, ends, reply);
            let members = delta.as_object().into_iter().flatten();
            let has_news = members.map(|it| it.1).any(|it| !it.is_null() && it != "");
            says_something |= has_news || ends || !choice["logprobs"].is_null();
            if ends && has_news {
                closings.push(json!({"index": index, "delta": delta, "finish_reason": null}));
                delta = json!({});
            }
            choice.set("delta", delta);
            end_choice(index, choice, reply);
        }
        let mut chunks = Vec::new();
        if !closings.is_empty() {
            let mut closing = chunk.clone();
            closing.set("choices", closings);
            closing.update("usage", Value::Null);
            chunks.push(closing);
        }
        let is_kept = match chunk["usage"].is_null() {
            true => chunk.items("choices").is_empty(),
            false => !reply.hides_usage,
        };
        chunks.extend((says_something || is_kept).then_some(chunk));
        chunks
    }
}

fn index(choice: &Value) -> u64 {
    choice["index"].as_u64().unwrap_or_default()
}

/// The call in an entry of `tool_calls`.
fn call(entry: &Value) -> Call {
    let is_freeform = entry["function"].is_null();
    let (tool, arguments) = match is_freeform {
        true => (&entry["custom"], "input"),
        false => (&entry["function"], "arguments"),
    };
    let written = Some(&tool[arguments]).filter(|it| !it.is_null());
    Call {
        id: entry.text("id").into(),
        tool: tool.text("name").into(),
        server: None,
        written: written.cloned().unwrap_or_else(|| "".into()),
        is_freeform,
    }
}

fn arguments(entry: &mut Value) -> Option<&mut Value> {
    match entry["function"].is_null() {
        true => entry.get_mut("custom")?.get_mut("input"),
        false => entry.get_mut("function")?.get_mut("arguments"),
    }
}

/// Reads a message, or a delta of one.
fn read_message(choice: u64, message: &Value, reply: &mut Reply) -> Result<(), Error> {
    for (place, name) in TEXTS {
        match &message[name] {
            Value::String(text) => reply.add_text((choice, place), text),
            Value::Null => {}
            _ => return Err(Error::Malformed("the reply's `content` is not text")),
        }
    }
    let function = &message["function_call"];
    let older =
        (!function.is_null()).then(|| json!({"index": FUNCTION_CALL, "function": function}));
    for entry in message.items("tool_calls").iter().chain(&older) {
        let (place, piece) = ((choice, index(entry)), call(entry));
        // Some servers give every call the same index or none, and only an id tells them apart.
        let is_same = |it: &Call| match piece.id.as_str() {
            "" => piece.tool.is_empty() || entry.get("index").is_some(),
            id => id == it.id && entry.get("index").is_some(),
        };
        let Some(held) = reply.call_at(place).filter(|held| is_same(&held.call)) else {
            reply.add_call(place, piece, entry.clone());
            continue;
        };
        if held.call.tool != piece.tool {
            held.call.tool.push_str(&piece.tool);
        }
        if held.call.written == "" && !entry["function"].is_null() {
            held.call.is_freeform = false;
        }
        match (&mut held.call.written, &piece.written) {
            (Value::String(written), Value::String(more)) => written.push_str(more),
            _ => return Err(Error::Malformed("a tool call's arguments are not text")),
        }
    }
    Ok(())
}

fn write_delta(choice: u64, delta: &mut Value, ends: bool, reply: &mut Reply) {
    for (place, name) in TEXTS {
        let text = reply.show((choice, place), ends);
        if !text.is_empty() || delta[name].as_str().is_some() {
            delta.set(name, text);
        }
    }
    delta.remove("tool_calls");
    delta.remove("function_call");
    if ends {
        write_calls(choice, delta, true, reply);
    }
}

/// Gives a message the calls that are allowed, and adds the notices about the others to its text.
fn write_calls(choice: u64, message: &mut Value, is_delta: bool, reply: &mut Reply) {
    let mut is_first_text = reply.texts().next().is_none();
    let mut entries = Vec::new();
    let calls = reply.calls.iter_mut();
    for held in calls.filter(|held| held.place.0 == choice && !held.is_written) {
        held.is_written = true;
        let is_older = held.place.1 == FUNCTION_CALL;
        message.remove(if is_older {
            "function_call"
        } else {
            "tool_calls"
        });
        match &held.ruling {
            Ruling::Refused(notice) => {
                let gap = if is_first_text { "" } else { "\n\n" };
                message.set("content", [message.text("content"), gap, notice].concat());
                is_first_text = false;
            }
            Ruling::Allowed(written) => {
                let (kind, arguments, other) = match held.call.is_freeform {
                    true => ("custom", "input", "function"),
                    false => ("function", "arguments", "custom"),
                };
                let mut tool = json!({"name": &held.call.tool});
                tool.set(arguments, written.clone());
                if is_older {
                    message.set("function_call", tool);
                    continue;
                }
                let mut entry = held.item.clone();
                entry.remove(other);
                entry.set(kind, tool);
                if is_delta {
                    entry.set("index", entries.len());
                }
                entries.push(entry);
            }
        }
    }
    if !entries.is_empty() {
        message.set("tool_calls", entries);
    }
}

fn end_choice(index: u64, choice: &mut Value, reply: &Reply) {
    if reply.is_changed {
        choice.update("logprobs", Value::Null);
    }
    let mut calls = reply.calls.iter().filter(|held| held.place.0 == index);
    if matches!(choice.text("finish_reason"), "tool_calls" | "function_call")
        && calls.all(|held| matches!(held.ruling, Ruling::Refused(_)))
    {
        choice.set("finish_reason", "stop");
    }
}

/// A chunk for each choice that still holds something because it never had a `finish_reason`.
fn last_words(reply: &mut Reply) -> Vec<Value> {
    let calls = reply.calls.iter().filter(|held| !held.is_written);
    let places = calls.map(|held| held.place).chain(reply.open_texts());
    let choices: BTreeSet<u64> = places.map(|place| place.0).collect();
    let chunks = choices.into_iter().map(|index| {
        let mut delta = json!({});
        write_delta(index, &mut delta, true, reply);
        let choice = json!({"index": index, "delta": delta, "finish_reason": null});
        let (id, model) = (reply.id(), reply.model());
        json!({"id": id, "object": "chat.completion.chunk", "model": model, "choices": [choice]})
    });
    chunks.collect()
}
