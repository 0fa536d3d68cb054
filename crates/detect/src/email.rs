//! Email addresses, in any script.

use std::ops::Range;

use memchr::memmem;

use crate::Kind;
use crate::scan::Scan;
use crate::text::{Text, is_alnum, is_digit, is_gap, is_one_of, is_quote};

/// Endings of files and systemd units, as in `icon@2x.png`. None is a domain in common use.
const FILE_ENDINGS: &str = "png jpg jpeg gif svg webp avif ico pdf js mjs cjs ts tsx jsx css scss json yaml yml toml \
    html txt tgz gz tar whl jar lock patch wasm service socket timer target mount slice";

pub(crate) fn find(scan: &mut Scan<'_>) {
    let text = scan.text;
    // Both halves stop at the neighbouring `@`, so no byte is read more than twice.
    for at in memchr::memchr_iter(b'@', text.bytes()) {
        let Some(end) = domain_end(text, at + 1) else {
            continue;
        };
        let start = local_start(text, at, text.at(end) == b'\'');
        if start < at && !is_login(text, start..at, end) {
            scan.report(Kind::Email, start..end);
        }
    }
}

/// How many bytes of `chars` can belong to one half of an address.
fn half_length(chars: impl Iterator<Item = char>, is_mark: impl Fn(char) -> bool) -> usize {
    // Chinese, Japanese, Korean and Thai prose touches an address with no space between.
    let is_unspaced = |letter: char| matches!(u32::from(letter), 0xe00..=0xeff | 0x3000..=0xd7ff);
    let is_combining =
        |letter: char| matches!(u32::from(letter), 0x300..=0x36f | 0x900..=0x963 | 0x981..=0xe4e);
    let mut script = None;
    let belongs = |&next: &char| {
        if is_mark(next) {
            script = None;
            return true;
        }
        (next.is_alphanumeric() || is_combining(next))
            && (next.is_ascii_digit()
                || *script.get_or_insert(is_unspaced(next)) == is_unspaced(next))
    };
    chars.take_while(belongs).map(char::len_utf8).sum()
}

fn local_start(text: Text<'_>, at: usize, is_quoted: bool) -> usize {
    let is_mark =
        |mark| matches!(mark, '.' | '_' | '-' | '+' | '%') || (mark == '\'' && !is_quoted);
    let local = &text.0[at - half_length(text.0[..at].chars().rev(), is_mark)..at];
    let local = local
        .rsplit_once("...")
        .map_or(local, |(_, after_ellipsis)| after_ellipsis);
    // `%s@example.com` is a template.
    if matches!(local, "%s" | "%d") {
        at
    } else {
        at - local.trim_start_matches(is_mark).len()
    }
}

fn domain_end(text: Text<'_>, start: usize) -> Option<usize> {
    let rest = &text.0[start..];
    let written = &rest[..half_length(rest.chars(), |mark| matches!(mark, '.' | '-'))];
    let mut labels = written.split('.').take_while(|label| !label.is_empty());
    let first = labels.next()?;
    let mut offset = start + first.len() + 1;
    let mut top = None;
    for label in labels {
        let name = if label.starts_with("xn--") {
            label
        } else {
            label
                .split(|c: char| c == '-' || c.is_ascii_digit())
                .next()?
        };
        if name.chars().nth(1).is_some() && !is_one_of(name.as_bytes(), FILE_ENDINGS) {
            top = Some((name, offset + name.len()));
        }
        offset += label.len() + 1;
    }
    let (top, end) = top?;
    let is_version = first.trim_start_matches('v').bytes().all(is_digit)
        && is_digit(text.at(start + first.len() + 1));
    // A product of matrices: `x@self.weight`, `a@b.transpose()`.
    let is_code = top.len() > 3
        && (matches!(first, "self" | "np" | "torch") || matches!(text.at(end), b'(' | b'_'));
    (!is_version && !is_code && !matches!(first, "1x" | "2x" | "3x")).then_some(end)
}

/// Whether `user@host` names an account on a machine: in a URL, a remote path or an `ssh` command.
fn is_login(text: Text<'_>, user: Range<usize>, end: usize) -> bool {
    let authority = text.skip_back(user.start, 128, |byte| {
        !is_gap(byte) && !is_quote(byte) && !b"/?#,;|<>".contains(&byte)
    });
    let path = text
        .slice(end..text.skip_up_to(end, 128, |byte| is_alnum(byte) || b":/~._-".contains(&byte)));
    let is_remote_path = path.starts_with(b":")
        && (path.contains(&b'/') || path.starts_with(b":~") || path.ends_with(b".git"));
    text.behind(authority, 3) == b"://"
        || is_remote_path
        || text.slice(user.clone()) == b"git"
        || follows_ssh(text.behind(user.start, 96))
}

/// Whether `before` ends with `ssh` and nothing but its options.
fn follows_ssh(before: &[u8]) -> bool {
    let Some(arguments) = memmem::rfind(before, b"ssh ").and_then(|at| before.get(at + 4..)) else {
        return false;
    };
    let mut after_option = false;
    let is_option_or_its_value =
        |word: &[u8]| std::mem::replace(&mut after_option, word.starts_with(b"-")) || after_option;
    !arguments.contains(&b'\n')
        && arguments
            .split(|&byte| byte == b' ')
            .filter(|word| !word.is_empty())
            .all(is_option_or_its_value)
}
