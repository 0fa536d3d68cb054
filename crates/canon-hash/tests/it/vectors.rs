//! The golden vectors, through both the tree and the streaming path.

use canon_hash::{Error, Value, json};

#[path = "../../../../fixtures/harness.rs"]
mod harness;

fn run(outputs: fn(&[u8]) -> Result<Value, Error>) {
    harness::run(
        include_str!("../../../../fixtures/vectors/canon-hash.v1.json"),
        |case| {
            let input = match case.get("input_hex") {
                Some(hex) => const_hex::decode(harness::text(hex)).unwrap(),
                None => harness::text(&case["input_json"]).into(),
            };
            outputs(&input).map_err(|error| error.code())
        },
    );
}

#[test]
fn parsed_values_pass() {
    run(|input| {
        let value = canon_hash::parse(input)?;
        Ok(
            json!({"canonical": canon_hash::to_string(&value)?, "digest": canon_hash::digest(&value)?}),
        )
    });
}

#[test]
fn text_passes() {
    run(|input| {
        let digest = canon_hash::digest_json(input)?;
        Ok(
            json!({"canonical": String::from_utf8(canon_hash::canonicalize(input)?).unwrap(), "digest": digest}),
        )
    });
}
