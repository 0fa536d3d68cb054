//! From a [`Value`] to a Rust type.

mod mismatch;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess,
    SeqAccess, Unexpected, Visitor,
};
use serde::forward_to_deserialize_any;

use self::mismatch::Mismatch;
use crate::number::Repr;
use crate::{Error, Map, Number, Value};

/// Reads a type out of a tree. A [`Value`] inside the type comes through unchanged.
///
/// # Errors
///
/// [`Error::Shape`], with the path of the field that does not fit. It quotes no value, unless the
/// type's own `Deserialize` does in a custom message.
pub fn from_value<T: DeserializeOwned>(value: Value) -> Result<T, Error> {
    Ok(T::deserialize(Tree(value))?)
}

/// Reads a type out of JSON text.
///
/// # Errors
///
/// As [`parse_strict`](crate::parse_strict) and [`from_value`].
pub fn from_slice<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    from_value(crate::parse_strict(json)?)
}

type Visited<T> = Result<T, Mismatch>;

struct Tree(Value);

/// Reads an integer past 64 bits as one of the types that may hold it.
macro_rules! deserialize_wide {
    ($($method:ident => $visit:ident if $fits:expr),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Visited<V::Value> {
            match &self.0 {
                Value::Number(number @ Number(Repr::Big(digits)))
                    if $fits(number) && let Ok(n) = digits.parse() => visitor.$visit(n),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Tree {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Visited<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(flag),
            Value::Number(number) => visit_number(number, visitor),
            Value::String(text) => visitor.visit_string(text),
            Value::Array(items) => visit_array(items, visitor),
            Value::Object(members) => visitor.visit_map(Members::new(members)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Visited<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Visited<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    /// Serde would also fill a struct from an array, by position.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Visited<V::Value> {
        match self.0 {
            Value::Array(_) => Err(Mismatch::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Visited<V::Value> {
        match self.0 {
            Value::String(variant) => visitor.visit_enum(variant.into_deserializer()),
            Value::Object(members) if members.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Members::new(members)))
            }
            _ => Err(Mismatch::unknown_variant("", variants)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Visited<V::Value> {
        visitor.visit_unit()
    }

    deserialize_wide!(
        deserialize_i128 => visit_i128 if Number::is_integer,
        deserialize_u128 => visit_u128 if Number::is_integer,
        deserialize_f64 => visit_f64 if |number: &Number| number.as_f64().is_some()
    );

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 char str string bytes byte_buf unit unit_struct seq
        tuple tuple_struct map identifier
    }
}

fn visit_number<'de, V: Visitor<'de>>(number: Number, visitor: V) -> Visited<V::Value> {
    match number.0 {
        Repr::Unsigned(n) => visitor.visit_u64(n),
        Repr::Negative(n) => visitor.visit_i64(n),
        Repr::FloatBits(bits) => visitor.visit_f64(f64::from_bits(bits)),
        // Unlike `i128`, a newtype survives the buffering behind `flatten` and `untagged`.
        Repr::Big(digits) => visitor.visit_newtype_struct(StrDeserializer::new(&digits)),
    }
}

fn visit_array<'de, V: Visitor<'de>>(items: Vec<Value>, visitor: V) -> Visited<V::Value> {
    let mut items = Items(items.into_iter().enumerate());
    let visited = visitor.visit_seq(&mut items)?;
    match items.0.next() {
        None => Ok(visited),
        Some((index, _)) => Err(Mismatch::custom("one item too many").in_item(index)),
    }
}

struct Items(std::iter::Enumerate<std::vec::IntoIter<Value>>);

impl<'de> SeqAccess<'de> for Items {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Visited<Option<S::Value>> {
        let Some((index, item)) = self.0.next() else {
            return Ok(None);
        };
        let item = seed.deserialize(Tree(item));
        item.map(Some).map_err(|error| error.in_item(index))
    }
}

struct Members {
    rest: <Map as IntoIterator>::IntoIter,
    current: (String, Value),
}

impl Members {
    fn new(members: Map) -> Self {
        Self {
            rest: members.into_iter(),
            current: Default::default(),
        }
    }
}

impl<'de> MapAccess<'de> for Members {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Visited<Option<S::Value>> {
        let Some(member) = self.rest.next() else {
            return Ok(None);
        };
        self.current = member;
        seed.deserialize(Key(&self.current.0)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Visited<S::Value> {
        let (key, value) = &mut self.current;
        let value = seed.deserialize(Tree(std::mem::take(value)));
        value.map_err(|error| error.in_member(key))
    }
}

/// A member's name, which undoes the quoting of a key that was a number or a boolean.
struct Key<'a>(&'a str);

macro_rules! deserialize_unquoted {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Visited<V::Value> {
            // Only the canonical spelling, or "1" and " 1" would be one key.
            match crate::parse_strict(self.0.as_bytes()) {
                Ok(scalar) if crate::to_string(&scalar).as_deref() == Ok(self.0) => Tree(scalar).$method(visitor),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Key<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Visited<V::Value> {
        visitor.visit_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Visited<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Visited<V::Value> {
        visitor.visit_enum(StrDeserializer::new(self.0))
    }

    deserialize_unquoted! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_bool
    }

    forward_to_deserialize_any! {
        f32 f64 char str string bytes byte_buf option unit unit_struct seq tuple tuple_struct map
        struct identifier ignored_any
    }
}
