//! The server, over loopback.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod dashboard;
