//! Checkpoints and proofs, from the subtree hashes kept in each record's row.

use tlog::{Hash, Proof};

use crate::head::Head;
use crate::{Error, Fault, Reader, Record, Writer};

/// A signed checkpoint, with the size that it signs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SignedHead {
    /// The C2SP note.
    pub note: String,
    /// The number of records.
    pub size: u64,
    /// The tree's root.
    pub root: Hash,
}

impl Reader<'_> {
    /// The checkpoint that the last commit signed.
    ///
    /// # Errors
    /// The store cannot be read, or no trusted key signed its head.
    pub fn checkpoint(&mut self) -> Result<SignedHead, Error> {
        let head = Head::load(self.db, self.keys)?;
        Ok(SignedHead {
            size: head.frontier.size(),
            root: head.frontier.root(),
            note: head.into_checkpoint(),
        })
    }

    /// Proves that `record` is under `head`. The proof is checked before it is returned.
    ///
    /// # Errors
    /// The store cannot be read, or the record or the stored hashes were altered.
    pub fn prove(&mut self, record: &Record, head: &SignedHead) -> Result<Proof, Error> {
        let Record { index, .. } = *record;
        let path = tlog::prove_inclusion(index, head.size, |row, level| self.subtree(row, level))?;
        checked_proof(record, path, head)
    }

    /// Proves that `head` extends the tree that `earlier` signed.
    ///
    /// # Errors
    /// It does not: the log was truncated or rewritten. Or the store cannot be read.
    pub fn prove_growth(
        &mut self,
        earlier: &tlog::Checkpoint,
        head: &SignedHead,
    ) -> Result<Vec<Hash>, Error> {
        let path = tlog::prove_consistency(earlier.size(), head.size, |row, level| {
            self.subtree(row, level)
        })?;
        tlog::verify_consistency(
            earlier.size(),
            &earlier.root(),
            head.size,
            &head.root,
            &path,
        )?;
        Ok(path)
    }

    fn subtree(&mut self, index: u64, level: usize) -> Result<Hash, Error> {
        let hash = self.db.one(
            "SELECT hashes FROM records WHERE seq = ?1",
            &[index.into()],
            |mut row| {
                Ok(*row
                    .bytes()?
                    .as_chunks()
                    .0
                    .get(level)
                    .ok_or(Fault::Altered { index })?)
            },
        )?;
        Ok(hash.ok_or(Fault::Deleted { index })?)
    }
}

impl Writer<'_> {
    /// Proves the record that this transaction appended last. It reads nothing.
    ///
    /// The proof must leave only through the write's result: that is withheld unless the commit
    /// succeeds, so no checkpoint of an abandoned tree is ever seen.
    ///
    /// # Errors
    /// `record` is another one.
    pub fn prove_appended(&mut self, record: &Record) -> Result<Proof, Error> {
        let (size, root) = (self.head.frontier.size(), self.head.frontier.root());
        let note = self.keys.log.sign_checkpoint(size, &root);
        // The last leaf's path is the roots of the subtrees before it, smallest first.
        let edge = self.head.previous.to_bytes();
        let path = edge.as_chunks().0.iter().rev().copied().collect();
        checked_proof(record, path, &SignedHead { note, size, root })
    }
}

fn checked_proof(record: &Record, path: Vec<Hash>, head: &SignedHead) -> Result<Proof, Error> {
    let (index, leaf) = (record.index, tlog::leaf_hash(&record.entry()));
    tlog::verify_inclusion(&leaf, index, head.size, &path, &head.root)
        .map_err(|_| Fault::Altered { index })?;
    Ok(Proof {
        index,
        path,
        checkpoint: head.note.clone(),
        extra: None,
    })
}

impl From<tlog::Error> for Error {
    fn from(error: tlog::Error) -> Self {
        Fault::Log(error).into()
    }
}
