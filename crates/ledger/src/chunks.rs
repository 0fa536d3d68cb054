//! Inputs, compressed and with their repeats stored once.
//!
//! A large input is cut wherever a rolling hash of its last 64 bytes says so, which is at the same
//! places when the next turn of a conversation repeats it. The pieces in the middle become shared
//! chunks. The first and last differ from turn to turn, so they stay in the input's own row, with
//! the list of its chunks.
//!
//! The cuts and the chunks' names are keyed, and differ between agents. A reader of the database
//! sees sizes, and which of one agent's inputs share a chunk, but cannot compute either for a guess.

use std::collections::BTreeMap;

use jiff::Timestamp;
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec;

use crate::sql::Cell;
use crate::{Error, Fault, Reader, SealingKey, Slot, Writer};

/// A smaller input is stored as it is: compressing it would save less than it costs.
const MIN_PACKED_BYTES: usize = 2048;
const COMPRESSION_LEVEL: u8 = 5;
/// The first byte of a packed input's row. That of any other ciphertext is 1.
pub(crate) const PACKED: u8 = 2;

/// A piece is at least `min` bytes long, and on average 2 to the power of `bits` longer.
struct Cut {
    min: usize,
    bits: u32,
}

/// Just long enough to take the salt and the ids with which every input starts.
const FIRST_PIECE: Cut = Cut { min: 1024, bits: 9 };
/// Smaller chunks compress worse, and larger ones leave more of each turn unshared.
const CHUNK: Cut = Cut {
    min: 16 << 10,
    bits: 14,
};
const MAX_PIECE_BYTES: usize = 128 << 10;

type Name = [u8; 16];

/// An input that is ready for [`Writer::keep_input`]. Making one is the costly part, so do that
/// before taking the write lock.
pub struct PackedInput {
    /// The input itself, or compressed: two lengths, the chunks' names, the first and last pieces.
    own: Vec<u8>,
    is_packed: bool,
    ciphertexts: BTreeMap<Name, Vec<u8>>,
}

impl PackedInput {
    /// Packs `plain`, to share chunks with the other inputs of `agent` only.
    ///
    /// # Errors
    /// The system gives no random bytes.
    pub fn new(key: &SealingKey, agent: &str, plain: &[u8]) -> Result<Self, Error> {
        let mut ciphertexts = BTreeMap::new();
        if plain.len() < MIN_PACKED_BYTES {
            return Ok(Self {
                own: plain.into(),
                is_packed: false,
                ciphertexts,
            });
        }
        let gear = Gear::new(key, agent);
        let (first, mut rest) = gear.split(plain, &FIRST_PIECE).unwrap_or((plain, &[]));
        let mut names = Vec::new();
        while let Some((chunk, after)) = gear.split(rest, &CHUNK) {
            let hash = key.mac("chunk name", &[agent.as_bytes(), chunk]);
            let name: Name = hash.first_chunk().copied().unwrap_or_default();
            let compressed = compress_to_vec(chunk, COMPRESSION_LEVEL);
            ciphertexts.insert(name, key.seal(&chunk_place(&name), &compressed)?);
            names.extend(name);
            rest = after;
        }
        let lengths = [names.len(), first.len()].map(|length| (length as u64).to_be_bytes());
        let own = [lengths.as_flattened(), &names, first, rest].concat();
        Ok(Self {
            own: compress_to_vec(&own, COMPRESSION_LEVEL),
            is_packed: true,
            ciphertexts,
        })
    }
}

/// The secret table of a Gear rolling hash.
struct Gear([[u8; 8]; 256]);

impl Gear {
    fn new(key: &SealingKey, agent: &str) -> Self {
        let mut table = [[0; 8]; 256];
        let seed = key.mac("chunk boundaries", &[agent.as_bytes()]);
        blake3::Hasher::new_keyed(&seed)
            .finalize_xof()
            .fill(table.as_flattened_mut());
        Self(table)
    }

    /// The next piece and what follows it, unless `bytes` end before a cut.
    #[expect(
        clippy::indexing_slicing,
        reason = "the table has an entry for each byte"
    )]
    fn split<'a>(&self, bytes: &'a [u8], cut: &Cut) -> Option<(&'a [u8], &'a [u8])> {
        let mut hash = 0_u64;
        for (at, &byte) in bytes.iter().enumerate().skip(cut.min - 64) {
            hash = (hash << 1).wrapping_add(u64::from_le_bytes(self.0[usize::from(byte)]));
            if at >= cut.min && hash.leading_zeros() >= cut.bits || at == MAX_PIECE_BYTES {
                return Some(bytes.split_at(at));
            }
        }
        None
    }
}

fn chunk_place(name: &Name) -> String {
    format!("chunk/{:032x}", u128::from_be_bytes(*name))
}

fn packed_place(index: u64) -> String {
    format!("packed input/{index}")
}

impl Writer<'_> {
    /// Keeps the input of the record at `index`, for good or until `expires`.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn keep_input(
        &mut self,
        index: u64,
        input: &PackedInput,
        expires: Option<Timestamp>,
    ) -> Result<(), Error> {
        self.expire(index, expires)?;
        if !input.is_packed {
            return self.attach(index, Slot::Input, &input.own);
        }
        let mut own = self.keys.sealing.seal(&packed_place(index), &input.own)?;
        own.insert(0, PACKED);
        self.insert_sealed(Slot::Input.name(), index, &own)?;
        for (name, ciphertext) in &input.ciphertexts {
            let sql =
                "INSERT INTO chunks (name, ciphertext) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            self.insert(sql, &[Cell::Bytes(name), Cell::Bytes(ciphertext)])?;
            let sql = "INSERT INTO chunk_uses (owner, name) VALUES (?1, ?2)";
            self.insert(sql, &[index.into(), Cell::Bytes(name)])?;
        }
        Ok(())
    }

    /// Deletes the chunks that only the input of the record at `index` uses.
    pub(crate) fn release_chunks(&mut self, index: u64) -> Result<(), Error> {
        let sql = "DELETE FROM chunks WHERE name IN (
            SELECT name FROM chunk_uses own WHERE owner = ?1 AND NOT EXISTS (
              SELECT 1 FROM chunk_uses other WHERE other.name = own.name AND other.owner <> ?1))";
        self.change(sql, &[index.into()])?;
        self.change("DELETE FROM chunk_uses WHERE owner = ?1", &[index.into()])
            .map(drop)
    }
}

impl Reader<'_> {
    /// The input of the record at `index`, from what follows [`PACKED`] in its row.
    pub(crate) fn unpack(&mut self, index: u64, ciphertext: &[u8]) -> Result<Vec<u8>, Error> {
        let sql = "SELECT name, ciphertext FROM chunks
                   WHERE name IN (SELECT name FROM chunk_uses WHERE owner = ?1)";
        let chunks = self.db.all(sql, &[index.into()], |mut row| {
            Ok((row.bytes()?.to_vec(), row.bytes()?.to_vec()))
        })?;
        let plain = join(
            self.keys.sealing()?,
            index,
            ciphertext,
            &chunks.into_iter().collect(),
        );
        Ok(plain.ok_or(Fault::InputAltered)?)
    }
}

fn join(
    key: &SealingKey,
    index: u64,
    ciphertext: &[u8],
    chunks: &BTreeMap<Vec<u8>, Vec<u8>>,
) -> Option<Vec<u8>> {
    let open = |place: String, ciphertext| decompress_to_vec(&key.open(&place, ciphertext)?).ok();
    let length = |bytes: &[u8; 8]| usize::try_from(u64::from_be_bytes(*bytes)).ok();
    let own = open(packed_place(index), ciphertext)?;
    let (names_length, own) = own.split_first_chunk()?;
    let (first_length, own) = own.split_first_chunk()?;
    let (names, own) = own.split_at_checked(length(names_length)?)?;
    let (first, last) = own.split_at_checked(length(first_length)?)?;
    let mut plain = first.to_vec();
    for name in names.as_chunks().0 {
        plain.extend(open(chunk_place(name), chunks.get(name.as_slice())?)?);
    }
    plain.extend(last);
    Some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cuts_and_names_differ_between_keys_and_between_agents() {
        let mut plain = vec![0; 500_000];
        blake3::Hasher::new().finalize_xof().fill(&mut plain);
        let chunks = |seed, agent| -> Vec<(Name, usize)> {
            let packed = PackedInput::new(&SealingKey::new(&[seed; 32]), agent, &plain).unwrap();
            let chunks = packed.ciphertexts.into_iter();
            chunks
                .map(|(name, ciphertext)| (name, ciphertext.len()))
                .collect()
        };
        let ours = chunks(1, "bot");
        assert!(ours.len() > 8 && ours == chunks(1, "bot"));
        for theirs in [chunks(2, "bot"), chunks(1, "other")] {
            for (name, length) in theirs {
                assert!(ours.iter().all(|our| our.0 != name && our.1 != length));
            }
        }
    }
}
