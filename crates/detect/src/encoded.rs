//! Binary data written as base64. A megabyte of it spells an IBAN or a key's prefix by chance, and
//! a mask there would corrupt the file.
//!
//! The data is known by the bytes around a finding, never by a label such as `base64,`. Hex needs
//! no rule of its own: no detector accepts a value that has hex digits glued to it.

use std::ops::Range;

use crate::fold::ESCAPED_BREAK;
use crate::text::{Text, is_alnum, is_base64_url, is_blank};
use crate::{Kind, Span};

/// How many bytes are read on each side of a finding.
const REACH: usize = 100;
/// The fewest bytes that can be told from words.
const MIN_SAMPLE: usize = 32;
/// The widths at which encoders wrap their lines.
const WIDTHS: Range<usize> = 56..REACH;

/// Drops the findings that are a stretch of encoded data.
pub(crate) fn drop_chance_findings(text: Text<'_>, spans: &mut Vec<Span>) {
    spans.sort_by_key(|span| span.start);
    // A real finding is no evidence of data, so that a list of keys is not taken for it.
    let mut floor = 0;
    spans.retain(|span| {
        let is_chance = [is_standard, is_base64_url]
            .iter()
            .any(|&alphabet| is_inside(text, *span, floor, alphabet));
        if !is_chance {
            floor = floor.max(span.end);
        }
        !is_chance
    });
}

fn is_standard(byte: u8) -> bool {
    is_alnum(byte) || matches!(byte, b'+' | b'/')
}

/// Whether the text after `floor` is data in this alphabet, and `span` a part of it.
fn is_inside(text: Text<'_>, span: Span, floor: usize, alphabet: fn(u8) -> bool) -> bool {
    let run_before =
        |at: usize| text.skip_back(at, at.saturating_sub(floor).min(REACH), alphabet)..at;
    let before = run_before(span.start);
    let above = run_before(previous_line_end(text, before.start).unwrap_or(0));
    if before.is_empty() && above.is_empty() {
        return false;
    }
    let end = text.skip_up_to(span.start, 3 * REACH, alphabet);
    let is_whole = end >= span.end || end == span.start + 3 * REACH || text.at(end) == b'=';
    // A number with which the run ends was appended to it.
    if !is_whole || (end == span.end && span.kind != Kind::Secret && !is_break(text.at(end))) {
        return false;
    }
    let width = end - before.start;
    // The last line of wrapped data is shorter, but so is a value on a line of its own.
    let is_wrapped = WIDTHS.contains(&above.len())
        && (width == above.len() || (width < above.len() && before.len() >= MIN_SAMPLE / 2));
    if is_wrapped {
        return is_data(text.slice(above));
    }
    let after = text.slice(span.end..end);
    width >= REACH
        && (is_data(text.slice(before.clone()))
            || (before.len() >= 8 && after.len() >= 2 * MIN_SAMPLE && is_data(after)))
}

fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r' | ESCAPED_BREAK)
}

/// Where the line before ends, if only indentation stands between it and `at`.
fn previous_line_end(text: Text<'_>, at: usize) -> Option<usize> {
    let line = text.skip_back(at, 32, is_blank);
    Some(text.skip_back(line, 2, is_break)).filter(|&end| end < line)
}

/// Two fifths of base64 are capitals. Paths and slugs have fewer, or many dashes.
fn is_data(sample: &[u8]) -> bool {
    let count = |wanted: fn(&u8) -> bool| sample.iter().filter(|byte| wanted(byte)).count();
    sample.len() >= MIN_SAMPLE
        && 8 * count(u8::is_ascii_uppercase) >= sample.len()
        && 5 * count(|byte| matches!(byte, b'-' | b'_')) <= sample.len()
        && count(u8::is_ascii_lowercase) > 0
}
