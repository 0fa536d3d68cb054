/// Why a request or a reply cannot be judged. No variant holds any of its text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is not JSON, or it repeats a key.
    #[error(transparent)]
    Json(#[from] canon_hash::Error),
    /// It is not in the API's form.
    #[error("{0}")]
    Malformed(&'static str),
    /// This member of the request stands for messages that only the provider holds.
    #[error("`{0}` refers to messages that the provider holds and this gateway has not judged")]
    UnseenHistory(&'static str),
}
