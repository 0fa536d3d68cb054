//! Ask [Jev](https://docs.typesafe.ai/) typed questions over HTTP.
//!
//! ```
//! use jev_client::{Client, Question, Request, Verdict};
//! # let server = testkit::jev::replying(testkit::jev::RECORDED_NOUL_AND_CHOICE);
//! # let base_url = server.url();
//!
//! let client = Client::new(base_url, None, std::time::SystemTime::now)?;
//! let request = Request::new("jev-latest", "rm -rf ./build")
//!     .ask("irreversible", Question::noul("Could this lose data?"))
//!     .ask(
//!         "verdict",
//!         Question::choice(
//!             "What should happen?",
//!             [("run", "Routine"), ("ask", "Unclear"), ("reject", "Harmful")],
//!         ),
//!     );
//!
//! let answers = client.send(&request)?.check(&request)?;
//! assert_eq!(answers.noul("irreversible"), Some(0.65));
//! assert_eq!(answers.get("verdict").map(|a| a.verdict()), Some(&Verdict::Choice("ask".into())));
//! # Ok::<(), jev_client::Error>(())
//! ```
//!
//! [`Answers`] shows that every question got an answer of its own type and within its range. It
//! does not show that an answer is right, and identical requests get slightly different numbers.
//!
//! A request that may have been billed is never sent twice (see [`retry`]), redirects are not
//! followed, and no error holds the key or the state.

mod answer;
mod client;
mod error;
mod refusal;
mod request;
pub mod retry;

pub use answer::{Answer, Answers, Reply, Verdict};
pub use client::{ApiKey, Client, Clock, DEFAULT_BASE_URL, DEFAULT_TIMEOUT};
pub use error::Error;
pub use request::{DEFAULT_MODEL, Question, Request};
