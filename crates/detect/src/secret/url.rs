//! Credentials in a URL: before its host, or in the path of a webhook.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::value;
use crate::Kind;
use crate::scan::Scan;
use crate::text::{Text, is_base64_url, is_digit, is_gap, is_one_of, is_quote, words};

pub(super) fn find(scan: &mut Scan<'_>) {
    static SCHEMES: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("://"));
    for at in SCHEMES.find_iter(scan.text.bytes()) {
        scan.report(
            Kind::Secret,
            credential(scan.text, at + 3).unwrap_or_default(),
        );
        scan.report(Kind::Secret, webhook(scan.text, at + 3).unwrap_or_default());
    }
    for at in memchr::memchr_iter(b'@', scan.text.bytes()) {
        scan.report(
            Kind::Secret,
            without_scheme(scan.text, at).unwrap_or_default(),
        );
    }
}

/// The path of a webhook from its first random segment on. Whoever knows it can post.
fn webhook(text: Text<'_>, host: usize) -> Option<Range<usize>> {
    // Not `webhooks`, under which an API lists them by id.
    let is_hook = |part: &[u8]| is_one_of(part, "hook hooks webhook build_hooks");
    let is_part = |byte| is_base64_url(byte) || b"/.@".contains(&byte);
    let mut at = text.skip_up_to(host, 128, |byte| {
        is_base64_url(byte) || b".:".contains(&byte)
    });
    let mut is_webhook = text
        .slice(host..at)
        .split(|&byte| byte == b'.')
        .any(is_hook)
    // The name of a setting, as in `CHAT_WEBHOOK_URL=https://…`.
    || words(text.behind(host, 24)).any(|word| is_one_of(word, "webhook"));
    let trimmed = |end| text.skip_back(end, 3, |byte| byte == b'.');
    for segment in text
        .slice(at..trimmed(text.skip_up_to(at, 256, is_part)))
        .split(|&byte| byte == b'/')
    {
        if is_webhook
            && segment.len() >= 20
            && !segment.contains(&b'.')
            && value::is_generated(segment)
        {
            return Some(at..trimmed(text.skip(at, is_part)));
        }
        is_webhook |= is_hook(segment);
        at += segment.len() + 1;
    }
    None
}

/// The password of Go's `user:…@tcp(host)` or Oracle's `thin:user/…@host`, whose `@` is at `at`.
fn without_scheme(text: Text<'_>, at: usize) -> Option<Range<usize>> {
    let start = text.skip_back(at, 96, |byte| {
        !is_gap(byte) && !is_quote(byte) && byte != b'@'
    });
    let login = text.slice(start..at);
    let separator = if text.has(at, "@tcp(") {
        memchr::memrchr(b':', login)?
    } else {
        let user = login
            .array_windows()
            .position(|scheme| scheme == b":thin:")?;
        user + memchr::memchr(b'/', login.get(user..)?)?
    };
    Some(start + separator + 1..at)
        .filter(|password| !value::is_placeholder(text.slice(password.clone())))
}

fn credential(text: Text<'_>, user: usize) -> Option<Range<usize>> {
    let is_inside = |byte| !is_gap(byte) && !is_quote(byte) && !matches!(byte, b'<' | b'>' | b'\\');
    let user_end = text.skip(user, |byte| is_inside(byte) && !b":/?#[,".contains(&byte));
    if text.at(user_end) != b':' {
        // A token can stand in for the user.
        let token = user..user + memchr::memchr(b'@', text.slice(user..user_end))?;
        return (token.len() >= 20
            && value::is_random(text.slice(token.clone()))
            && !value::is_placeholder(text.slice(token.clone())))
        .then_some(token);
    }
    let start = user_end + 1;
    let port_end = text.skip_up_to(start, 5, is_digit);
    if port_end > start && matches!(text.at(port_end), b'/' | b'?' | b',') {
        return None;
    }
    // People leave `/`, `#` and `@` unescaped in passwords, so the host starts at the last `@`
    // before the first slash that follows one.
    let mut end = None;
    for at in (start..).take_while(|&at| is_inside(text.at(at)) && !text.has(at, "://")) {
        match text.at(at) {
            b'@' => end = Some(at),
            b'/' | b'?' | b',' if end.is_some() => break,
            b'/' if text.at(start) == b'$' || text.at(start) == b'{' => break,
            _ => {}
        }
    }
    Some(start..end?).filter(|password| !value::is_placeholder(text.slice(password.clone())))
}
