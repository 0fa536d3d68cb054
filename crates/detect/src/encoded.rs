//! Binary data written as base64. A megabyte of it spells an IBAN or a key's prefix by chance, and
//! a mask there would corrupt the file.
//!
//! The data is known by the bytes around a finding, never by a label such as `base64,`. Unbroken hex
//! needs no rule of its own: no detector accepts a value that has hex digits glued to it.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::text::{Text, is_alnum, is_base64_url, is_blank, is_break};
use crate::{Kind, Span, number};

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
            .any(|&alphabet| is_inside(text, *span, floor, alphabet))
            || is_in_hex_dump(text, *span);
        if !is_chance {
            floor = floor.max(span.end);
        }
        !is_chance
    });
}

/// Where a text holds base64 or hex of at least 100 bytes, wrapped over lines or not.
pub(crate) fn stretches(text: Text<'_>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut from = 0;
    while let Some(start) = text.next(from, is_alnum) {
        let run_end = |at: usize| text.skip(at, is_standard).max(text.skip(at, is_base64_url));
        let mut line = start..run_end(start);
        // The first line may be shorter, because it shares its width with a label.
        let mut width = None;
        while width.is_none_or(|width| width == line.len()) && is_break(text.at(line.end)) {
            let next = text.skip_up_to(text.skip_up_to(line.end, 2, is_break), 32, is_blank);
            let next = next..run_end(next);
            let is_full = WIDTHS.contains(&next.len()) && width.is_none_or(|it| it == next.len());
            let is_last = width.is_some_and(|width| next.len() < width)
                && (text.at(next.end) == b'=' || is_data(text.slice(next.clone())));
            if line.len() < MIN_SAMPLE || !(is_full || is_last) {
                break;
            }
            width = width.or(Some(next.len()));
            line = next;
        }
        from = line.end;
        let all = text.slice(start..from);
        let is_hex = || {
            all.iter()
                .all(|&byte| byte.is_ascii_hexdigit() || byte <= b' ')
        };
        if all.len() >= REACH && (is_data(all) || is_hex()) {
            found.push(start..text.skip_up_to(from, 2, |byte| byte == b'='));
        }
    }
    found
}

/// The text that `value` is the base64 of, if it is.
pub(crate) fn decoded_text(value: &[u8]) -> Option<String> {
    let text = String::from_utf8(STANDARD.decode(value).ok()?).ok()?;
    (!text.contains(|c: char| c.is_control() && !c.is_ascii_whitespace())).then_some(text)
}

/// Whether all of `value` is base64, and not merely a word whose letters could be.
pub(crate) fn is_encoded(value: &[u8]) -> bool {
    let is_mixed = value.iter().skip(1).any(u8::is_ascii_uppercase) || value.ends_with(b"=");
    is_mixed
        && (decoded_text(value).is_some()
            || ((is_data(value) || value.ends_with(b"=")) && STANDARD.decode(value).is_ok()))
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

/// Whether `span` lies among groups of hex digits of one width, as `xxd` and `hexdump` print them.
fn is_in_hex_dump(text: Text<'_>, span: Span) -> bool {
    let is_hex = |byte: u8| byte.is_ascii_hexdigit();
    let width = text.skip_up_to(span.start, 9, is_hex) - span.start;
    if !number::KINDS.contains(span.kind)
        || !matches!(width, 2 | 4 | 8)
        || text.at(span.start + width) != b' '
    {
        return false;
    }
    let is_part = |byte| is_hex(byte) || byte == b' ';
    let groups = |range| {
        text.slice(range)
            .split(|&byte| byte == b' ')
            .filter(|group| !group.is_empty())
    };
    let before = groups(text.skip_back(span.start, 48, is_part)..span.start).rev();
    let after = groups(span.start..text.skip_up_to(span.start, 50, is_part));
    let is_group = |group: &&[u8]| group.len() == width;
    let mut digits = before
        .take_while(is_group)
        .chain(after.take_while(is_group))
        .flatten();
    digits.clone().count() >= 32 && digits.any(u8::is_ascii_alphabetic)
}

/// Where the line before ends, if only indentation stands between it and `at`.
fn previous_line_end(text: Text<'_>, at: usize) -> Option<usize> {
    let line = text.skip_back(at, 32, is_blank);
    Some(text.skip_back(line, 2, is_break)).filter(|&end| end < line)
}

/// Two fifths of the base64 of compressed data are capitals; paths and slugs have fewer, or many
/// dashes. Uncompressed data has runs of zero bytes or of 255, which become `AAA` and `//`.
fn is_data(sample: &[u8]) -> bool {
    let count = |wanted: fn(&u8) -> bool| sample.iter().filter(|byte| wanted(byte)).count();
    let is_mixed = || {
        8 * count(u8::is_ascii_uppercase) >= sample.len()
            && 5 * count(|byte| matches!(byte, b'-' | b'_')) <= sample.len()
            && count(u8::is_ascii_lowercase) > 0
    };
    let has_runs = || {
        let runs = sample.array_windows().filter(|three| {
            matches!(
                three,
                [b'A', b'A', b'A'] | [b'/', b'/', _] | [b'_' | b'-', b'_', _]
            )
        });
        (runs.count() >= 3 && count(u8::is_ascii_uppercase) > 0)
            || 4 * count(|&byte| byte == b'A') >= sample.len()
    };
    sample.len() >= MIN_SAMPLE && (is_mixed() || has_runs())
}
