//! What signing and verifying share about Crux's observation record.

use canon_hash::{Map, Value};

use crate::Error;

pub(crate) const ALGORITHM: &str = "ed25519";
pub(crate) const SIGNATURE_SCHEMA: &str = "cuecrux.receipt.sig.v1";
pub(crate) const HASH_PREFIX: &str = "blake3:";

/// Members of a model receipt's body that its payload repeats.
pub(crate) const ECHOED: [&str; 4] = [
    "invocation_id",
    "prompt_hash",
    "retrieval_set_hash",
    "output_hash",
];

/// The order in which a record's members are hashed.
const ORDER: [&str; 10] = [
    "observation_id",
    "session_id",
    "ts",
    "client_ts",
    "provider",
    "principal",
    "kind",
    "payload",
    "seq",
    "prev_hash",
];

/// A payload's `body_hash`: `blake3:` and the body's BLAKE3 hash.
pub fn body_hash(body: &[u8]) -> String {
    prefixed(&blake3::hash(body))
}

pub(crate) fn prefixed(hash: &blake3::Hash) -> String {
    [HASH_PREFIX, &hash.to_hex()].concat()
}

/// The record's `provider` for a model receipt that names this one.
pub(crate) fn provider_label(in_body: &str) -> &str {
    if in_body == "unknown" {
        "crux-stream-receipts"
    } else {
        in_body
    }
}

/// Hashes all of a record but its `receipt`. An unknown member is hashed too, after the member
/// that it follows, so that nothing can be added to a signed record.
pub(crate) fn hash(record: &Map) -> Result<blake3::Hash, Error> {
    let mut rank = 0;
    let mut members = Vec::with_capacity(record.len());
    for (name, value) in record.iter().filter(|(name, _)| *name != "receipt") {
        rank = ORDER.iter().position(|known| known == name).unwrap_or(rank);
        members.push((rank, name.as_str(), value));
    }
    members.sort_by_key(|(rank, ..)| *rank);
    let ordered = Map::from_iter(members.into_iter().map(|(_, name, it)| (name, it.clone())));
    Ok(blake3::hash(&canon_hash::to_vec(&ordered)?))
}

/// Reads lower-case hex only, so that signed bytes have one spelling.
pub(crate) fn decode_hex(text: &str) -> Option<Vec<u8>> {
    // A fold has no early exit, which lets the compiler check many bytes at a time.
    let lower_case = text.bytes().fold(true, |all, byte| {
        all & matches!(byte, b'0'..=b'9' | b'a'..=b'f')
    });
    const_hex::decode(text).ok().filter(|_| lower_case)
}

pub(crate) fn text<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}

pub(crate) fn member<'a>(object: &'a Value, name: &str) -> &'a Value {
    object.get(name).unwrap_or(&Value::Null)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_record_hash_reproduces_in_any_member_order() {
        let head = r#""observation_id":"obs-1","session_id":"sess-a","ts":"2026-05-13T10:00:00Z""#;
        let tail = r#""provider":"claude-code","principal":"fpr-x","kind":"tool_use","payload":{"tool":"Read"},"seq":0"#;
        for json in [format!("{{{head},{tail}}}"), format!("{{{tail},{head}}}")] {
            let record = canon_hash::parse(json.as_bytes()).unwrap();
            assert_eq!(
                hash(record.as_object().unwrap()).unwrap().to_string(),
                "13c40869de39a4a8702082024ef6bf01ab3af149edd4966302f69716bbe4f287"
            );
        }
    }
}
