//! What the name of a variable, field, header or option says about its value.

use std::ops::Range;

use crate::text::{Text, is_alnum, is_one_of, words};

const MAX_NAME: usize = 64;
/// "Password" in other scripts.
const FOREIGN: &str = "пароль Пароль 密码 パスワード 비밀번호 비번 패스워드 암호";
/// The words before "key" that make it a credential.
const ISSUED_KEYS: &str = "api secret access private signing encryption master account auth authentication license activation subscription app unseal";
/// The words before "key" that make it a key of a table, a cache or a store, or a public one.
pub(super) const HARMLESS_KEYS: &str = "public pub publishable cache primary foreign sort partition idempotency object host site \
    verifying socket row range hash dedup dedupe unique lookup index routing storage file image blob s bucket issue \
    project item record entity message event group task job resource parent start next last translation trace";
/// The words after a secret's name that make it a fact about the secret.
pub(super) const ATTRIBUTES: &str = "id ids name names file path dir url uri endpoint arn ref hash hashed digest sha md checksum \
    fingerprint thumbprint version type address uuid guid uid identifier count index etag prefix pattern regex public pub";

/// The sort of value that a name announces, from the least to the most demanding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    /// Chosen by a person, so it may be any word.
    Password,
    /// A scheme, then a credential.
    Authorization,
    /// Issued by a service: `api_key`, `client_secret`.
    Credential,
    /// `pass`, `creds`: also a test's result or a variable, even as the name of a field.
    Abbreviation,
    /// A list of cookies, or the value of one.
    Cookie,
    /// `token`, `STRIPE_KEY`: as often something harmless, so the value must look random.
    Token,
    /// `mailgun_key`, `TOKEN_GITHUB`: the value must look random and not be a path.
    NamedKey,
    /// A plain `key`, whose value may also be a hash or a UUID.
    Key,
}

/// The name that holds the byte at `at`.
pub(super) fn around(text: Text<'_>, at: usize) -> Range<usize> {
    if !text.at(at).is_ascii() {
        // These scripts may put no space after a word.
        let word = FOREIGN.split(' ').find(|word| text.has(at, word));
        return at..at + word.map_or(0, str::len);
    }
    // The last two are the bytes of the ñ in "contraseña".
    let is_part = |byte: u8| is_alnum(byte) || matches!(byte, b'_' | b'-' | b'.' | 0xc3 | 0xb1);
    text.skip_back(at, MAX_NAME, is_part)..text.skip_up_to(at, MAX_NAME, is_part)
}

/// `name` with the word before it, if that belongs to it as in "API key".
pub(super) fn with_qualifier(text: Text<'_>, name: Range<usize>) -> Range<usize> {
    let end = text.skip_back(name.start, 1, |byte| byte == b' ');
    let start = text.skip_back(end, 16, is_alnum);
    let is_named_key =
        text.slice(name.clone()).eq_ignore_ascii_case(b"key") && text.at(name.end) == b':';
    if start < end && (is_named_key || is_one_of(text.slice(start..end), ISSUED_KEYS)) {
        start..name.end
    } else {
        name
    }
}

/// Judges a name by its last words: `db_password` holds a password, `password_file` does not.
pub(super) fn sort_of(name: &[u8]) -> Option<Sort> {
    let is_suffix = |word: &[u8]| {
        word.iter().all(u8::is_ascii_digit)
            || is_one_of(
                word,
                "value b base hex raw plain prod production live dev staging confirm confirmation data str string v",
            )
    };
    let (previous, last) = words(name)
        .filter(|word| !is_suffix(word))
        .fold((&b""[..], &b""[..]), |(_, last), word| (last, word));
    let ends_with = |endings: &str| {
        endings.split(' ').any(|ending| {
            last.get(last.len().wrapping_sub(ending.len())..)
                .is_some_and(|tail| tail.eq_ignore_ascii_case(ending.as_bytes()))
        })
    };
    let is_shouted = !name.iter().any(u8::is_ascii_lowercase);
    if ends_with(
        "password passwd passphrase passcode passwort storepass sshpass requirepass keypass pwd pswd",
    ) || is_one_of(last, "pw psw contraseña senha kennwort")
        || is_one_of(last, FOREIGN)
        || name == b"PIN"
    {
        let is_question = words(name).any(|word| {
            is_one_of(
                word,
                "is has use show hide ask require forgot invalid wrong missing err error label",
            )
        });
        (!is_question).then_some(Sort::Password)
    } else if ends_with("pass") {
        let is_account = is_one_of(
            previous,
            "db database mysql pg postgres redis smtp mail email ftp ssh user admin root auth proxy \
             sql mongo elastic rabbitmq amqp mqtt ldap imap ses sftp vpn wifi keystore",
        );
        if is_account || is_one_of(last, "dbpass userpass adminpass rootpass") {
            Some(Sort::Password)
        } else {
            is_one_of(last, "pass").then_some(Sort::Abbreviation)
        }
    } else if is_one_of(last, "creds psk passwords") {
        Some(Sort::Abbreviation)
    } else if is_one_of(last, "cookie cookies") {
        Some(Sort::Cookie)
    } else if ends_with("authorization") {
        Some(Sort::Authorization)
    } else if ends_with(
        "secret apikey secretkey accesskey privatekey authtoken accesstoken apitoken",
    ) {
        Some(Sort::Credential)
    } else if ends_with("token") {
        if is_one_of(
            previous,
            "page next prev continuation pagination cursor sync cancellation idempotency request key",
        ) || (is_one_of(previous, "client") && words(name).count() == 2)
        {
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
    } else if is_one_of(last, "auth oauth credential credentials bearer jwt")
        || ends_with("sessid sessionid")
    {
        Some(Sort::Token)
    } else if is_one_of(
        last,
        "pat api login license salt sig signature hmac tokens secrets unseal",
    ) || (is_one_of(last, "id") && is_one_of(previous, "secret"))
        || (is_one_of(last, "code") && is_one_of(previous, "auth authorization"))
    {
        Some(Sort::NamedKey)
    } else if !is_one_of(last, "key") {
        let is_glued_key = ends_with("key") && !ends_with("pubkey publickey hostkey sitekey");
        // `API_KEY_OPENAI`, `password_for_admin`.
        let is_qualified = || {
            let mut rest = words(name)
                .skip_while(|word| !is_one_of(word, "password passwd secret token key apikey api"));
            let is_secret = match rest.next() {
                Some(word) if is_one_of(word, "api") => rest
                    .next()
                    .is_some_and(|word| is_one_of(word, "key keys token secret")),
                word => word.is_some(),
            };
            is_secret && !rest.any(|word| is_one_of(word, ATTRIBUTES))
        };
        (is_glued_key || is_qualified()).then_some(Sort::NamedKey)
    } else if is_one_of(previous, HARMLESS_KEYS) {
        None
    } else if is_one_of(previous, ISSUED_KEYS) {
        Some(Sort::Credential)
    } else if previous.is_empty() {
        Some(Sort::Key)
    } else if is_shouted {
        Some(Sort::Token)
    } else {
        Some(Sort::NamedKey)
    }
}
