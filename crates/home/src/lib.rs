//! A home: the folder that holds one user's keys, and the ledger that those keys sign.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! let env = home::Env::default().with("CRUX_JEV_HOME", folder.path());
//! let opened = home::OpenHome::from_env(&env)?;
//! assert_eq!(opened.read(|reader, _| Ok(reader.checkpoint()?.size))?, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `engine`, `decide` and `audit` each do one job over an [`OpenHome`]. Whoever can open a home
//! holds its keys, and can sign anything.

pub mod clock;
pub mod database;
mod env;
mod home;
pub mod keys;
mod label;
mod open;
pub mod record;
pub mod text;

pub use env::Env;
pub use home::Home;
pub use open::{OpenHome, get_or_open};
pub use record::TENANT;
