//! Values that a name marks as secret: in code, configuration, headers, options and prose.

use std::ops::Range;

use super::link::{self, Link};
use super::message::is_message;
use super::name::{self, Sort};
use super::value::{self, MAX_PHRASE, Value};
use crate::encoded;
use crate::fold::ESCAPED_BREAK;
use crate::text::{
    Text, is_base64, is_base64_url, is_blank, is_letter, is_one_of, is_quote, words,
};

/// The secret in the whole value of a field whose name is of this sort.
pub(super) fn in_field(sort: Sort, text: Text<'_>) -> Option<Range<usize>> {
    let sample = text.slice(0..text.0.floor_char_boundary(MAX_PHRASE));
    let is_secret = match sort {
        Sort::Authorization => return authorization(text, 0),
        // Here nothing is code, so a credential need not look like one.
        Sort::Password | Sort::Credential => {
            !value::is_placeholder(sample) && !value::is_location(sample) && !is_message(sample)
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
    if written.eq_ignore_ascii_case(b"basic") && text.at(name.end) == b' ' {
        let pair = name.end + 1..text.skip_up_to(name.end + 1, 1024, is_base64);
        let decoded = encoded::decoded_text(text.slice(pair.clone()))?;
        return (pair.len() >= 12 && decoded.contains(':')).then_some(pair);
    }
    // In a URL, `code` is an OAuth grant or the key of an Azure function.
    if written == b"code" && matches!(text.back(name.start, 1), b'?' | b'&') {
        let code = Value::at(text, name.end + 1).range;
        return fits(Sort::Key, text.slice(code.clone())).then(|| Value::extend(text, code));
    }
    let (link, at) = link::after(text, name.clone())?;
    // Most names are words of a sentence, and this is the quick way to tell.
    let word = text.slice(at..text.skip_up_to(at, MAX_PHRASE, |byte| byte > b' '));
    if link == Link::Prose
        && !word
            .iter()
            .any(|&byte| byte.is_ascii_digit() || is_quote(byte))
    {
        return None;
    }
    let is_parameter = matches!(link, Link::Literal | Link::Operator);
    let sort = match name::sort_of(text.slice(name::with_qualifier(text, name)))? {
        Sort::Key if is_parameter => Sort::NamedKey,
        // In a sentence, "pass" is often a verb and "private key" a subject.
        Sort::Abbreviation if link == Link::Prose => Sort::Token,
        Sort::Credential
            if link == Link::Prose && name::sort_of(written) != Some(Sort::Credential) =>
        {
            Sort::Token
        }
        sort => sort,
    };
    if sort == Sort::Authorization {
        return authorization(
            text,
            text.skip_up_to(at, 8, |byte| is_quote(byte) || byte == b'\\'),
        )
        .filter(|_| link != Link::Prose || is_quote(text.at(at)));
    }
    let mut value = Value::at(text, at);
    if link == Link::Pair && !value.is_quoted {
        value.range.end = value.range.end.max(phrase_end(text, value.range.start));
    }
    let written = text.slice(value.range.clone());
    let is_secret = fits(sort, written)
        && match link {
            Link::Prose => {
                (sort != Sort::Key || written.len() >= 32)
                    && written.iter().any(u8::is_ascii_digit)
                    && !value::is_expression(written)
                    && !value::is_numeral(written)
                    && is_striking(written)
            }
            _ if value.is_quoted => !is_between_strings(written) || value::is_noise(written),
            Link::Pair => !written.starts_with(b"!") || value::is_scrambled(written),
            _ => is_literal(text, link, sort, value.range.clone()),
        };
    is_secret.then(|| Value::extend(text, value.range))
}

/// The end of a plain YAML scalar, which may have spaces in it.
pub(super) fn phrase_end(text: Text<'_>, start: usize) -> usize {
    let end = text.skip_up_to(start, MAX_PHRASE, |byte| {
        byte >= b' ' && !is_quote(byte) && !matches!(byte, b'#' | b'\\')
    });
    let end = text.0.floor_char_boundary(end).max(start);
    text.skip_back(end, end - start, |byte| matches!(byte, b' ' | b','))
}

/// Whether a value could be what a name of this sort announces.
pub(super) fn fits(sort: Sort, value: &[u8]) -> bool {
    if sort != Sort::Cookie && value::is_noise(value) {
        return true;
    }
    let is_one_word = || value.iter().all(u8::is_ascii_graphic);
    let is_key_like = || {
        let is_encoded = value
            .iter()
            .all(|&byte| is_base64(byte) || b"-_.~%:|".contains(&byte));
        let has_symbols = || {
            value
                .iter()
                .all(|&byte| is_base64_url(byte) || b"!@#$%^&*+/=?".contains(&byte))
                && value::is_scrambled(value)
        };
        (is_encoded || has_symbols()) && value::is_random(value)
    };
    let has_shape = match sort {
        Sort::Password => value.len() >= 3 && !is_sentence(value),
        Sort::Authorization | Sort::Credential | Sort::Abbreviation => {
            let is_long_number = value.len() >= 16 && value.iter().all(u8::is_ascii_digit);
            value.len() >= 6
                && is_one_word()
                && (value::is_random(value) || is_striking(value) || is_long_number)
        }
        Sort::Token => {
            value.len() >= 12
                && is_key_like()
                && (value.iter().all(u8::is_ascii_hexdigit)
                    || (value.len() >= 24 && !value.contains(&b'_'))
                    || !value
                        .iter()
                        .all(|&byte| byte.is_ascii_lowercase() || byte == b'_'))
        }
        // A list of cookies is masked value by value.
        Sort::Cookie => value.len() >= 16 && !has_parameter(value) && is_key_like(),
        Sort::NamedKey => {
            let is_plain = || {
                value
                    .iter()
                    .all(|&byte| is_base64_url(byte) || matches!(byte, b'=' | b'.'))
            };
            value.len() >= 14
                && !has_parameter(value)
                && value.iter().any(u8::is_ascii_digit)
                && (value::is_scrambled(value) || (is_plain() && value::is_dense(value)))
                && is_key_like()
        }
        // Most values fail the first test before they are split into words.
        Sort::Key => value.len() >= 24 && value::is_scrambled(value) && is_key_like(),
    };
    has_shape && !value::is_placeholder(value) && !value::is_location(value)
}

/// Whether it holds something like `realm=x`. The padding of base64 comes last.
fn has_parameter(value: &[u8]) -> bool {
    value
        .array_windows()
        .any(|&[left, right]| left == b'=' && right != b'=')
}

/// Whether it is a message about a password. A passphrase has spaces too, but does not say so.
fn is_sentence(value: &[u8]) -> bool {
    let is_about_passwords = || {
        words(value).any(|word| {
            is_one_of(
                word,
                "password passwords passphrase passwd passe required invalid",
            )
        })
    };
    is_message(value)
        || (value.iter().any(|byte| b" _-.".contains(byte))
            && !value.iter().any(u8::is_ascii_digit)
            && is_about_passwords())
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
    let ends_line = matches!(
        text.at(text.skip_up_to(range.end, 8, is_blank)),
        0 | b'\n' | b'\r' | ESCAPED_BREAK | b'#' | b'"'
    );
    // In `DB_PASSWORD=blue_horse`, a variable would have a `$`.
    let is_setting = matches!(text.behind(range.start, 2), [b'A'..=b'Z', b'=']) && ends_line;
    if sort == Sort::Password
        && is_setting
        && value.iter().copied().all(is_base64_url)
        && value.iter().any(u8::is_ascii_lowercase)
    {
        return true;
    }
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
            && names_a_secret(value);
        return !is_numbered_variable;
    }
    if sort != Sort::Password || is_argument || (names_a_secret(value) && value != b"secret") {
        return false;
    }
    let has_symbol =
        value.iter().any(|byte| b"!@#$%^*".contains(byte)) && value.iter().copied().any(is_letter);
    match link {
        Link::Literal | Link::Pair => true,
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

/// Whether it is spelt as a variable that holds a secret is: `pwd2`, `db_pass`, `newPassword`. People
/// run the same words together in a password, as in `supersecret1`.
fn names_a_secret(value: &[u8]) -> bool {
    let nouns = "password passwd passphrase pass pwd pw secret token key apikey auth creds credential credentials";
    let is_joined = value
        .iter()
        .any(|byte| b"_.".contains(byte) || byte.is_ascii_uppercase());
    name::sort_of(value).is_some()
        && (is_joined
            || words(value)
                .next()
                .is_some_and(|word| is_one_of(word, nouns)))
}

/// The credential in the value of an `Authorization` header.
fn authorization(text: Text<'_>, at: usize) -> Option<Range<usize>> {
    let scheme_end = text.skip_up_to(at, 24, |byte| is_letter(byte) || byte == b'-');
    if is_blank(text.at(scheme_end))
        && is_one_of(
            text.slice(at..scheme_end),
            "bearer basic token apikey api-key key bot oauth ntlm negotiate ssws dpop",
        )
    {
        credential(text, text.skip_up_to(scheme_end, 4, is_blank), true)
    } else if scheme_end > at && text.at(scheme_end) == b' ' {
        // A provider's own scheme.
        credential(text, scheme_end + 1, false).filter(|token| token.len() >= 16)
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
    let is_parameter = has_parameter(token) && !value::is_random(token);
    let is_code =
        is_parameter || text.at(end) == b'(' || (!is_certain && value::is_expression(token));
    (is_token
        && !is_code
        && !value::is_placeholder(text.slice(at..end))
        && !value::is_location(token))
    .then(|| at..trimmed(text.skip(at, is_part)))
}
