//! The golden vectors.

use canon_hash::{digest_json, json};
use mandate::{Expected, Jwks};

use self::harness::text;

#[path = "../../../../fixtures/harness.rs"]
mod harness;

#[test]
fn mandates_pass() {
    harness::run(
        include_str!("../../../../fixtures/vectors/mandate.v1.json"),
        |case| {
            let jwks = Jwks::parse(text(&case["jwks_json"]).as_bytes()).unwrap();
            let expected = Expected {
                capability: text(&case["capability"]).parse().unwrap(),
                audience: case["audience"].as_str().map(str::to_owned),
                action_hash: case["action_json"]
                    .as_str()
                    .map(|action| digest_json(action.as_bytes()).unwrap()),
            };
            mandate::verify(
                text(&case["token"]),
                &jwks,
                &expected,
                case["now"].as_i64().unwrap(),
            )
            .map(|mandate| json!({"mandate_id": mandate.id()}))
            .map_err(|error| error.code())
        },
    );
}
