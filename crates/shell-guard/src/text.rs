//! Text that is only partly known.
//!
//! A value is an ordinary string in which a marker stands for each run of unknown characters.
//! Markers survive concatenation, pipes and parsing again, so `sh -c "ls $(curl …)"` needs no
//! special case. A marker typed by the user can only make a command look less known.

use std::collections::BTreeMap;

/// Text that is known only at run time.
pub(crate) const UNKNOWN: &str = "\u{FFFD}";
/// Unknown text that came from the network.
pub(crate) const DOWNLOADED: &str = "\u{FDD0}";
/// Unknown text that holds credentials.
pub(crate) const SECRET: &str = "\u{FDD1}";
/// Unknown text that lists processes by name or by owner.
pub(crate) const PROCESSES: &str = "\u{FDD2}";
/// A credential that a tool has just printed. Only programs that print their input pass it on.
pub(crate) const TOKEN: &str = "\u{FDD3}";

pub(crate) const MARKERS: [char; 5] = ['\u{FFFD}', '\u{FDD0}', '\u{FDD1}', '\u{FDD2}', '\u{FDD3}'];

pub(crate) fn is_known(text: &str) -> bool {
    text.is_ascii() || !text.contains(MARKERS)
}

/// Unknown text that was computed from `sources`, and so is as tainted as they are.
pub(crate) fn derived_from<'a>(sources: impl IntoIterator<Item = &'a str>) -> String {
    let mut derived = UNKNOWN.to_owned();
    for source in sources.into_iter().filter(|source| !is_known(source)) {
        for taint in [DOWNLOADED, SECRET, PROCESSES] {
            if source.contains(taint) && !derived.contains(taint) {
                derived.push_str(taint);
            }
        }
    }
    derived
}

/// The entry of a space-separated table that equals `word`.
pub(crate) fn entry(table: &'static str, word: &str) -> Option<&'static str> {
    table.split_ascii_whitespace().find(|entry| *entry == word)
}

/// Whether `word` [`fits`] an entry of a space-separated table.
pub(crate) fn listed(table: &str, word: &str) -> bool {
    fitting(table, word).is_some()
}

/// The first entry of a space-separated table that `word` [`fits`].
pub(crate) fn fitting<'a>(table: &'a str, word: &str) -> Option<&'a str> {
    // Most of the analysis is spent here, so only entries with the right first byte are looked at.
    let bytes = table.as_bytes();
    let first = word.bytes().next().unwrap_or(b'*');
    memchr::memchr2_iter(first, b'*', bytes).find_map(|at| {
        let (before, rest) = bytes.split_at(at);
        let starts_entry = before.last().is_none_or(u8::is_ascii_whitespace);
        if !starts_entry || !starts_alike(rest, word) {
            return None;
        }
        let entry = table.get(at..)?.split_ascii_whitespace().next()?;
        fits(entry, word).then_some(entry)
    })
}

/// The rows of a table under each of their names, which spaces or `|` separate.
pub(crate) fn index<T: Copy>(
    rows: impl Iterator<Item = (&'static str, T)>,
) -> BTreeMap<&'static str, Vec<T>> {
    let mut index = BTreeMap::<_, Vec<_>>::new();
    for (names, row) in rows {
        for name in names.split([' ', '|']) {
            index.entry(name).or_default().push(row);
        }
    }
    index
}

/// Whether an entry agrees with `word` up to its end or its `*`.
fn starts_alike(entry: &[u8], word: &str) -> bool {
    let mut word = word.bytes();
    entry
        .iter()
        .take_while(|byte| **byte != b'*' && !byte.is_ascii_whitespace())
        .all(|byte| word.next() == Some(*byte))
}

/// Whether `word` is `entry`, in which one `*` stands for any text.
pub(crate) fn fits(entry: &str, word: &str) -> bool {
    let (entry, word) = (entry.as_bytes(), word.as_bytes());
    let alike = entry
        .iter()
        .zip(word)
        .take_while(|(a, b)| a == b && **a != b'*')
        .count();
    match (entry.split_at(alike).1, word.split_at(alike).1) {
        ([b'*', end @ ..], rest) => rest.ends_with(end),
        (entry, word) => entry.is_empty() && word.is_empty(),
    }
}

/// Decodes the backslash escapes of `$'…'`, `printf` and `echo -e`.
pub(crate) fn unescape(text: &str) -> String {
    let mut decoded = String::new();
    let mut rest = text;
    while let Some((before, escape)) = rest.split_once('\\') {
        decoded.push_str(before);
        let mut chars = escape.chars();
        let (character, after) = match chars.next() {
            Some('x') => code_point(chars.as_str(), 16, 2),
            Some('u') => code_point(chars.as_str(), 16, 4),
            Some('U') => code_point(chars.as_str(), 16, 8),
            Some('0') => code_point(escape, 8, 4),
            Some('1'..='7') => code_point(escape, 8, 3),
            Some('n') => ('\n', chars.as_str()),
            Some('t') => ('\t', chars.as_str()),
            Some('r') => ('\r', chars.as_str()),
            Some('e' | 'E') => ('\x1b', chars.as_str()),
            Some(literal @ ('\\' | '\'' | '"')) => (literal, chars.as_str()),
            _ => ('\\', escape),
        };
        decoded.push(character);
        rest = after;
    }
    decoded + rest
}

fn code_point(text: &str, radix: u32, most_digits: usize) -> (char, &str) {
    let length = text
        .chars()
        .take(most_digits)
        .take_while(|c| c.is_digit(radix))
        .count();
    let (digits, rest) = text.split_at(length);
    let character = u32::from_str_radix(digits, radix)
        .ok()
        .and_then(char::from_u32);
    (character.unwrap_or(char::REPLACEMENT_CHARACTER), rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4096, ..Default::default() })]
        #[test]
        fn a_table_is_searched_as_if_entry_by_entry(table in "[aé* \n]{0,12}", word in "[aé* ]{0,3}") {
            let expected = table.split_ascii_whitespace().find(|entry| match entry.split_once('*') {
                Some((start, end)) => word.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
                None => *entry == word,
            });
            prop_assert_eq!(super::fitting(&table, &word), expected);
        }
    }
}
