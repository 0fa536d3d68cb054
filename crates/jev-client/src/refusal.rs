//! Picks the part of an error reply that is safe to show.

use canon_hash::Value;

const MAX_CHARS: usize = 300;
/// A message that shares this many characters in a row with private text is quoting it.
const QUOTE_CHARS: usize = 10;

/// The server's explanation, unless it quotes any of `private` (the state and the key).
pub(crate) fn explain(status: u16, body: &[u8], private: &[&str]) -> Option<String> {
    let body = canon_hash::parse(body).ok()?;
    let detail = body.get("detail").or(body.get("error")).unwrap_or(&body);
    let label = text(detail, "error_type");
    // A 422's prose is built from the request, so only its structure is used.
    let message = match detail.as_array() {
        Some(violations) => Some(
            violations
                .iter()
                .map(violation)
                .collect::<Vec<_>>()
                .join("; "),
        ),
        None if status == 422 => None,
        None => detail
            .as_str()
            .or(text(detail, "message"))
            .map(str::to_owned),
    };
    let parts: Vec<_> = [label, message.as_deref()]
        .into_iter()
        .flatten()
        .filter_map(|part| showable(part, private))
        .collect();
    (!parts.is_empty()).then(|| parts.join(": "))
}

/// Where a schema violation is and its kind, never its `msg`, `input` or `ctx`.
fn violation(entry: &Value) -> String {
    let steps = entry.get("loc").and_then(Value::as_array);
    let mut path = Vec::new();
    for step in steps.into_iter().flatten() {
        path.push(
            step.as_str()
                .map_or_else(|| step.to_string(), str::to_owned),
        );
        // Below here the names are the state's own.
        if step.as_str() == Some("state") {
            break;
        }
    }
    let kind = text(entry, "type").unwrap_or("invalid");
    format!("{kind} at {}", path.join("."))
}

fn text<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object.get(field)?.as_str()
}

fn showable(message: &str, private: &[&str]) -> Option<String> {
    let chars: Vec<char> = message
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .take(MAX_CHARS)
        .collect();
    let shown = String::from_iter(&chars);
    let quotes = |secret: &&str| {
        shown.contains(secret)
            || chars
                .windows(QUOTE_CHARS)
                .any(|run| secret.contains(&String::from_iter(run)))
    };
    let mut secrets = private.iter().filter(|secret| !secret.is_empty());
    (!shown.is_empty() && !secrets.any(quotes)).then_some(shown)
}
