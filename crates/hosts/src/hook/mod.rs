//! Coding agents' hooks: an [`Event`] becomes a Behavior, and its Decision the host's [`Reply`].
//! [`Settings`] edits the file that tells a host to send those events.
//!
//! To add a host, describe it in a file of its own and list it in [`HOSTS`].

#![expect(
    clippy::indexing_slicing,
    reason = "only JSON values are indexed, and a missing member reads as null"
)]

mod claude;
mod codex;
mod cursor;
mod event;
mod gemini;
mod host;
mod reply;
mod settings;

pub use event::Event;
pub use host::{Host, Machine, Moment};
pub use reply::Reply;
pub use settings::{HOST_TIMEOUT_SECONDS, Handler, Installation, Settings};

/// Every host.
pub static HOSTS: &[&Host] = &[&claude::HOST, &codex::HOST, &cursor::HOST, &gemini::HOST];
