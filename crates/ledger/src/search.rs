//! Finding a text in what is stored, however JSON or a URL spelt it.

use percent_encoding::percent_decode_str;

use crate::Error;

/// A tool's arguments are often JSON in a JSON string, and may quote JSON again.
const MAX_NESTING: usize = 6;

/// A text to look for, in any case. It has no `Debug`, since it names what is to be forgotten.
pub struct Needle(String);

impl Needle {
    /// White space around `text` is not part of it.
    ///
    /// # Errors
    /// The text is blank, so everything would hold it.
    pub fn new(text: &str) -> Result<Self, Error> {
        match text.trim() {
            "" => Err(Error::Invalid {
                field: "the text to look for",
                problem: "is blank",
            }),
            text => Ok(Self(fold(text))),
        }
    }

    /// Whether `bytes` hold the text.
    pub fn is_in(&self, bytes: &[u8]) -> bool {
        let holds = |text: &str| fold(text).contains(&self.0);
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        for _ in 0..MAX_NESTING {
            // A URL's query writes a space as `+`.
            if holds(&text) || (text.contains('+') && holds(&text.replace('+', " "))) {
                return true;
            }
            match percent_decode_str(&unescape(&text))
                .decode_utf8_lossy()
                .into_owned()
            {
                inner if inner == text => break,
                inner => text = inner,
            }
        }
        false
    }
}

/// Drops differences of case and of line ends. Going through upper case joins `ß` with `SS`.
fn fold(text: &str) -> String {
    text.to_uppercase()
        .to_lowercase()
        .replace('ς', "σ")
        .replace('\r', "")
}

/// Undoes one level of JSON's escapes, wherever they stand.
fn unescape(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('\\') {
        plain.push_str(before);
        let (character, length) = escaped(after).unwrap_or(('\\', 0));
        plain.push(character);
        text = after.split_at(length).1;
    }
    plain + text
}

/// The character that the text after a backslash stands for, and that text's length.
fn escaped(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 4)?, 16).ok();
    let character = match text.chars().next()? {
        'u' => {
            let low = unit(7).filter(|_| text.get(5..7) == Some("\\u"));
            let units = [unit(1), low].into_iter().map_while(|unit| unit);
            let character = char::decode_utf16(units).next()?.ok()?;
            return Some((character, character.len_utf16() * 6 - 1));
        }
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'b' => '\u{8}',
        'f' => '\u{c}',
        same @ ('"' | '\\' | '/') => same,
        _ => return None,
    };
    Some((character, 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_found_in_any_case_and_under_any_escapes() {
        for (text, stored) in [
            ("jo@mailhost.net\r\n", r#"{"to":"Jo@MailHost.NET"}"#),
            ("jo@mailhost.net", r#""{\"to\":\"jo\\u0040mailhost.net\"}""#),
            (
                "jo@mailhost.net",
                "https://crm.example/?q=jo%40mailhost.net",
            ),
            ("Zoë \"Z\" O'Neil", r#""ZO\u00cb \"z\" o\u0027neil""#),
            ("1 Hauptstraße\r\nKöln", r#""1 HAUPTSTRASSE\nK\u00f6ln""#),
            ("ΟΔΟΣ", "οδοσήμανση"),
            ("𠮷田", r#""\ud842\udfb7\u7530""#),
            (r"CORP\nina", r#""corp\\nina""#),
            ("Jo Smith", "?q=Jo+Smith"),
            ("jo@mail.net", "?next=%3Fq%3Djo%2540mail.net"),
            ("a/b", r#""a\/b""#),
        ] {
            assert!(
                Needle::new(text).unwrap().is_in(stored.as_bytes()),
                "{stored}"
            );
        }
        let needle = Needle::new("jo@mailhost.net").unwrap();
        for stored in [
            "jo@mailhost.org",
            r"\",
            r"\u12",
            r"\ud842é",
            r"\ud842éxdfb7",
            r"\uéé",
        ] {
            assert!(!needle.is_in(stored.as_bytes()), "{stored}");
        }
        assert!(Needle::new(" \n").is_err());
    }
}
