//! Private keys in PEM, OpenSSH, SSH.com and PGP armour, and in PuTTY's files.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use crate::Kind;
use crate::scan::Scan;
use crate::text::{Text, is_base64, is_digit, is_gap};

pub(crate) const BEGIN: &str = "-----BEGIN";
pub(crate) const PUTTY: &str = "Private-Lines:";
pub(crate) const SSH2: &str = "SSH2 ";
/// The most bytes of headers, quotes and indentation between two lines of key material.
pub(crate) const MAX_GAP: usize = 200;
/// Base64 this long is key material rather than a word.
pub(crate) const MIN_LINE: usize = 32;

pub(super) fn find(scan: &mut Scan<'_>) {
    static STARTS: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(BEGIN));
    let text = scan.text;
    for start in STARTS.find_iter(text.bytes()) {
        let label = start + BEGIN.len();
        let label_end = label_end(text, label);
        let is_private = memmem::find(text.slice(label..label_end), b"PRIVATE KEY").is_some();
        if let Some(end) = is_private.then(|| block_end(text, label_end + 5)).flatten() {
            scan.report(Kind::Secret, start..end);
        }
    }
}

/// The private part of a key of PuTTY or SSH.com, if its header is at `start`.
pub(super) fn after_header(text: Text<'_>, start: usize) -> Option<Range<usize>> {
    if text.tail(start).starts_with(SSH2.as_bytes()) && text.behind(start, 6) == b"BEGIN " {
        let end = label_end(text, start);
        let is_private = text.behind(end, 12) == b"PRIVATE KEY ";
        return Some(start..is_private.then(|| block_end(text, end + 4))??);
    }
    let count = start + PUTTY.len() + 1;
    if !text.has(start, PUTTY) || !is_digit(text.at(count)) {
        return None;
    }
    Some(start..block_end(text, text.skip_up_to(count, 4, is_digit))?)
}

fn label_end(text: Text<'_>, label: usize) -> usize {
    text.skip_up_to(label, 40, |byte| {
        byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' '
    })
}

/// The end of the closing line or, in a key that was cut short, of the last key material.
/// Code that only names the markers has neither.
fn block_end(text: Text<'_>, body: usize) -> Option<usize> {
    let mut material_end = None;
    let mut is_only_base64 = true;
    let mut at = body;
    while at < text.0.len() && at - material_end.unwrap_or(body) <= MAX_GAP {
        if text.has(at, "-----") {
            let has_body = material_end.is_some()
                || (is_only_base64 && text.slice(body..at).iter().any(|&byte| is_base64(byte)));
            if has_body && text.has(at, "-----END") {
                return Some(text.skip_up_to(label_end(text, at + 8), 5, |byte| byte == b'-'));
            }
            break;
        }
        let end = text.skip(at, is_base64);
        // The line at which a key was cut, or its last one, can be of any length.
        let is_next_line = at - material_end.unwrap_or(body) <= 4
            && matches!(text.back(at, 1), b'\n' | crate::fold::ESCAPED_BREAK);
        let is_last_line =
            is_next_line && text.at(end) != b' ' && super::value::is_random(text.slice(at..end));
        if end - at >= MIN_LINE || is_last_line {
            material_end = Some(end);
        }
        if end == at {
            // Brackets would carry the span out of the JSON string that holds the key.
            if matches!(text.at(at), b'{' | b'}' | b'[' | b']') {
                break;
            }
            is_only_base64 &= is_gap(text.at(at));
        }
        at = end.max(at + 1);
    }
    material_end
}
