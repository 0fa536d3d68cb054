//! Passwords behind the one-letter options of well-known programs.

use std::ops::Range;

use super::value::{self, Value};
use crate::text::{Text, is_blank, is_gap};

/// How far after the program's name its option is looked for.
const REACH: usize = 160;

/// The password in the command whose program is named at `name`.
pub(super) fn password(text: Text<'_>, name: Range<usize>) -> Option<Range<usize>> {
    let program = text.slice(name.clone());
    let options: &[&str] = match program {
        b"curl" => &[" -u ", " --user ", " -U ", " --proxy-user "],
        // With a space after `-p`, MySQL prompts and takes the word for a database.
        b"mysql" | b"mysqldump" | b"mysqladmin" | b"mariadb" => &[" -p"],
        b"sshpass" => &[" -p ", " -p"],
        b"login" => &[" -p "],
        b"redis-cli" => &[" -a "],
        _ => return None,
    };
    let end = text.skip_up_to(name.end, REACH, |byte| {
        (is_blank(byte) || !is_gap(byte)) && !b"|;&".contains(&byte)
    });
    let at = (name.end..end)
        .filter(|&at| text.at(at + 1) == b'-')
        .find_map(|at| {
            options
                .iter()
                .find(|option| text.tail(at).starts_with(option.as_bytes()))
                .map(|option| at + option.len())
        })?;
    let mut password = Value::at(text, at).range;
    if program == b"curl" {
        password.start += memchr::memchr(b':', text.slice(password.clone()))? + 1;
    }
    let written = text.slice(password.clone());
    (!value::is_placeholder(written) && !written.starts_with(b"-"))
        .then(|| Value::extend(text, password))
}
