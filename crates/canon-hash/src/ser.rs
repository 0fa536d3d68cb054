//! From Rust values to canonical text.

mod serializer;
mod writer;

use serde::Serialize;

use self::writer::{Purpose, Writer};
use crate::parse::{self, Floats};
use crate::reader::Reader;
use crate::{Error, Value};

/// The canonical text of a Rust value.
///
/// # Errors
///
/// If the value holds NaN or an infinity, repeats a key, has a sequence or map as a key, nests
/// deeper than [`MAX_DEPTH`](crate::MAX_DEPTH), or fails to serialize.
pub fn to_string<T: Serialize + ?Sized>(value: &T) -> Result<String, Error> {
    Writer::write(value, Purpose::Canonical, false)
}

/// The canonical bytes of a Rust value.
///
/// # Errors
///
/// As [`to_string`].
pub fn to_vec<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    to_string(value).map(String::into_bytes)
}

/// Text for people, indented by two spaces. It parses to the same value as the canonical text.
///
/// # Errors
///
/// As [`to_string`].
pub fn to_string_pretty<T: Serialize + ?Sized>(value: &T) -> Result<String, Error> {
    Writer::write(value, Purpose::Canonical, true)
}

/// The tree of a Rust value. A [`Value`] inside it comes through unchanged, even one holding NaN.
///
/// # Errors
///
/// As [`to_string`].
pub fn to_value<T: Serialize + ?Sized>(value: &T) -> Result<Value, Error> {
    // Going through the text means that a value and its tree cannot hash differently.
    let text = Writer::write(value, Purpose::Reparse, false)?;
    Ok(parse::document(Reader::new(&text), Floats::Any)?)
}

/// Cannot fail: a tree has unique string keys, and this purpose allows any float and depth.
pub(crate) fn show(value: &Value, pretty: bool) -> Result<String, Error> {
    Writer::write(value, Purpose::Show, pretty)
}
