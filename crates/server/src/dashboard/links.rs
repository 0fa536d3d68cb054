//! The addresses of pages. Ids are an agent's own text, so each is encoded.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::filters::ALL;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

pub(super) fn record(receipt_id: &str) -> String {
    format!("/decisions/{}", utf8_percent_encode(receipt_id, RESERVED))
}

pub(super) fn request(request_id: &str) -> String {
    format!("/approvals/{}", utf8_percent_encode(request_id, RESERVED))
}

pub(super) fn session(agent: &str, id: &str) -> String {
    with_query("/sessions", [("agent", agent), ("id", id)])
}

pub(super) fn pipeline(id: &str) -> String {
    with_query("/decisions", [("pipeline", id)])
}

pub(super) fn actor(name: &str) -> String {
    with_query("/decisions", [("kind", ALL), ("agent", name)])
}

/// `label` is the entity's name as [`home::OpenHome::label`] spells it.
pub(super) fn entity(label: &str) -> String {
    with_query("/jev", [("entity", label)])
}

/// Blank values are left out.
pub(super) fn with_query<'a>(
    path: &str,
    pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let given = Vec::from_iter(pairs.into_iter().filter(|(_, value)| !value.is_empty()));
    match serde_urlencoded::to_string(given).unwrap_or_default() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}
