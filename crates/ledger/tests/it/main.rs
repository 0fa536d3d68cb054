//! The store through its public API.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod audit;
mod facts;
mod records;
mod store;
