//! What some members of an object say about the others.

use std::borrow::Cow;
use std::collections::HashMap;

use super::label::{MAX_COLUMNS, MAX_HINTS, hint};
use super::strings::{closing_quote, decode, is_key};
use crate::policy::is_among;

/// Keys that leave it to a sibling, or to the parent, to say what they hold.
pub(super) const VALUE_KEYS: &str = "value old_value new_value oldValue newValue";
/// The siblings that say it.
const NAMING_KEYS: &str = "field name key";
/// The keys under which database drivers and data frames list a table's columns, and its rows.
const COLUMN_KEYS: &str =
    "columns cols column_names columnNames fields header headers description rowType schema";
pub(super) const ROW_KEYS: &str = "rows row data values records result results";
/// Objects beside the rows that hold the columns, as in BigQuery's and Snowflake's results.
const SCHEMA_KEYS: &str = "schema meta metadata resultSetMetaData";
/// The keys under which a Kubernetes Secret holds its secrets.
pub(super) const SECRET_KEYS: &str = "data stringData";

#[derive(Default)]
pub(super) struct Siblings {
    /// What `value` is called, as in `{"name": "DB_PASSWORD", "value": "…"}`.
    pub(super) names: Vec<String>,
    /// The names of a table's columns, by position.
    pub(super) columns: Vec<String>,
    /// Whether the object has `"kind": "Secret"`.
    pub(super) is_secret: bool,
}

impl Siblings {
    /// Whether they can change what the member with this key means.
    pub(super) fn bear_on(key: &str) -> bool {
        [VALUE_KEYS, ROW_KEYS, SECRET_KEYS]
            .into_iter()
            .any(|keys| is_among(keys, key))
    }

    fn note(&mut self, key: &str, text: &str) {
        self.is_secret |= key == "kind" && text == "Secret";
        if is_among(NAMING_KEYS, key) && self.names.len() < MAX_HINTS {
            self.names.push(hint(text));
        }
    }

    fn note_column(&mut self, key: &str, index: usize, name: &str) {
        if is_among(COLUMN_KEYS, key) && (self.columns.len()..MAX_COLUMNS).contains(&index) {
            self.columns.resize(index, String::new());
            self.columns.push(hint(name));
        }
    }
}

enum Open<'a> {
    /// Where it starts, and the key being read.
    Object(usize, Cow<'a, str>),
    /// The index being read.
    List(usize),
}

/// The siblings in each object of `json`, by the offset at which the object starts.
pub(super) fn read(json: &str) -> HashMap<usize, Siblings> {
    use Open::{List, Object};
    let mut found = HashMap::<usize, Siblings>::new();
    let mut open = Vec::new();
    let mut at = 0;
    while let Some(byte) = json.as_bytes().get(at) {
        match (byte, open.as_mut_slice()) {
            (b'{', _) => open.push(Object(at, "".into())),
            (b'[', _) => open.push(List(0)),
            (b'}', [.., Object(outer, key), Object(start, _)]) if is_among(SCHEMA_KEYS, key) => {
                let columns = found.get(start).map(|inner| inner.columns.clone());
                if let Some(columns) = columns.filter(|columns| !columns.is_empty()) {
                    found.entry(*outer).or_default().columns = columns;
                }
                open.pop();
            }
            (b'}' | b']', _) => _ = open.pop(),
            (b',', [.., List(index)]) => *index += 1,
            (b'"', open) => {
                let end = closing_quote(json, at + 1);
                let text = || decode(json, at + 1..end);
                match open {
                    [.., Object(_, key)] if is_key(json, end) => *key = text(),
                    // A column is its name, or a list or object that gives its name.
                    [.., Object(start, key), List(index)]
                    | [.., Object(start, key), List(index), List(0)]
                        if is_among(COLUMN_KEYS, key) =>
                    {
                        found
                            .entry(*start)
                            .or_default()
                            .note_column(key, *index, &text());
                    }
                    [outer @ .., Object(start, key)]
                        if is_among(NAMING_KEYS, key) || key == "kind" =>
                    {
                        found.entry(*start).or_default().note(key, &text());
                        if let [.., Object(table, columns), List(index)] = outer
                            && key != "kind"
                        {
                            found
                                .entry(*table)
                                .or_default()
                                .note_column(columns, *index, &text());
                        }
                    }
                    _ => {}
                }
                at = end;
            }
            _ => {}
        }
        at += 1;
    }
    found
}
