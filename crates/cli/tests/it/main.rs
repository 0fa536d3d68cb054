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
mod gate;
mod govern;
mod help;
mod hook;
mod include;
mod keys_ahead;
mod mcp;
mod old_ledger;
mod peers;
mod policy;
mod readable;
mod sandbox;
mod serve;
mod storage;
