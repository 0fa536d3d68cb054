//! Values that a name marks as secret: in code, configuration, headers, options and prose.

use std::ops::Range;

use super::name::{self, Sort};
use super::value::{self, MAX_PHRASE, Value};
use crate::fold::ESCAPED_BREAK;
use crate::text::{
    Text, is_alnum, is_base64, is_base64_url, is_blank, is_gap, is_letter, is_one_of, is_quote,
    words,
};

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    /// `NAME=value`, `--name value`, `<name>value`: a bare word here is a literal.
    Literal,
    /// `name: value`, where it may be a type.
    Colon,
    /// `name = value`, where it is usually a variable.
    Operator,
    /// `name is value`, `name value`, where it is usually the next word of a sentence.
    Prose,
}

/// The secret in the whole value of a JSON member named `key`.
pub(super) fn in_field(key: &str, text: Text<'_>) -> Option<Range<usize>> {
    // Most fields have no such name, and this is the quick way to tell.
    super::next_stem(Text(key), 0)?;
    let key = Text(key).behind(key.len(), 128);
    let sample = text.slice(0..MAX_PHRASE);
    let is_secret = match name::sort_of(key)? {
        Sort::Authorization => return authorization(text, 0),
        // Here nothing is code, so a credential need not look like one.
        Sort::Password | Sort::Credential => {
            !value::is_placeholder(sample) && !value::is_location(sample)
        }
        sort => fits(sort, sample),
    };
    is_secret.then_some(0..text.0.len())
}

/// The secret that the name at `name` announces.
pub(super) fn after(text: Text<'_>, name: Range<usize>) -> Option<Range<usize>> {
    let written = text.slice(name.clone());
    if written.eq_ignore_ascii_case(b"bearer") && is_blank(text.at(name.end)) {
        return credential(text, text.skip_up_to(name.end, 4, is_blank), false);
    }
    let (link, at) = link(text, name.clone())?;
    let sort = name::sort_of(written)?;
    if sort == Sort::Authorization {
        return authorization(
            text,
            text.skip_up_to(at, 8, |byte| is_quote(byte) || byte == b'\\'),
        )
        .filter(|_| link != Link::Prose);
    }
    let value = Value::at(text, at);
    let written = text.slice(value.range.clone());
    let is_secret = fits(sort, written)
        && match link {
            Link::Prose => {
                sort != Sort::Key
                    && written.iter().any(u8::is_ascii_digit)
                    && !value::is_expression(written)
                    && !value::is_numeral(written)
                    && is_striking(written)
            }
            _ if value.is_quoted => !is_between_strings(written),
            _ => is_literal(text, link, sort, value.range.clone()),
        };
    is_secret.then(|| Value::extend(text, value.range))
}

/// The link after a name, and where the value starts.
fn link(text: Text<'_>, name: Range<usize>) -> Option<(Link, usize)> {
    let name_end = text.skip_up_to(name.end, 10, |byte| {
        is_quote(byte) || matches!(byte, b'\\' | b']' | b'*')
    });
    let is_quoted = name_end > name.end;
    let opens_quoted = is_quote(text.back(name.start, 1));
    let at = text.skip_up_to(name_end, 32, is_blank);
    let past = |length| text.skip_up_to(at + length, 32, is_blank);
    let quoted_at = |at: usize| is_quote(text.at(text.skip_up_to(at, 8, |byte| byte == b'\\')));
    let is_option = text.has(name.start, "--");
    Some(match text.tail(at) {
        [b':', b':', ..] => return None,
        [b'=', b'=', b'=', ..] => (Link::Operator, past(3)),
        [b':' | b'=' | b'?', b'=', ..] | [b'=', b'>', ..] => (Link::Operator, past(2)),
        // In `"password=" + x` the quote closes the name's string instead of opening a value.
        [b':' | b'=', ..]
            if opens_quoted && !is_quoted && text.at(past(1)) == text.back(name.start, 1) =>
        {
            return None;
        }
        [b'=', ..] if at == name_end && past(1) == at + 1 => (Link::Literal, at + 1),
        [b'=', ..] => (Link::Operator, past(1)),
        // The branches of `x ? "password" : "text"`.
        [b':', ..] if is_quoted && at > name_end && text.behind(name.start, 4).contains(&b'?') => {
            return None;
        }
        [b':', b'*', b'*', ..] => (Link::Colon, past(3)),
        [b':', ..] => {
            let next_line = text.skip_up_to(past(1), 32, is_gap);
            if let Some(value) = after_type(text, past(1)) {
                (Link::Operator, value)
            } else if is_quoted && opens_quoted && text.at(next_line) == b'"' {
                (Link::Colon, next_line)
            } else {
                (Link::Colon, past(1))
            }
        }
        [b'>', ..]
            if at == name.end && text.back(name.start, 1) == b'<' && is_element(text, at + 1) =>
        {
            (Link::Literal, at + 1)
        }
        [b',', ..]
            if is_quoted && is_option && quoted_at(past(1)) && !text.has(past(1) + 1, "-") =>
        {
            (Link::Prose, past(1))
        }
        [b'(', ..] if at == name.end && quoted_at(at + 1) => (Link::Prose, at + 1),
        _ if is_quoted && text.has(at, "value=") => (Link::Literal, at + 6),
        _ if at == name.end || is_quoted || text.at(at) == b'-' => return None,
        _ if is_option && !is_prose(text, at) => (Link::Literal, at),
        _ => (
            Link::Prose,
            ["is: ", "is ", "was ", "to "]
                .iter()
                .find(|verb| text.has(at, verb))
                .map_or(at, |verb| past(verb.len())),
        ),
    })
}

/// Where the value starts in `name: &str = value`.
fn after_type(text: Text<'_>, at: usize) -> Option<usize> {
    let end = text.skip_up_to(at, 32, |byte| {
        is_alnum(byte) || b"&'[]<>|?._ ".contains(&byte)
    });
    (end > at && text.has(end - 1, " = ")).then_some(end + 2)
}

/// Whether a closing tag follows the word at `at`, which tells XML from `<password>` in a manual.
fn is_element(text: Text<'_>, at: usize) -> bool {
    text.has(
        text.skip_up_to(at, 1024, |byte| !is_gap(byte) && byte != b'<'),
        "</",
    )
}

/// Whether the word after an option is a manual's rather than a command's.
fn is_prose(text: Text<'_>, at: usize) -> bool {
    let word = text.slice(at..text.skip_up_to(at, 16, is_alnum));
    is_blank(text.back(at, 2))
        || is_one_of(
            word,
            "option options flag argument is to and or for if in with when can must will was requires",
        )
        || (!word.is_empty() && word.iter().all(u8::is_ascii_uppercase))
}

/// Whether a value could be what a name of this sort announces.
fn fits(sort: Sort, value: &[u8]) -> bool {
    let is_one_word = || value.iter().all(u8::is_ascii_graphic);
    let is_key_like = || {
        value
            .iter()
            .all(|&byte| is_base64(byte) || b"-_.~%:|".contains(&byte))
            && value::is_random(value)
    };
    let has_shape = match sort {
        Sort::Password => value.len() >= 3 && !is_sentence(value),
        Sort::Authorization | Sort::Credential => {
            value.len() >= 6 && is_one_word() && (value::is_random(value) || is_striking(value))
        }
        Sort::Token => {
            value.len() >= 12
                && is_key_like()
                && !value
                    .iter()
                    .all(|&byte| byte.is_ascii_lowercase() || byte == b'_')
        }
        // Most values fail the first test before they are split into words.
        Sort::Key => value.len() >= 24 && value::is_scrambled(value) && is_key_like(),
    };
    has_shape && !value::is_placeholder(value) && !value::is_location(value)
}

/// Whether it is a message about a password. A passphrase has spaces too, but does not say so.
fn is_sentence(value: &[u8]) -> bool {
    (value.contains(&b' ')
        || value.contains(&b'_')
        || value.contains(&b'-')
        || value.contains(&b'.'))
        && !value.iter().any(u8::is_ascii_digit)
        && words(value).any(|word| {
            is_one_of(
                word,
                "password passwords passphrase passwd must please required invalid passe",
            )
        })
}

/// Whether it could not be a word or a term of a sentence: it mixes letters with digits.
fn is_striking(value: &[u8]) -> bool {
    let is_term = words(value).any(|word| is_one_of(word, "utf base sha md aes rsa ed pkcs pbkdf argon bit bits byte bytes oauth rfc x509 uint int"));
    value.len() >= 6
        && !value.contains(&b' ')
        && value.iter().any(u8::is_ascii_alphabetic)
        && (value.iter().any(u8::is_ascii_digit) || (value.len() >= 10 && value::is_random(value)))
        && (!is_term
            || value::is_scrambled(value)
            || (value.len() >= 20 && value::is_random(value)))
}

/// Whether a "quoted" value is really the code between two strings, as in `"a password: " + x + "."`.
fn is_between_strings(value: &[u8]) -> bool {
    matches!(
        value,
        [b' ' | b',' | b')' | b';' | b'}' | b']' | ESCAPED_BREAK, ..]
            | [b'+', .., b'+']
            | [b'.', .., b'.' | b'(']
    ) && !value::is_scrambled(value)
        || value.starts_with(b".format(")
}

/// Whether an unquoted value is the secret itself rather than code that yields it.
fn is_literal(text: Text<'_>, link: Link, sort: Sort, range: Range<usize>) -> bool {
    let value = text.slice(range.clone());
    if value::is_expression(value) || value::is_numeral(value) || is_between_strings(value) {
        return false;
    }
    let next = text.at(range.end);
    let opens = value.iter().any(|byte| b"([<".contains(byte));
    if opens && (value.ends_with(b">") || matches!(next, b')' | b']' | b',' | b'\'')) {
        // However odd its name, `toB64(pw)` or `Vec<u8>` closes what it opens.
        return false;
    }
    let is_argument = matches!(next, b',' | b')') || (next == b';' && link != Link::Literal);
    let ends_line = matches!(
        text.at(text.skip_up_to(range.end, 8, is_blank)),
        0 | b'\n' | b'\r' | ESCAPED_BREAK | b'#' | b'"'
    );
    if value.iter().all(u8::is_ascii_digit) {
        // A bare JSON number cannot be masked as text.
        // Nor is `const SET_PW: u32 = 2183164128;` a password.
        return value.len() >= if link == Link::Operator { 6 } else { 4 }
            && !(link == Link::Operator && is_argument)
            && !is_quote(text.back(
                text.skip_back(range.start, 8, |byte| b": ".contains(&byte)),
                1,
            ));
    }
    if is_striking(value) {
        let is_numbered_variable = value::is_path(value)
            && words(value).last().is_some_and(|word| word.len() == 1)
            && name::sort_of(value).is_some();
        return !is_numbered_variable;
    }
    if sort != Sort::Password
        || is_argument
        || (name::sort_of(value).is_some() && value != b"secret")
    {
        return false;
    }
    let has_symbol =
        value.iter().any(|byte| b"!@#$%^*".contains(byte)) && value.iter().copied().any(is_letter);
    match link {
        Link::Literal => true,
        Link::Colon => {
            has_symbol
                || (ends_line
                    && is_blank(text.back(range.start, 1))
                    && value
                        .iter()
                        .all(|&byte| byte.is_ascii_lowercase() || byte == b'-'))
        }
        Link::Operator | Link::Prose => has_symbol && ends_line,
    }
}

/// The credential in the value of an `Authorization` header.
fn authorization(text: Text<'_>, at: usize) -> Option<Range<usize>> {
    let scheme_end = text.skip_up_to(at, 16, |byte| is_letter(byte) || byte == b'-');
    if is_blank(text.at(scheme_end))
        && is_one_of(
            text.slice(at..scheme_end),
            "bearer basic token apikey api-key key bot oauth ntlm negotiate ssws dpop",
        )
    {
        credential(text, text.skip_up_to(scheme_end, 4, is_blank), true)
    } else {
        credential(text, at, false)
    }
}

/// The token at `at`. Outside a header, "bearer" is also a word of English.
fn credential(text: Text<'_>, at: usize, is_certain: bool) -> Option<Range<usize>> {
    let is_part = |byte| is_base64(byte) || is_base64_url(byte) || b".~%|:".contains(&byte);
    let trimmed =
        |end: usize| text.skip_back(end, end - at, |byte| matches!(byte, b'.' | b':' | b'|'));
    let end = text.skip_up_to(at, MAX_PHRASE, is_part);
    let token = text.slice(at..trimmed(end));
    let is_token = is_striking(token)
        || value::is_random(token)
        || (is_certain
            && token.len() >= 8
            && name::sort_of(token).is_none()
            && !is_one_of(token, "authentication"));
    // `realm=x` is a parameter; padding comes last.
    let is_parameter = token
        .array_windows()
        .any(|&[left, right]| left == b'=' && right != b'=')
        && !value::is_random(token);
    let is_code =
        is_parameter || text.at(end) == b'(' || (!is_certain && value::is_expression(token));
    (is_token
        && !is_code
        && !value::is_placeholder(text.slice(at..end))
        && !value::is_location(token))
    .then(|| at..trimmed(text.skip(at, is_part)))
}
