//! Says where and why JSON does not fit a type, without quoting its values.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

use crate::Error;

/// Boxed, to keep the frames of deep recursion small.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.problem)]
pub(super) struct Mismatch(Box<Details>);

#[derive(Debug)]
struct Details {
    /// Grows at the front as the error travels up.
    path: String,
    problem: String,
}

impl Mismatch {
    pub(super) fn in_item(mut self, index: usize) -> Self {
        self.0.path.insert_str(0, &format!("[{index}]"));
        self
    }

    pub(super) fn in_member(mut self, key: &str) -> Self {
        self.0.path.insert_str(0, &format!(".{}", printable(key)));
        self
    }
}

impl From<Mismatch> for Error {
    fn from(Mismatch(details): Mismatch) -> Self {
        let Details { path, problem } = *details;
        let path = path.trim_start_matches('.').to_owned();
        Self::Shape { path, problem }
    }
}

/// Serde's own wording for these would quote the value.
impl de::Error for Mismatch {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self(Box::new(Details {
            path: String::new(),
            problem: problem.to_string(),
        }))
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format!(
            "expected {}, found {}",
            in_json_terms(expected),
            kind(found)
        ))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format!(
            "expected {}, found {} that is not one",
            in_json_terms(expected),
            kind(found)
        ))
    }

    fn unknown_variant(_: &str, known: &[&str]) -> Self {
        Self::custom(format!("expected one of: {}", known.join(", ")))
    }

    fn unknown_field(field: &str, known: &[&str]) -> Self {
        Self::custom(format!(
            "unknown field `{}`; the fields are: {}",
            printable(field),
            known.join(", ")
        ))
    }
}

/// Keys are input too: only one that looks like a field's name is shown.
fn printable(key: &str) -> &str {
    let is_name = key.len() <= 40
        && key.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c))
        && key
            .chars()
            .all(|c| c.is_alphanumeric() || "_$-. ".contains(c))
        && key.chars().filter(|c| c.is_numeric()).count() <= 4;
    if is_name { key } else { "<key>" }
}

fn kind(found: Unexpected<'_>) -> &'static str {
    match found {
        Unexpected::Unit | Unexpected::Option => "null",
        Unexpected::Bool(_) => "a boolean",
        Unexpected::Unsigned(_) | Unexpected::Signed(_) => "an integer",
        Unexpected::NewtypeStruct => "an integer past 64 bits",
        Unexpected::Float(_) => "a float",
        Unexpected::Char(_) | Unexpected::Str(_) | Unexpected::UnitVariant => "a string",
        Unexpected::Seq => "an array",
        Unexpected::Map => "an object",
        _ => "another kind of value",
    }
}

/// Whoever wrote the JSON does not know the Rust types.
fn in_json_terms(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    match expected.as_str() {
        "u8" | "u16" | "u32" | "u64" | "usize" => format!("a non-negative integer ({expected})"),
        "i8" | "i16" | "i32" | "i64" | "isize" => format!("an integer ({expected})"),
        "f32" | "f64" => "a number".to_owned(),
        "a sequence" => "an array".to_owned(),
        name if name == "a map" || name.starts_with("struct ") => "an object".to_owned(),
        _ => expected,
    }
}
