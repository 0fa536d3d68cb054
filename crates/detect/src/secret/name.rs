//! What the name of a variable, field, header or option says about its value.

use std::ops::Range;

use crate::text::{Text, is_alnum, is_one_of, words};

const MAX_NAME: usize = 64;

/// The sort of value that a name announces, from the least to the most demanding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    /// Chosen by a person, so it may be any word.
    Password,
    /// A scheme, then a credential.
    Authorization,
    /// Issued by a service: `api_key`, `client_secret`.
    Credential,
    /// `token`, `STRIPE_KEY`: as often something harmless, so the value must look random.
    Token,
    /// Any other `key`, whose value may also be a hash or a UUID.
    Key,
}

/// The name that holds the byte at `at`.
pub(super) fn around(text: Text<'_>, at: usize) -> Range<usize> {
    let is_part = |byte: u8| is_alnum(byte) || matches!(byte, b'_' | b'-' | b'.' | 0xc3 | 0xb1);
    text.skip_back(at, MAX_NAME, is_part)..text.skip_up_to(at, MAX_NAME, is_part)
}

/// Judges a name by its last words: `db_password` holds a password, `password_file` does not.
pub(super) fn sort_of(name: &[u8]) -> Option<Sort> {
    let is_suffix = |word: &[u8]| {
        word.iter().all(u8::is_ascii_digit)
            || is_one_of(
                word,
                "value b base hex raw plain prod production live dev staging confirm confirmation",
            )
    };
    let (previous, last) = words(name)
        .filter(|word| !is_suffix(word))
        .fold((&b""[..], &b""[..]), |(_, last), word| (last, word));
    let ends_with = |endings: &[&str]| {
        endings.iter().any(|ending| {
            last.get(last.len().wrapping_sub(ending.len())..)
                .is_some_and(|tail| tail.eq_ignore_ascii_case(ending.as_bytes()))
        })
    };
    let is_shouted = !name.iter().any(u8::is_ascii_lowercase);
    if ends_with(&[
        "password",
        "passwd",
        "passphrase",
        "passcode",
        "passwort",
        "storepass",
        "sshpass",
        "requirepass",
    ]) || is_one_of(last, "pwd pw contraseña senha")
    {
        let is_question = words(name).any(|word| {
            is_one_of(
                word,
                "is has use show hide ask require forgot invalid wrong missing err error label",
            )
        });
        (!is_question).then_some(Sort::Password)
    } else if ends_with(&["pass"]) {
        let is_account = is_one_of(
            previous,
            "db database mysql pg postgres redis smtp mail email ftp ssh user admin root auth proxy",
        );
        is_one_of(last, "pass").then_some(if is_account {
            Sort::Password
        } else {
            Sort::Token
        })
    } else if ends_with(&["authorization"]) {
        Some(Sort::Authorization)
    } else if ends_with(&[
        "secret",
        "apikey",
        "secretkey",
        "accesskey",
        "privatekey",
        "authtoken",
        "accesstoken",
        "apitoken",
    ]) {
        Some(Sort::Credential)
    } else if ends_with(&["token"]) {
        if is_one_of(
            previous,
            "page next prev continuation pagination cursor sync cancellation idempotency request client key",
        ) {
            return None;
        }
        Some(
            if is_one_of(
                previous,
                "access auth api refresh bearer session secret private bot",
            ) {
                Sort::Credential
            } else {
                Sort::Token
            },
        )
    } else if is_one_of(last, "auth credential credentials") {
        Some(Sort::Token)
    } else if !is_one_of(last, "key")
        || is_one_of(
            previous,
            "public pub publishable cache primary foreign sort partition idempotency object host site verifying socket",
        )
    {
        None
    } else if is_one_of(
        previous,
        "api secret access private signing encryption master account auth license subscription app",
    ) {
        Some(Sort::Credential)
    } else {
        Some(if is_shouted && !previous.is_empty() {
            Sort::Token
        } else {
            Sort::Key
        })
    }
}
