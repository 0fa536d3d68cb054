//! Reading bytes around a position without a bounds check at every step.

use std::ops::Range;

/// Folded text. Reading outside it gives zero bytes, which belong to no value.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a>(pub(crate) &'a str);

impl<'a> Text<'a> {
    pub(crate) fn bytes(self) -> &'a [u8] {
        self.0.as_bytes()
    }

    pub(crate) fn at(self, at: usize) -> u8 {
        self.bytes().get(at).copied().unwrap_or(0)
    }

    /// The byte `distance` places before `at`.
    pub(crate) fn back(self, at: usize, distance: usize) -> u8 {
        self.at(at.wrapping_sub(distance))
    }

    pub(crate) fn slice(self, range: Range<usize>) -> &'a [u8] {
        self.bytes()
            .get(range.start..range.end.min(self.0.len()))
            .unwrap_or_default()
    }

    pub(crate) fn tail(self, at: usize) -> &'a [u8] {
        self.bytes().get(at..).unwrap_or_default()
    }

    /// Up to `limit` bytes that end at `at`.
    pub(crate) fn behind(self, at: usize, limit: usize) -> &'a [u8] {
        self.slice(at.saturating_sub(limit)..at)
    }

    /// Whether `word` stands at `at`, in any case.
    pub(crate) fn has(self, at: usize, word: &str) -> bool {
        self.slice(at..at + word.len())
            .eq_ignore_ascii_case(word.as_bytes())
    }

    /// The end of the run of `inside` bytes that starts at `at`.
    pub(crate) fn skip(self, at: usize, inside: impl Fn(u8) -> bool) -> usize {
        at + run(self.tail(at), inside)
    }

    /// Like [`Self::skip`], and quicker where runs are long. See [`Self::next`].
    pub(crate) fn skip_long(self, at: usize, inside: impl Fn(u8) -> bool) -> usize {
        self.next(at, |byte| !inside(byte)).unwrap_or(self.0.len())
    }

    /// Like [`Self::skip`], over at most `limit` bytes. Limits are what keeps scanning linear.
    pub(crate) fn skip_up_to(self, at: usize, limit: usize, inside: impl Fn(u8) -> bool) -> usize {
        at + run(self.slice(at..at + limit), inside)
    }

    /// The start of the run of at most `limit` `inside` bytes that ends at `at`.
    pub(crate) fn skip_back(self, at: usize, limit: usize, inside: impl Fn(u8) -> bool) -> usize {
        at - self
            .behind(at, limit)
            .iter()
            .rev()
            .take_while(|&&byte| inside(byte))
            .count()
    }

    /// The first `wanted` byte from `at` on. Whole blocks are tested without a branch, which the
    /// compiler turns into vector instructions as long as `wanted` is plain arithmetic.
    pub(crate) fn next(self, at: usize, wanted: impl Fn(u8) -> bool) -> Option<usize> {
        let (blocks, rest) = self.tail(at).as_chunks::<16>();
        let is_dull =
            |block: &&[u8; 16]| !block.iter().fold(false, |any, &byte| any | wanted(byte));
        let dull = blocks.iter().take_while(is_dull).count();
        let offset = match blocks.get(dull) {
            Some(block) => first_in_block(block, &wanted),
            None => rest.iter().position(|&byte| wanted(byte))?,
        };
        Some(at + 16 * dull + offset)
    }
}

/// The place of the first `wanted` byte. When inlined, this loses its vector instructions.
#[inline(never)]
fn first_in_block(block: &[u8; 16], wanted: impl Fn(u8) -> bool) -> usize {
    let hits = block.map(|byte| if wanted(byte) { u8::MAX } else { 0 });
    u128::from_le_bytes(hits).trailing_zeros() as usize / 8
}

/// How many `inside` bytes `bytes` start with.
fn run(bytes: &[u8], inside: impl Fn(u8) -> bool) -> usize {
    bytes
        .iter()
        .position(|&byte| !inside(byte))
        .unwrap_or(bytes.len())
}

pub(crate) fn is_digit(byte: u8) -> bool {
    byte.is_ascii_digit()
}

pub(crate) fn is_letter(byte: u8) -> bool {
    (byte | 0x20).wrapping_sub(b'a') < 26
}

/// It uses `|`, as the alphabets below do: in a random key, no branch on a byte can be predicted.
pub(crate) fn is_alnum(byte: u8) -> bool {
    is_letter(byte) | is_digit(byte)
}

pub(crate) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

pub(crate) fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r' | crate::fold::ESCAPED_BREAK)
}

/// White space, a control character, or the edge of the text.
pub(crate) fn is_gap(byte: u8) -> bool {
    byte <= b' '
}

pub(crate) fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

pub(crate) fn is_base64(byte: u8) -> bool {
    is_alnum(byte) | (byte == b'+') | (byte == b'/') | (byte == b'=')
}

pub(crate) fn is_base64_url(byte: u8) -> bool {
    is_alnum(byte) | (byte == b'-') | (byte == b'_')
}

/// Whether `word` is, in any case, among the space-separated, lower-case words of `list`.
pub(crate) fn is_one_of(word: &[u8], list: &str) -> bool {
    let list = Text(list);
    let is_entry = |at: usize| {
        is_gap(list.back(at, 1))
            && is_gap(list.at(at + word.len()))
            && list.slice(at..at + word.len()).eq_ignore_ascii_case(word)
    };
    !word.contains(&b' ')
        && word.first().is_some_and(|first| {
            memchr::memchr_iter(first.to_ascii_lowercase(), list.bytes()).any(is_entry)
        })
}

/// The words and numbers of prose or of an identifier: `myAPIKey_2` has `my`, `API`, `Key`, `2`.
pub(crate) fn words(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let is_small = |byte: u8| byte.is_ascii_lowercase() || !byte.is_ascii();
    std::iter::from_fn(move || {
        rest = rest.get(run(rest, |byte| byte.is_ascii() && !is_alnum(byte))..)?;
        let capitals = run(rest, |byte| byte.is_ascii_uppercase());
        let length = match (capitals, run(rest.get(capitals..)?, is_small)) {
            (0, 0) => run(rest, is_digit).max(1),
            (0 | 1, small) | (_, small @ 0) => capitals + small,
            // A plural, as in `SSNs`.
            (_, 1) if rest.get(capitals) == Some(&b's') => capitals + 1,
            _ => capitals - 1,
        };
        let (word, after) = rest.split_at_checked(length)?;
        rest = after;
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn identifiers_split_into_words() {
        let words: Vec<_> = super::words("myAPIKey_2b SSNs, Téléphone".as_bytes()).collect();
        assert_eq!(
            words,
            ["my", "API", "Key", "2", "b", "SSNs", "Téléphone"].map(str::as_bytes)
        );
    }
}
