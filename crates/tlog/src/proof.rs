use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::{Checkpoint, Error, Hash, Verifier, leaf_hash, note, verify_inclusion};

const FORMAT: &str = "c2sp.org/tlog-proof@";
const VERSION: &str = "v1";

/// A claim that an entry is in a log. As text, a C2SP `.tlog-proof` file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    /// The entry's zero-based position.
    pub index: u64,
    /// The inclusion path, the leaf's sibling first.
    pub path: Vec<Hash>,
    /// The signed checkpoint that the path leads to.
    pub checkpoint: String,
    /// Data that travels with the proof. Nothing vouches for it, unless the entry derives from it.
    pub extra: Option<Vec<u8>>,
}

impl Proof {
    /// Checks that a trusted log holds `entry` at [`index`](Self::index).
    ///
    /// # Errors
    ///
    /// Those of [`Checkpoint::verify`], then of [`verify_inclusion`].
    pub fn verify(&self, entry: &[u8], trusted: &[Verifier]) -> Result<Checkpoint, Error> {
        let checkpoint = Checkpoint::verify(&self.checkpoint, trusted)?;
        verify_inclusion(
            &leaf_hash(entry),
            self.index,
            checkpoint.size(),
            &self.path,
            &checkpoint.root(),
        )?;
        Ok(checkpoint)
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{FORMAT}{VERSION}")?;
        if let Some(extra) = &self.extra {
            writeln!(f, "extra {}", BASE64_STANDARD.encode(extra))?;
        }
        writeln!(f, "index {}", self.index)?;
        for hash in &self.path {
            writeln!(f, "{}", BASE64_STANDARD.encode(hash))?;
        }
        write!(f, "\n{}", self.checkpoint)
    }
}

impl FromStr for Proof {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = note::as_written(text);
        let (head, checkpoint) = text
            .split_once("\n\n")
            .ok_or(Error::MalformedProof("it has no checkpoint"))?;
        let mut lines = head.lines().peekable();
        match lines.next().and_then(|line| line.strip_prefix(FORMAT)) {
            Some(VERSION) => {}
            Some(_) => return Err(Error::UnsupportedVersion),
            None => {
                return Err(Error::MalformedProof(
                    "it does not begin with c2sp.org/tlog-proof@v1",
                ));
            }
        }
        let extra = lines
            .next_if(|line| line.starts_with("extra "))
            .and_then(|line| line.strip_prefix("extra "))
            .map(|encoded| BASE64_STANDARD.decode(encoded))
            .transpose()
            .map_err(|_| Error::MalformedProof("`extra` is not base64"))?;
        let index = lines
            .next()
            .and_then(|line| note::parse_decimal(line.strip_prefix("index ")?))
            .ok_or(Error::MalformedProof("`index` is missing or not a number"))?;
        let path =
            lines
                .map(note::parse_hash)
                .collect::<Option<_>>()
                .ok_or(Error::MalformedProof(
                    "a line of the path is not a base64 hash",
                ))?;
        Ok(Self {
            index,
            path,
            checkpoint: checkpoint.to_owned(),
            extra,
        })
    }
}
