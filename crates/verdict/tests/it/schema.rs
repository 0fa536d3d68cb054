use canon_hash::{Value, json};
use verdict::{Policy, templates};

/// A value that the schema allows for this key.
fn sample(key: &str, form: &Value) -> Value {
    let form = form["anyOf"]
        .as_array()
        .and_then(|it| it.last())
        .unwrap_or(form);
    match (key, form["type"].as_str()) {
        _ if let Some(words) = form["enum"].as_array() => words.first().unwrap().clone(),
        ("kind", _) => form["const"].clone(),
        ("sum", _) => json!("args.x"),
        ("window" | "expires_in", _) => json!("1h"),
        ("from", _) => json!("prompt"),
        ("except", _) => json!("args.x"),
        ("fields", _) => json!("args.x"),
        ("question", _) | (_, Some("string")) => json!("x"),
        (_, Some("boolean")) => json!(true),
        _ => json!(1),
    }
}

#[test]
fn each_kind_loads_with_the_schemas_keys_and_needs_exactly_its_required_ones() {
    let schema = canon_hash::parse(templates::SCHEMA.as_bytes()).unwrap();
    let kinds = schema["properties"]["rule"]["items"]["oneOf"]
        .as_array()
        .unwrap();
    assert_eq!(kinds.len(), 21);
    for kind in kinds {
        let own = kind["properties"].as_object().unwrap().iter();
        let own = own.filter(|(key, form)| form["$ref"].is_null() || *key == "id");
        let lines: Vec<_> = own
            // These need another key, and have tests of their own.
            .filter(|(key, _)| !matches!(key.as_str(), "restore" | "approvers"))
            .map(|(key, form)| match key.as_str() {
                "id" => (key, "id = 'r'\n".to_owned()),
                _ => (key, format!("{key} = {}\n", sample(key, form))),
            })
            .collect();
        let without = |omitted: &str| {
            let kept = lines.iter().filter(|(key, _)| *key != omitted);
            let kept: String = kept.map(|(_, line)| line.as_str()).collect();
            Policy::parse(&format!("[[rule]]\n{kept}"))
        };
        without("").unwrap();
        for (key, _) in &lines {
            let required = kind["required"].as_array().unwrap().contains(&json!(*key));
            assert_eq!(without(key).is_err(), required, "{lines:?} without {key}");
        }
    }
}
