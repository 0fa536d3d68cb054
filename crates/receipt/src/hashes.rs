//! The three hashes of a model receipt, as types that cannot be swapped for one another.

use std::fmt;

use canon_hash::{Digest, digest};
use serde::{Deserialize, Serialize};

macro_rules! hash_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Digest);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

hash_type! {
    /// The digest of what a model was asked.
    PromptHash
}
hash_type! {
    /// The digest of what a model answered.
    OutputHash
}
hash_type! {
    /// The digest of the context that a model was shown.
    RetrievalSetHash
}

impl PromptHash {
    /// Hashes `{"state": …, "questions": …}`.
    ///
    /// # Errors
    ///
    /// If either has no canonical JSON form.
    pub fn of(
        state: &(impl Serialize + ?Sized),
        questions: &(impl Serialize + ?Sized),
    ) -> Result<Self, canon_hash::Error> {
        #[derive(Serialize)]
        struct Prompt<S, Q> {
            state: S,
            questions: Q,
        }
        digest(&Prompt { state, questions }).map(Self)
    }
}

impl OutputHash {
    /// Hashes `{"model": …, "answers": …}`, both as the model sent them.
    ///
    /// # Errors
    ///
    /// If either has no canonical JSON form, as when an answer is NaN.
    pub fn of(
        model: &(impl Serialize + ?Sized),
        answers: &(impl Serialize + ?Sized),
    ) -> Result<Self, canon_hash::Error> {
        #[derive(Serialize)]
        struct Output<M, A> {
            model: M,
            answers: A,
        }
        digest(&Output { model, answers }).map(Self)
    }
}

impl RetrievalSetHash {
    /// Hashes `[[id, digest of the text], …]`: see [`fact::retrieved`](crate::fact::retrieved).
    ///
    /// # Errors
    ///
    /// If the list has no canonical JSON form.
    pub fn of(retrieved: &[(String, Digest)]) -> Result<Self, canon_hash::Error> {
        digest(retrieved).map(Self)
    }
}
