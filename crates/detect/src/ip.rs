//! IP addresses. The standard library says what is well formed; this module says what is meant
//! as an address rather than as a version, a slice or a path in code.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use crate::Kind;
use crate::cue::{Cue, Cues};
use crate::scan::Scan;
use crate::text::{Text, is_alnum, is_digit, is_letter};

/// Whether these four dotted numbers are an address.
pub(crate) fn is_v4(text: Text<'_>, key: &str, range: Range<usize>) -> bool {
    let Range { start, end } = range;
    let continues = (text.back(start, 1) == b'.' && is_digit(text.back(start, 2)))
        || (text.at(end) == b'.' && is_digit(text.at(end + 1)));
    // `pkg==1.2.3.4`, `linux-2.6.16.60`, and a browser's `Chrome/120.0.0.0`.
    let is_version = matches!(text.behind(start, 2), b"==" | b">=" | b"<=" | b"~=")
        || (text.back(start, 1) == b'-'
            && is_letter(text.back(start, 2))
            && text.at(start + 1) == b'.')
        || (text.back(start, 1) == b'/'
            && is_letter(text.back(start, 2))
            && text.behind(end, 4) == b".0.0"
            && text.at(end) != b'/');
    !continues
        && !is_version
        && !is_letter(text.back(start, 1))
        && !text.at(end).is_ascii_lowercase()
        && text
            .0
            .get(start..end)
            .is_some_and(|address| address.parse::<Ipv4Addr>().is_ok())
        && !Cues::around(text, key, range).label(Cue::Version)
}

pub(crate) fn find_v6(scan: &mut Scan<'_>) {
    let text = scan.text;
    let is_part = |byte: u8| byte.is_ascii_hexdigit() || byte == b':' || byte == b'.';
    let mut from = 0;
    while let Some(colon) = memchr::memchr(b':', text.tail(from)).map(|offset| from + offset) {
        let mut start = text.skip_back(colon, 4, |byte| byte.is_ascii_hexdigit());
        from = text.skip(colon, is_part);
        if is_alnum(text.back(start, 1)) || (start == colon && text.at(colon + 1) != b':') {
            // The colon ends a label, as in `addr:2001:db8::1`.
            start = colon + 1;
        }
        if !(3..=46).contains(&(from - start)) || is_alnum(text.at(from)) || text.at(from) == b'_' {
            continue;
        }
        let written = text.0[start..from].trim_end_matches('.');
        let address = written
            .strip_suffix(':')
            .filter(|rest| !rest.ends_with(':'))
            .unwrap_or(written);
        let is_slice = text.back(start, 1) == b'[' && is_alnum(text.back(start, 2));
        if is_typical_v6(address) && !is_slice && address.parse::<Ipv6Addr>().is_ok() {
            scan.report(Kind::Ip, start..start + address.len());
        }
    }
}

/// Leaves out `f64::E`, `dead::beef` and fingerprints of eight bytes, which all parse.
fn is_typical_v6(address: &str) -> bool {
    let groups = || address.split(':').filter(|group| !group.is_empty());
    let has_long_group = groups().any(|group| group.len() >= 4);
    let has_both_cases =
        address.contains(char::is_uppercase) && address.contains(char::is_lowercase);
    address == "::1"
        || (!has_both_cases
            && address.bytes().any(is_digit)
            && has_long_group
            && (groups().count() > 1 || address.ends_with("::") && address.starts_with(['2', 'f'])))
}
