//! SHA-256 over canonical bytes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest as _, Sha256};

use crate::Error;
use crate::reader::Reader;
use crate::transcribe::{Sink, transcribe};

/// The SHA-256 of a canonical text, written `sha256:` and 64 lower-case hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The raw hash.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

/// The digest of a Rust value.
///
/// # Errors
///
/// As [`to_string`](crate::to_string).
pub fn digest<T: Serialize + ?Sized>(value: &T) -> Result<Digest, Error> {
    Ok(Digest(Sha256::digest(crate::to_string(value)?).into()))
}

/// The digest of the value that a JSON text holds. It builds no tree.
///
/// # Errors
///
/// As [`parse`](crate::parse()).
pub fn digest_json(json: &[u8]) -> Result<Digest, Error> {
    let mut hasher: Hasher = transcribe(Reader::open(json)?)?;
    hasher.flush("");
    Ok(Digest(hasher.state.finalize().into()))
}

/// The canonical bytes of the value that a JSON text holds.
///
/// # Errors
///
/// As [`parse`](crate::parse()).
pub fn canonicalize(json: &[u8]) -> Result<Vec<u8>, Error> {
    Ok(transcribe::<String>(Reader::open(json)?)?.into_bytes())
}

/// Gathers short pieces, since SHA-256 is fastest over many blocks at once.
struct Hasher {
    state: Sha256,
    pending: Vec<u8>,
}

impl Hasher {
    /// Hashes what is pending, then `text`.
    #[cold]
    fn flush(&mut self, text: &str) {
        self.state.update(&self.pending);
        self.state.update(text);
        self.pending.clear();
    }
}

impl Default for Hasher {
    fn default() -> Self {
        Self {
            state: Sha256::new(),
            // Small enough for an allocator's fast path.
            pending: Vec::with_capacity(1024),
        }
    }
}

impl Sink for Hasher {
    #[inline]
    fn write(&mut self, text: &str) {
        if text.len() <= self.pending.capacity() - self.pending.len() {
            self.pending.extend_from_slice(text.as_bytes());
        } else {
            self.flush(text);
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sha256:")?;
        f.write_str(const_hex::Buffer::<32>::new().format(&self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Accepts only the spelling that `Display` gives, since digests are also compared as text.
impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.strip_prefix("sha256:")
            .filter(|hex| {
                hex.bytes()
                    .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
            })
            .and_then(|hex| const_hex::decode_to_array(hex).ok())
            .map(Self)
            .ok_or(Error::InvalidDigest)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}
