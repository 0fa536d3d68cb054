//! What a session remembers: where values came from, and what its placeholders stand for.
//!
//! An allowed Behavior may leave a [`Note`]. The caller keeps it under the note's keys, and hands
//! it back when a later Behavior of that session asks for one of them. A key only finds candidates:
//! what a note vouches for is decided from its own text.

mod allow;
mod links;
mod note;
mod notebook;
mod origin;
mod paths;
mod placeholders;
mod restore;
mod source;
mod words;

pub use note::{KeptNote, Note};
pub use notebook::Notebook;
pub(crate) use origin::{Claim, OriginRule};
pub use origin::{Origin, OriginQuery};
pub(crate) use placeholders::Issuer;
pub use placeholders::Placeholders;
pub(crate) use restore::{Place, Restored, restore};
pub(crate) use source::check_sources;
