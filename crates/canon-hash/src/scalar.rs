//! How CPython spells strings and floats.

use crate::scan;

/// Writes `repr(float)`, for a finite float.
///
/// zmij's digits are Python's. Its layout differs in two ways: it stays positional down to `1e-5`
/// instead of `1e-4`, and does not pad the exponent to two digits.
pub(crate) fn write_float(out: &mut String, float: f64) {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format_finite(float);
    if !(1e-9..1e-4).contains(&float.abs()) {
        out.push_str(text);
    } else if let Some((mantissa, exponent)) = text.split_once('e') {
        out.extend([mantissa, "e-0", exponent.trim_start_matches(['-', '0'])]);
    } else {
        let sign = if float < 0.0 { "-" } else { "" };
        let (first, rest) = text.trim_start_matches(['-', '0', '.']).split_at(1);
        let point = if rest.is_empty() { "" } else { "." };
        out.extend([sign, first, point, rest, "e-05"]);
    }
}

/// Whether a float's JSON text is its `repr`, where that shows without converting it.
///
/// A decimal of at most 15 digits survives the trip through a float, so no shorter one names the
/// same float. What remains is layout: no exponent, no padding zero, and not below `0.0001`.
#[inline]
pub(crate) fn is_plainly_repr(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    unsigned.len() <= 16
        && unsigned
            .iter()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'.'))
        && (!unsigned.ends_with(b"0") || unsigned.ends_with(b".0"))
        && !unsigned.starts_with(b"0.0000")
}

pub(crate) fn write_string(out: &mut String, text: &str) {
    out.push('"');
    write_unquoted(out, text);
    out.push('"');
}

pub(crate) fn write_unquoted(out: &mut String, mut text: &str) {
    loop {
        let (plain, rest) = text.split_at(scan::plain(text.as_bytes()));
        out.push_str(plain);
        let mut characters = rest.chars();
        let Some(special) = characters.next() else {
            return;
        };
        write_character(out, special);
        text = characters.as_str();
    }
}

/// Writes one character of a string, escaped only if JSON demands it.
pub(crate) fn write_character(out: &mut String, character: char) {
    match character {
        '"' => out.push_str("\\\""),
        '\\' => out.push_str("\\\\"),
        '\n' => out.push_str("\\n"),
        '\r' => out.push_str("\\r"),
        '\t' => out.push_str("\\t"),
        '\u{8}' => out.push_str("\\b"),
        '\u{c}' => out.push_str("\\f"),
        ..' ' => {
            let mut hex = const_hex::Buffer::<1>::new();
            out.extend(["\\u00", hex.format(&[character as u8])]);
        }
        _ => out.push(character),
    }
}
