//! Order-preserving JSON and its SHA-256 digest, byte-exact with CPython.
//!
//! ```
//! use canon_hash::{canonicalize, digest, digest_json, json};
//!
//! let text = br#"{ "b": 0.00002, "a": [1, 1.0] }"#;
//! assert_eq!(canonicalize(text)?, br#"{"b":2e-05,"a":[1,1.0]}"#);
//! assert_eq!(digest_json(text)?, digest(&json!({"b": 0.00002, "a": [1, 1.0]}))?);
//! assert_eq!(
//!     digest("approver: dana")?.to_string(),
//!     "sha256:0841d9c183f1f58bbf01efdc438a65bd62449a2e86ba57dc998d1a7508b13580",
//! );
//! # Ok::<(), canon_hash::Error>(())
//! ```
//!
//! The canonical form of a value is the UTF-8 of Python's
//! `json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)`.
//!
//! # What a digest proves
//!
//! Equal digests mean the same members in the same order, with each number of the same kind and
//! value. Whitespace, the spelling of escapes and the spelling of floats do not count. A digest says
//! nothing of who wrote a document. This is not RFC 8785, which sorts keys and merges `1` with `1.0`.
//!
//! # Rust values
//!
//! | Rust | Canonical form |
//! |---|---|
//! | Integers, `i128` and `u128` included | Every digit |
//! | `f32` | The `f64` of equal value, as Python would hold it: `0.1_f32` is `0.10000000149011612` |
//! | NaN and infinities | An error, never `null` |
//! | Map keys that are numbers, booleans or `None` | Quoted: `"1"`, `"1.0"`, `"true"`, `"null"` |
//! | Two equal keys in one map or struct | An error |
//! | Enums and bytes | As `serde_json` lays them out |
//! | `serde_json`'s `Number` and `RawValue`, under any feature | The JSON that they hold |
//!
//! A `HashMap` has no stable order, and so no stable digest: use a [`Map`] or a `BTreeMap`.
//!
//! # Memory
//!
//! [`digest_json`] and [`canonicalize`] build no tree: at worst they need about eight times the text.
//! A [`Value`] of prose is as large as its text, but one of tiny nested containers can be seventy
//! times larger. A service should bound the size of what it [`parse`](parse())s for strangers.

mod convert;
mod de;
mod digest;
mod error;
mod macros;
mod map;
mod number;
mod parse;
mod reader;
mod repeats;
mod scalar;
mod scan;
#[cfg(feature = "schema")]
mod schema;
mod ser;
mod transcribe;
mod value;
mod value_serde;

pub use de::{from_slice, from_value};
pub use digest::{Digest, canonicalize, digest, digest_json};
pub use error::{Error, Position};
pub use map::Map;
pub use number::Number;
pub use parse::{parse, parse_non_finite, parse_strict};
pub use ser::{to_string, to_string_pretty, to_value, to_vec};
pub use value::Value;

/// The longest JSON text that is read: 32 MiB.
pub const MAX_DOCUMENT_BYTES: usize = 32 << 20;

/// The most values, at any depth, that are parsed into one [`Value`]. A tree of tiny values costs
/// seventy times its text. [`digest_json`] and [`canonicalize`] build no tree and have no such limit.
pub const MAX_VALUES: usize = 500_000;

/// How many arrays and objects may be open at once, in reading and in writing.
pub const MAX_DEPTH: usize = 512;

/// The most digits in an integer, which is also CPython's limit.
pub const MAX_INTEGER_DIGITS: usize = 4300;
