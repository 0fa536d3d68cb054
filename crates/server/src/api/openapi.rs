//! Generates `openapi.json`. Each type in a handler's signature adds its part of the operation.
#![expect(
    clippy::indexing_slicing,
    clippy::unwrap_used,
    reason = "only a test runs this"
)]

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::Params;
use crate::auth::Caller;
use crate::body::{Body, PlainText};
use crate::problem::Problem;
use crate::reply::Json;
use crate::state::State;

#[test]
fn the_served_document_is_current() {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into())
        // `openapi-typescript` would make a member with a default required.
        .with_transform(RecursiveTransform(|schema: &mut Schema| {
            drop(schema.remove("default"))
        }));
    let mut document = Document {
        requests: settings.clone().for_deserialize().into_generator(),
        replies: settings.for_serialize().into_generator(),
        paths: Map::new(),
        operation: Value::Null,
    };
    super::describe(&mut document);
    let text = document.finish();
    if text != super::OPENAPI {
        std::fs::write(
            concat!(env!("CARGO_MANIFEST_DIR"), "/src/api/openapi.json"),
            text,
        )
        .unwrap();
        panic!("openapi.json was out of date, and has been rewritten");
    }
}

pub(super) struct Document {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
    paths: Map<String, Value>,
    /// The one that is being described.
    operation: Value,
}

impl Document {
    pub(super) fn add<A, H: Signature<A>>(
        &mut self,
        [tag, method, path, id]: [&str; 4],
        lines: &[&str],
        _: H,
    ) {
        self.operation = json!({
            "operationId": id, "tags": [tag], "summary": lines[0].trim(),
            "description": lines[1..].concat().trim(), "security": [], "parameters": [],
            "responses": {"default": {"$ref": "#/components/responses/Problem"}},
        });
        let path = path.replace('*', "");
        for name in path.split(['{', '}']).skip(1).step_by(2) {
            self.parameter(
                json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}),
            );
        }
        H::describe(self);
        self.paths.entry(path).or_insert(Value::Null)[method] = self.operation.take();
    }

    fn parameter(&mut self, parameter: Value) {
        let parameters = self.operation["parameters"].as_array_mut();
        parameters.unwrap().push(parameter);
    }

    fn request(&mut self, content: Value) {
        self.operation["requestBody"] = json!({"required": true, "content": content});
    }

    fn reply(&mut self, status: u16, content: Value) {
        let description = StatusCode::from_u16(status).unwrap().canonical_reason();
        self.operation["responses"][status.to_string()] =
            json!({"description": description, "content": content});
    }

    /// One line for each path and schema, so that a diff shows which changed.
    fn finish(mut self) -> String {
        let mut schemas = self.requests.take_definitions(true);
        for (name, reply) in self.replies.take_definitions(true) {
            let request = schemas.insert(name.clone(), reply.clone());
            assert!(
                request.is_none_or(|it| it == reply),
                "two schemas are named {name}"
            );
        }
        // The token names the agent.
        let required = schemas["Behavior"]["required"].as_array_mut().unwrap();
        required.retain(|name| name != "agent_id");
        let text = json!({"type": "string"});
        for name in ["receipt_id", "kind", "actor_passport", "created_at"] {
            schemas["Entry"]["properties"][name] = text.clone();
        }
        let members = json!({"type": text, "title": text, "status": {"type": "integer"}, "detail": text, "code": text, "fix": text});
        schemas.insert("Problem".into(), json!({"type": "object", "required": ["status", "code", "detail"], "properties": members}));

        let lines = |members: &Map<String, Value>| {
            let lines = members
                .iter()
                .map(|(name, value)| format!("\"{name}\":{value}"));
            lines.collect::<Vec<_>>().join(",\n")
        };
        let about = "Judges what AI agents may do, and proves what was decided. An agent's token sees only its own records.";
        let problem = json!({
            "description": "A refusal or a failure, which allows nothing. `code` is stable, and in upper case on the Crux routes.",
            "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
        });
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "crux-jev", "version": "1", "description": about},
            "security": [{"token": []}],
            "paths": "PATHS",
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "From `crux-jev token create`."}},
                "responses": {"Problem": problem},
                "schemas": "SCHEMAS",
            },
        });
        format!("{document}\n")
            .replace("\"PATHS\"", &format!("{{\n{}\n}}", lines(&self.paths)))
            .replace("\"SCHEMAS\"", &format!("{{\n{}\n}}", lines(&schemas)))
    }
}

/// A handler that takes the arguments `A`.
pub(super) trait Signature<A> {
    fn describe(document: &mut Document);
}

macro_rules! signatures {
    ($(($($argument:ident),*))+) => {$(
        impl<F: Fn($($argument),*) -> R, R: Future<Output: Part>, $($argument: Part),*> Signature<($($argument,)*)> for F {
            fn describe(document: &mut Document) {
                $($argument::describe(document);)*
                R::Output::describe(document);
            }
        }
    )+};
}
signatures!(()(A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E));

/// A handler's argument or result.
pub(super) trait Part {
    fn describe(_: &mut Document) {}
}

impl Part for State {}

impl Part for Path<String> {}

impl Part for Caller {
    fn describe(document: &mut Document) {
        let operation = document.operation.as_object_mut();
        operation.unwrap().shift_remove("security");
    }
}

/// The only header that a handler reads.
impl Part for HeaderMap {
    fn describe(document: &mut Document) {
        document.parameter(json!({
            "name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "maxLength": 256},
            "description": "A repeat returns the first Decision. The same key on another action is a 422.",
        }));
    }
}

impl<T: JsonSchema> Part for Params<T> {
    fn describe(document: &mut Document) {
        let query = T::json_schema(&mut document.requests).to_value();
        for (name, schema) in query["properties"].as_object().unwrap() {
            document.parameter(json!({"name": name, "in": "query", "schema": schema}));
        }
    }
}

impl<T: JsonSchema> Part for Body<T> {
    fn describe(document: &mut Document) {
        let schema = document.requests.subschema_for::<T>();
        document.request(json!({"application/json": {"schema": schema}}));
        // A `Body<Option<_>>` may be left out.
        if T::schema_name().starts_with("Nullable_") {
            document.operation["requestBody"]["required"] = false.into();
        }
    }
}

impl Part for Body<PlainText> {
    fn describe(document: &mut Document) {
        document.request(json!({"text/plain": {"schema": {"type": "string"}}}));
    }
}

impl<T: JsonSchema, const STATUS: u16> Part for Json<T, STATUS> {
    fn describe(document: &mut Document) {
        let schema = document.replies.subschema_for::<T>();
        document.reply(STATUS, json!({"application/json": {"schema": schema}}));
    }
}

impl Part for String {
    fn describe(document: &mut Document) {
        document.reply(200, json!({"text/plain": {"schema": {"type": "string"}}}));
    }
}

/// This document itself.
impl Part for &'static str {
    fn describe(document: &mut Document) {
        Json::<canon_hash::Map>::describe(document);
    }
}

impl<T: Part> Part for Result<T, Problem> {
    fn describe(document: &mut Document) {
        T::describe(document);
    }
}

/// A reply with its own status or content type.
impl<Head, T: Part> Part for (Head, T) {
    fn describe(document: &mut Document) {
        T::describe(document);
    }
}
