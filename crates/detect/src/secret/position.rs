//! Passwords known by their position: in a call, a tag or SQL, or on a line of `.pgpass`.

use std::ops::Range;

use super::message::is_message;
use super::value::{self, Value};
use super::{assignment, link, name};
use crate::text::{Text, is_alnum, is_blank, is_digit, is_gap, is_one_of, is_quote, words};

/// How far after the word `value` its name may end.
pub(crate) const NAME_REACH: usize = 256;

/// The last argument of `NetworkCredential("user", "…")`, `auth=("user", "…")` and their like.
pub(super) fn after_user(text: Text<'_>, name: Range<usize>) -> Option<Range<usize>> {
    let bracket = text.skip_up_to(name.end, 3, |byte| matches!(byte, b' ' | b'='));
    if text.at(bracket) != b'(' {
        return None;
    }
    let function = words(text.slice(name)).last()?;
    let before = if is_one_of(function, "connection") {
        2
    } else if is_one_of(function, "auth authentication credential credentials login") {
        1
    } else {
        return None;
    };
    let mut at = bracket + 1;
    for _ in 0..before {
        at = text.skip_up_to(at, 96, |byte| byte >= b' ' && !b",()".contains(&byte)) + 1;
        if text.back(at, 1) != b',' {
            return None;
        }
    }
    let password = Value::at(text, text.skip_up_to(at, 4, is_blank));
    let written = text.slice(password.range.clone());
    (password.is_quoted
        && written.len() >= 4
        && is_literal(written)
        && !value::is_location(written))
    .then_some(password.range)
}

/// The password of `IDENTIFIED BY '…'`, which may name a plugin first. Oracle needs no quotes.
pub(super) fn identified_by(text: Text<'_>, name: Range<usize>) -> Option<Range<usize>> {
    if !text.slice(name.clone()).eq_ignore_ascii_case(b"identified") {
        return None;
    }
    let next = |at: usize| {
        let end = text.skip_up_to(at, 48, |byte| !is_gap(byte));
        text.skip_up_to(end, 16, is_gap)
    };
    let mut at = next(name.start);
    if text.has(at, "with ") {
        at = next(next(at));
    } else if !text.has(at, "by") {
        return None;
    }
    if !is_one_of(text.slice(at..text.skip_up_to(at, 3, is_alnum)), "by as") {
        return None;
    }
    at = next(at);
    if text.has(at, "password ") {
        at = next(at);
    }
    let password = Value::at(text, at);
    let written = text.slice(password.range.clone());
    // In lower case these are also two words of English.
    let is_sql = (text.slice(name.clone()) == b"IDENTIFIED" && written != b"RANDOM") || {
        let statement = text.behind(name.start, 96);
        let mut last = statement
            .rsplit(|&byte| byte == b';')
            .next()?
            .rsplit(|&byte| is_gap(byte))
            .filter(|word| !word.is_empty())
            .take(6);
        last.any(|word| {
            words(word).any(|word| is_one_of(word, "create alter"))
                || (word.contains(&b'@') && word.iter().any(|&byte| is_quote(byte)))
        })
    };
    (is_sql && is_literal(written)).then_some(password.range)
}

/// A `value` that comes before its name: `<add value="…" key="Password"/>`, or the first member of
/// an item of YAML or JSON.
pub(super) fn before_name(text: Text<'_>, name: Range<usize>) -> Option<Range<usize>> {
    let is_punctuation = |byte| is_gap(byte) || is_quote(byte) || byte == b'\\';
    let link = text.back(text.skip_back(name.start, 8, is_punctuation), 1);
    if !matches!(link, b':' | b'=') || !link::is_item_name(text, name.start) {
        return None;
    }
    let sort = name::sort_of(text.slice(name.clone()))?;
    let key =
        (name.end.saturating_sub(NAME_REACH)..name.start).rfind(|&at| text.has(at, "value"))?;
    let (_, at) = link::value_key(text, key)?;
    let mut value = Value::at(text, at).range;
    let opener = text.back(text.skip_back(key, 48, is_punctuation), 1);
    if opener == b'-' && value.start == at {
        value.end = value.end.max(assignment::phrase_end(text, at));
    } else if value.start == at {
        return None;
    }
    let whole = Value::extend(text, value.clone());
    let between = text.slice(whole.end..name.start);
    let is_same_item = if link == b'=' {
        !between
            .iter()
            .any(|&byte| byte < b' ' || b"<>{}()".contains(&byte))
    } else {
        matches!(opener, b'-' | b'{')
            && words(between).count() == 1
            && !between.iter().any(|byte| b"-{}".contains(byte))
    };
    (is_same_item && whole.end < name.start && assignment::fits(sort, text.slice(value)))
        .then_some(whole)
}

/// The last field of a line `host:port:database:user:password`.
pub(crate) fn in_pgpass(line: &str) -> Option<Range<usize>> {
    let text = Text(line);
    let is_part = |byte| is_alnum(byte) || b"*._-@".contains(&byte);
    let mut at = 0;
    for field in 0..4 {
        let end = text.skip_up_to(at, 253, is_part);
        let written = text.slice(at..end);
        let is_port = written == b"*"
            || (matches!(written.len(), 4 | 5) && written.iter().copied().all(is_digit));
        let is_name = written.iter().any(|&byte| !is_digit(byte));
        if text.at(end) != b':' || !(field == 0 || if field == 1 { is_port } else { is_name }) {
            return None;
        }
        at = end + 1;
    }
    let password = text.tail(at);
    (!password.iter().copied().any(is_gap) && !password.contains(&b':') && is_literal(password))
        .then_some(at..line.len())
}

fn is_literal(password: &[u8]) -> bool {
    !value::is_placeholder(password) && !is_message(password)
}
