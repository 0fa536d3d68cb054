//! What a caller asks of [`decide`](super::decide).

use canon_hash::{Map, Value};
use diagnostic::Error;
use jev_client::Question;
use receipt::state::Layout;
use serde::Deserialize;

use super::REQUESTS;
use crate::labels;

/// Questions about one entity's trusted context and some untrusted input.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "DecideRequest", extend("required" = ["entity", "questions"])))]
pub struct Request {
    /// Whose facts are the context, and whose history gets the decision.
    pub entity: String,
    /// Each question under its id, sent as written.
    pub questions: Map,
    /// Tool output, a page, the proposed action. Null is none.
    pub untrusted: Value,
    /// The most context, at four bytes to a token.
    pub token_budget: u64,
    /// Also recalls other entities' facts that hold one of these words.
    pub crux_query: Option<String>,
    /// A model alias or version.
    pub model: String,
    /// Whether to keep the request as sent, for replay.
    pub store_state: bool,
    /// The receipt's label for who ran the model.
    pub provider: String,
    /// How the state keeps context and input apart.
    pub state_layout: Layout,
    /// Where the input came from, which the layout `split-v1` tells Jev.
    pub untrusted_source: String,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            entity: String::new(),
            questions: Map::new(),
            untrusted: Value::Null,
            token_budget: 400,
            crux_query: None,
            model: jev_client::DEFAULT_MODEL.into(),
            store_state: false,
            provider: "typesafe".into(),
            state_layout: Layout::V0,
            untrusted_source: "caller".into(),
        }
    }
}

impl Request {
    /// A request with every default and no questions yet.
    pub fn new(entity: impl Into<String>) -> Self {
        Self {
            entity: entity.into(),
            ..Self::default()
        }
    }

    /// Adds a question.
    #[must_use]
    pub fn ask(mut self, id: impl Into<String>, question: Question) -> Self {
        self.questions.insert(id.into(), question.into());
        self
    }

    /// Reads and checks a JSON request.
    ///
    /// # Errors
    /// It is not JSON, repeats a key, or fails as in [`Request::from_value`].
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        Self::from_value(canon_hash::parse_strict(json).map_err(malformed)?)
    }

    /// Checks a parsed request. A null field takes its default.
    ///
    /// # Errors
    /// A field is unknown, missing, blank or of the wrong type, or the request cannot be hashed.
    pub fn from_value(value: Value) -> Result<Self, Error> {
        let Value::Object(mut fields) = value else {
            return Err(bad("the request is not a JSON object"));
        };
        fields.retain(|name, value| match value {
            Value::Null => !FIELDS.contains(&name.as_str()),
            value => !(*value == "" && ABSENT_IF_EMPTY.contains(&name.as_str())),
        });
        let request: Self = canon_hash::from_value(Value::Object(fields)).map_err(malformed)?;
        request.check()?;
        // The state nests deeper than the request did. This finds out before a store is made.
        canon_hash::digest(&request.for_jev([]).to_value()).map_err(malformed)?;
        Ok(request)
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        check_entity(&self.entity)?;
        if self.questions.is_empty() {
            return Err(bad(
                "questions is required, and must hold at least one question",
            ));
        }
        if !self
            .questions
            .values()
            .all(|question| question.as_object().is_some())
        {
            return Err(bad("questions must map each id to an object with a type"));
        }
        self.questions.values().try_for_each(check_type)?;
        check_label("model", &self.model)?;
        check_label("provider", &self.provider)
    }

    pub(super) fn for_jev<'a>(
        &self,
        context: impl IntoIterator<Item = &'a str>,
    ) -> jev_client::Request {
        jev_client::Request {
            model: self.model.clone(),
            state: self
                .state_layout
                .build(context, Some(&self.untrusted), &self.untrusted_source),
            questions: self.questions.clone(),
        }
    }
}

/// As in the Python tool, whose hashes ours must match.
const ABSENT_IF_EMPTY: [&str; 4] = ["crux_query", "provider", "state_layout", "untrusted_source"];

const FIELDS: [&str; 10] = [
    "entity",
    "questions",
    "untrusted",
    "token_budget",
    "crux_query",
    "model",
    "store_state",
    "provider",
    "state_layout",
    "untrusted_source",
];

/// An unknown type is Jev's to judge, and its answer goes unchecked. So a known one that is misspelt
/// must not pass for one.
fn check_type(question: &Value) -> Result<(), Error> {
    let given = question["type"].as_str().unwrap_or_default();
    let bare = given.replace(|it| it == ' ' || diagnostic::is_invisible(it), "");
    let mut known = ["noul", "choice", "score"].into_iter();
    match known.find(|known| bare.eq_ignore_ascii_case(known)) {
        Some(meant) if meant != given => Err(bad(format!(
            "a question's type must be written `{meant}`, in lower case and with no spaces"
        ))),
        _ => Ok(()),
    }
}

/// Whether a decision about `entity` could be stored, under its longest prefix.
pub(super) fn check_entity(entity: &str) -> Result<(), Error> {
    if entity.trim().is_empty() {
        return Err(bad("entity is required, and must not be blank"));
    }
    ledger::NewFact::new(&format!("{REQUESTS}{entity}"), "key", "")
        .check()
        .map_err(bad)
}

/// Whether `label` can go into a receipt as the field `name`.
fn check_label(name: &str, label: &str) -> Result<(), Error> {
    if label.trim().is_empty() || label.contains('\0') {
        return Err(bad(format!("{name} is blank or holds a NUL character")));
    }
    check_public(name, label)
}

pub(super) fn check_public(name: &str, label: &str) -> Result<(), Error> {
    labels::check(label).map_err(|problem| bad(format!("{name} {problem}")))
}

/// A decision may be stored under this id, so it cannot be masked.
pub(super) fn check_invocation_id(id: &str) -> Result<(), Error> {
    check_label("invocation_id", id)?;
    if !labels::is_public("invocation_id", id) {
        return Err(bad(
            "invocation_id holds an IP address or a number that may be PII",
        ));
    }
    Ok(())
}

fn bad(message: impl ToString) -> Error {
    Error::invalid("bad_request", message).with_fix(FIX)
}

fn malformed(error: canon_hash::Error) -> Error {
    Error::from(error).with_fix(FIX)
}

const FIX: &str = "correct the request; `crux-jev decide --help` lists its fields";
