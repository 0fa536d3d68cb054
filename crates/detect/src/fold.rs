//! Removes the disguises that a value can wear, so that detectors read one spelling of it.

use std::borrow::Cow;
use std::ops::Range;

use crate::masks;
use crate::text::{Text, is_digit};

/// Stands for an escaped line break. It parts words, but unlike a real one it does not end a
/// quoted string.
pub(crate) const ESCAPED_BREAK: u8 = 0x0b;

/// Text with look-alikes made ASCII, escapes decoded and invisible characters dropped.
pub(crate) struct Folded<'a> {
    original: &'a str,
    text: Cow<'a, str>,
}

/// One replacement: where it lies in the folded text, and what it replaced.
struct Edit {
    start: usize,
    end: usize,
    original: Range<usize>,
    plain: Option<char>,
}

/// What a stretch of the original turns into.
enum Reading {
    Same,
    Nothing,
    Char(char),
}

impl<'a> Folded<'a> {
    pub(crate) fn new(original: &'a str) -> Self {
        let (mut text, mut copied) = (String::new(), 0);
        for edit in edits(original) {
            text.reserve(original.len() - copied);
            text.push_str(&original[copied..edit.original.start]);
            text.extend(edit.plain);
            copied = edit.original.end;
        }
        let text = match copied {
            0 => Cow::Borrowed(original),
            _ => Cow::Owned(text + &original[copied..]),
        };
        Self { original, text }
    }

    pub(crate) fn text(&self) -> Text<'_> {
        Text(&self.text)
    }

    /// Moves sorted, disjoint spans to their places in the original. None splits an escape, and
    /// each takes in dropped characters only where they lie inside it.
    pub(crate) fn unfold<'s>(&self, spans: impl Iterator<Item = (&'s mut usize, &'s mut usize)>) {
        if matches!(self.text, Cow::Borrowed(_)) {
            return;
        }
        // Found again, because keeping them could take twelve times the text.
        let mut edits = edits(self.original).peekable();
        let mut removed = 0;
        for (start, end) in spans {
            while let Some(edit) = edits.next_if(|edit| edit.end <= *start) {
                removed = edit.original.end - edit.end;
            }
            *start += removed;
            while let Some(edit) = edits.next_if(|edit| edit.start < *end) {
                removed = edit.original.end - edit.end;
            }
            *end += removed;
        }
    }
}

/// The replacements that fold `original`, in order. None is longer than what it replaces.
fn edits(original: &str) -> impl Iterator<Item = Edit> {
    let (mut from, mut removed) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let next = Text(original).next(from, may_start_disguise)?;
            // Without its tag, a placeholder is a plain mask, which the detectors know.
            let tag = masks::tag_before(original.as_bytes(), next).filter(|tag| *tag >= from);
            let (at, (length, reading)) = match tag {
                Some(tag) => (tag, (next - tag, Reading::Nothing)),
                None => (next, read(&original[next..])),
            };
            from = at + length;
            let plain = match reading {
                Reading::Same => continue,
                Reading::Nothing => None,
                Reading::Char(plain) => Some(plain),
            };
            let start = at - removed;
            let end = start + plain.map_or(0, char::len_utf8);
            removed = from - end;
            return Some(Edit {
                start,
                end,
                original: at..from,
                plain,
            });
        }
    })
}

/// Leaves out the lead bytes of accented Latin, Greek, Cyrillic and most CJK, to pass them quickly.
fn may_start_disguise(byte: u8) -> bool {
    (byte == b'\\')
        | (byte == b'%')
        | (byte == b'>')
        | (byte == 0x1b)
        | (byte == 0xc2)
        | (byte == 0xcd)
        | (byte.wrapping_sub(0xd6) <= 0xe3 - 0xd6)
        | (byte >= 0xef)
}

/// Reads the character or escape that `rest` starts with, and gives its length.
fn read(rest: &str) -> (usize, Reading) {
    let first = rest.chars().next().unwrap_or_default();
    let (length, decoded) = match first {
        '\\' => unescape(rest),
        '%' if rest.starts_with("%40") => (3, Some('@')),
        _ => (first.len_utf8(), None),
    };
    let character = decoded.unwrap_or(first);
    if character == '\x1b' && rest[length..].starts_with('[') {
        // A terminal colour, which `grep --color` puts in the middle of a value.
        let end = Text(rest).skip_up_to(length + 1, 24, |byte| is_digit(byte) || byte == b';');
        if matches!(Text(rest).at(end), b'm' | b'K') {
            return (end + 1, Reading::Nothing);
        }
    }
    match (plain(character), decoded) {
        (Reading::Same, Some(decoded)) => (length, Reading::Char(decoded)),
        (reading, _) => (length, reading),
    }
}

/// Decodes a JSON escape at any depth of nesting. Escaped quotes stay as they are: their
/// backslashes tell which string they close.
fn unescape(rest: &str) -> (usize, Option<char>) {
    let slashes = Text(rest).skip(0, |byte| byte == b'\\');
    match Text(rest).at(slashes) {
        b'n' | b'r' | b'b' | b'f' => (slashes + 1, Some(ESCAPED_BREAK.into())),
        b't' => (slashes + 1, Some('\t')),
        b'/' => (slashes + 1, Some('/')),
        b'u' => {
            let digits = rest
                .get(slashes + 1..slashes + 5)
                .filter(|digits| !digits.starts_with('+'));
            let Some(code) = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()) else {
                return (slashes, None);
            };
            let character = match char::from_u32(code) {
                Some('"') => '\'',
                Some('\n' | '\r') => ESCAPED_BREAK.into(),
                Some('\\') | None => char::REPLACEMENT_CHARACTER,
                Some(other) => other,
            };
            (slashes + 5, Some(character))
        }
        _ => (slashes, None),
    }
}

/// The zeros of the Arabic, Persian, Devanagari, Bengali and Thai digits.
const ZEROS: [u32; 5] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];

fn plain(character: char) -> Reading {
    let ascii = |code: u32| char::from_u32(code).map_or(Reading::Same, Reading::Char);
    match u32::from(character) {
        0xad
        | 0x34f
        | 0x61c
        | 0x180e
        | 0x200b..=0x200f
        | 0x202a..=0x202e
        | 0x2060..=0x206f
        | 0x20e3
        | 0xfe00..=0xfe0f
        | 0xfeff
        | 0xe0000..=0xe01ef => Reading::Nothing,
        0xa0 | 0x1680 | 0x2000..=0x200a | 0x202f | 0x205f | 0x3000 => Reading::Char(' '),
        0x85 | 0x2028 | 0x2029 => Reading::Char(ESCAPED_BREAK.into()),
        0x58a
        | 0x5be
        | 0x1400
        | 0x1806
        | 0x2010..=0x2015
        | 0x2043
        | 0x207b
        | 0x208b
        | 0x2212
        | 0x2e17
        | 0x2e1a
        | 0x2e3a
        | 0x2e3b
        | 0x2e40
        | 0x301c
        | 0x3030
        | 0x30a0
        | 0x30fc
        | 0xfe31
        | 0xfe32
        | 0xfe58
        | 0xfe63
        | 0xff70 => Reading::Char('-'),
        0x2018 | 0x2019 | 0x201c | 0x201d | 0xff02 => Reading::Char('\''),
        0x2024 | 0xfe52 => Reading::Char('.'),
        0xfe6b => Reading::Char('@'),
        0x3001 | 0x3002 => Reading::Char(','),
        // A full-width backslash escapes nothing.
        0xff3c => Reading::Same,
        code @ 0xff01..=0xff5e => ascii(code - 0xfee0),
        code @ 0x1d7ce..=0x1d7ff => ascii(0x30 + (code - 0x1d7ce) % 10),
        code => match ZEROS
            .iter()
            .find(|&&zero| (zero..zero + 10).contains(&code))
        {
            Some(zero) => ascii(0x30 + code - zero),
            None => Reading::Same,
        },
    }
}
