//! Keys that no word calls a key, known by being random where little else is: the whole value of an
//! environment variable, as in `ACME=…`, or a long tail after a short prefix, as in `acm_…`.

use std::ops::Range;

use super::name::{ATTRIBUTES, HARMLESS_KEYS};
use super::value;
use crate::fold::ESCAPED_BREAK;
use crate::scan::Scan;
use crate::text::{Text, is_alnum, is_base64_url, is_letter, is_one_of, is_quote, words};

const MAX_KEY: usize = 128;
const MAX_NAME: usize = 48;
/// The ids of API objects in mixed case are shorter than this.
const MIN_TAIL: usize = 32;
/// Words for other things that look random, besides those that the names of secrets rule out.
const OTHER_THINGS: &str = "user username client account tenant org zone bucket commit rev revision head base tag \
    branch build run container node pod volume span request req call msg resp toolu chatcmpl cursor page nonce state \
    seed iv data payload body content text input output result expected value blob hex b bytes sum crc integrity \
    cert folder doc sheet model pk cs price sid cid txn tx challenge boundary";

/// Whether `token`, a whole run of the characters that keys are made of, is such a key.
pub(super) fn is_key(scan: &Scan<'_>, token: Range<usize>) -> bool {
    let text = scan.text;
    let written = text.slice(token.clone());
    written.len() <= MAX_KEY
        && text.at(token.end) != b'='
        && (is_variables_value(text, token.clone()) || has_prefix(text, token))
        && written.iter().copied().all(is_base64_url)
        && !is_other_thing(scan.key.as_bytes())
        && value::is_generated(written)
}

fn is_other_thing(name: &[u8]) -> bool {
    let lists = [OTHER_THINGS, ATTRIBUTES, HARMLESS_KEYS];
    let lower = name.to_ascii_lowercase();
    // The words of `ACMECLIENTID` cannot be told apart.
    let endings = ["id", "user", "public", "hash", "sum"];
    words(name).any(|word| lists.iter().any(|list| is_one_of(word, list)))
        || endings
            .iter()
            .any(|ending| lower.ends_with(ending.as_bytes()))
}

/// `NAME=token` at the start of a line, or after `export`.
fn is_variables_value(text: Text<'_>, token: Range<usize>) -> bool {
    let sign = text.skip_back(token.start, 1, is_quote);
    if text.back(sign, 1) != b'=' {
        return false;
    }
    let start = text.skip_back(sign - 1, MAX_NAME, |byte| is_alnum(byte) || byte == b'_');
    let (name, written) = (text.slice(start..sign - 1), text.slice(token));
    // These are the lengths of a commit's name and of SHA-256.
    let is_hex_key = written.iter().all(u8::is_ascii_hexdigit)
        && written.len() >= 20
        && !matches!(written.len(), 40 | 64);
    (matches!(text.back(start, 1), 0 | b'\n' | ESCAPED_BREAK)
        || text.behind(start, 7) == b"export ")
        && name.len() >= 4
        && !is_other_thing(name)
        && (is_hex_key || value::is_scrambled(written))
}

/// A few letters, a joint and a long tail in mixed case, with no label that makes it an id.
fn has_prefix(text: Text<'_>, token: Range<usize>) -> bool {
    let joint = text.skip_up_to(token.start, 6, is_letter);
    let (prefix, tail) = (
        text.slice(token.start..joint),
        text.slice(joint + 1..token.end),
    );
    if prefix.len() < 3 || !matches!(text.at(joint), b'_' | b'-') || tail.len() < MIN_TAIL {
        return false;
    }
    let label_end = text.skip_back(token.start, 8, |byte| !is_alnum(byte));
    let label = text.slice(text.skip_back(label_end, MAX_NAME, is_base64_url)..label_end);
    // A line of wrapped base64 has one of the usual widths, or follows another.
    let is_data = matches!(token.len(), 60 | 64 | 72 | 76) || label.len() == MAX_NAME;
    let has_one_case =
        prefix.iter().all(u8::is_ascii_lowercase) || prefix.iter().all(u8::is_ascii_uppercase);
    has_one_case
        && !is_data
        && !is_other_thing(prefix)
        && !is_other_thing(label)
        && value::is_scrambled(tail)
        && value::is_dense(tail)
}
