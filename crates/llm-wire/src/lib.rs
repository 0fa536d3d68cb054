//! The requests and replies of model APIs, as functions over bytes.

mod error;
pub mod sse;

pub use error::Error;
