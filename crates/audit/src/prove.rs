//! Checkpoints, proofs and the check of a whole ledger.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use diagnostic::Error;
use home::{OpenHome, record};
use ledger::Audit;
use serde::Serialize;
use tlog::{Checkpoint, Hash, Verifier};

use super::trail::kept_policy;
use super::{Period, Progress, find};

/// What a check of a log or a bundle established.
#[derive(Debug, Clone, Serialize)]
pub struct Verified {
    /// What the check could not show, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<&'static str>,
    /// Always true: a failure is an error.
    pub verified: bool,
    /// How many records were checked.
    pub records: u64,
    /// Whether they are all that the checkpoint covers, rather than a period or a selection.
    pub complete: bool,
    /// The period of which they were shown to be all the records that the checkpoint covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<Period>,
    /// Whether each record's own signatures were checked too.
    pub signatures: bool,
    /// Whether the facts were checked too, which needs the ledger and its private keys.
    pub facts: bool,
    /// The log's name.
    pub origin: String,
    /// The size of the signed tree.
    pub size: u64,
    /// Its root, in base64.
    pub root: String,
    /// The size of the earlier checkpoint that the log was shown to extend.
    pub extends: Option<u64>,
}

impl Verified {
    /// The result for a log that was checked from its first record up to `checkpoint`.
    pub fn whole(checkpoint: &Checkpoint, signatures: bool, earlier: Option<&Checkpoint>) -> Self {
        Self {
            notice: None,
            verified: true,
            records: checkpoint.size(),
            complete: true,
            period: None,
            signatures,
            facts: false,
            origin: checkpoint.origin().into(),
            size: checkpoint.size(),
            root: BASE64_STANDARD.encode(checkpoint.root()),
            extends: earlier.map(Checkpoint::size),
        }
    }
}

/// The signed note of the last commit. Keep it where this machine cannot change it.
///
/// # Errors
/// The ledger cannot be read, or its head does not verify.
pub fn checkpoint(home: &OpenHome) -> Result<String, Error> {
    home.read_public(|reader, _| Ok(reader.checkpoint()?.note))
        .map_err(Error::in_audit)
}

/// Checks every record, searchable column, fact and kept policy against the signed checkpoint.
/// With `earlier`, also that the log has only grown since that note.
///
/// # Errors
/// The first fault found, as [`ErrorKind::Unverified`](diagnostic::ErrorKind::Unverified).
pub fn verify_log(
    home: &OpenHome,
    earlier: Option<&str>,
    signatures: bool,
    progress: Progress<'_>,
) -> Result<Verified, Error> {
    let verified = home.read_public(|reader, keys| {
        let earlier = earlier
            .map(|note| open_earlier(note, &keys.logs))
            .transpose()?;
        let head = reader.audit(&Audit {
            keyring: &keys.receipts,
            signatures,
            progress,
        })?;
        if let Some(earlier) = &earlier {
            reader.prove_growth(earlier, &head)?;
        }
        for hash in reader.policy_hashes()? {
            kept_policy(reader, &hash)?;
        }
        Ok(Verified {
            facts: home.has_private_keys(),
            ..Verified::whole(
                &Checkpoint::verify(&head.note, &keys.logs)?,
                signatures,
                earlier.as_ref(),
            )
        })
    });
    verified.map_err(Error::in_audit)
}

/// A C2SP proof file that holds the record and shows it to be in the log.
///
/// # Errors
/// There is no such record, or it was altered.
pub fn prove(home: &OpenHome, receipt_id: &str) -> Result<String, Error> {
    let proof = home.read_public(|reader, _| {
        let (record, head) = (find(reader, receipt_id)?, reader.checkpoint()?);
        record::self_contained(reader.prove(&record, &head)?, &record)
    });
    proof.map_err(Error::in_audit)
}

/// The record as a COSE_Sign1 statement with its receipt of inclusion.
///
/// # Errors
/// As [`prove()`], or the log has only one record.
pub fn prove_cose(home: &OpenHome, receipt_id: &str) -> Result<Vec<u8>, Error> {
    let statement = home.read(|reader, keychain| {
        let keys = &keychain.ledger;
        let (record, mut head) = (find(reader, receipt_id)?, reader.checkpoint()?);
        // Just after a rotation the head bears the old key, and the export needs the new one.
        head.note = keys.log.sign_checkpoint(head.size, &head.root);
        receipt::cose::export(
            &record.sealed,
            &reader.prove(&record, &head)?,
            &keys.receipt,
            &keys.log,
        )
        .map_err(|error| {
            Error::invalid(error.code(), error)
                .with_fix("leave out --cose, or wait for a second record")
        })
    });
    statement.map_err(Error::in_audit)
}

/// A proof that the log extends an earlier checkpoint.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Growth {
    /// The earlier checkpoint's size.
    pub old_size: u64,
    /// The size of `checkpoint`.
    pub new_size: u64,
    /// The RFC 6962 consistency proof, each hash in base64.
    pub path: Vec<String>,
    /// The current checkpoint.
    pub checkpoint: String,
}

/// Proves that the log extends the checkpoint `earlier`: `old_size`, `new_size`, the RFC 6962
/// consistency `path` in base64, and the new `checkpoint`.
///
/// # Errors
/// `earlier` is not this log's, or the log does not extend it.
pub fn prove_growth(home: &OpenHome, earlier: &str) -> Result<Growth, Error> {
    let proof = home.read_public(|reader, keys| {
        let (earlier, head) = (open_earlier(earlier, &keys.logs)?, reader.checkpoint()?);
        let path = encode_path(&reader.prove_growth(&earlier, &head)?);
        Ok(Growth {
            old_size: earlier.size(),
            new_size: head.size,
            path,
            checkpoint: head.note,
        })
    });
    proof.map_err(Error::in_audit)
}

/// Copies one snapshot of the ledger to a new file, while writers carry on. Keys are not copied.
///
/// # Errors
/// `to` exists or cannot be written.
pub fn backup(home: &OpenHome, to: &Path) -> Result<(), Error> {
    if to.exists() {
        return Err(
            Error::invalid("file_exists", format!("{} exists", to.display()))
                .with_fix("name a new file"),
        );
    }
    // Made under another name, so that a copy cut short is never taken for a backup.
    let folder = home::text::folder_of(to);
    let scratch = tempfile::tempdir_in(folder).map_err(|error| Error::cannot_write(to, error))?;
    let partial = scratch.path().join("partial");
    home.ledger().backup(&partial)?;
    std::fs::rename(partial, to)
        .and_then(|()| home::text::sync_folder(folder))
        .map_err(|error| Error::cannot_write(to, error))
}

pub(super) fn open_earlier(note: &str, trusted: &[Verifier]) -> Result<Checkpoint, Error> {
    Checkpoint::verify(note, trusted)
        .map_err(|error| Error::from(error).at("the earlier checkpoint"))
}

pub(super) fn encode_path(path: &[Hash]) -> Vec<String> {
    path.iter()
        .map(|hash| BASE64_STANDARD.encode(hash))
        .collect()
}
