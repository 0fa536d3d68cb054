//! What [`decide`](super::decide) gives back.

use canon_hash::Value;
use diagnostic::Error;
use jev_client::Answers;
use receipt::{OutputHash, PromptHash, RetrievalSetHash};
use serde::{Serialize, Serializer};

/// Good answers that are on record. There is no other way to get one.
#[derive(Debug, Clone)]
pub struct Decided {
    pub(super) answers: Answers,
    pub(super) report: Report,
}

impl Decided {
    /// An answer to every question, each of its own type and within its range.
    pub fn answers(&self) -> &Answers {
        &self.answers
    }

    /// The signed receipt.
    pub fn receipt_id(&self) -> &str {
        self.report.receipt_id.as_deref().unwrap_or_default()
    }

    /// The ids, hashes and state.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The result as every front end prints it.
    pub fn to_value(&self) -> Value {
        self.report.to_value()
    }
}

/// All that is known of a call that Jev answered, whether or not it was recorded.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// The answers as received.
    #[serde(serialize_with = "printable")]
    #[cfg_attr(feature = "schema", schemars(with = "canon_hash::Map"))]
    pub answers: Value,
    /// The state that Jev was sent. It is never printed, and is stored only with `store_state`.
    #[serde(skip)]
    pub state: Value,
    /// The model that answered.
    pub model_version: Option<String>,
    /// The provider's id for the call.
    pub request_id: Option<String>,
    /// Our id for the call.
    pub invocation_id: String,
    /// Set if the receipt was written.
    pub receipt_id: Option<String>,
    /// Set if the decision's fact, the last write, was written.
    pub fact_id: Option<String>,
    /// The digest of state and questions.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub prompt_hash: PromptHash,
    /// The digest of the context, if a store supplied it.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub retrieval_set_hash: Option<RetrievalSetHash>,
    /// The digest of model and answers, if they have one.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub output_hash: Option<OutputHash>,
    /// How many pieces of context Jev saw.
    pub context_items: usize,
    /// Whether the budget left any out.
    pub context_truncated: bool,
    /// `ledger` or `daemon`.
    pub store: &'static str,
}

/// Jev's answers with their ids and hashes, as every front end prints them.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "DecideResult"))]
pub struct Summary {
    /// Whether the answers are on record. Act on them only if so.
    recorded: bool,
    #[serde(flatten)]
    report: Report,
}

/// JSON has no NaN. This spells it as a string, so that the answers can still be printed.
fn printable<S: Serializer>(answers: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    let finite = canon_hash::parse(answers.to_string().as_bytes());
    finite.ok().serialize(serializer)
}

impl Report {
    /// What is printed of it.
    pub fn summary(&self) -> Summary {
        let (recorded, report) = (self.fact_id.is_some(), self.clone());
        Summary { recorded, report }
    }

    fn to_value(&self) -> Value {
        // Text, counts and JSON that was just parsed always convert.
        canon_hash::to_value(&self.summary()).unwrap_or_default()
    }
}

/// Why there is no [`Decided`]. A guardrail refuses either way.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The request was bad, or the store or Jev failed first. Nothing was written.
    #[error(transparent)]
    NoAnswer(#[from] Error),
    /// Jev answered.
    #[error(transparent)]
    NotRecorded(#[from] Box<DecisionNotRecorded>),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NoAnswer(error) => error,
            Failure::NotRecorded(unrecorded) => unrecorded.error,
        }
    }
}

/// Jev answered, and was perhaps paid, but the decision is not on record.
#[derive(thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct DecisionNotRecorded {
    /// The answers, unchecked, and the receipt's id if only a fact failed.
    pub report: Report,
    /// The cause, of [`ErrorKind::NotRecorded`](diagnostic::ErrorKind::NotRecorded).
    pub error: Error,
}

impl DecisionNotRecorded {
    /// The result as every front end prints it.
    pub fn to_value(&self) -> Value {
        let mut result = self.report.to_value();
        let cause = [
            ("error", self.error.to_string().into()),
            ("code", self.error.code().into()),
            ("fix", self.error.fix().into()),
        ];
        if let Some(members) = result.as_object_mut() {
            members.extend(cause.map(|(name, value)| (name.to_owned(), value)));
        }
        result
    }
}

/// Leaves out the state, because errors get logged.
impl std::fmt::Debug for DecisionNotRecorded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("DecisionNotRecorded")
            .field(&self.to_value())
            .finish()
    }
}
