//! Coding agents' hooks: an [`Event`] becomes a Behavior, and its Decision the host's [`Reply`].
//! [`Settings`] edits the file that tells a host to send those events.

mod event;
mod host;
mod reply;
mod settings;

pub use event::Event;
pub use host::{Host, Moment};
pub use reply::Reply;
pub use settings::{HOST_TIMEOUT_SECONDS, Handler, Settings};
