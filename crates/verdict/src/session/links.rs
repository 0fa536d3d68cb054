//! Finds the URLs in a text, including those that only a browser or a Markdown renderer would see.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::words::is_host;
use crate::text::is_invisible;

/// The named references that can spell the start of a URL. Letters have none.
const ENTITIES: [(&str, char); 6] = [
    ("colon;", ':'),
    ("sol;", '/'),
    ("bsol;", '\\'),
    ("period;", '.'),
    ("Tab;", '\t'),
    ("NewLine;", '\n'),
];

const SLASHES: [char; 2] = ['/', '\\'];
/// How far past a host an `@` is looked for. A longer run of text is taken as a part of the URL.
const MAX_LOGIN_BYTES: usize = 1024;

/// The URLs that are written plainly from the byte `from` on. `rest` gets the text around them.
pub(super) fn plain<'a>(text: &'a str, from: usize, rest: &mut String) -> Vec<&'a str> {
    let mut links = Vec::new();
    let mut copied = from;
    let searched = text.get(from..).unwrap_or_default();
    for (offset, _) in searched.match_indices(['h', 'H', 'w', 'W', '/', '\\']) {
        let start = from + offset;
        if let Some(link) = (start >= copied).then(|| at(text, start)).flatten() {
            rest.extend(text.get(copied..start));
            rest.push(' ');
            copied = link.end;
            links.extend(text.get(link));
        }
    }
    rest.extend(text.get(copied..));
    links
}

/// The URLs in a text that has no plain ones, once its escapes are undone.
pub(super) fn disguised(text: &str) -> Vec<String> {
    let decoded = without_entities(&percent_decode_str(text).decode_utf8_lossy());
    let narrow = |it: char| match u32::from(it) {
        0x3002 | 0xff61 => '.',
        wide @ 0xff01..=0xff5e => char::from((wide - 0xfee0) as u8),
        _ => it,
    };
    // Browsers drop tabs and line ends from a URL.
    let is_kept = |it: &char| !is_invisible(*it);
    let visible: String = decoded.chars().map(narrow).filter(is_kept).collect();
    let links = plain(&visible, 0, &mut String::new());
    links.into_iter().map(Into::into).collect()
}

/// The URL that starts at `start`, if one does.
pub(super) fn at(text: &str, start: usize) -> Option<Range<usize>> {
    let (before, rest) = text.split_at_checked(start)?;
    // Markdown drops a backslash before a mark.
    let starting = |forms: &[&str]| forms.iter().find_map(|form| strip(rest, form));
    let host = match starting(&["https:", "http:", "https\\:", "http\\:"]) {
        Some(after) => after.trim_start_matches(SLASHES),
        None => starting(&["www.", "www\\."]).or_else(|| after_slashes(before, rest))?,
    };
    let written = match Opening::of(before) {
        Some(Opening::Quote(quote)) => host.split(quote).next()?.trim_end(),
        opening => unquoted(host, opening),
    };
    (!written.is_empty()).then(|| start..text.len() - host.len() + written.len())
}

/// The markup before a URL, which decides where it ends.
#[derive(Clone, Copy, PartialEq)]
enum Opening {
    /// As in `href="`. Up to the closing quote, not even a space ends the URL.
    Quote(char),
    /// As in `href=` or `[name]:`.
    Attribute,
    /// As in `[text](` or `url(`.
    Target,
}

impl Opening {
    fn of(before: &str) -> Option<Self> {
        let before = before.trim_ascii_end();
        let earlier = before.strip_suffix(['"', '\'', '<']).unwrap_or(before);
        let earlier = earlier.trim_ascii_end();
        let ends_with = |end: &str| {
            let last = earlier.get(earlier.len().saturating_sub(end.len())..);
            last.is_some_and(|last| last.eq_ignore_ascii_case(end))
        };
        if !["=", "](", "]:", "url("].into_iter().any(ends_with) {
            return None;
        }
        Some(match before.chars().next_back()? {
            '<' => Self::Quote('>'),
            quote @ ('"' | '\'') => Self::Quote(quote),
            '=' | ':' => Self::Attribute,
            _ => Self::Target,
        })
    }
}

/// `//host` is a URL wherever one is expected or a domain follows, and a comment anywhere else.
fn after_slashes<'a>(before: &str, rest: &'a str) -> Option<&'a str> {
    let rest = rest.strip_prefix(SLASHES)?.strip_prefix(SLASHES)?;
    // After a colon, they belong to another scheme.
    let is_joined = before.ends_with(|it: char| it.is_alphanumeric() || ":/\\".contains(it));
    if is_joined && !before.ends_with("]:") {
        return None;
    }
    let host = rest.trim_start_matches(SLASHES);
    let mut name = host.split(|it: char| !it.is_alphanumeric() && !".-".contains(it));
    (Opening::of(before).is_some() || is_host(name.next()?.trim_end_matches('.'))).then_some(host)
}

/// The rest of a URL that is not in quotes, from its host on.
fn unquoted(host: &str, opening: Option<Opening>) -> &str {
    let (mut has_path, mut depth) = (false, 0);
    let is_end = |&(at, it): &(usize, char)| {
        has_path |= it == '/';
        depth += i32::from(it == '(') - i32::from(it == ')');
        // A browser takes almost any mark as a part of the host that markup gives it.
        let is_in_host = opening.is_some() && !has_path;
        match it {
            ')' => depth < 0 && opening == Some(Opening::Target),
            '>' if opening == Some(Opening::Attribute) => true,
            _ if is_in_host => it.is_ascii_whitespace(),
            ']' => host.get(at..).is_some_and(|rest| rest.starts_with("](")),
            '。' => has_path,
            _ => it.is_whitespace() || "<>\"`|，、；！？（）「」“”".contains(it),
        }
    };
    let end = host.char_indices().find(is_end);
    let (mut link, after) = host.split_at(end.map_or(host.len(), |(at, _)| at));
    if !link.contains('/') {
        // In `https://good.example"@evil.example`, what looks like the host is a user's name.
        let mut next = after.split(|it: char| it.is_whitespace() || it == '/');
        let next = next.next().unwrap_or_default();
        // Shown as plain text, `(https://good.example).evil.example` may be one host too.
        let goes_on = opening == Some(Opening::Target) && next.trim_end_matches('.').contains('.');
        if goes_on || next.contains('@') || next.len() > MAX_LOGIN_BYTES {
            return host.get(..link.len() + next.len()).unwrap_or(host);
        }
    }
    let mut unopened = link
        .matches(')')
        .count()
        .saturating_sub(link.matches('(').count());
    loop {
        link = link.trim_end_matches(|it| ".,;:!?'*_~]}’。…»«،؟।".contains(it));
        match link.strip_suffix(')').filter(|_| unopened > 0) {
            Some(shorter) => (link, unopened) = (shorter, unopened - 1),
            None => return link,
        }
    }
}

fn without_entities(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (character, rest) = entity(piece).unwrap_or(('&', piece));
        plain.push(character);
        plain.push_str(rest);
    }
    plain
}

/// The character that the text after an ampersand stands for, and what follows it.
fn entity(text: &str) -> Option<(char, &str)> {
    let Some(number) = text.strip_prefix('#') else {
        let named = |(name, character)| Some((character, text.strip_prefix(name)?));
        return ENTITIES.into_iter().find_map(named);
    };
    let (radix, number) = strip(number, "x").map_or((10, number), |hex| (16, hex));
    let rest = number.trim_start_matches(|it: char| it.is_digit(radix));
    let code = u32::from_str_radix(number.strip_suffix(rest)?, radix).ok()?;
    Some((
        char::from_u32(code)?,
        rest.strip_prefix(';').unwrap_or(rest),
    ))
}

/// `text` without `prefix`, in any case.
pub(super) fn strip<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
