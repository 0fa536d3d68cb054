//! Finds the URLs in a text, including those that only a browser or a Markdown renderer would see.

use std::ops::Range;

use percent_encoding::percent_decode_str;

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

/// The URLs that are written plainly, in order. `rest` gets the text around them.
pub(super) fn plain<'a>(text: &'a str, rest: &mut String) -> Vec<&'a str> {
    let mut links = Vec::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(['h', 'H', 'w', 'W', '/', '\\']) {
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
    let links = plain(&visible, &mut String::new());
    links.into_iter().map(Into::into).collect()
}

/// The URL that starts at `start`, if one does.
pub(super) fn at(text: &str, start: usize) -> Option<Range<usize>> {
    let (before, rest) = text.split_at_checked(start)?;
    let quote = opening_quote(before);
    let slashes = |it: &str| it.len() - it.trim_start_matches(['/', '\\']).len();
    // Markdown drops a backslash before a mark.
    let starting = |forms: &[&str]| forms.iter().find_map(|form| strip(rest, form));
    let host = match starting(&["https:", "http:", "https\\:", "http\\:"]) {
        Some(after) => after.trim_start_matches(['/', '\\']),
        // `//host` is a URL wherever one is expected, and a comment anywhere else.
        None if slashes(rest) >= 2 && (quote.is_some() || expects_link(before)) => {
            rest.trim_start_matches(['/', '\\'])
        }
        None => starting(&["www.", "www\\."])?,
    };
    // Between an attribute's quotes, a space does not end a URL.
    let written = match quote {
        Some(quote) => host.split(quote).next()?.trim_end(),
        None => unquoted(host),
    };
    (!written.is_empty()).then(|| start..text.len() - host.len() + written.len())
}

fn opening_quote(before: &str) -> Option<char> {
    let before = before.trim_ascii_end();
    let quote = before.chars().next_back()?;
    let earlier = before.strip_suffix(['"', '\'', '<'])?.trim_ascii_end();
    match (earlier.chars().next_back()?, quote) {
        ('(', '<') => Some('>'),
        ('=', '"' | '\'') => Some(quote),
        _ => None,
    }
}

fn expects_link(before: &str) -> bool {
    let before = before.trim_end_matches(['"', '\'', ' ']);
    let is_in_query =
        before.ends_with('=') && before.rsplit(' ').next().is_some_and(|it| it.contains('?'));
    is_in_query
        || ["](", "]:", "url(", "src=", "href="]
            .iter()
            .any(|opening| before.ends_with(opening))
}

/// The rest of a URL in prose, from its host on.
fn unquoted(host: &str) -> &str {
    let is_end = |it: char| it.is_whitespace() || "<>\"`|，、；！？（）「」“”".contains(it);
    let end = host
        .char_indices()
        .find(|&(at, it)| is_end(it) || host.get(at..).is_some_and(|rest| rest.starts_with("](")));
    let (mut link, after) = host.split_at(end.map_or(host.len(), |(at, _)| at));
    // In `https://good.example"@evil.example`, what looks like the host is a user's name.
    let next = after
        .split(|it: char| it.is_whitespace() || it == '/')
        .next();
    if let Some(next) = next.filter(|next| next.contains('@') && !link.contains('/')) {
        return host.get(..link.len() + next.len()).unwrap_or(host);
    }
    let mut unopened = link
        .matches(')')
        .count()
        .saturating_sub(link.matches('(').count());
    loop {
        link = link.trim_end_matches(|it| ".,;:!?'*_~]}’。".contains(it));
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
