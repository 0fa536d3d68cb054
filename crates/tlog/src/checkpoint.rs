use crate::{Error, Hash, Verifier, note};

/// A tree head that a trusted key signed. Only [`Checkpoint::verify`] makes one.
///
/// ```compile_fail
/// let forged = tlog::Checkpoint { origin: String::new(), size: 1, root: [0; 32] };
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    origin: String,
    size: u64,
    root: Hash,
}

impl Checkpoint {
    /// Reads a C2SP checkpoint. Signatures by other keys, such as witnesses', are skipped.
    ///
    /// # Errors
    ///
    /// Unless the note is well formed, every signature by a trusted key holds, and one of those
    /// keys bears the origin's name.
    pub fn verify(note: &str, trusted: &[Verifier]) -> Result<Self, Error> {
        let note = note::as_written(note);
        let (text, signers) = note::open(&note, trusted)?;
        if text.lines().any(str::is_empty) {
            return Err(Error::MalformedCheckpoint("it has an empty line"));
        }
        let mut lines = text.lines();
        let origin = lines.next().unwrap_or_default();
        let size = lines.next().and_then(note::parse_decimal);
        let size = size.ok_or(Error::MalformedCheckpoint("line 2 is not a size"))?;
        let root = lines.next().and_then(note::parse_hash);
        let root = root.ok_or(Error::MalformedCheckpoint("line 3 is not a base64 hash"))?;
        if !signers.iter().any(|key| key.name() == origin) {
            return Err(Error::OriginMismatch);
        }
        Ok(Self {
            origin: origin.to_owned(),
            size,
            root,
        })
    }

    /// The log's name.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The number of entries.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The tree's root.
    pub fn root(&self) -> Hash {
        self.root
    }
}
