//! Facts, context and receipts on a Crux daemon (`corecruxd`).
//!
//! ```
//! use crux_client::{Client, NewFact};
//! # let daemon = testkit::Daemon::start();
//! # let (base_url, token) = (daemon.url(), testkit::daemon::TOKEN);
//!
//! let client = Client::new(base_url, Some(token))?;
//! client.put_fact(&NewFact {
//!     entity: "agent:build-bot",
//!     key: "approver",
//!     value: "dana",
//!     source_receipt: None,
//! })?;
//!
//! let context = client.context("agent:build-bot", None, 400)?;
//! assert_eq!(context.items[0].text, "agent:build-bot · approver: dana");
//! # Ok::<(), crux_client::Error>(())
//! ```
//!
//! Everything returned is the daemon's word. This crate checks no signature: give the records from
//! [`Client::find_receipts`] to a verifier that holds a pinned key.
//!
//! Replies are bounded in size and time, redirects are not followed, and nothing is retried.

mod client;
mod error;
mod facts;
mod observations;
mod receipts;

pub use client::{Client, Version};
pub use error::{Error, Problem};
pub use facts::{Context, ContextItem, Fact, NewFact};
pub use observations::{Found, Gap};
pub use receipts::{Draft, Verification};
