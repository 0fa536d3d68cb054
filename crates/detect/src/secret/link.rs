//! The ways in which a name is joined to its value: in code, configuration, markup and prose.

use std::ops::Range;

use crate::text::{
    Text, is_alnum, is_blank, is_break, is_digit, is_gap, is_one_of, is_quote, words,
};

/// How far after `name: DB_PASSWORD` its `value` is looked for.
const PAIR_REACH: usize = 144;

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    /// `NAME=value`, `--name value`, `<name>value`: a bare word here is a literal.
    Literal,
    /// `name: NAME` and then `value: …`, where the literal runs to the end of the line.
    Pair,
    /// `name: value`, where it may be a type.
    Colon,
    /// `name = value`, where it is usually a variable.
    Operator,
    /// `name is value`, `name value`, where it is usually the next word of a sentence.
    Prose,
}

/// The link after a name, and where the value starts.
pub(super) fn after(text: Text<'_>, name: Range<usize>) -> Option<(Link, usize)> {
    let mut name_end = text.skip_up_to(name.end, 10, |byte| {
        is_quote(byte) || matches!(byte, b'\\' | b']' | b'*')
    });
    let is_quoted = name_end > name.end;
    // The size of an array, as in `char key[32]`.
    let size_end = text.skip_up_to(name_end + 1, 4, is_digit);
    if text.at(name_end) == b'[' && text.at(size_end) == b']' {
        name_end = size_end + 1;
    }
    let opens_quoted = is_quote(text.back(name.start, 1));
    let at = text.skip_up_to(name_end, 32, is_blank);
    let past = |length| text.skip_up_to(at + length, 32, is_blank);
    let quoted_at = |at| is_quoted_at(text, at);
    let is_option = text.has(name.start, "--")
        || (text.at(name.start) == b'-' && is_blank(text.back(name.start, 1)));
    if is_item_name(text, name.start) {
        // `<entry key="password">` holds its value, or an element that does.
        let own = || (text.at(at) == b'>').then(|| content(text, at + 1))?;
        let is_direct = |&(link, at): &(Link, usize)| link == Link::Literal && text.at(at) != b'<';
        if let Some(found) = own()
            .filter(is_direct)
            .or_else(|| paired_value(text, name_end))
            .or_else(own)
        {
            return Some(found);
        }
    }
    Some(match text.tail(at) {
        [b':', b':', ..] => return None,
        [b'=' | b'!', b'=', b'=', ..] => (Link::Operator, past(3)),
        [b':' | b'=' | b'?' | b'!', b'=', ..] | [b'=', b'>', ..] => operand(text, past(2)),
        // A default, as in `env.PASSWORD || "…"` and `${PASSWORD:-…}`.
        [b'|', b'|', ..] | [b'?', b'?', ..] | [b'-', b'>', ..] | [b'<', b'-', ..]
            if quoted_at(past(2)) =>
        {
            (Link::Operator, past(2))
        }
        [b':', b'-', ..] if text.behind(name.start, 2) == b"${" => (Link::Literal, at + 2),
        // In `"password=" + x` the quote closes the name's string instead of opening a value.
        [b':' | b'=', ..]
            if opens_quoted && !is_quoted && text.at(past(1)) == text.back(name.start, 1) =>
        {
            return None;
        }
        [b'=', ..] if at == name_end && past(1) == at + 1 => (Link::Literal, at + 1),
        [b'=', ..] => operand(text, past(1)),
        // The branches of `x ? "password" : "text"`.
        [b':', ..] if is_quoted && at > name_end && text.behind(name.start, 4).contains(&b'?') => {
            return None;
        }
        [b':', b'*', b'*', ..] => (Link::Colon, past(3)),
        [b':', ..] => return after_colon(text, name, past(1)),

        _ if !is_quoted && is_tag(text, name.start) && text.slice(name.clone()) != b"SECRET" => {
            let end = text.skip_up_to(at, PAIR_REACH, |byte| {
                byte >= b' ' && !b"<>".contains(&byte)
            });
            return (text.at(end) == b'>').then(|| content(text, end + 1))?;
        }
        [b',', ..] if is_quoted && opens_quoted => {
            let value = text.skip_up_to(at + 1, 32, is_gap);
            if !quoted_at(value) || text.has(value + 1, "-") {
                return None;
            }
            let is_set = is_setter_argument(text, name.start);
            (if is_set { Link::Literal } else { Link::Prose }, value)
        }
        [b'(', ..] if at <= name.end + 1 && !is_quoted && quoted_at(past(1)) => {
            let method = text.slice(name).rsplit(|&byte| byte == b'.').next()?;
            let is_set = is_one_of(words(method).next()?, "set with password");
            (if is_set { Link::Literal } else { Link::Prose }, past(1))
        }
        _ if is_quoted && text.has(at, "value=") => (Link::Literal, at + 6),
        _ if at == name.end || is_quoted => return None,
        [b'|' | b'-', b' ', ..] if !is_option => (Link::Prose, past(1)),
        [b'-', ..] => return None,
        _ if is_option && !is_prose(text, at) => (Link::Literal, at),
        _ if is_directive(text, name, at) => (Link::Literal, at),
        _ if text.has(at, "string = ") => operand(text, past(8)),
        _ => (
            Link::Prose,
            text.skip_up_to(after_verb(text, at), 32, is_blank),
        ),
    })
}

fn is_quoted_at(text: Text<'_>, at: usize) -> bool {
    is_quote(text.at(text.skip_up_to(at, 8, |byte| byte == b'\\')))
}

fn starts_line(text: Text<'_>, at: usize) -> bool {
    let before = text.back(text.skip_back(at, 32, is_blank), 1);
    before == 0 || is_break(before)
}

/// The word that ends before `at`, with nothing but `between` bytes after it.
fn word_before(text: Text<'_>, at: usize, between: impl Fn(u8) -> bool) -> Range<usize> {
    let end = text.skip_back(at, 16, between);
    text.skip_back(end, 32, |byte| is_alnum(byte) || byte == b'_')..end
}

/// The right side of an operator: on this line, on the next, or inside `SecretStr(…)`.
fn operand(text: Text<'_>, at: usize) -> (Link, usize) {
    let below = text.skip_up_to(at, 48, |byte| is_gap(byte) || byte == b'(');
    if is_quote(text.at(below)) {
        return (Link::Operator, below);
    }
    let bracket = text.skip_up_to(at, 32, |byte| is_alnum(byte) || b"_.:[] ".contains(&byte));
    let is_wrapped = text.at(bracket) == b'('
        && is_quoted_at(text, bracket + 1)
        && words(text.slice(at..bracket)).last().is_some_and(|word| {
            is_one_of(
                word,
                "byte bytes string str secret from some new decode encode",
            )
        });
    if is_wrapped {
        (Link::Prose, bracket + 1)
    } else {
        (Link::Operator, at)
    }
}

/// What follows `name:` from `at` on.
fn after_colon(text: Text<'_>, name: Range<usize>, at: usize) -> Option<(Link, usize)> {
    let type_end = text.skip_up_to(at, 32, |byte| {
        is_alnum(byte) || b"&'[]<>|?._ ".contains(&byte)
    });
    if type_end > at && text.has(type_end - 1, " = ") {
        return Some(operand(text, type_end + 2));
    }
    let inner = text.skip_up_to(at, 48, |byte| is_gap(byte) || b"{\\\"".contains(&byte));
    if text
        .slice(at..inner)
        .iter()
        .any(|&byte| byte == b'{' || is_break(byte))
        && let Some(pair) = value_key(text, inner)
    {
        return Some(pair);
    }
    if !is_break(text.at(at)) {
        return Some((Link::Colon, at));
    }
    let mut below = text.skip_up_to(at, 48, is_gap);
    if text.has(below, "- ") {
        below += 2;
    }
    let word_end = text.skip_up_to(below, 128, |byte| !is_gap(byte));
    if text.back(word_end, 1) == b':' {
        return None;
    }
    let is_key = is_quote(text.back(name.start, 1))
        || (starts_line(text, name.start) && is_blank(text.back(below, 1)));
    let is_alone = !is_blank(text.at(word_end)) || is_quote(text.at(below));
    is_alone.then_some((if is_key { Link::Colon } else { Link::Prose }, below))
}

/// Whether the name at `at` is itself a value, as in `name: DB_PASSWORD` and `<key>Password`.
pub(super) fn is_item_name(text: Text<'_>, at: usize) -> bool {
    let label = word_before(text, at, |byte| is_quote(byte) || b" \\:=>".contains(&byte));
    let is_joined = text.slice(label.end..at) != b" ";
    is_joined
        && words(text.slice(label))
            .last()
            .is_some_and(|word| is_one_of(word, "name key variable"))
}

/// The `value` that belongs to the same item as the name that ends at `from`.
fn paired_value(text: Text<'_>, from: usize) -> Option<(Link, usize)> {
    let mut at = from;
    while at < from + PAIR_REACH {
        let end = text.skip_up_to(at, 32, is_alnum);
        if end == at {
            let ends_item = match text.tail(at) {
                [] | [b'}', ..] | [b'/', b'>', ..] => true,
                [b'-', b' ' | b'-', ..] => starts_line(text, at),
                _ => false,
            };
            if ends_item {
                return None;
            }
            at += 1;
            continue;
        }
        let is_closing_tag = text.back(at, 1) == b'/';
        let is_next_name = !is_blank(text.at(end))
            && (text.has(end.saturating_sub(3), "key") || text.has(at, "name"));
        if is_next_name && !is_closing_tag {
            return None;
        }
        if !is_closing_tag && let Some(pair) = value_key(text, at) {
            return Some(pair);
        }
        at = end;
    }
    None
}

/// The value after `value:`, `value=` or `<value>`, if one of them is at `at`.
pub(super) fn value_key(text: Text<'_>, at: usize) -> Option<(Link, usize)> {
    let end = text.skip_up_to(at, 16, is_alnum);
    let word = text.slice(at..end);
    if text.back(at, 1) == b'<' && text.at(end) == b'>' && is_one_of(word, "value string") {
        return content(text, end + 1);
    }
    if !is_one_of(word, "value parametervalue default") {
        return None;
    }
    let link = text.skip_up_to(end, 16, |byte| is_quote(byte) || b" \\".contains(&byte));
    let value = text.skip_up_to(link + 1, 16, |byte| is_blank(byte) || byte == b'>');
    match text.at(link) {
        b':' if is_gap(text.back(at, 1)) && starts_line(text, at) => Some((Link::Pair, value)),
        b':' => Some((Link::Colon, value)),
        b'=' => Some((Link::Operator, value)),
        _ => None,
    }
}

/// Whether the name at `at` opens an element, perhaps after a namespace.
fn is_tag(text: Text<'_>, at: usize) -> bool {
    text.back(at, 1) == b'<'
        || (text.back(at, 1) == b':' && text.back(text.skip_back(at - 1, 16, is_alnum), 1) == b'<')
}

/// The text of an element. Its closing tag tells XML from `<password>` in a manual.
fn content(text: Text<'_>, at: usize) -> Option<(Link, usize)> {
    if is_break(text.at(at)) {
        return Some((Link::Prose, text.skip_up_to(at, 48, is_gap)));
    }
    if text.has(at, "<![CDATA[") {
        return Some((Link::Literal, at + 9));
    }
    let end = text.skip_up_to(at, 1024, |byte| !is_gap(byte) && byte != b'<');
    text.has(end, "</").then_some((Link::Literal, at))
}

/// Whether the quoted name at `at` is the first argument of `define`, `setenv` or their like.
fn is_setter_argument(text: Text<'_>, at: usize) -> bool {
    let function = word_before(text, at, |byte| {
        is_gap(byte) || is_quote(byte) || b"\\(".contains(&byte)
    });
    text.slice(function.end..at).contains(&b'(')
        && words(text.slice(function)).any(|word| {
            is_one_of(
                word,
                "define set setenv putenv getenv env environment put setdefault property header",
            )
        })
}

/// Whether a space alone joins the name to the value at `at`: SQL's `WITH PASSWORD '…'`, a `.netrc`
/// file, `ENV` in a Dockerfile, `#define`.
fn is_directive(text: Text<'_>, name: Range<usize>, at: usize) -> bool {
    let previous = word_before(text, name.start, is_blank);
    let written = text.slice(name.clone());
    if is_quoted_at(text, at) {
        return starts_line(text, name.start)
            || written == b"PASSWORD"
            || is_one_of(text.slice(previous), "with encrypted login define set env");
    }
    let is_netrc = || {
        let before = text.behind(name.start, 160).rsplit(|&byte| is_gap(byte));
        let mut before = before.filter(|word| !word.is_empty());
        matches!(before.nth(1), Some(b"login"))
            && before
                .take(2)
                .any(|word| matches!(word, b"machine" | b"default"))
    };
    matches!(text.slice(previous), b"ENV" | b"setenv" | b"setx")
        || (written == b"requirepass" && starts_line(text, name.start))
        || (written == b"password" && is_netrc())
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

/// Where the value starts in "password is …" and "password for admin: …".
fn after_verb(text: Text<'_>, at: usize) -> usize {
    let verb_end = |at: usize| {
        let verbs = ["is: ", "is ", "was ", "to "];
        let verb = verbs.iter().find(|verb| text.has(at, verb))?;
        Some(at + verb.len())
    };
    let after_owner = || {
        let preposition = ["for ", "of "].iter().find(|word| text.has(at, word))?;
        let end = text.skip_up_to(at + preposition.len(), 48, |byte| {
            !is_gap(byte) && byte != b':'
        });
        match text.at(end) {
            b':' => Some(end + 1),
            b' ' => verb_end(end + 1),
            _ => None,
        }
    };
    verb_end(at).or_else(after_owner).unwrap_or(at)
}
