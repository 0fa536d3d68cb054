//! From JSON text to a [`Value`].

use crate::map::Members;
use crate::reader::{Read, Reader, Token};
use crate::transcribe::transcribe;
use crate::{Error, MAX_VALUES, Map, Number, Value};

/// Reads JSON as CPython does: a repeated key keeps its first position and its last value.
///
/// Like its siblings, it skips a leading byte-order mark.
///
/// # Errors
///
/// If the text is not UTF-8 JSON, passes a limit, or holds what has no canonical form: a lone
/// surrogate or a number that is not finite.
pub fn parse(json: &[u8]) -> Result<Value, Error> {
    Ok(as_python(Reader::open(json)?)?)
}

/// Reads JSON that a decision depends on, where a repeated key is ambiguous.
///
/// # Errors
///
/// As [`parse`], and if an object repeats a key.
pub fn parse_strict(json: &[u8]) -> Result<Value, Error> {
    Ok(document(Reader::open(json)?, Floats::Finite)?)
}

/// Reads JSON that may hold the bare words `NaN`, `Infinity` and `-Infinity`, which Python writes
/// by default. The result can be shown, but not hashed while it holds one.
///
/// # Errors
///
/// As [`parse_strict`], except that any float is accepted.
pub fn parse_non_finite(json: &[u8]) -> Result<Value, Error> {
    Ok(document(Reader::open(json)?, Floats::Any)?)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Floats {
    Finite,
    Any,
}

pub(crate) fn as_python(reader: Reader<'_>) -> Read<Value> {
    match document(reader, Floats::Finite) {
        Err(error) if error.depends_on_repeats() => {
            document(Reader::new(&transcribe::<String>(reader)?), Floats::Finite)
        }
        done => done,
    }
}

/// Refuses a repeated key.
pub(crate) fn document(reader: Reader<'_>, floats: Floats) -> Read<Value> {
    let mut parser = Parser {
        reader,
        floats,
        values: 0,
    };
    let value = parser.value()?;
    parser.reader.end()?;
    Ok(value)
}

struct Parser<'a> {
    reader: Reader<'a>,
    floats: Floats,
    values: usize,
}

impl Parser<'_> {
    fn value(&mut self) -> Read<Value> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(Error::TooManyValues.into());
        }
        match self.reader.token()? {
            Token::Null => Ok(Value::Null),
            Token::Bool(flag) => Ok(Value::Bool(flag)),
            Token::Integer(digits) => Ok(Value::Number(Number::from_digits(digits))),
            Token::Float(text) => self.float(text).map(Value::from),
            Token::String => self.reader.string().map(Value::String),
            Token::Array => self.array().map(Value::Array),
            Token::Object => self.object().map(Value::Object),
        }
    }

    fn float(&self, text: &str) -> Read<f64> {
        if self.floats == Floats::Any
            && let Ok(float) = text.parse()
        {
            return Ok(float);
        }
        self.reader.finite(text)
    }

    fn array(&mut self) -> Read<Vec<Value>> {
        let mut items = Vec::new();
        while self.reader.next_item(items.is_empty())? {
            items.push(self.value()?);
        }
        Ok(items)
    }

    fn object(&mut self) -> Read<Map> {
        let mut members = Members::new();
        while self.reader.next_member(members.is_empty())? {
            self.reader.open_key()?;
            let quote = self.reader.offset - 1;
            let key = self.reader.string()?;
            self.reader.colon()?;
            if members.insert(key, self.value()?).is_some() {
                let at = Some(self.reader.position(quote));
                return Err(Error::DuplicateKey { at }.into());
            }
        }
        Ok(Map::from_members(members))
    }
}
