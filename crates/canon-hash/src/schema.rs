//! JSON Schemas: a [`Value`] is anything, and a [`Map`] is any object.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{Map, Value};

macro_rules! inline_schema {
    ($name:ty, $schema:tt) => {
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

inline_schema!(Value, {});
// Without `additionalProperties`, generated TypeScript allows no member at all.
inline_schema!(Map, {"type": "object", "additionalProperties": true});
