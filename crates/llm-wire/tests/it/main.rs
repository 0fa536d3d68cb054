//! Requests and replies, as a caller of the crate meets them.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod requests;
mod streams;
