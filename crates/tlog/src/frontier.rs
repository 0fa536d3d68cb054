use crate::Error;
use crate::tree::{Hash, join, node_hash};

/// A tree's right edge: all that is needed to append to it and to know its root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frontier {
    size: u64,
    /// One complete subtree for each bit set in `size`, largest first.
    subtrees: Vec<Hash>,
}

impl Frontier {
    /// The empty tree.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of leaves.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The tree's root.
    pub fn root(&self) -> Hash {
        join(self.subtrees.iter().rev().copied())
    }

    /// Appends a leaf. Returns its hash, then the root of each subtree that it completes, from
    /// level 1 upward: two hashes on average, which a store keeps to make proofs from.
    pub fn push(&mut self, leaf: Hash) -> Vec<Hash> {
        let merges = self.size.trailing_ones() as usize;
        let mut completed = Vec::with_capacity(merges + 1);
        let mut top = leaf;
        completed.push(top);
        for left in self.subtrees.drain(self.subtrees.len() - merges..).rev() {
            top = node_hash(&left, &top);
            completed.push(top);
        }
        self.subtrees.push(top);
        self.size += 1;
        completed
    }

    /// The hashes, to be stored beside [`size`](Self::size).
    pub fn to_bytes(&self) -> Vec<u8> {
        self.subtrees.as_flattened().to_vec()
    }

    /// Reads back [`to_bytes`](Self::to_bytes).
    ///
    /// # Errors
    ///
    /// If the number of hashes does not fit `size`.
    pub fn from_bytes(size: u64, bytes: &[u8]) -> Result<Self, Error> {
        match bytes.as_chunks() {
            (subtrees, []) if subtrees.len() == size.count_ones() as usize && size < u64::MAX => {
                Ok(Self {
                    size,
                    subtrees: subtrees.to_vec(),
                })
            }
            _ => Err(Error::MalformedFrontier),
        }
    }
}
