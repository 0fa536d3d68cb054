//! Passwords behind the one-letter options of well-known programs.

use std::ops::Range;

use super::value::{self, Value};
use crate::text::{Text, is_blank, is_gap, is_quote};

/// How far after the program's name its option is looked for.
const REACH: usize = 200;

/// The password in the command whose program is named at `name`.
pub(super) fn password(text: Text<'_>, name: Range<usize>) -> Option<Range<usize>> {
    let program = text.slice(name.clone());
    let options: &[&str] = match program {
        b"curl" => &[" -u ", " --user ", " -U ", " --proxy-user "],
        // With a space after `-p`, MySQL prompts and takes the word for a database.
        b"mysql" | b"mysqldump" | b"mysqladmin" | b"mariadb" => &[" -p"],
        b"sshpass" => &[" -p ", " -p"],
        b"login" | b"psexec" | b"PsExec" | b"PsExec.exe" | b"psexec.exe" => &[" -p "],
        b"mongo" | b"mongosh" | b"mongodump" | b"mongorestore" => &[" -p "],
        b"-passin" | b"-passout" => &[" pass:"],
        b"sqlcmd" => &[" -P "],
        b"ldapsearch" | b"ldapadd" | b"ldapmodify" => &[" -w "],
        b"ConvertTo-SecureString" if is_quote(text.at(name.end + 1)) => &[" "],
        b"ConvertTo-SecureString" => &[" -String "],
        b"redis-cli" => &[" -a "],
        _ => return None,
    };
    let mut password = Value::at(text, option(text, name.end, options)?).range;
    if program == b"curl" {
        let user =
            password.start..password.start + memchr::memchr(b':', text.slice(password.clone()))?;
        // Some services take their key as the user, with no password.
        let is_key = user.end + 2 >= password.end
            && user.len() >= 16
            && value::is_random(text.slice(user.clone()));
        password = if is_key {
            user
        } else {
            user.end + 1..password.end
        };
    }
    let written = text.slice(password.clone());
    (!value::is_placeholder(written) && !written.starts_with(b"-"))
        .then(|| Value::extend(text, password))
}

/// Where the value of one of `options` starts, in the command whose arguments start at `from`.
pub(super) fn option(text: Text<'_>, from: usize, options: &[&str]) -> Option<usize> {
    let is_in_command = |&at: &usize| match text.at(at) {
        b'|' | b';' | b'&' => !is_blank(text.at(at + 1)),
        b'\r' | b'\n' => text.behind(at, 2).contains(&b'\\'),
        byte => is_blank(byte) || !is_gap(byte),
    };
    (from..from + REACH)
        .take_while(is_in_command)
        .filter(|&at| text.at(at) == b' ')
        .find_map(|at| {
            options
                .iter()
                .find(|option| text.tail(at).starts_with(option.as_bytes()))
                .map(|option| at + option.len())
        })
}
