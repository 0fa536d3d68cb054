//! Between JSON values and the strict subset of CBOR that bodies use.

use std::convert::Infallible;

use canon_hash::{Map, Value};
use minicbor::data::Type;
use minicbor::{Decoder, Encoder};

use crate::Error;
use crate::error::require;

/// How many maps and arrays may enclose one another, the body's own map included.
const MAX_DEPTH: usize = 16;

pub(crate) const TRAILING_BYTES: Error = Error::MalformedBody("bytes follow its end");
pub(crate) const INDEFINITE: Error = Error::MalformedBody("it holds an item of indefinite length");
pub(crate) const NOT_A_MAP: Error = Error::MalformedBody("it is not a map");
const REPEATED_KEY: Error = Error::MalformedBody("a map repeats a key");
const TOO_DEEP: Error = Error::MalformedBody("it nests deeper than 16 levels");
const NOT_FINITE: Error = Error::MalformedBody("it holds a number that is not finite");
const TOO_WIDE: Error = Error::MalformedBody("it holds an integer beyond 64 bits");

/// Writes shortest-form CBOR to memory.
pub(crate) struct Writer(Encoder<Vec<u8>>);

type Written<'a> = Result<&'a mut Encoder<Vec<u8>>, minicbor::encode::Error<Infallible>>;

impl Writer {
    pub(crate) fn new() -> Self {
        Self(Encoder::new(Vec::with_capacity(1024)))
    }

    /// Runs the encoder's own methods, whose only error is a failed write. A `Vec` has none.
    pub(crate) fn put(
        &mut self,
        write: impl FnOnce(&mut Encoder<Vec<u8>>) -> Written<'_>,
    ) -> &mut Self {
        let _ = write(&mut self.0);
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.put(|cbor| cbor.str(text))
    }

    pub(crate) fn map(&mut self, len: usize) -> &mut Self {
        self.put(|cbor| cbor.map(len as u64))
    }

    /// Takes the narrowest width that holds the number exactly, as the daemon's encoder does.
    fn float(&mut self, number: f64) -> &mut Self {
        let single = number as f32;
        if f64::from(single) != number {
            self.put(|cbor| cbor.f64(number))
        } else if half::f16::from_f32(single).to_f32() != single {
            self.put(|cbor| cbor.f32(single))
        } else {
            self.put(|cbor| cbor.f16(single))
        }
    }

    /// Writes a value that `depth` maps and arrays enclose.
    pub(crate) fn value(&mut self, value: &Value, depth: usize) -> Result<&mut Self, Error> {
        Ok(match value {
            Value::Null => self.put(|cbor| cbor.null()),
            Value::Bool(truth) => self.put(|cbor| cbor.bool(*truth)),
            Value::String(text) => self.text(text),
            Value::Number(number) if !number.is_integer() => self.float(
                value
                    .as_f64()
                    .filter(|float| float.is_finite())
                    .ok_or(NOT_FINITE)?,
            ),
            Value::Number(_) => match (value.as_u64(), value.as_i64()) {
                (Some(unsigned), _) => self.put(|cbor| cbor.u64(unsigned)),
                (None, Some(signed)) => self.put(|cbor| cbor.i64(signed)),
                (None, None) => return Err(TOO_WIDE),
            },
            Value::Array(items) => {
                require(depth < MAX_DEPTH, TOO_DEEP)?;
                self.put(|cbor| cbor.array(items.len() as u64));
                items
                    .iter()
                    .try_fold(self, |cbor, item| cbor.value(item, depth + 1))?
            }
            Value::Object(members) => {
                require(depth < MAX_DEPTH, TOO_DEEP)?;
                self.map(members.len());
                members.iter().try_fold(self, |cbor, (key, item)| {
                    cbor.text(key).value(item, depth + 1)
                })?
            }
        })
    }

    pub(crate) fn finish(self) -> Vec<u8> {
        self.0.into_writer()
    }
}

/// Reads a value that `depth` maps and arrays enclose.
fn read_value(cbor: &mut Decoder<'_>, depth: usize) -> Result<Value, Error> {
    Ok(match cbor.datatype().map_err(damaged)? {
        Type::String => cbor.str().map_err(damaged)?.into(),
        Type::Null => cbor.null().map(|()| Value::Null).map_err(damaged)?,
        Type::Bool => cbor.bool().map_err(damaged)?.into(),
        Type::U8 | Type::U16 | Type::U32 | Type::U64 => cbor.u64().map_err(damaged)?.into(),
        Type::I8 | Type::I16 | Type::I32 | Type::I64 => cbor.i64().map_err(damaged)?.into(),
        Type::F16 | Type::F32 | Type::F64 => {
            let float = cbor.f64().map_err(damaged)?;
            require(float.is_finite(), NOT_FINITE)?;
            float.into()
        }
        Type::Array | Type::ArrayIndef => {
            require(depth < MAX_DEPTH, TOO_DEEP)?;
            let len = cbor.array().map_err(damaged)?.ok_or(INDEFINITE)?;
            Value::Array(
                (0..len)
                    .map(|_| read_value(cbor, depth + 1))
                    .collect::<Result<_, _>>()?,
            )
        }
        Type::Map | Type::MapIndef => Value::Object(read_map(cbor, depth)?),
        Type::StringIndef => return Err(INDEFINITE),
        Type::Int => return Err(TOO_WIDE),
        _ => {
            return Err(Error::MalformedBody(
                "it holds a tag, a byte string or an unknown simple value",
            ));
        }
    })
}

pub(crate) fn read_map(cbor: &mut Decoder<'_>, depth: usize) -> Result<Map, Error> {
    require(depth < MAX_DEPTH, TOO_DEEP)?;
    let len = read_map_len(cbor)?;
    // The declared length is untrusted, so it reserves no more than a usual body needs.
    let mut map = Map::with_capacity(len.min(32) as usize);
    for _ in 0..len {
        let key = read_key(cbor)?.to_owned();
        require(
            map.insert(key, read_value(cbor, depth + 1)?).is_none(),
            REPEATED_KEY,
        )?;
    }
    Ok(map)
}

pub(crate) fn read_map_len(cbor: &mut Decoder<'_>) -> Result<u64, Error> {
    cbor.map().map_err(|_| NOT_A_MAP)?.ok_or(INDEFINITE)
}

fn read_key<'a>(cbor: &mut Decoder<'a>) -> Result<&'a str, Error> {
    cbor.str().map_err(|error| {
        if error.is_type_mismatch() {
            Error::MalformedBody("a map's key is not text")
        } else {
            damaged(error)
        }
    })
}

pub(crate) fn at_end(cbor: &Decoder<'_>) -> bool {
    cbor.position() == cbor.input().len()
}

pub(crate) fn damaged(error: minicbor::decode::Error) -> Error {
    Error::MalformedBody(if error.is_end_of_input() {
        "it ends too soon"
    } else {
        "it is not valid CBOR"
    })
}
