//! Holds the JSON Schema for editors against the loader's own tables.

use std::collections::BTreeSet;

use canon_hash::Value;

use super::kinds::{KINDS, PII_TYPES, SCOPES};
use super::rule::{COMMON_KEYS, PHASES, TIERS};
use super::{KEYS, Policy};
use crate::BehaviorKind;
use crate::cases::CASE_KEYS;

fn schema() -> Value {
    canon_hash::parse_strict(crate::templates::SCHEMA.as_bytes()).unwrap()
}

fn keys(object: &Value) -> BTreeSet<&str> {
    assert_eq!(object["additionalProperties"], false);
    object["properties"]
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect()
}

fn words(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|word| word.as_str().unwrap())
        .collect()
}

#[test]
fn schema_and_loader_know_the_same_keys() {
    let schema = schema();
    let definitions = &schema["definitions"];
    assert_eq!(keys(&schema), KEYS.into());
    assert_eq!(keys(&definitions["test"]), CASE_KEYS.into());
    assert_eq!(
        words(&definitions["rule"]["properties"]["kind"]["enum"]),
        KINDS.each_ref().map(|kind| kind.name)
    );
    for kind in &KINDS {
        let expected = COMMON_KEYS.iter().chain(kind.keys).copied().collect();
        assert_eq!(keys(&definitions[kind.name]), expected, "{}", kind.name);
    }
}

#[test]
fn schema_and_loader_know_the_same_words() {
    let schema = schema();
    let choices = |name: &str| words(&schema["definitions"][name]["enum"]);
    assert_eq!(choices("phase"), PHASES.map(|(name, _)| name));
    assert_eq!(choices("tier"), TIERS.map(|(name, _)| name));
    assert_eq!(choices("per"), SCOPES.map(|(name, _)| name));
    assert_eq!(
        choices("behavior_type"),
        BehaviorKind::ALL.map(BehaviorKind::as_str)
    );
    assert!(choices("pii_type").starts_with(&PII_TYPES.map(|(name, _)| name)));
}

#[test]
fn the_schemas_examples_load_and_need_exactly_its_required_keys() {
    let schema = schema();
    for kind in &KINDS {
        let definition = &schema["definitions"][kind.name];
        let example = definition["examples"][0].as_object().unwrap();
        let without = |omitted: &str| {
            let lines = example
                .iter()
                .filter(|(key, _)| *key != omitted)
                .map(|(key, value)| format!("{key} = {value}\n"));
            Policy::parse(&format!("[[rule]]\n{}", lines.collect::<String>()))
        };
        without("").unwrap();
        for key in example.keys() {
            let required = words(&definition["required"]).contains(&key.as_str());
            assert_eq!(
                without(key).is_err(),
                required,
                "{} without {key}",
                kind.name
            );
        }
    }
}
