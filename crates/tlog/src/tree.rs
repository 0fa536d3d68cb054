//! The tree of RFC 6962. Provers and verifiers share one description of each path, as the ranges
//! of leaves whose roots it lists.

use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::Error;

/// The SHA-256 hash of a leaf or a subtree.
pub type Hash = [u8; 32];

/// Hashes an entry as a leaf.
pub fn leaf_hash(entry: &[u8]) -> Hash {
    Sha256::new()
        .chain_update([0])
        .chain_update(entry)
        .finalize()
        .into()
}

pub(crate) fn node_hash(left: &Hash, right: &Hash) -> Hash {
    Sha256::new()
        .chain_update([1])
        .chain_update(left)
        .chain_update(right)
        .finalize()
        .into()
}

/// Joins complete subtrees, given from right to left.
pub(crate) fn join(subtrees: impl Iterator<Item = Hash>) -> Hash {
    subtrees
        .reduce(|right, left| node_hash(&left, &right))
        .unwrap_or_else(|| Sha256::digest([]).into())
}

/// The path that shows leaf `index` to be in the tree of `size` leaves.
///
/// `read(row, level)` gives the root of the 2<sup>level</sup> leaves that end at leaf `row`: item
/// `level` of what [`Frontier::push`](crate::Frontier::push) returned for it.
///
/// # Errors
///
/// [`Error::IndexOutOfRange`], and those of `read`.
pub fn prove_inclusion<E: From<Error>>(
    index: u64,
    size: u64,
    mut read: impl FnMut(u64, usize) -> Result<Hash, E>,
) -> Result<Vec<Hash>, E> {
    let ranges = inclusion_ranges(index, size)?;
    ranges
        .into_iter()
        .map(|range| range_root(range, &mut read))
        .collect()
}

/// The path that shows the tree of `new` leaves to extend the tree of `old`. `read` is as for
/// [`prove_inclusion`].
///
/// # Errors
///
/// [`Error::Truncated`] if `old` is the larger, and those of `read`.
pub fn prove_consistency<E: From<Error>>(
    old: u64,
    new: u64,
    mut read: impl FnMut(u64, usize) -> Result<Hash, E>,
) -> Result<Vec<Hash>, E> {
    let ranges = consistency_ranges(old, new)?;
    ranges
        .into_iter()
        .map(|range| range_root(range, &mut read))
        .collect()
}

/// The root that an inclusion path leads to. It means nothing until a trusted key vouches for it.
///
/// # Errors
///
/// If the index or the path's length does not fit the size.
pub fn root_from_inclusion(
    leaf: &Hash,
    index: u64,
    size: u64,
    path: &[Hash],
) -> Result<Hash, Error> {
    let ranges = inclusion_ranges(index, size)?;
    if ranges.len() != path.len() {
        return Err(Error::PathLength);
    }
    Ok(ranges
        .iter()
        .zip(path)
        .fold(*leaf, |hash, (range, sibling)| {
            if range.start < index {
                node_hash(sibling, &hash)
            } else {
                node_hash(&hash, sibling)
            }
        }))
}

/// Checks that `leaf` is at `index` in the tree with this `size` and `root`.
///
/// # Errors
///
/// If it is not, or the path does not fit the size.
pub fn verify_inclusion(
    leaf: &Hash,
    index: u64,
    size: u64,
    path: &[Hash],
    root: &Hash,
) -> Result<(), Error> {
    if root_from_inclusion(leaf, index, size, path)? == *root {
        Ok(())
    } else {
        Err(Error::NotIncluded)
    }
}

/// Checks that the new tree begins with all the leaves of the old one.
///
/// # Errors
///
/// If it does not, or the path does not fit the sizes.
pub fn verify_consistency(
    old_size: u64,
    old_root: &Hash,
    new_size: u64,
    new_root: &Hash,
    path: &[Hash],
) -> Result<(), Error> {
    let ranges = consistency_ranges(old_size, new_size)?;
    if ranges.len() != path.len() {
        return Err(Error::PathLength);
    }
    let start = if old_size == 0 {
        join(std::iter::empty())
    } else {
        *old_root
    };
    let (mut old, mut new) = (start, start);
    for (range, hash) in ranges.iter().zip(path) {
        if range.end == old_size {
            (old, new) = (*hash, *hash);
        } else if range.end < old_size {
            (old, new) = (node_hash(hash, &old), node_hash(hash, &new));
        } else {
            new = node_hash(&new, hash);
        }
    }
    let any_tree_extends_it = old_size == 0 && new_size > 0;
    if old == *old_root && (new == *new_root || any_tree_extends_it) {
        Ok(())
    } else {
        Err(Error::Inconsistent)
    }
}

/// The siblings on the way from leaf `index` to the root.
fn inclusion_ranges(index: u64, size: u64) -> Result<Vec<Range<u64>>, Error> {
    if index >= size {
        return Err(Error::IndexOutOfRange { index, size });
    }
    let (mut tree, mut ranges) = (0..size, Vec::new());
    while tree.end - tree.start > 1 {
        ranges.push(descend(&mut tree, index));
    }
    ranges.reverse();
    Ok(ranges)
}

/// The old tree's last complete subtree, unless that is the whole old tree, then its siblings.
fn consistency_ranges(old: u64, new: u64) -> Result<Vec<Range<u64>>, Error> {
    if old > new {
        return Err(Error::Truncated { old, new });
    }
    let Some(last_old_leaf) = old.checked_sub(1) else {
        return Ok(Vec::new());
    };
    let (mut tree, mut ranges) = (0..new, Vec::new());
    while tree.end != old {
        ranges.push(descend(&mut tree, last_old_leaf));
    }
    if tree.start > 0 {
        ranges.push(tree);
    }
    ranges.reverse();
    Ok(ranges)
}

/// Narrows a tree of two or more leaves to the child that holds `leaf`, and returns the other.
fn descend(tree: &mut Range<u64>, leaf: u64) -> Range<u64> {
    let split = tree.start + (1 << (tree.end - tree.start - 1).ilog2());
    let (left, right) = (tree.start..split, split..tree.end);
    let (child, sibling) = if leaf < split {
        (left, right)
    } else {
        (right, left)
    };
    *tree = child;
    sibling
}

/// A node's root, from the complete subtrees below it: one for each bit set in its width.
fn range_root<E>(
    mut range: Range<u64>,
    read: &mut impl FnMut(u64, usize) -> Result<Hash, E>,
) -> Result<Hash, E> {
    let mut subtrees = Vec::new();
    while !range.is_empty() {
        let level = (range.end - range.start).trailing_zeros();
        subtrees.push(read(range.end - 1, level as usize)?);
        range.end -= 1 << level;
    }
    Ok(join(subtrees.into_iter()))
}
