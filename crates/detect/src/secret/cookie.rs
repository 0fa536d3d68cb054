//! The values of cookies that stand for a session. Preferences such as `theme=dark` stay.

use std::ops::Range;

use super::value;
use crate::Kind;
use crate::scan::Scan;
use crate::text::{is_alnum, is_blank, is_gap, is_one_of, is_quote};

/// How much of a header is read. Servers commonly refuse a longer one.
pub(crate) const MAX_COOKIES: usize = 8 * 1024;

/// Parts of the names of cookies that identify a user.
const SESSION_NAMES: [&str; 9] = [
    "sess", "sid", "token", "auth", "jwt", "srf", "secret", "remember", "login",
];

/// Searches the `name=value; name=value` list at `start`, and returns where it ends.
pub(super) fn find(scan: &mut Scan<'_>, start: usize) -> usize {
    let text = scan.text;
    let is_opening = |byte| is_quote(byte) || matches!(byte, b'\\' | b'[');
    let mut at = text.skip_up_to(start, 8, is_opening);
    let mut end = start;
    while at - start < MAX_COOKIES {
        let name =
            at..text.skip_up_to(at, 128, |byte| is_alnum(byte) || b"_-.%$[]".contains(&byte));
        if name.is_empty() {
            break;
        }
        at = name.end;
        if text.at(at) == b'=' {
            let opening = text.skip_up_to(at + 1, 8, is_opening);
            let first = if is_alnum(text.at(opening)) {
                opening
            } else {
                at + 1
            };
            // A date has a comma and spaces in it.
            let is_date = is_one_of(text.slice(name.clone()), "expires");
            let value = first..text.skip(first, |byte| {
                !is_quote(byte)
                    && !matches!(byte, b';' | b'\\')
                    && if is_date {
                        byte >= b' '
                    } else {
                        !is_gap(byte) && byte != b','
                    }
            });
            at = value.end;
            if first > name.end + 1 {
                at = text.skip_up_to(at, first - name.end - 1, is_opening);
            }
            if !is_date && is_session(scan, name, text.slice(value.clone())) {
                scan.report(Kind::Secret, value);
            }
            end = at;
        }
        if !matches!(text.at(at), b';' | b',') {
            break;
        }
        at = text.skip_up_to(at + 1, 4, is_blank);
    }
    end
}

fn is_session(scan: &Scan<'_>, name: Range<usize>, value: &[u8]) -> bool {
    let sample = value.get(..value::MAX_PHRASE).unwrap_or(value);
    let is_named = || {
        let mut starts = name.clone();
        starts.any(|at| SESSION_NAMES.iter().any(|part| scan.text.has(at, part)))
    };
    let has_digit = sample.iter().any(u8::is_ascii_digit);
    !is_one_of(
        scan.text.slice(name.clone()),
        "path domain max-age samesite",
    ) && ((sample.len() >= 16 && value::is_random(sample))
        || (sample.len() >= if has_digit { 6 } else { 12 } && is_named()))
        && !value::is_placeholder(sample)
        && !sample.contains(&b'(')
}
