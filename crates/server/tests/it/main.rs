//! The server as its clients meet it, on loopback.
#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod approvals;
mod audit;
mod crux;
mod dashboard;
mod decide;
mod decisions;
mod gateway;
mod limits;
mod reload;
mod rig;
mod systemone;
mod tappass;
mod tokens;
