//! [`Value`]'s own `Serialize` and `Deserialize`.
//!
//! Serde has no integer of unbounded size, so one travels as a newtype around its digits. No JSON
//! text reads as a newtype, so no document can pose as such a number, as it could with a magic key.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::number::Repr;
use crate::{Error, Map, Number, Value};

/// Names the newtype around the text of a huge integer or a float that is not finite.
pub(crate) const NUMBER_TEXT: &str = "$canon_hash::Number";

/// Other serializers see an integer past 128 bits, or a float that is not finite, as a string.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Repr::Unsigned(n) => serializer.serialize_u64(*n),
            Repr::Negative(n) => serializer.serialize_i64(*n),
            Repr::Big(digits) if let Ok(n) = digits.parse() => serializer.serialize_i128(n),
            Repr::Big(digits) if let Ok(n) = digits.parse() => serializer.serialize_u128(n),
            Repr::FloatBits(bits) if self.is_finite() => {
                serializer.serialize_f64(f64::from_bits(*bits))
            }
            _ => serializer.serialize_newtype_struct(NUMBER_TEXT, &self.to_string()),
        }
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(Some(self.len()))?;
        for (key, value) in self {
            object.serialize_entry(key, value)?;
        }
        object.end()
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(number) => number.serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => items.serialize(serializer),
            Self::Object(members) => members.serialize(serializer),
        }
    }
}

/// Exact through [`from_value`](crate::from_value) and [`from_slice`](crate::from_slice). Another
/// JSON parser may already have rounded a number. A repeated key is an error.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MapVisitor)
    }
}

struct MapVisitor;

impl<'de> Visitor<'de> for MapVisitor {
    type Value = Map;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Map, A::Error> {
        let mut members = Map::new();
        while let Some(key) = access.next_key()? {
            if members.insert(key, access.next_value()?).is_some() {
                return Err(de::Error::custom(Error::DuplicateKey { at: None }));
            }
        }
        Ok(members)
    }
}

struct ValueVisitor;

macro_rules! visit_scalars {
    ($($method:ident($scalar:ty)),*) => {$(
        fn $method<E>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    visit_scalars!(
        visit_bool(bool),
        visit_str(&str),
        visit_string(String),
        visit_f64(f64)
    );
    visit_scalars!(
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128)
    );

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        Value::deserialize(inner)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, digits: D) -> Result<Value, D::Error> {
        match crate::parse_strict(String::deserialize(digits)?.as_bytes()) {
            Ok(number @ Value::Number(_)) => Ok(number),
            _ => Err(de::Error::invalid_type(
                de::Unexpected::NewtypeStruct,
                &self,
            )),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, access: A) -> Result<Value, A::Error> {
        MapVisitor.visit_map(access).map(Value::Object)
    }
}
