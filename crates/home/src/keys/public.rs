#![expect(
    clippy::indexing_slicing,
    reason = "indexing a JSON value gives null, never a panic"
)]

use std::path::Path;

use canon_hash::Value;
use diagnostic::Error;
use receipt::Keyring;

use crate::text;

/// What an auditor pins: a Crux keyring, with the log's keys in an extra member, `logKeys`.
#[derive(Debug, Clone)]
pub struct PublicKeys {
    /// The keys that sign records, oldest first.
    pub receipts: Keyring,
    /// The keys that sign checkpoints, oldest first.
    pub logs: Vec<tlog::Verifier>,
}

impl PublicKeys {
    /// Reads a keyring file. A daemon's keyring has no log keys.
    ///
    /// # Errors
    /// The file cannot be read or is not a keyring.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let json = text::read_file(path)?;
        Self::parse(json.as_bytes()).map_err(|error| {
            error
                .at(path.display())
                .with_fix("export it again with `crux-jev key show --keyring`")
        })
    }

    fn parse(json: &[u8]) -> Result<Self, Error> {
        let receipts = Keyring::parse(json).map_err(|error| Error::invalid(error.code(), error))?;
        let names: Option<Vec<String>> =
            canon_hash::from_value(canon_hash::parse_strict(json)?["logKeys"].clone())
                .map_err(|error| Error::from(error).at("logKeys"))?;
        let logs = names
            .iter()
            .flatten()
            .map(|name| name.parse())
            .collect::<Result<_, tlog::Error>>();
        Ok(Self {
            receipts,
            logs: logs.map_err(|error| Error::invalid(error.code(), error))?,
        })
    }

    /// The keyring file's contents.
    pub fn to_value(&self) -> Value {
        let mut keyring = self.receipts.to_value();
        if let Some(members) = keyring.as_object_mut() {
            members.insert(
                "logKeys".into(),
                self.logs.iter().map(ToString::to_string).collect(),
            );
        }
        keyring
    }

    pub(crate) fn write(&self, path: &Path) -> Result<(), Error> {
        text::write_file(path, format!("{}\n", self.to_value()).as_bytes())
    }
}
