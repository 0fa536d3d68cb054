//! What Jev is asked.

use canon_hash::{Map, Value, json};

/// The alias of Jev's stable release.
pub const DEFAULT_MODEL: &str = "jev-latest";

/// One call's model, state and questions. Jev reads key order, so nothing here is ever sorted.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    /// A model alias or version.
    pub model: String,
    /// What the questions are about: a string, an object or an array.
    pub state: Value,
    /// Each question under the caller's id for it. Unknown types and fields are sent as they are.
    pub questions: Map,
}

impl Request {
    /// A request with no questions yet.
    pub fn new(model: impl Into<String>, state: impl Into<Value>) -> Self {
        Self {
            model: model.into(),
            state: state.into(),
            questions: Map::default(),
        }
    }

    /// Adds a question, or replaces the one with this id.
    #[must_use]
    pub fn ask(mut self, id: impl Into<String>, question: Question) -> Self {
        self.questions.insert(id.into(), question.into());
        self
    }

    /// The body as sent: `model`, `state`, `questions`.
    pub fn to_value(&self) -> Value {
        json!({
            "model": self.model.as_str(),
            "state": self.state.clone(),
            "questions": Value::Object(self.questions.clone()),
        })
    }
}

/// One typed question.
#[derive(Debug, Clone, PartialEq)]
pub struct Question(Map);

impl Question {
    /// A yes-or-no question, answered with the probability of yes.
    pub fn noul(instructions: impl Into<Value>) -> Self {
        Self::of_type("noul", instructions.into())
    }

    /// A choice among named, described options, which keep their order.
    pub fn choice<N: Into<String>, D: Into<Value>>(
        instructions: impl Into<Value>,
        options: impl IntoIterator<Item = (N, D)>,
    ) -> Self {
        let options = options
            .into_iter()
            .map(|(name, description)| (name.into(), description.into()));
        Self::of_type("choice", instructions.into())
            .with("criteria", Value::Object(options.collect()))
    }

    /// A score over described levels, lowest first.
    pub fn score<L: Into<Value>>(
        instructions: impl Into<Value>,
        levels: impl IntoIterator<Item = L>,
    ) -> Self {
        let levels = levels.into_iter().map(Into::into).collect();
        Self::of_type("score", instructions.into()).with("criteria", Value::Array(levels))
    }

    /// Sets any other field, such as a Noul's `criteria`.
    #[must_use]
    pub fn with(mut self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.0.insert(field.into(), value.into());
        self
    }

    fn of_type(name: &str, instructions: Value) -> Self {
        Self(Map::default())
            .with("type", name)
            .with("instructions", instructions)
    }
}

impl From<Question> for Value {
    fn from(question: Question) -> Self {
        Value::Object(question.0)
    }
}
