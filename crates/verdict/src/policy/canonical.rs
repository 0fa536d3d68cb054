//! The text that a policy's hash is taken over.
//!
//! It is written here, not by the `toml` crate, so that no upgrade of that crate changes a hash.

use toml::de::{DeTable, DeValue};

/// Settings, then rules in file order; keys sorted, one to a line; no test cases.
pub(super) fn text(policy: &DeTable<'_>) -> String {
    let mut text = String::new();
    for (key, value) in sorted(policy).filter(|(key, _)| !matches!(*key, "rule" | "test")) {
        write_line(&mut text, key, value);
    }
    let rules = sorted(policy)
        .filter(|(key, _)| *key == "rule")
        .filter_map(|(_, rules)| rules.as_array());
    for rule in rules
        .flat_map(|rules| rules.iter())
        .filter_map(|rule| rule.get_ref().as_table())
    {
        text.push_str("\n[[rule]]\n");
        for (key, value) in sorted(rule) {
            write_line(&mut text, key, value);
        }
    }
    text
}

/// One table's keys but `omitted`, in the same form.
pub(super) fn table_without(table: &DeTable<'_>, omitted: &str) -> String {
    let mut text = String::new();
    for (key, value) in sorted(table).filter(|(key, _)| *key != omitted) {
        write_line(&mut text, key, value);
    }
    text
}

fn sorted<'a>(table: &'a DeTable<'a>) -> impl Iterator<Item = (&'a str, &'a DeValue<'a>)> {
    let mut members: Vec<_> = table
        .iter()
        .map(|(key, value)| (&**key.get_ref(), value.get_ref()))
        .collect();
    members.sort_unstable_by_key(|(key, _)| *key);
    members.into_iter()
}

/// Keys at this level are the loader's own names, so they need no quotes.
fn write_line(text: &mut String, key: &str, value: &DeValue<'_>) {
    text.extend([key, " = "]);
    write_value(text, value);
    text.push('\n');
}

fn write_value(text: &mut String, value: &DeValue<'_>) {
    match value {
        DeValue::String(string) => write_string(text, string),
        DeValue::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.push_str(if index == 0 { "" } else { ", " });
                write_value(text, item.get_ref());
            }
            text.push(']');
        }
        DeValue::Table(table) => {
            text.push('{');
            for (index, (key, value)) in sorted(table).enumerate() {
                text.push_str(if index == 0 { "" } else { ", " });
                write_string(text, key);
                text.push_str(" = ");
                write_value(text, value);
            }
            text.push('}');
        }
        // TOML reads JSON's numbers and booleans; what has no JSON form never loads.
        scalar => text.push_str(
            &super::fields::to_json(scalar)
                .unwrap_or_default()
                .to_string(),
        ),
    }
}

fn write_string(text: &mut String, string: &str) {
    text.push('"');
    for character in string.chars() {
        match character {
            '"' | '\\' => text.extend(['\\', character]),
            _ if character.is_control() => {
                text.push_str(&format!("\\u{:04x}", u32::from(character)))
            }
            _ => text.push(character),
        }
    }
    text.push('"');
}
