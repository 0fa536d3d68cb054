//! Checks that need only pinned public keys: no home, no ledger and no network.

use std::path::Path;

use canon_hash::Value;
use diagnostic::Error;
use home::keys::PublicKeys;
use home::{Env, Home};
use receipt::{Expected, Receipt, Sealed};
use tlog::Proof;

use super::Entry;

/// Someone who trusts a log's public keys and nothing else.
#[derive(Debug, Clone)]
pub struct Auditor {
    pub(super) keys: PublicKeys,
}

impl Auditor {
    /// Trusts the keyring `named`, else `CRUX_RECEIPT_KEYRING`, else this home's own.
    /// Keys that come with the evidence are never trusted.
    ///
    /// # Errors
    /// There is no keyring, or it pins no log key.
    pub fn new(env: &Env, named: Option<&Path>) -> Result<Self, Error> {
        const FIX: &str =
            "get `crux-jev key show --keyring` from the log's owner, and name it with --keyring";
        let path = match named
            .map(Path::to_owned)
            .or_else(|| env.path("CRUX_RECEIPT_KEYRING"))
        {
            Some(path) => path,
            None => Home::locate(env)
                .ok()
                .map(|home| home.keyring())
                .filter(|path| path.exists())
                .ok_or_else(|| {
                    Error::invalid("no_keyring", "no public key is pinned").with_fix(FIX)
                })?,
        };
        let keys = PublicKeys::read(&path)?;
        if keys.logs.is_empty() {
            return Err(Error::invalid(
                "no_log_key",
                format!("{} has no `logKeys`", path.display()),
            )
            .with_fix(FIX));
        }
        Ok(Self { keys })
    }

    /// Checks a proof file from [`prove`](crate::prove()), and gives the record in it.
    ///
    /// # Errors
    /// The record or its place in the log does not verify.
    pub fn verify_proof(&self, proof: &str) -> Result<Entry, Error> {
        let proof: Proof = proof.parse()?;
        let record = proof
            .extra
            .as_deref()
            .and_then(|json| canon_hash::parse_strict(json).ok());
        let record = record.ok_or_else(|| {
            Error::unverified("malformed_proof", "the proof does not hold its record")
        })?;
        let (entry, receipt) = self.verify_record(&record)?;
        proof.verify(&entry, &self.keys.logs)?;
        Ok(Entry::from_receipt(proof.index, &receipt))
    }

    /// Checks a statement from [`prove_cose`](crate::prove_cose()), and gives its record.
    ///
    /// # Errors
    /// The statement or its receipt of inclusion does not verify.
    pub fn verify_cose(&self, statement: &[u8]) -> Result<Entry, Error> {
        let statement = receipt::cose::verify(
            statement,
            &self.keys.receipts,
            &self.keys.logs,
            &Expected::default(),
        )
        .map_err(|rejection| Error::unverified(rejection.code(), rejection))?;
        Ok(Entry::from_receipt(statement.index(), statement.receipt()))
    }

    /// Checks both signatures of a record, and derives its entry in the log.
    pub(super) fn verify_record(&self, record: &Value) -> Result<([u8; 64], Receipt), Error> {
        let malformed = |error: receipt::Error| Error::unverified(error.code(), error);
        let receipt = receipt::UnverifiedReceipt::from_value(record)
            .map_err(malformed)?
            .verify(&self.keys.receipts, &Expected::default())
            .map_err(|rejection| Error::unverified(rejection.code(), rejection))?;
        let sealed = Sealed::from_record(record).map_err(malformed)?;
        Ok((receipt::log_entry(&sealed.body, &sealed.stamp), receipt))
    }
}
