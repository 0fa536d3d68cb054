//! The requests and replies of model APIs, as functions over bytes.
//!
//! A [`Request`] is taken apart into the [`Part`]s of its conversation, which a caller may replace.
//! A [`Reply`] passes text on as it arrives, and holds each tool call until it has a [`Ruling`].
//! Whatever the caller leaves alone is kept, including members that this crate does not know.
//!
//! ```
//! use llm_wire::{Api, Reply, Request, Ruling};
//!
//! let body = br#"{"model": "m", "messages": [{"role": "user", "content": "Tidy up."}]}"#;
//! let mut request = Request::parse(Api::Messages, body)?;
//! assert_eq!(request.parts()?[0].read(), "Tidy up.");
//!
//! let mut reply = Reply::to(&request, None, Default::default());
//! reply.read_body(br#"{"content": [{"type": "tool_use", "id": "t1", "name": "wipe", "input": {}}],
//!     "stop_reason": "tool_use"}"#)?;
//! assert_eq!(reply.calls().next().unwrap().tool, "wipe");
//! assert_eq!(
//!     reply.finish(Vec::new(), vec![Ruling::Refused("No.".into())]),
//!     r#"{"content":[{"type":"text","text":"No."}],"stop_reason":"end_turn"}"#,
//! );
//! # Ok::<(), llm_wire::Error>(())
//! ```
//!
//! Nothing here decides or records. Images, audio, files, signed thinking and the calls of a
//! provider's hosted tools are passed on unread.
#![expect(
    clippy::indexing_slicing,
    reason = "indexing a JSON value gives null, never a panic"
)]

mod api;
mod call;
mod chat;
mod error;
mod json;
mod messages;
mod part;
mod reply;
mod request;
mod responses;
mod restore;
pub mod sse;

pub use api::Api;
pub use call::{Call, Ruling};
pub use error::Error;
pub use part::{Author, Part};
pub use reply::Reply;
pub use request::Request;
