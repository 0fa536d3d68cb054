//! Keys, tokens and passwords: known by their own shape, or by the name or place they are given.

mod anchor;
mod assignment;
mod command;
mod name;
pub(crate) mod private_key;
mod provider;
mod url;
mod value;

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::Kind;
use crate::scan::Scan;
use crate::text::{Text, is_alnum, is_base64_url};
use anchor::Anchors;

pub(crate) use value::MAX_PHRASE;

/// The beginnings of the words after which a secret may follow.
const STEMS: [&str; 16] = [
    "pass",
    "pwd",
    "_pw",
    "secret",
    "token",
    "key",
    "auth",
    "credential",
    "bearer",
    "contrase",
    "senha",
    "curl",
    "mysql",
    "mariadb",
    "login",
    "redis-cli",
];

static STEM_ANCHORS: Anchors = Anchors::of(&STEMS);

pub(crate) fn find(scan: &mut Scan<'_>) {
    provider::find(scan);
    private_key::find(scan);
    url::find(scan);
    find_jwts(scan);
    scan.report(
        Kind::Secret,
        assignment::in_field(scan.key, scan.text).unwrap_or_default(),
    );
    let mut from = 0;
    while let Some(stem) = next_stem(scan.text, from) {
        let name = name::around(scan.text, stem);
        let secret = assignment::after(scan.text, name.clone());
        from = secret
            .as_ref()
            .map_or(name.end, |secret| secret.end)
            .max(stem + 1);
        scan.report(
            Kind::Secret,
            secret
                .or_else(|| command::password(scan.text, name))
                .unwrap_or_default(),
        );
    }
}

/// The next word that may announce a secret.
pub(crate) fn next_stem(text: Text<'_>, mut from: usize) -> Option<usize> {
    loop {
        let at = STEM_ANCHORS.next(text, from)?;
        let first = text.at(at).to_ascii_lowercase();
        if STEMS
            .iter()
            .any(|stem| stem.as_bytes().first() == Some(&first) && text.has(at, stem))
        {
            return Some(at);
        }
        from = at + 1;
    }
}

/// JSON web tokens, signed or encrypted: dotted base64url parts, of which the first is JSON.
fn find_jwts(scan: &mut Scan<'_>) {
    static STARTS: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("eyJ"));
    let text = scan.text;
    let mut end = 0;
    for start in STARTS.find_iter(text.bytes()) {
        if start < end || (is_alnum(text.back(start, 1)) && text.back(start, 3) != b'%') {
            continue;
        }
        end = text.skip(start, |byte| {
            is_base64_url(byte) || byte == b'.' || byte == b'='
        });
        let token = text.0[start..end].trim_end_matches('.');
        let has_parts = token.split_once('.').is_some_and(|(header, rest)| {
            header.len() >= 12
                && rest.len() >= 12
                && (rest.starts_with("ey") || rest.contains('.'))
                && !rest.starts_with("..")
        });
        if has_parts {
            scan.report(Kind::Secret, start..start + token.len());
        }
    }
}
