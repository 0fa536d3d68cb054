//! C2SP signed notes, and the pieces of text that checkpoints and proof files share.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::{Error, Hash, Verifier};

pub(crate) const SIGNATURE_MARK: &str = "\u{2014} ";
const MAX_SIGNATURES: usize = 100;

/// Returns a note's signed text, and the trusted keys that signed it: at least one.
pub(crate) fn open<'n, 'k>(
    note: &'n str,
    trusted: &'k [Verifier],
) -> Result<(&'n str, Vec<&'k Verifier>), Error> {
    if note.chars().any(|c| c < ' ' && c != '\n') {
        return Err(Error::MalformedCheckpoint("it holds a control character"));
    }
    let blank_line = note
        .rfind("\n\n")
        .ok_or(Error::MalformedCheckpoint("it has no signature"))?;
    let (text, signatures) = note.split_at(blank_line + 1);
    let lines = signatures.lines().skip(1);
    if lines.clone().count() > MAX_SIGNATURES {
        return Err(Error::MalformedCheckpoint(
            "it has more than 100 signatures",
        ));
    }
    let mut signers = Vec::new();
    for line in lines {
        let (name, id, signature) = parse_signature(line).ok_or(Error::MalformedCheckpoint(
            "a signature line is not a dash, a name and base64",
        ))?;
        if let Some(key) = trusted
            .iter()
            .find(|key| key.name() == name && key.id() == id)
        {
            key.verify(text.as_bytes(), &signature)?;
            signers.push(key);
        }
    }
    if signers.is_empty() {
        Err(Error::KeyNotPinned)
    } else {
        Ok((text, signers))
    }
}

fn parse_signature(line: &str) -> Option<(&str, [u8; 4], Vec<u8>)> {
    let (name, encoded) = line.strip_prefix(SIGNATURE_MARK)?.split_once(' ')?;
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    let (id, signature) = bytes.split_first_chunk()?;
    (is_valid_name(name) && !signature.is_empty()).then(|| (name, *id, signature.to_vec()))
}

pub(crate) fn is_valid_name(name: &str) -> bool {
    !name.is_empty()
        && !name
            .chars()
            .any(|c| c.is_whitespace() || c < ' ' || c == '+')
}

/// Undoes what editors, shells and terminals do to a saved file: a byte order mark, CRLF, padded
/// lines, and blank lines gained or a newline lost at the ends. No line that we sign ends in a space.
pub(crate) fn as_written(saved: &str) -> String {
    let lines = saved.trim_start_matches('\u{feff}').trim_ascii().lines();
    lines
        .flat_map(|line| [line.trim_ascii_end(), "\n"])
        .collect()
}

/// A decimal number with no sign or leading zero.
pub(crate) fn parse_decimal(text: &str) -> Option<u64> {
    text.parse()
        .ok()
        .filter(|number: &u64| number.to_string() == text)
}

pub(crate) fn parse_hash(text: &str) -> Option<Hash> {
    BASE64_STANDARD.decode(text).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_c2sp_note_opens() {
        let key = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k";
        let note = "This is an example message.\n\n\u{2014} example.com/foo \
            Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n";
        let trusted = [key.parse::<Verifier>().unwrap()];
        assert_eq!(trusted[0].to_string(), key);
        assert_eq!(
            open(note, &trusted).unwrap().0,
            "This is an example message.\n"
        );
        assert_eq!(
            open(&note.replace("This", "That"), &trusted),
            Err(Error::InvalidSignature)
        );
    }
}
