//! Govern, decide, verify and replay: the one path behind every crux-jev front end.

pub mod approvals;
pub mod audit;
pub mod clock;
pub mod decide;
pub mod doctor;
mod engine;
mod env;
mod error;
mod govern;
mod home;
pub mod keys;
mod record;
pub mod text;

pub use engine::Engine;
pub use env::Env;
pub use error::{Class, Error};
pub use govern::{GovernOptions, LoadedPolicy};
pub use home::Home;
pub use record::TENANT;
