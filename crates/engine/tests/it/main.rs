//! The engine through its public API.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod approvals;
mod cases;
mod database;
mod decide;
mod govern;
mod passkeys;
mod rig;
mod what_if;
