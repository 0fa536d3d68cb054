//! Splits a stream into lines.

use std::io::{BufRead, Read};

use super::MAX_LINE_BYTES;
use crate::result::shrink;

/// Each line with its line break.
///
/// A line that is too long is not held in memory. In its place comes its envelope, padded to stay
/// too long, so that the session still refuses it and can tell which request has failed.
pub fn lines(mut source: impl BufRead) -> impl Iterator<Item = Vec<u8>> {
    const LIMIT: usize = MAX_LINE_BYTES + "\r\n".len();
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let mut limited = source.by_ref().take(LIMIT as u64);
        let length = limited.read_until(b'\n', &mut line).ok()?;
        if length == LIMIT && !line.ends_with(b"\n") {
            let rest = source.by_ref().bytes().map_while(Result::ok);
            let rest = rest.take_while(|it| *it != b'\n');
            line = shrink(line.into_iter().chain(rest), 1);
            line.resize(LIMIT, b' ');
        }
        (length > 0).then_some(line)
    })
}
