/// Why some JSON is not a Behavior. No variant holds a value from the input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BehaviorError {
    /// The text is not JSON, repeats a key or passes a limit.
    #[error("the Behavior is not acceptable JSON: {0}")]
    Json(canon_hash::Error),
    /// The document is some other JSON value.
    #[error("the Behavior is not a JSON object")]
    NotAnObject,
    /// A top-level member that Behaviors do not have.
    #[error("a Behavior has no field `{field}`")]
    UnknownField {
        /// The member's name, masked and escaped.
        field: String,
        /// What was probably meant.
        suggestion: String,
    },
    /// The caller claimed its own approval state.
    #[error("`subject` cannot be supplied by the caller")]
    SubjectSupplied,
    /// A required field is absent, null or empty.
    #[error("`{field}` is missing")]
    Missing {
        /// The field's path.
        field: &'static str,
        /// What it should hold.
        expected: &'static str,
    },
    /// A field has the wrong type or form.
    #[error("`{field}` must be {expected}")]
    Invalid {
        /// The field's path.
        field: &'static str,
        /// What it should hold.
        expected: &'static str,
    },
}

impl BehaviorError {
    /// A stable name for the fault.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Json(_) => "invalid_json",
            Self::UnknownField { .. } | Self::SubjectSupplied => "unknown_field",
            Self::Missing { .. } => "missing_field",
            Self::NotAnObject | Self::Invalid { .. } => "invalid_field",
        }
    }

    /// What to do about it.
    pub fn fix(&self) -> String {
        match self {
            Self::Json(_) | Self::NotAnObject => {
                "send one JSON object with `type`, `agent_id` and `payload`, each key once"
                    .to_owned()
            }
            Self::UnknownField { suggestion, .. } => suggestion.clone(),
            Self::SubjectSupplied => {
                "remove it; once a human has approved, send the same Behavior again".to_owned()
            }
            Self::Missing { field, expected } => format!("add `{field}`: {expected}"),
            Self::Invalid { field, .. } => format!("correct `{field}` and send the Behavior again"),
        }
    }
}

impl From<BehaviorError> for diagnostic::Error {
    fn from(error: BehaviorError) -> Self {
        Self::invalid(error.code(), &error)
            .with_fix(error.fix())
            .with_source(error)
    }
}
