//! Interface text under a secret's name, such as `"password": "This field is required."`.

use crate::text::is_one_of;

/// Words that forms and error messages use about a secret.
const TOPICS: &str = "password passwords passphrase passwd passcode credentials required invalid \
    incorrect wrong blank empty missing field characters character chars letter letters digit digits number numbers \
    symbol uppercase lowercase special match matches short long weak common similar must please enter provide \
    confirm forgot reset expired valid minimum maximum length least contain include error failed placeholder your \
    passwort kennwort feld erforderlich pflichtfeld ungültig zeichen passe champ obligatoire requis caractères \
    contraseña senha campo obligatorio obrigatório requerido caracteres пароль Пароль поле обязательное";
/// The messages and labels of one word. Any other single word may be a weak password.
const LABELS: &str =
    "required invalid incorrect missing passwort kennwort contraseña senha пароль Пароль";
/// Words that say nothing either way.
const FILLERS: &str = "a an the this that it is are was be been has have had not no cannot can can't don't doesn't didn't \
    isn't do does did may should will to too of at in on for or and with than more less most one two you we new old \
    current again try use used using ensure value only entirely needs need between same set left here api user token key secret \
    username email account sign log login change changed choose string null input ist das dieses ein muss ce est le \
    de mot este es la el é";

/// Whether a phrase is made mostly of such words. A passphrase has spaces too, but other words.
pub(super) fn is_message(value: &[u8]) -> bool {
    if !value.contains(&b' ') {
        return is_one_of(value.strip_suffix(b".").unwrap_or(value), LABELS);
    }
    let (mut topics, mut others, mut total) = (0, 0, 0);
    for word in str::from_utf8(value).unwrap_or_default().split_whitespace() {
        let word = word.trim_matches(['.', ',', ':', ';', '!', '?', '(', ')', '\'']);
        let word = word.as_bytes();
        total += 1;
        if is_one_of(word, TOPICS) {
            topics += 1;
        } else if word.iter().any(u8::is_ascii_digit) && word.iter().any(u8::is_ascii_alphabetic) {
            return false;
        } else if !is_one_of(word, FILLERS) && !word.iter().all(u8::is_ascii_digit) {
            others += 1;
        }
    }
    let is_sentence = value.first().is_some_and(u8::is_ascii_uppercase)
        && value.last().is_some_and(|last| b".?!".contains(last));
    topics > 0 && (4 * others <= total || (is_sentence && others <= 2 * topics && topics > 1))
}
