//! The engine through its public API.
#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod approvals;
mod approvers;
mod database;

mod govern;
mod masked_ids;
mod notify;
mod passkeys;
mod periods;
mod races;
mod rig;
mod round_trips;
mod sessions;
mod void;
mod what_if;
