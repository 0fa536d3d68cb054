//! The store through its public API.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod audit;
mod database;
mod erasure;
mod facts;
mod records;
mod sessions;
mod sharing;
mod state;
mod store;
mod transfer;
mod upgrade;
