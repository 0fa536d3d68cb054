//! Serde's data model in terms of JSON.

use serde::ser::{self, Serialize};

use super::writer::Writer;
use crate::value_serde::NUMBER_TEXT;
use crate::{Error, scalar};

/// With `arbitrary_precision` or `raw_value` on, `serde_json` passes JSON text as the one field of a
/// struct with such a name. Names come from types, never from data, so a document cannot forge one.
const SERDE_JSON_TEXT: [&str; 2] = [
    "$serde_json::private::Number",
    "$serde_json::private::RawValue",
];

impl ser::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::Serialize(message.to_string())
    }
}

type Written = Result<(), Error>;

macro_rules! serialize_integers {
    ($($method:ident($integer:ty)),*) => {$(
        fn $method(self, n: $integer) -> Written {
            self.out.push_str(itoa::Buffer::new().format(n));
            Ok(())
        }
    )*};
}

impl<'a> ser::Serializer for &'a mut Writer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    serialize_integers!(serialize_i8(i8), serialize_i16(i16), serialize_i32(i32));
    serialize_integers!(serialize_u8(u8), serialize_u16(u16), serialize_u32(u32));
    serialize_integers!(serialize_i64(i64), serialize_i128(i128));
    serialize_integers!(serialize_u64(u64), serialize_u128(u128));

    fn serialize_bool(self, flag: bool) -> Written {
        self.out.push_str(if flag { "true" } else { "false" });
        Ok(())
    }

    fn serialize_f32(self, float: f32) -> Written {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Written {
        if !float.is_finite() {
            return Err(Error::NotFinite { at: None });
        }
        scalar::write_float(&mut self.out, float);
        Ok(())
    }

    fn serialize_char(self, character: char) -> Written {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, text: &str) -> Written {
        if std::mem::take(&mut self.embedding) {
            return self.embed(text);
        }
        scalar::write_string(&mut self.out, text);
        Ok(())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Written {
        self.collect_seq(bytes)
    }

    fn serialize_none(self) -> Written {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Written {
        self.out.push_str("null");
        Ok(())
    }

    fn serialize_unit_struct(self, _: &str) -> Written {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Written {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Written {
        self.embedding = name == NUMBER_TEXT;
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Written {
        self.collect_map([(variant, value)])
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>, Error> {
        Compound::open(self, Kind::Array, None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>, Error> {
        Compound::open(self, Kind::Array, None)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Compound<'a>, Error> {
        Compound::open(self, Kind::Array, None)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Compound<'a>, Error> {
        Compound::open(self, Kind::Array, Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>, Error> {
        Compound::open(self, Kind::Object, None)
    }

    fn serialize_struct(self, name: &str, _: usize) -> Result<Compound<'a>, Error> {
        let is_text = SERDE_JSON_TEXT.contains(&name);
        Compound::open(
            self,
            if is_text {
                Kind::Embedded
            } else {
                Kind::Object
            },
            None,
        )
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Compound<'a>, Error> {
        Compound::open(self, Kind::Object, Some(variant))
    }
}

/// An array or object that is being written.
pub(super) struct Compound<'a> {
    writer: &'a mut Writer,
    kind: Kind,
    keys: usize,
    /// It sits inside `{"Variant": …}`, which closes with it.
    tagged: bool,
}

#[derive(PartialEq)]
enum Kind {
    Array,
    Object,
    Embedded,
}

impl<'a> Compound<'a> {
    fn open(writer: &'a mut Writer, kind: Kind, variant: Option<&str>) -> Result<Self, Error> {
        if let Some(variant) = variant {
            writer.open('{')?;
            writer.key(variant)?;
        }
        match kind {
            Kind::Array => writer.open('[')?,
            Kind::Object => writer.open('{')?,
            Kind::Embedded => writer.embedding = true,
        }
        Ok(Self {
            writer,
            kind,
            keys: 0,
            tagged: variant.is_some(),
        })
    }

    fn item<T: Serialize + ?Sized>(&mut self, item: &T) -> Written {
        self.writer.start_element();
        item.serialize(&mut *self.writer)
    }

    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
        self.writer.key(key)?;
        self.keys += 1;
        Ok(())
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Written {
        if self.kind != Kind::Embedded {
            self.key(name)?;
        }
        value.serialize(&mut *self.writer)
    }

    fn close(self) -> Written {
        match self.kind {
            Kind::Array => self.writer.close(']'),
            Kind::Object => self.writer.close_object(self.keys)?,
            Kind::Embedded => {}
        }
        if self.tagged {
            self.writer.close_object(1)?;
        }
        Ok(())
    }
}

macro_rules! compound {
    ($name:ident { $($method:ident($($field:ident)?) => $own:expr),* }) => {
        impl ser::$name for Compound<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($field: &'static str,)? value: &T) -> Written {
                $own(self, $($field,)? value)
            })*

            fn end(self) -> Written {
                self.close()
            }
        }
    };
}
compound!(SerializeSeq { serialize_element() => Self::item });
compound!(SerializeTuple { serialize_element() => Self::item });
compound!(SerializeTupleStruct { serialize_field() => Self::item });
compound!(SerializeTupleVariant { serialize_field() => Self::item });
compound!(SerializeStruct { serialize_field(name) => Self::field });
compound!(SerializeStructVariant { serialize_field(name) => Self::field });

impl ser::SerializeMap for Compound<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
        self.key(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        value.serialize(&mut *self.writer)
    }

    fn end(self) -> Written {
        self.close()
    }
}
