//! Building a [`Value`] from Rust's own types, and comparing it with them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::{Digest, Map, Number, Value};

macro_rules! value_from {
    ($variant:ident: $($source:ty),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}
value_from!(Bool: bool);
value_from!(Number: Number, f32, f64, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
value_from!(String: String, &str, Box<str>, Cow<'_, str>, char);
value_from!(Object: Map);

impl From<Digest> for Value {
    fn from(digest: Digest) -> Self {
        Self::String(digest.to_string())
    }
}

impl<T: Clone + Into<Value>> From<&T> for Value {
    fn from(borrowed: &T) -> Self {
        borrowed.clone().into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Clone + Into<Value>> From<&[T]> for Value {
    fn from(items: &[T]) -> Self {
        items.iter().cloned().collect()
    }
}

impl<K: Into<String>, T: Into<Value>> From<BTreeMap<K, T>> for Value {
    fn from(members: BTreeMap<K, T>) -> Self {
        let members = members.into_iter();
        Self::Object(members.map(|(key, value)| (key, value.into())).collect())
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}

macro_rules! value_equals {
    ($($other:ty),* => $equal:expr) => {$(
        impl PartialEq<$other> for Value {
            fn eq(&self, other: &$other) -> bool {
                let equal: fn(&Value, &$other) -> bool = $equal;
                equal(self, other)
            }
        }

        impl PartialEq<$other> for &Value {
            fn eq(&self, other: &$other) -> bool {
                **self == *other
            }
        }
    )*};
}
value_equals!(bool => |value, flag| value.as_bool() == Some(*flag));
value_equals!(str, String => |value, text| value.as_str().is_some_and(|own| own == text));
value_equals!(f64, i32, i64, u8, u16, u32, u64, usize => |value, n| value.as_number() == Some(&Number::from(*n)));

impl PartialEq<&str> for Value {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == Some(text)
    }
}
