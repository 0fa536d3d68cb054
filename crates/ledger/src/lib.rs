//! The durable store: versioned facts, signed records, and the Merkle log over those records.
//!
//! ```
//! use ledger::{Keys, Ledger, Location, NewFact, SealingKey};
//!
//! # let folder = tempfile::tempdir()?;
//! let log = tlog::Signer::new("example.com/log", &[2; 32])?;
//! let keys = Keys {
//!     receipt: receipt::SigningKey::from_seed(&[1; 32]),
//!     trusted_logs: vec![log.verifier()],
//!     log,
//!     sealing: SealingKey::new(&[3; 32]),
//! };
//! let ledger = Ledger::create(Location::Sqlite(folder.path().join("ledger.db")), &keys)?;
//!
//! let fact = NewFact::new("agent:bot", "policy:shell", "Ask before deleting a branch.");
//! let now = "2026-12-01T09:00:00Z".parse()?;
//! ledger.write(&keys, |writer| writer.put_fact(&fact, now))?;
//!
//! let facts = ledger.read(&keys, |reader| reader.facts("agent:bot"))?;
//! assert_eq!(facts[0].version, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Whatever [`Ledger::write`] returns is on disk, and any number of processes may write at once.
//! Approvals and rate limits have no mutable rows: they are queries over the records, so
//! [`Reader::audit`] covers them too.
//!
//! A ledger is an SQLite file or, with the `postgres` feature, a PostgreSQL database. Every call
//! blocks, so an async program makes them on its blocking threads.
//!
//! An audit shows that the store agrees with its own signed checkpoint. Only a checkpoint kept
//! elsewhere shows that the whole store was not swapped for an older copy.

mod audit;
mod batch;
mod browse;
mod budgets;
mod chunks;
mod context;
mod credentials;
mod delegate;
mod entities;
mod erasure;
mod error;
mod fact_rows;
mod facts;
mod fault;
mod filter;
mod head;
mod index;
mod keys;
mod ledger;
mod limits;
mod log;
mod network;
mod notes;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod records;
mod requests;
mod schema;
mod sealed;
mod search;
mod sql;
mod sqlite;
mod state;
mod transfer;
mod upkeep;

#[cfg(feature = "postgres")]
pub use self::postgres::Server;
pub use audit::Audit;
pub use batch::Writer;
pub use browse::{Listed, Overview, Tally};
pub use budgets::Budget;
pub use chunks::PackedInput;
pub use context::{Context, ContextQuery, Freshness, TOKEN_CEILING};
pub use erasure::Selection;
pub use error::Error;
pub use facts::{Fact, Horizon, NewFact, STORED_REQUEST_PREFIX};
pub use fault::Fault;
pub use filter::{Filter, Order};
pub use keys::{Keys, ReadKeys, SealingKey};
pub use ledger::{Ledger, Reader};
pub use limits::Limit;
pub use log::SignedHead;
pub use notes::{NewNote, SessionName};
pub use pool::Location;
pub use records::{Outline, Record};
pub use sealed::Slot;
pub use search::Needle;
pub use state::{Lookup, Session, SessionKey, StoredRequest};
