//! The built-in handlers of `redact_tool_arg`, `route_to_model` and `filter_tools`.

use std::cell::LazyCell;
use std::ops::Range;

use canon_hash::{MAX_DOCUMENT_BYTES, Value};
use regex::{Captures, Regex};

use crate::Behavior;
use crate::policy::{Effect, ToolFilter};

/// The Behavior's payload with this effect applied.
pub(super) fn apply(effect: &Effect, behavior: &Behavior) -> Result<Value, &'static str> {
    let mut payload = behavior.payload().clone();
    match effect {
        Effect::RouteToModel(model) => return Ok(behavior.payload_with("model", model.into())),
        Effect::FilterTools(filter) => {
            for list in ToolFilter::LISTS {
                if let Some(tools) = payload.get_mut(list).and_then(Value::as_array_mut) {
                    tools.retain(|entry| filter.shows_entry(entry));
                }
            }
        }
        Effect::RedactToolArg {
            arg,
            pattern,
            replacement,
        } => {
            let mut room = MAX_DOCUMENT_BYTES;
            let mut replace = |text: &str| replace(text, pattern, replacement, &mut room);
            payload
                .get_mut("args")
                .map_or(Ok(()), |args| edit_texts(args, arg, &mut replace))?;
        }
        _ => return Err("it has no built-in handler"),
    }
    Ok(payload)
}

/// The Behavior's payload with the `response` of a handler's result.
pub(super) fn with_response(behavior: &Behavior, mut result: Value) -> Result<Value, &'static str> {
    let response = result
        .get_mut("response")
        .map(std::mem::take)
        .ok_or("the handler returned no `response`")?;
    Ok(behavior.payload_with("response", response))
}

/// How often `pattern` occurs in the argument `arg`.
pub(super) fn count_matches(
    behavior: &Behavior,
    arg: &str,
    pattern: &Regex,
) -> Result<usize, &'static str> {
    let mut args = behavior.payload().get("args").cloned().unwrap_or_default();
    let mut matches = 0;
    edit_texts(&mut args, arg, &mut |text| {
        matches += matches_in(text, pattern).count();
        Ok(None)
    })?;
    let is_named = arg
        .split('.')
        .next()
        .and_then(|name| args.get(name))
        .or(args.get(arg))
        .is_some();
    if !is_named && behavior.has_positional_args() {
        return Err("the argument may have been passed by position");
    }
    Ok(matches)
}

type Edited = Result<Option<String>, &'static str>;

/// Offers `edit` every string and number at or below a dotted path, which passes through arrays.
pub(crate) fn edit_texts(
    value: &mut Value,
    path: &str,
    edit: &mut impl FnMut(&str) -> Edited,
) -> Result<(), &'static str> {
    let edited = match value {
        Value::Array(items) => {
            return items
                .iter_mut()
                .try_for_each(|item| edit_texts(item, path, edit));
        }
        Value::Object(members) => {
            return members.iter_mut().try_for_each(|(key, member)| {
                match path.strip_prefix(key.as_str()) {
                    _ if path.is_empty() => edit_texts(member, "", edit),
                    Some("") => edit_texts(member, "", edit),
                    Some(rest) => rest
                        .strip_prefix('.')
                        .map_or(Ok(()), |rest| edit_texts(member, rest, edit)),
                    None => Ok(()),
                }
            });
        }
        Value::String(text) if path.is_empty() => edit(text)?,
        Value::Number(number) if path.is_empty() => edit(&number.to_string())?,
        _ => None,
    };
    if let Some(edited) = edited {
        *value = edited.into();
    }
    Ok(())
}

/// Each match and its groups, but for empty ones and those that are a part of encoded binary data.
fn matches_in<'t>(
    text: &'t str,
    pattern: &Regex,
) -> impl Iterator<Item = (Range<usize>, Captures<'t>)> {
    let encoded = LazyCell::new(|| detect::encoded_ranges(text));
    pattern.captures_iter(text).filter_map(move |groups| {
        let found = groups.get_match().range();
        let data: &[Range<usize>] = &encoded;
        let data = data.get(data.partition_point(|data| data.end < found.end));
        let is_inside = data.is_some_and(|data| data.start <= found.start && *data != found);
        (!found.is_empty() && !is_inside).then_some((found, groups))
    })
}

/// `room` bounds the output, which a long replacement for a short match would multiply.
fn replace(text: &str, pattern: &Regex, replacement: &str, room: &mut usize) -> Edited {
    let mut replaced = String::new();
    let mut copied = 0;
    for (found, groups) in matches_in(text, pattern) {
        replaced.extend(text.get(copied..found.start));
        groups.expand(replacement, &mut replaced);
        copied = found.end;
        if replaced.len() > *room {
            return Err("the result would be larger than the limit for a document");
        }
    }
    *room -= replaced.len();
    Ok((copied > 0).then(|| replaced + text.get(copied..).unwrap_or_default()))
}
