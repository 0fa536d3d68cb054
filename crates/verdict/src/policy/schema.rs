//! The JSON Schema of a policy file, made from the loader's own tables.

use canon_hash::{Map, Value, json};

use super::keys::{self, Form, Key};
use super::kinds::{KINDS, Kind};

pub(crate) fn schema() -> Value {
    let mut schema = Map::from([
        ("$schema", json!("http://json-schema.org/draft-07/schema#")),
        ("title", json!("crux-jev policy")),
    ]);
    schema.extend(table(keys::POLICY, describe));
    let shared = keys::RULE
        .iter()
        .map(|key| (key.name.to_owned(), describe(key)));
    schema.insert("definitions".to_owned(), Value::Object(shared.collect()));
    Value::Object(schema)
}

fn table<'a>(keys: impl IntoIterator<Item = &'a Key>, describe: impl Fn(&Key) -> Value) -> Map {
    let keys: Vec<&Key> = keys.into_iter().collect();
    let required = keys.iter().filter(|key| key.required);
    let properties = keys.iter().map(|key| (key.name.to_owned(), describe(key)));
    Map::from([
        ("type", json!("object")),
        ("required", required.map(|key| json!(key.name)).collect()),
        ("additionalProperties", json!(false)),
        ("properties", Value::Object(properties.collect())),
    ])
}

fn rule(kind: &Kind) -> Value {
    let describe = |key: &Key| match key.name {
        "kind" => json!({"const": kind.name, "description": kind.about}),
        name if keys::RULE.iter().any(|shared| shared.name == name) => {
            json!({"$ref": format!("#/definitions/{name}")})
        }
        _ => describe(key),
    };
    Value::Object(table(kind.all_keys(), describe))
}

fn describe(key: &Key) -> Value {
    let text = || json!({"type": "string"});
    let one_or_many =
        |item: Value| json!({"anyOf": [{"type": "array", "items": &item, "minItems": 1}, item]});
    let words =
        |words: Vec<&str>| json!({"enum": words.into_iter().map(Value::from).collect::<Value>()});
    let list_of = |item: Value| json!({"type": "array", "items": item});
    let form = match key.form {
        Form::Text => text(),
        Form::Texts => one_or_many(text()),
        Form::Flag => json!({"type": "boolean"}),
        Form::Count => json!({"type": "integer", "minimum": 0}),
        Form::Amount => json!({"type": "number", "minimum": 0}),
        Form::Probability => json!({"type": "number", "minimum": 0, "maximum": 1}),
        Form::Duration => json!({"anyOf": [{"type": "integer", "minimum": 1}, text()]}),
        Form::FlagOrDuration => json!({"anyOf": [{"type": "boolean"}, text()]}),
        Form::Choice(choices) => words(choices()),
        Form::Choices(choices) => one_or_many(words(choices())),
        Form::Table => json!({"type": "object"}),
        Form::Any => json!({}),
        Form::Question => {
            json!({"anyOf": [text(), Value::Object(table(keys::QUESTION, describe))]})
        }
        Form::Entries([], keys) => one_or_many(Value::Object(table(keys, describe))),
        Form::Entries(names, keys) => one_or_many(
            json!({"anyOf": [words(names.into()), Value::Object(table(keys, describe))]}),
        ),
        Form::Rules => list_of(json!({"oneOf": KINDS.iter().map(rule).collect::<Value>()})),
        Form::Cases => list_of(Value::Object(table(keys::CASE, describe))),
    };
    let mut described = Map::from([("description", json!(key.about))]);
    described.extend(form.as_object().cloned().unwrap_or_default());
    Value::Object(described)
}
