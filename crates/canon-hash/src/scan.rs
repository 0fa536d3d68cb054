//! Finds the end of a run of ordinary bytes, sixteen at a time.

use wide::u8x16;

/// How many bytes come before the first quote, backslash or control character.
#[inline]
pub(crate) fn plain(bytes: &[u8]) -> usize {
    length_before(bytes, |here, _| quote_or_control(here) | is(here, b'\\'))
}

/// As [`plain`], but it also passes `\n`, by far the commonest escape in prose.
#[inline]
pub(crate) fn plain_lines(bytes: &[u8]) -> usize {
    length_before(bytes, |here, next| {
        quote_or_control(here) | (is(here, b'\\') & !is(next, b'n'))
    })
}

/// How many decimal digits come first.
#[inline]
pub(crate) fn digits(bytes: &[u8]) -> usize {
    length_before(bytes, |here, _| !at_most(here - u8x16::splat(b'0'), 9))
}

/// How much of JSON's whitespace comes first.
#[inline]
pub(crate) fn whitespace(bytes: &[u8]) -> usize {
    length_before(bytes, |here, _| {
        !(is(here, b' ') | is(here, b'\n') | is(here, b'\r') | is(here, b'\t'))
    })
}

/// `stops` marks lanes, given sixteen bytes and the byte after each.
#[cfg_attr(not(debug_assertions), inline(always))]
fn length_before(bytes: &[u8], stops: impl Fn(u8x16, u8x16) -> u8x16) -> usize {
    let mut rest = bytes;
    while let Some(window) = rest.first_chunk() {
        let marks = mark(window, &stops);
        if marks != 0 {
            return bytes.len() - rest.len() + marks.trailing_zeros() as usize;
        }
        rest = rest.split_at(16).1;
    }
    bytes.len() - rest.len() + length_in_tail(rest, stops)
}

/// For the last sixteen bytes or fewer.
#[cold]
fn length_in_tail(tail: &[u8], stops: impl Fn(u8x16, u8x16) -> u8x16) -> usize {
    let mut window = [0; 17];
    window.split_at_mut(tail.len()).0.copy_from_slice(tail);
    tail.len()
        .min(mark(&window, stops).trailing_zeros() as usize)
}

#[inline]
fn mark(window: &[u8; 17], stops: impl Fn(u8x16, u8x16) -> u8x16) -> i32 {
    let ([here @ .., _], [_, next @ ..]) = (window, window);
    stops(u8x16::new(*here), u8x16::new(*next)).move_mask()
}

/// Flipping one bit swaps the quote with the space, which puts it next to the control characters.
#[inline]
fn quote_or_control(bytes: u8x16) -> u8x16 {
    at_most(bytes ^ u8x16::splat(b'"' ^ b' '), b' ')
}

#[inline]
fn is(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.cmp_eq(u8x16::splat(byte))
}

#[inline]
fn at_most(bytes: u8x16, limit: u8) -> u8x16 {
    bytes.min(u8x16::splat(limit)).cmp_eq(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_judged_alike_at_every_offset() {
        for before in 0..40 {
            for byte in 0..=u8::MAX {
                let bytes = [vec![b'7'; before], vec![byte, b'n']].concat();
                let is_special = byte < 0x20 || b"\"\\".contains(&byte);
                let length = |stops| if stops { before } else { bytes.len() };
                assert_eq!(plain(&bytes), length(is_special));
                assert_eq!(plain_lines(&bytes), length(is_special && byte != b'\\'));
                assert_eq!(digits(&bytes), before + usize::from(byte.is_ascii_digit()));

                let bytes = [vec![b' '; before], vec![byte]].concat();
                let is_whitespace = b" \n\r\t".contains(&byte);
                assert_eq!(whitespace(&bytes), before + usize::from(is_whitespace));
            }
        }
    }
}
