//! The unsigned fact that holds a decision's answers, and the checks that tie it to its receipt.

use canon_hash::{Digest, Value, digest};
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::record::{member, text};
use crate::{Checks, Error, Receipt};
pub use crate::{OutputHash, PromptHash, RetrievalSetHash};

/// The value of the fact `decision:<ref>` under the entity `jev:<entity>`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DecisionFact {
    /// The model's answers, as it sent them.
    pub answers: Value,
    /// The model as it was asked for.
    pub model_id: String,
    /// The model that answered.
    pub model_version: Option<String>,
    /// The provider's id for the call.
    pub request_id: Option<String>,
    /// The caller's id for the call.
    pub invocation_id: String,
    /// The digest of the state and questions.
    pub prompt_hash: PromptHash,
    /// The digest of `retrieved`. `None`, like the last two members, if no store built the state.
    pub retrieval_set_hash: Option<RetrievalSetHash>,
    /// The digest of `model_version` and `answers`.
    pub output_hash: OutputHash,
    /// Each context item's id, and the digest of its text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retrieved: Option<Vec<(String, Digest)>>,
    /// Whether the token budget left context out. No signature covers this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retrieval_truncated: Option<bool>,
}

impl DecisionFact {
    /// Reads a fact's value. Trust it only once [`check`] has passed.
    ///
    /// # Errors
    ///
    /// If it is not JSON, repeats a key or lacks a member.
    pub fn parse(value: &str) -> Result<Self, Error> {
        canon_hash::from_slice(value.as_bytes()).map_err(Error::MalformedFact)
    }

    /// The fact's value: canonical JSON.
    ///
    /// # Errors
    ///
    /// If an answer is not finite.
    pub fn to_text(&self) -> Result<String, canon_hash::Error> {
        canon_hash::to_string(self)
    }

    /// The `<ref>` in the fact's key: the request id, else the invocation id.
    pub fn reference(&self) -> &str {
        reference(self.request_id.as_deref(), &self.invocation_id)
    }

    /// The fact's key.
    pub fn key(&self) -> String {
        format!("{KEY_PREFIX}{}", self.reference())
    }
}

const KEY_PREFIX: &str = "decision:";

fn reference<'a>(request_id: Option<&'a str>, invocation_id: &'a str) -> &'a str {
    request_id
        .filter(|id| !id.is_empty())
        .unwrap_or(invocation_id)
}

/// A fact's `retrieved`, from each context item's id and text.
///
/// # Errors
///
/// If a text is past the size limit of a document.
pub fn retrieved(
    items: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>,
) -> Result<Vec<(String, Digest)>, canon_hash::Error> {
    items
        .into_iter()
        .map(|(id, text)| Ok((id.into(), digest(text.as_ref())?)))
        .collect()
}

/// Checks the key and value of every version of every fact that names a receipt. All must agree
/// with it, so that an edited version cannot hide behind a good one.
pub fn check(receipt: &Receipt, facts: &[(impl AsRef<str>, impl AsRef<str>)]) -> Checks {
    let mut checks = Checks::default();
    checks.add(
        "fact_found",
        require(!facts.is_empty(), Error::FactNotFound),
    );
    let mut parsed = Vec::new();
    for (key, value) in facts {
        let value = canon_hash::parse_strict(value.as_ref().as_bytes()).unwrap_or_else(|error| {
            checks.blame(Err(Error::MalformedFact(error)));
            Value::Null
        });
        parsed.push(Stored {
            key: key.as_ref(),
            value,
            receipt,
        });
    }
    let mut add = |name, part, holds: fn(&Stored<'_>) -> bool| {
        checks.add(
            name,
            require(
                !parsed.is_empty() && parsed.iter().all(holds),
                Error::FactMismatch(part),
            ),
        );
    };
    add("fact_output_hash_recomputes", "answers", |fact| {
        fact.output_recomputes()
    });
    add("fact_hashes_match_signed", "hashes", |fact| {
        fact.repeats(["prompt_hash", "retrieval_set_hash", "output_hash"])
    });
    add(
        "fact_request_id_matches_signed",
        "key or request id",
        |fact| fact.request_id_matches(),
    );
    if parsed
        .iter()
        .any(|fact| fact.value.get("retrieved").is_some())
    {
        add("fact_retrieval_recomputes", "retrieved context", |fact| {
            fact.retrieval_recomputes()
        });
    }
    add(
        "fact_labels_match_signed",
        "model or invocation id",
        |fact| fact.repeats(["model_id", "model_version", "invocation_id"]),
    );
    checks
}

/// One version of a fact, beside the receipt that it names.
struct Stored<'a> {
    key: &'a str,
    value: Value,
    receipt: &'a Receipt,
}

impl Stored<'_> {
    fn output_recomputes(&self) -> bool {
        let hash = OutputHash::of(
            member(&self.value, "model_version"),
            member(&self.value, "answers"),
        );
        self.holds_digest("output_hash", hash)
    }

    fn retrieval_recomputes(&self) -> bool {
        self.value
            .get("retrieved")
            .is_none_or(|items| self.holds_digest("retrieval_set_hash", digest(items)))
    }

    fn request_id_matches(&self) -> bool {
        let Some(call) = self.receipt.model_invocation() else {
            return false;
        };
        let reference = reference(call.provider_request_id.as_deref(), &call.invocation_id);
        self.equals_signed("request_id", "provider_request_id")
            && self.key.strip_prefix(KEY_PREFIX) == Some(reference)
    }

    fn repeats(&self, names: [&str; 3]) -> bool {
        names.iter().all(|name| self.equals_signed(name, name))
    }

    fn equals_signed(&self, name: &str, signed_name: &str) -> bool {
        member(&self.value, name)
            == self
                .receipt
                .members()
                .get(signed_name)
                .unwrap_or(&Value::Null)
    }

    fn holds_digest(&self, name: &str, computed: Result<impl ToString, canon_hash::Error>) -> bool {
        computed.is_ok_and(|hash| text(&self.value, name) == Some(&hash.to_string()))
    }
}
