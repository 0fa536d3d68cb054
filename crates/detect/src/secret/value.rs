//! Where a value starts and ends, and whether it is a secret, a placeholder or code.

use std::ops::Range;

use crate::text::{Text, is_alnum, is_digit, is_gap, is_letter, is_one_of, is_quote, words};

/// How much of a value is read before it is judged, and so the longest one with spaces in it.
pub(crate) const MAX_PHRASE: usize = 128;

/// The text on the right of an assignment or an option.
pub(crate) struct Value {
    /// At most [`MAX_PHRASE`] bytes, without quotes; [`Value::extend`] gives the rest.
    pub(crate) range: Range<usize>,
    pub(crate) is_quoted: bool,
}

impl Value {
    pub(crate) fn at(text: Text<'_>, at: usize) -> Self {
        // `b"…"`, `r"…"` and the like.
        let at = at
            + usize::from(
                matches!(text.at(at), b'b' | b'r' | b'u' | b'f' | b'@' | b'L')
                    && matches!(text.at(at + 1), b'"' | b'\''),
            );
        let is_triple =
            (text.has(at, "\"\"\"") || text.has(at, "'''")) && is_alnum(text.at(at + 3));
        let at = at + 2 * usize::from(is_triple);
        let quote = text.skip_up_to(at, 15, |byte| byte == b'\\');
        if !is_quote(text.at(quote)) {
            return Self {
                range: at..word_end(text, at, MAX_PHRASE),
                is_quoted: false,
            };
        }
        let start = quote + 1;
        match closing_quote(text, quote, quote - at) {
            Some(end) => Self {
                range: start..end,
                is_quoted: true,
            },
            None => Self {
                range: start..word_end(text, start, MAX_PHRASE),
                is_quoted: false,
            },
        }
    }

    /// The whole of a value that was judged by its beginning.
    pub(super) fn extend(text: Text<'_>, range: Range<usize>) -> Range<usize> {
        if is_quote(text.at(range.end)) || range.len() < MAX_PHRASE / 2 {
            return range;
        }
        range.start..word_end(text, range.start, text.0.len()).max(range.end)
    }
}

/// Where the string that opens at `quote` ends. Each level of JSON around a string doubles its
/// backslashes and adds one to its quotes, so their number tells a closing quote from an inner one.
fn closing_quote(text: Text<'_>, quote: usize, escapes: usize) -> Option<usize> {
    let mut slashes = 0;
    for at in quote + 1..=quote + MAX_PHRASE {
        match text.at(at) {
            0 | b'\n' | b'\r' => return None,
            // The JSON string around the value has ended.
            b'"' if slashes < escapes
                || (text.at(quote) != b'"' && b",:}]".contains(&text.at(at + 1))) =>
            {
                return None;
            }
            byte if byte == text.at(quote) && slashes % (2 * escapes + 2) == escapes => {
                return Some(at - escapes);
            }
            b'\\' => slashes += 1,
            _ => slashes = 0,
        }
    }
    None
}

/// The end of an unquoted value: a space, a quote, a tag, or the next parameter of a list.
fn word_end(text: Text<'_>, start: usize, limit: usize) -> usize {
    let ends_at = |at: usize| match text.at(at) {
        b'&' | b';' | b',' => {
            let name_end = text.skip_up_to(at + 1, 32, |byte| {
                is_alnum(byte) || matches!(byte, b'_' | b'-')
            });
            (name_end > at + 1 && text.at(name_end) == b'=')
                || text.has(at, "&&")
                || text.has(at, ";User ")
                || text.has(at, ";Initial ")
        }
        b'<' => {
            at > start
                && (text.at(at + 1) == b'/'
                    || crate::Kind::ALL
                        .iter()
                        .any(|kind| text.has(at, kind.mask())))
        }
        byte => is_gap(byte) || is_quote(byte),
    };
    // In `key=key=key=…` every name's value runs to the limit, so plain stretches must be cheap.
    let may_end = |byte| is_gap(byte) | is_quote(byte) | matches!(byte, b'&' | b';' | b',' | b'<');
    let reach = Text(&text.0[..text.0.ceil_char_boundary(start + limit)]);
    let end = std::iter::successors(reach.next(start, may_end), |at| reach.next(at + 1, may_end))
        .find(|&at| ends_at(at))
        .unwrap_or(reach.0.len());
    let end = end - 3 * usize::from(end >= start + 3 && text.behind(end, 3) == b"]]>");
    text.skip_back(end, end.saturating_sub(start), |byte| {
        b",;.)]}\\".contains(&byte)
    })
}

/// Whether a value only stands for a secret: a variable, a template, a mask, a hint.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let is_hint = || {
        // One such word among several may belong to a passphrase.
        (value.iter().filter(|&&byte| byte == b' ').count() < 3
            && words(value).any(|word| is_one_of(word, HINTS)))
            || words(value).all(|word| is_one_of(word, STAND_INS) || is_one_of(word, HINTS))
    };
    is_template(value) || (is_hint() && !(value.len() >= 20 && is_random(value)))
}

/// Whether a value is a variable, a template or a mask.
pub(super) fn is_template(value: &[u8]) -> bool {
    let contains = |mark: &str| {
        value
            .windows(mark.len())
            .any(|window| window == mark.as_bytes())
    };
    let is_variable = match value {
        [b'$', b'{' | b'(', ..]
        | [b'%', b'(' | b'{', ..]
        | [b'#', b'{', ..]
        | [b'%', _]
        | [b'\\', b'$', ..]
        | [b'$', b'0'..=b'9'] => true,
        // `$ecr3t` is a password, `$DB_PASS2` and `$password` are not.
        [b'$', name @ ..] => {
            is_path(name)
                && (!name.iter().any(u8::is_ascii_lowercase)
                    || !name.iter().any(u8::is_ascii_digit))
        }
        [b'<', .., b'>'] | [b'[', .., b']'] | [b'%', .., b'%'] | [b'_', b'_', .., b'_', b'_'] => {
            true
        }
        [b'{' | b'<' | b'[', rest @ ..] => !is_random(rest) || rest.contains(&b'}'),
        _ => {
            contains("${")
                || contains("{{")
                || contains("{}")
                || contains("...")
                || contains("…")
                || contains("***")
                || contains("<SECRET>")
        }
    };
    let is_filler = value
        .iter()
        .all(|byte| b"xX*#._-? ".contains(byte) || !byte.is_ascii())
        && (value.is_ascii() || value.starts_with("•".as_bytes()));
    is_variable || is_filler
}

/// Words that ask the reader to put a secret in their place.
const HINTS: &str =
    "your example placeholder changeme redacted dummy fake here todo xxx xxxx replace insert";
/// Words of which labels, types and the examples in manuals are made.
const STAND_INS: &str = "password passwd pass pwd pw passphrase token key api access auth my the a new old current user \
    username db test some value none null nil undefined true false yes no on off string str text bytes bool boolean int \
    number any object optional required hidden empty unset not set change me enter confirm foo bar baz wrong invalid \
    input env prompt unknown same origin include omit n";

/// Whether what follows a provider's prefix is filler or a few words rather than a key.
pub(super) fn is_made_up(body: &[u8], least: usize) -> bool {
    // A short key may well have no digit, but it will have capitals in pairs among small letters.
    let is_jumbled = body.array_windows().any(|three: &[u8; 3]| {
        matches!(
            three,
            [b'a'..=b'z', b'A'..=b'Z', b'A'..=b'Z'] | [b'A'..=b'Z', b'A'..=b'Z', b'a'..=b'z']
        )
    });
    let is_wordy = !is_jumbled
        && !is_random(body)
        && words(body).all(|word| word.len() < least.min(16))
        && body.iter().filter(|byte| byte.is_ascii_digit()).count() < 6;
    let has_breaks = body.iter().any(|&byte| !is_alnum(byte));
    (is_wordy
        && (has_breaks || !body.iter().any(u8::is_ascii_digit))
        && body
            .iter()
            .any(|byte| byte.is_ascii_lowercase() || *byte == b'_'))
        || body
            .iter()
            .filter(|byte| !matches!(byte, b'x' | b'X' | b'0' | b'*' | b'-' | b'_' | b'.' | b'/'))
            .count()
            < body.len().div_ceil(4)
}

/// Whether a machine is likelier than a person to have written this. People write words with a
/// number here and there; machines change between cases and digits all the time.
pub(super) fn is_random(value: &[u8]) -> bool {
    let (mut count, mut length, mut single_letters, mut longest, mut longest_number) =
        (0, 0, 0, 0, 0);
    for word in words(value) {
        count += 1;
        length += word.len();
        longest = longest.max(word.len());
        if word.first().copied().is_some_and(is_digit) {
            longest_number = longest_number.max(word.len());
        } else {
            single_letters += usize::from(word.len() == 1);
        }
    }
    let digits_before_letters = value
        .array_windows()
        .filter(|&&[left, right]| is_digit(left) && is_letter(right))
        .count();
    let has_letter = value.iter().any(u8::is_ascii_alphabetic);
    value.is_ascii()
        && value.len() >= 8
        && has_letter
        && (digits_before_letters >= 2
            || single_letters >= 3
            || 2 * length < 5 * count
            || longest >= 20
            || longest_number >= 6)
}

/// Whether at most a quarter of it is words, as in a hash or a UUID with a short prefix.
pub(super) fn is_dense(value: &[u8]) -> bool {
    let is_word = |part: &&[u8]| {
        part.len() >= 4 && !part.iter().all(u8::is_ascii_hexdigit) && !is_random(part)
    };
    let parts = value.split(|&byte| !is_alnum(byte));
    4 * parts.filter(is_word).map(<[u8]>::len).sum::<usize>() <= value.len()
}

/// Whether it is mostly random, with a part too long for a model's name or a date.
pub(super) fn is_generated(value: &[u8]) -> bool {
    let has_long_part = value
        .split(|&byte| !is_alnum(byte))
        .any(|part| part.len() >= 12);
    ((has_long_part && is_dense(value)) || is_scrambled(value))
        && is_random(value)
        && !is_placeholder(value)
}

/// Whether it is drawn from the whole keyboard, as the keys and salts of WordPress are. A regular
/// expression looks similar, but has ranges or backslashes.
pub(super) fn is_noise(value: &[u8]) -> bool {
    let symbols = || {
        b"!#$%&*+;<>?@^|~"
            .iter()
            .filter(|symbol| value.contains(symbol))
            .count()
    };
    value.len() >= 40
        && value.iter().any(u8::is_ascii_uppercase)
        && symbols() >= 5
        && words(value).all(|word| word.len() < 7)
        && 7 * words(value).count() > 2 * value.len()
        && value.iter().any(u8::is_ascii_digit)
        && !value.contains(&b'\\')
        && !value
            .array_windows()
            .any(|range| matches!(range, b"a-z" | b"A-Z" | b"0-9"))
}

/// Whether it is as mixed as a generated password, whose brackets and sigils mean nothing.
pub(super) fn is_scrambled(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_uppercase)
        && value.iter().any(u8::is_ascii_lowercase)
        && value.iter().any(u8::is_ascii_digit)
        && !value.contains(&b'.')
        && !value.contains(&b':')
        && 3 * words(value).count() > value.len()
}

/// Whether it is a number as programs write them: `0x1f`, `4097u16`.
pub(super) fn is_numeral(value: &[u8]) -> bool {
    let digits = value
        .strip_prefix(b"-")
        .or(value.strip_prefix(b"("))
        .unwrap_or(value);
    let suffix = digits
        .iter()
        .position(|&byte| !is_digit(byte) && byte != b'_')
        .filter(|&at| at > 0)
        .and_then(|at| digits.get(at..));
    value.len() <= 24
        && (digits.strip_prefix(b"0x").is_some_and(|hex| {
            hex.iter()
                .all(|byte| byte.is_ascii_hexdigit() || b"_uUlLi".contains(byte))
        }) || suffix.is_some_and(|suffix| {
            is_one_of(suffix, "u8 u16 u32 u64 i8 i16 i32 i64 usize u l ul ull")
        }))
}

/// Whether it could name a variable or a member: `secret`, `self.config.secret`.
pub(super) fn is_path(value: &[u8]) -> bool {
    value
        .first()
        .is_some_and(|&byte| is_letter(byte) || byte == b'_')
        && value
            .iter()
            .all(|&byte| is_alnum(byte) || matches!(byte, b'_' | b'.' | b':'))
}

/// Whether an unquoted value is an expression: a call, an index, a generic type, a member.
pub(super) fn is_expression(value: &[u8]) -> bool {
    if is_scrambled(value) {
        return false;
    }
    let is_sigil = |byte: &&u8| b"&*!@:$(-+".contains(byte);
    let sigils = value.iter().take_while(is_sigil).count();
    let rest = Text(str::from_utf8(value).unwrap_or_default());
    let head_end = rest.skip(sigils, |byte| {
        is_alnum(byte) || matches!(byte, b'_' | b'.' | b':')
    });
    let head = rest.slice(sigils..head_end);
    if !is_path(head) {
        return matches!(
            value.first(),
            Some(b'(' | b'[' | b'{' | b'|' | b'/' | b'=' | b'>')
        ) && !is_random(value);
    }
    let is_member = head.iter().any(|byte| matches!(byte, b'.' | b':' | b'_'));
    match rest.tail(head_end) {
        [b'(' | b'[' | b'<' | b'{', ..]
        | [b'!', b'(' | b'[', ..]
        | [b'-', b'>', ..]
        | [b'?' | b'!', b'.', ..] => {
            is_member || !is_random(value) || !head.iter().any(u8::is_ascii_digit) && head.len() > 3
        }
        [] | [b'?'] | [b')' | b',' | b']' | b';' | b'>' | b'|', ..] => {
            (is_member || sigils > 0 || head_end < value.len())
                && !is_random(head)
                && !head.ends_with(b"123")
        }
        _ => false,
    }
}

/// Whether it says where a secret is kept: a file, a URL, an environment variable's name.
pub(super) fn is_location(value: &[u8]) -> bool {
    let is_file = [&b"/"[..], b"./", b"../", b"~/"]
        .iter()
        .any(|root| value.starts_with(root))
        && (!is_random(value)
            || value.contains(&b'.')
            || !value.iter().any(u8::is_ascii_uppercase));
    let is_constant = value.contains(&b'_')
        && value
            .iter()
            .all(|&byte| byte.is_ascii_uppercase() || byte == b'_' || is_digit(byte))
        && !is_random(value);
    is_file
        || is_constant
        || value.starts_with(b"arn:")
        || value.windows(3).any(|window| window == b"://")
}
