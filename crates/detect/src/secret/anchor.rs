//! A search for many words at once that is built by the compiler, so that it costs a short-lived
//! process nothing.

use crate::text::Text;

const BITS: u32 = 14;

/// A hash set of the first three bytes of some words, in any case. It may report a position where
/// none of them starts, but misses none.
pub(super) struct Anchors([bool; 1 << BITS]);

#[expect(
    clippy::indexing_slicing,
    reason = "a slot has `BITS` bits, and the rest runs at compile time"
)]
impl Anchors {
    pub(super) const fn of(words: &[&str]) -> Self {
        let mut anchors = Self([false; 1 << BITS]);
        let mut index = 0;
        while index < words.len() {
            anchors.add(words[index]);
            index += 1;
        }
        anchors
    }

    pub(super) const fn add(&mut self, word: &str) {
        let word = word.as_bytes();
        if word.len() > 2 {
            self.0[slot([word[0], word[1], word[2], 0])] = true;
            return;
        }
        // A word of two bytes is the prefix of a hexadecimal key.
        let mut digit = 0;
        while digit < 16 {
            self.0[slot([word[0], word[1], b"0123456789abcdef"[digit], 0])] = true;
            digit += 1;
        }
    }

    /// The next position, from `from` on, where one of the words may start.
    pub(super) fn next(&self, text: Text<'_>, from: usize) -> Option<usize> {
        // Eight positions to a branch.
        let mut rest = text.tail(from);
        while let Some(block) = rest.first_chunk::<11>()
            && !block
                .array_windows()
                .fold(false, |any, &window| any | self.0[slot(window)])
        {
            rest = &rest[8..];
        }
        let at = text.0.len() - rest.len();
        let at_the_end = || {
            let &[a, b, c] = rest.last_chunk()?;
            self.0[slot([a, b, c, 0])].then(|| rest.len() - 3)
        };
        Some(
            at + rest
                .array_windows()
                .position(|&window| self.0[slot(window)])
                .or_else(at_the_end)?,
        )
    }
}

/// Hashes the first three bytes; reading a fourth makes it one load.
const fn slot(bytes: [u8; 4]) -> usize {
    let folded = u32::from_le_bytes(bytes) | 0x0020_2020;
    // The factor's low byte is zero, which shifts the fourth byte out.
    (folded.wrapping_mul(0x3779_b100) >> (32 - BITS)) as usize
}
