//! Keys, tokens and passwords: known by their own shape, or by the name or place they are given.

mod anchor;
mod assignment;
mod command;
mod cookie;
mod labelled;
mod link;
mod message;
mod name;
mod position;
pub(crate) mod private_key;
mod provider;
mod unlisted;
mod unnamed;
mod url;
mod value;

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::Kind;
use crate::scan::Scan;
use crate::text::{Text, is_alnum, is_base64_url};
use anchor::Anchors;
use name::Sort;

pub(crate) use cookie::MAX_COOKIES;
pub(crate) use position::{NAME_REACH, in_pgpass};
pub(crate) use value::{MAX_PHRASE, Value};

/// The beginnings of the words after which a secret may follow.
#[rustfmt::skip]
const STEMS: &[&str] = &[
    "pass", "pwd", "psw", "_pw", "pw:", "pw=", "pw ", "pw\"", "pw'", "pw>", "pw*", "pw\\",
    "contrase", "senha", "kennwort", "пароль", "Пароль", "密码", "パスワード", "비밀번호", "비번", "패스워드", "암호", "pin:",
    "secret", "token", "key", "auth", "cred", "bearer", "basic ", "cookie", "sessid", "sessionid",
    "-lines:", "ssh2 ", "code=", "unseal", "jwt", "hmac", "_pat", "_api", "-api", "license", "psk", "salt", "sig=", "signature=", "identified", "getconnection",
    "curl", "mysql", "mariadb", "mongo", "sqlcmd", "psexec", "ldap", "login", "redis-cli", "securestring",
];

static STEM_ANCHORS: Anchors = Anchors::of(STEMS);

/// For each of the first four positions and each byte, in either case, a bit for every stem that
/// allows the byte there.
#[expect(clippy::indexing_slicing, reason = "runs at compile time")]
static STEMS_BY_BYTE: [[u64; 256]; 4] = {
    let mut stems = [[0; 256]; 4];
    let mut cell = 0;
    while cell < 4 * 256 {
        let (position, byte) = (cell / 256, cell % 256);
        let mut index = 0;
        while index < STEMS.len() {
            let stem = STEMS[index].as_bytes();
            if position >= stem.len() || stem[position].eq_ignore_ascii_case(&(byte as u8)) {
                stems[position][byte] |= 1 << index;
            }
            index += 1;
        }
        cell += 1;
    }
    stems
};

pub(crate) fn find(scan: &mut Scan<'_>) {
    provider::find(scan);
    private_key::find(scan);
    url::find(scan);
    find_jwts(scan);
    let text = scan.text;
    if let Some(sort) = sort_of_field(scan.key) {
        if sort == Sort::Cookie {
            cookie::find(scan, 0);
        }
        scan.report(
            Kind::Secret,
            assignment::in_field(sort, text).unwrap_or_default(),
        );
    }
    let (mut from, mut cookies_end) = (0, 0);
    while let Some(stem) = next_stem(text, from) {
        let name = name::around(text, stem);
        if stem >= cookies_end
            && let Some(list) = cookies_after(text, name.clone())
        {
            cookies_end = cookie::find(scan, list);
        }
        let secret = private_key::after_header(text, name.start)
            .or_else(|| assignment::after(text, name.clone()));
        from = secret
            .as_ref()
            .map_or(name.end, |secret| secret.end)
            .max(stem + 1);
        let others = [
            command::password,
            position::after_user,
            position::identified_by,
            position::before_name,
        ];
        let other = others.iter().find_map(|find| find(text, name.clone()));
        for secret in secret.into_iter().chain(other) {
            scan.report(Kind::Secret, secret);
        }
    }
}

/// Where the list of cookies starts that the header or program at `name` announces.
fn cookies_after(text: Text<'_>, name: Range<usize>) -> Option<usize> {
    if text.slice(name.clone()) == b"curl" {
        return command::option(text, name.end, &[" -b "]);
    }
    let is_cookie = text.has(name.end.saturating_sub(6), "cookie")
        || text.has(name.end.saturating_sub(7), "cookies");
    is_cookie
        .then(|| link::after(text, name))?
        .map(|(_, at)| at)
}

/// Whether a field or column with this name may hold a secret.
pub(crate) fn is_named(key: &str) -> bool {
    sort_of_field(key).is_some()
}

fn sort_of_field(key: &str) -> Option<Sort> {
    let key = Text(key);
    // Most fields have no such name, and this is the quick way to tell.
    if !key.has(key.0.len().saturating_sub(2), "pw") {
        next_stem(key, 0)?;
    }
    name::sort_of(key.behind(key.0.len(), 128))
}

/// Whether `value` is a variable, a template or a mask.
pub(crate) fn is_stand_in(value: &str) -> bool {
    // A JSON document has brackets too.
    let is_document =
        value.starts_with(['{', '[']) && value.contains('"') && !value.starts_with("{{");
    !is_document && value::is_template(Text(value).slice(0..MAX_PHRASE))
}

/// The next word that may announce a secret.
pub(crate) fn next_stem(text: Text<'_>, mut from: usize) -> Option<usize> {
    loop {
        let at = STEM_ANCHORS.next(text, from)?;
        let mut candidates = u64::MAX;
        for (position, stems) in STEMS_BY_BYTE.iter().enumerate() {
            candidates &= stems.get(usize::from(text.at(at + position)))?;
        }
        while let Some(stem) = STEMS.get(candidates.trailing_zeros() as usize) {
            if text.has(at, stem) {
                return Some(at);
            }
            candidates &= candidates - 1;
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
