//! Reading into Rust types.

use std::collections::BTreeMap;

use canon_hash::{Map, Value, from_slice, from_value, json, to_string, to_value};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    #[serde(default)]
    rules: Vec<Rule>,
    #[serde(default)]
    counts: BTreeMap<String, u8>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Rule {
    Allow,
    Limit { max: u32 },
}

#[test]
fn a_value_inside_a_struct_is_unchanged_even_when_flattened() {
    #[derive(Serialize, Deserialize)]
    struct Envelope {
        payload: Value,
        wide: u128,
        by_number: BTreeMap<i32, Option<Rule>>,
        #[serde(flatten)]
        rest: Map,
    }
    let hard = r#"{"z":[-0.0,1.0,1,18446744073709551616,-1000000000000000000000000000000000000000],"$canon_hash::Number":"7"}"#;
    let text = format!(
        r#"{{"payload":{hard},"wide":18446744073709551616,"by_number":{{"-1":null,"2":"allow"}},"more":{hard}}}"#
    );
    let envelope: Envelope = from_slice(text.as_bytes()).unwrap();
    assert_eq!(to_string(&envelope).unwrap(), text);
    assert_eq!(to_value(&envelope).unwrap().to_string(), text);
}

#[test]
fn a_non_finite_value_survives_conversion() {
    let value = json!([f64::NAN, f64::NEG_INFINITY]);
    assert_eq!(
        from_value::<Value>(to_value(&value).unwrap()).unwrap(),
        value
    );
}

#[test]
fn errors_give_the_path_and_never_the_value() {
    for (text, message) in [
        (
            r#"{"rules":["allow",{"limit":{"max":"hunter2"}}]}"#,
            "rules[1].limit.max: expected a non-negative integer (u32), found a string",
        ),
        (
            r#"{"rules":[{"limit":{}}]}"#,
            "rules[0].limit: missing field `max`",
        ),
        (
            r#"{"rules":["hunter2"]}"#,
            "rules[0]: expected one of: allow, limit",
        ),
        (
            r#"{"counts":{"a@example.com":999}}"#,
            "counts.<key>: expected a non-negative integer (u8), found an integer that is not one",
        ),
        (
            r#"{"rule":[]}"#,
            "unknown field `rule`; the fields are: rules, counts",
        ),
        (
            r#"{"a\u001b[2J":1}"#,
            "unknown field `<key>`; the fields are: rules, counts",
        ),
        ("[[],{}]", "expected an object, found an array"),
        (
            r#"{"rules":[],"rules":[]}"#,
            "an object has a repeated key at line 1, column 13",
        ),
    ] {
        assert_eq!(
            from_slice::<Request>(text.as_bytes())
                .unwrap_err()
                .to_string(),
            message
        );
    }
}

#[test]
fn nothing_is_dropped_or_merged_to_make_it_fit() {
    assert!(from_slice::<(u8, u8)>(b"[1,2,3]").is_err());
    assert!(from_slice::<BTreeMap<u8, u8>>(br#"{"1":1," 1":2}"#).is_err());
    assert!(from_slice::<String>(b"18446744073709551616").is_err());
}
