//! When two values are the same, and when a value stands whole in a text.

use std::ops::Range;

use detect::{Kind, Kinds};

use super::links::{self, strip};

/// A value without the differences that cannot change where it leads.
#[derive(Debug, PartialEq)]
pub(super) struct Normal {
    /// For a URL, whether its scheme is `https`.
    secure: Option<bool>,
    /// An address or a host in lower case, then any path as it was written.
    pub(super) text: String,
}

impl Normal {
    pub(super) fn of(value: &str) -> Self {
        let (secure, rest) = match (strip(value, "https://"), strip(value, "http://")) {
            (Some(rest), _) => (Some(true), rest),
            (_, Some(rest)) => (Some(false), rest),
            _ => (None, value),
        };
        let (host, path) = split_host(rest);
        let text = if is_address(rest) {
            rest.to_ascii_lowercase()
        } else if is_host(host) || secure.is_some() && !host.contains('@') && !host.is_empty() {
            let path = if path == "/" { "" } else { path };
            host.to_ascii_lowercase() + &path.replace("&amp;", "&")
        } else {
            value.to_owned()
        };
        // `https://jo@example.com` is a login, and not that address.
        let is_login = secure.is_some() && host.contains('@');
        Self {
            secure,
            text: if is_login { value.to_owned() } else { text },
        }
    }

    /// Whether this vouches for `used`. An `https` URL does not vouch for its `http` form.
    pub(super) fn covers(&self, used: &Self) -> bool {
        self.text == used.text && (self.secure, used.secure) != (Some(true), Some(false))
    }
}

/// What stands before a URL's path, query or fragment, and the rest.
pub(super) fn split_host(text: &str) -> (&str, &str) {
    text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()))
}

pub(super) fn is_host(text: &str) -> bool {
    let name = text.trim_end_matches(|it: char| it.is_ascii_digit());
    let name = name.strip_suffix(':').unwrap_or(text);
    let is_label =
        |it: &str| !it.is_empty() && it.chars().all(|it| it.is_alphanumeric() || it == '-');
    let is_top_level = |it: &str| it.len() > 1 && it.chars().all(char::is_alphabetic);
    name.rsplit_once('.')
        .is_some_and(|(rest, last)| is_top_level(last) && rest.split('.').all(is_label))
}

/// Whether `text` is one address, in a form that every mail program reads alike.
pub(super) fn is_address(text: &str) -> bool {
    let is_plain = |it: char| it.is_alphanumeric() || "._+-'".contains(it);
    text.split_once('@').is_some_and(|(user, host)| {
        !user.is_empty() && user.chars().all(is_plain) && is_host(host) && !host.contains(':')
    })
}

/// The values in one field. That is each address, if it holds only addresses with or without
/// names, and otherwise the whole field.
pub(super) fn values(field: &str) -> Vec<&str> {
    let field = field.trim_ascii();
    let mut addresses = Vec::new();
    let mut rest = field;
    while !rest.is_empty() {
        let Some((address, after)) = mailbox(rest) else {
            return vec![field];
        };
        addresses.push(address);
        rest = after.trim_start_matches([',', ';', ' ']);
        if rest.len() == after.len() && !rest.is_empty() {
            return vec![field];
        }
    }
    addresses
}

/// The address in `jo@example.com` or `Jo <jo@example.com>` at the start of `text`, and what follows.
fn mailbox(text: &str) -> Option<(&str, &str)> {
    let bare = text.split_at(text.find([',', ';', ' ']).unwrap_or(text.len()));
    if is_address(bare.0) {
        return Some(bare);
    }
    let (name, rest) = text.split_once('<')?;
    let (address, after) = rest.split_once('>')?;
    let name = name.trim_ascii();
    let quoted = name.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    let marks = if quoted.is_some() {
        " .'’-,()"
    } else {
        " .'’-"
    };
    let name = quoted.unwrap_or(name);
    let is_name = name == address
        || name
            .chars()
            .all(|it| it.is_alphanumeric() || marks.contains(it));
    (is_name && is_address(address)).then_some((address, after))
}

/// The words of a text, without the punctuation around them. A URL or an address is one word.
pub(super) fn words(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at
            + text
                .get(at..)?
                .find(|it| !is_gap(it) && !"'_#№\u{feff}".contains(it))?;
        let rest = text.get(start..)?;
        let link = links::at(text, start).map(|link| link.len());
        let length = link.unwrap_or_else(|| word_length(rest));
        at = start + length;
        let word = rest.get(..length)?;
        let bare = word.trim_end_matches(['.', '\'', '_']);
        let word = match bare.strip_suffix("'s").unwrap_or(bare) {
            bare if link.is_none() && !bare.is_empty() => bare,
            _ => word,
        };
        Some((start..start + word.len(), word))
    })
}

fn word_length(text: &str) -> usize {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let mut has_path = false;
    for (at, character) in text.char_indices() {
        has_path |= character == '/';
        let is_inner = match character {
            ',' => at > 0 && is_digit(at - 1) && is_digit(at + 1),
            '?' | '=' | ':' => has_path && text.get(at + 1..).is_some_and(starts_word),
            _ => false,
        };
        if is_unspaced(character) && at == 0 {
            return character.len_utf8();
        } else if is_unspaced(character) || is_gap(character) && !is_inner {
            return at;
        }
    }
    text.len()
}

fn starts_word(text: &str) -> bool {
    text.starts_with(|it| !is_gap(it))
}

/// Anything else joins words, so that an unusual character never leaves a part standing alone.
fn is_gap(character: char) -> bool {
    character.is_whitespace()
        || "\"<>()[]{},;:=?!|`*«»–—‘’“”„‚¿¡،؛؟।…、。「」『』，；：！？（）".contains(character)
}

/// Chinese, Japanese, Korean and Thai prose touches a value with no space between.
fn is_unspaced(letter: char) -> bool {
    matches!(u32::from(letter), 0xe00..=0xeff | 0x3040..=0xd7ff) && letter.is_alphabetic()
}

/// Whether `value` is one whole word of `text`, or a run of them.
pub(super) fn stands_whole(value: &str, text: &str) -> bool {
    let (normal, key) = (Normal::of(value), key(value));
    // Most texts can be ruled out without being split into words. An `&` has two spellings.
    let start = key
        .split('&')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    if !text.to_ascii_lowercase().contains(&start) {
        return false;
    }
    let words: Vec<_> = words(text).collect();
    if key == normal.text {
        let is_same = |word: &str| word.len() >= key.len() && Normal::of(word).covers(&normal);
        return words.iter().any(|(_, word)| is_same(word));
    }
    let is_between_words = |at: usize| {
        let next = words.get(words.partition_point(|(word, _)| word.end <= at));
        next.is_none_or(|(word, _)| word.start >= at)
    };
    text.match_indices(value)
        .any(|(at, _)| is_between_words(at) && is_between_words(at + value.len()))
}

/// The word by which a text that holds `value` is found: its longest.
pub(super) fn key(value: &str) -> String {
    let longest = words(value).max_by_key(|(_, word)| word.len());
    Normal::of(longest.map_or(value, |(_, word)| word)).text
}

/// Each phone number and IBAN in a text, without the spaces and marks that group its digits.
pub(super) fn ungrouped_numbers(text: &str) -> impl Iterator<Item = (&str, String)> {
    let found = detect::find(text, Kinds::of(Kind::Phone).union(Kinds::of(Kind::Iban)));
    let is_grouping = |it: char| !it.is_alphanumeric() && it != '+';
    found
        .into_iter()
        .filter_map(|span| text.get(span.start..span.end))
        .map(move |number| (number, number.replace(is_grouping, "")))
}

/// `value`, and if it is a phone number or an IBAN, the same without its grouping.
pub(super) fn spellings(value: &str) -> Vec<String> {
    let other = ungrouped_numbers(value).find(|(number, bare)| *number == value && bare != value);
    let other = other.map(|(_, bare)| bare);
    [value.to_owned()].into_iter().chain(other).collect()
}

/// Whether a word is likely to be an address, a URL, a host or an account.
pub(super) fn is_destination(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    word.contains('@') || word.contains("://") || is_host(split_host(word).0) || digits >= 6
}

/// Whether `value` is a number so short that any text may hold it by chance.
pub(super) fn is_short_number(value: &str) -> bool {
    !value.contains(char::is_alphabetic) && value.matches(char::is_numeric).count() < 6
}
