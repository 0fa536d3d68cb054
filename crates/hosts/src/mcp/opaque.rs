//! The parts of a result that are not text, which a mask would only corrupt.

use canon_hash::Value;

/// What [`Opaque::take`] took out of a result.
pub(super) struct Opaque(Vec<Option<String>>);

impl Opaque {
    /// Leaves an empty string in place of each image, sound, blob and `requestState`.
    pub(super) fn take(result: &mut Value) -> Self {
        // Text in the place of binary data is judged like any other.
        let is_base64 = |text: &str| {
            let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(&byte);
            text.bytes().all(is_digit)
        };
        let taken = places(result)
            .into_iter()
            .map(|(is_binary, text)| (!is_binary || is_base64(text)).then(|| std::mem::take(text)));
        Self(taken.collect())
    }

    /// Puts them back. `None` if the result no longer has the same places.
    pub(super) fn restore(self, mut result: Value) -> Option<Value> {
        let places = places(&mut result);
        if places.len() != self.0.len() {
            return None;
        }
        for ((_, place), taken) in places.into_iter().zip(self.0) {
            if let Some(text) = taken {
                *place = text;
            }
        }
        Some(result)
    }
}

/// Each opaque string, and whether it must be base64.
fn places(result: &mut Value) -> Vec<(bool, &mut String)> {
    let mut found = Vec::new();
    for (name, value) in result.as_object_mut().into_iter().flatten() {
        match (name.as_str(), value) {
            ("requestState" | "taskId", Value::String(state)) => found.push((false, state)),
            // Of a tool, a resource and a prompt.
            ("content" | "contents" | "messages", Value::Array(blocks)) => {
                let data = blocks.iter_mut().filter_map(binary);
                found.extend(data.map(|data| (true, data)));
            }
            // A task's status wraps the result, or is wrapped itself.
            ("result" | "task", inner) => found.extend(places(inner)),
            _ => {}
        }
    }
    found
}

fn binary(block: &mut Value) -> Option<&mut String> {
    let data = match block["type"].as_str() {
        Some("image" | "audio") => block.get_mut("data")?,
        Some("resource") => block.get_mut("resource")?.get_mut("blob")?,
        Some(_) => return None,
        None if block.get("role").is_some() => return binary(block.get_mut("content")?),
        None => block.get_mut("blob")?,
    };
    match data {
        Value::String(data) => Some(data),
        _ => None,
    }
}
