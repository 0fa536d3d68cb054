//! The command as its users run it.
#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod audit;
mod crashes;
mod decide;
mod digest;
mod govern;
mod hook;
mod mcp;
mod policy;
mod sandbox;
mod serve;
