//! Loopback servers for the workspace's tests: a scripted [`Server`], a mock [`jev`], a mock
//! Crux [`Daemon`] and a slow [`Link`].
//!
//! ```
//! use testkit::{Response, Server};
//!
//! let server = Server::scripted([Response::text(503, "busy"), Response::close()]);
//! assert!(server.url().starts_with("http://127.0.0.1:"));
//! assert!(server.requests().is_empty());
//! ```
//!
//! The mocks follow published descriptions of the two services. Passing against them does not show
//! that the real ones behave alike.
#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "test support: a broken fixture should fail the test that uses it"
)]

mod authenticator;
pub mod daemon;
pub mod jev;
mod link;
mod message;
pub mod model;
mod server;

pub use authenticator::Authenticator;
pub use daemon::Daemon;
pub use link::Link;
pub use message::{Request, Response};
pub use server::Server;
