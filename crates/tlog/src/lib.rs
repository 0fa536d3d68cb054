//! An append-only Merkle log: RFC 6962 proofs and C2SP signed checkpoints.
//!
//! ```
//! use tlog::{Frontier, Proof, Signer, leaf_hash, prove_inclusion};
//!
//! // A store keeps the frontier, and beside each entry the hashes that it completed.
//! let mut frontier = Frontier::new();
//! let mut rows = Vec::new();
//! for entry in ["first", "second", "third"] {
//!     rows.push(frontier.push(leaf_hash(entry.as_bytes())));
//! }
//! let signer = Signer::new("example.com/log", &[7; 32])?;
//! let checkpoint = signer.sign_checkpoint(frontier.size(), &frontier.root());
//!
//! let read = |row: u64, level: usize| Ok::<_, tlog::Error>(rows[row as usize][level]);
//! let path = prove_inclusion(1, frontier.size(), read)?;
//! let file = Proof { index: 1, path, checkpoint, extra: None }.to_string();
//!
//! // An auditor needs the file, the entry and the log's public key.
//! let proof: Proof = file.parse()?;
//! assert_eq!(proof.verify(b"second", &[signer.verifier()])?.size(), 3);
//! assert!(proof.verify(b"forged", &[signer.verifier()]).is_err());
//! # Ok::<(), tlog::Error>(())
//! ```
//!
//! # What this proves
//!
//! An inclusion proof shows that an entry is in the tree that a checkpoint signs. A consistency
//! proof shows that a later tree only added entries to an earlier one. Neither shows that a
//! checkpoint is the newest, or the only one of its size: whoever holds the key can sign another
//! history, and only a checkpoint kept elsewhere exposes that.
//!
//! # Why not `tlog_tiles` and `signed_note`?
//!
//! They depend on older major versions of `sha2` and `ed25519-dalek`, so every verifier would
//! build two copies of its cryptography, and the first also brings a URL parser.

mod checkpoint;
#[cfg(feature = "cose")]
mod cose;
mod error;
mod frontier;
mod key;
mod note;
mod proof;
mod tree;

pub use checkpoint::Checkpoint;
#[cfg(feature = "cose")]
pub use cose::cose_signing_input;
pub use error::Error;
pub use frontier::Frontier;
pub use key::{Signer, Verifier};
pub use proof::Proof;
pub use tree::{
    Hash, leaf_hash, prove_consistency, prove_inclusion, root_from_inclusion, verify_consistency,
    verify_inclusion,
};
